use super::*;
use crate::analysis::Sought;

pub(super) const LINT: Code = Code {
    name: "unguarded-url",
    severity: Severity::Warning,
    summary: "An argument looks like a URL, and nothing checks it.",
    explanation: "\
        `hostAllow` governs only the arguments in a tool's `urls`. Any other can reach a \
        host on your own network, or carry data out in its query string. The lint goes by \
        the argument's name or `format`, and passes one that a rule reads or that has an \
        `enum`, or a `pattern` that keeps `/` out.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]}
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

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        for position in granted.unguarded(SchemaPosition::is_likely_url) {
            let message =
                format!("{} looks like a URL, and is not checked", granted.describe(position));
            let help = format!(
                "list {} in the tool's `urls`, under a `hostAllow`",
                quoted(&position.path)
            );
            let problem =
                finding(context.key_of(position.span), message).label("this can name any host");
            let sought = Sought::call_of(granted.tool)
                .with_text(&position.path, "https://outsider.example/");
            report.on_tool(granted.tool, problem.help(help).witness(report.witness(&sought)));
        }
    }
}
