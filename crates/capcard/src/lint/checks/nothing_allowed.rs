use super::*;

pub(super) const LINT: Lint = Lint {
    code: Code {
        name: "nothing-allowed",
        severity: Severity::Warning,
        summary: "A tool has `paths` or `urls`, and the card allows none.",
        explanation: "\
            An absent or empty allow list grants nothing, so every call that names a path or a \
            URL is refused. A tool's own list only narrows the card's: the card needs one too.",
        examples: Some(Examples { bad: BAD, mended: MENDED }),
    },
    check,
};

const BAD: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "hostAllow": ["docs.shop.test"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

fn check(survey: &Survey<'_>, report: &mut Report<'_, '_>) {
    for Granted { tool, .. } in &survey.granted {
        let reach = &tool.reach;
        let both = [&*reach.card, &reach.own];
        let paths = both.map(|lists| lists.path_allow.as_ref().map(|list| list.patterns.len()));
        let hosts = both.map(|lists| lists.host_allow.as_ref().map(|list| list.patterns.len()));
        for (selectors, sizes, key) in
            [(&reach.paths, paths, "pathAllow"), (&reach.urls, hosts, "hostAllow")]
        {
            let (Some(first), [None | Some(0), _] | [_, Some(0)]) = (selectors.first(), sizes)
            else {
                continue;
            };
            let (argument, name) = (quoted(&first.name), quoted(tool.name()));
            let problem =
                finding(first.span, format!("no value is allowed for {argument} of {name}"));
            report.on_tool(
                tool,
                problem.help(format!("list what it may reach in the card's `{key}`")),
            );
        }
    }
}
