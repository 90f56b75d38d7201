use super::*;
use crate::base::json::Kinds;
use crate::card::policy::CardFile;
use crate::checks::resources::Lists;
use crate::syntax::Span;

pub(super) const LINT: Code = Code {
    name: "escaped-argument",
    severity: Severity::Error,
    summary: "A likely path or URL argument escapes a layer's list.",
    explanation: "\
        A layer's `pathAllow`, `pathDeny` and `hostAllow` govern only the arguments that the file \
        with `tools` makes paths or URLs, so leaving one out of `paths` or `urls` gets past them. The \
        lint goes by the argument's name or `format`, and passes one whose `enum` or `pattern` keeps \
        `/` out. A rule on the argument does not count. Only the layer that has the list can waive \
        it. The examples extend this `base.json`:\n\n\
        ```json\n\
        {\"name\": \"company\", \"denied\": [\"shell\"], \"pathDeny\": [\".env\"]}\n\
        ```",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "extends": "base.json",
  "pathAllow": ["**"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]},
    "paths": ["path"]
  }, {
    "name": "read_draft", "writes": false,
    "args": {"properties": {"file": {"type": "string"}}, "required": ["file"]},
    "rules": [{"require": "args.file != ''", "reason": "no_file"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "extends": "base.json",
  "pathAllow": ["**"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]},
    "paths": ["path"]
  }, {
    "name": "read_draft", "writes": false,
    "args": {"properties": {"file": {"type": "string"}}, "required": ["file"]},
    "paths": ["file"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for CardFile { name, lists, .. } in context.policy.files.iter().filter(|file| file.is_layer) {
        let (paths, hosts) = (path_list(lists), lists.host_allow.as_ref().map(|list| list.key));
        if paths.is_none() && hosts.is_none() {
            continue;
        }
        for granted in &context.granted {
            let tool = granted.tool;
            for position in granted.members() {
                let is_url = tool.resources.urls.iter().any(|url| url.name == position.path);
                let as_path =
                    paths.filter(|_| position.is_likely_path(tool) && !granted.lists(position));
                let as_url = hosts.filter(|_| position.is_likely_url() && !is_url);
                let (list, what, key) = match (as_path, as_url) {
                    _ if !may_hold_slash(position) => continue,
                    (_, Some(list)) => (list, "URL", "urls"),
                    (Some(list), None) => (list, "path", "paths"),
                    (None, None) => continue,
                };
                let (argument, layer) = (granted.describe(position), quoted(&name.value));
                let message =
                    format!("{argument} looks like a {what}, and escapes the list of {layer}");
                let help = format!(
                    "list {} in the tool's `{key}`; if it is no {what}, only {layer} can waive this",
                    quoted(&position.path)
                );
                let problem = finding(context.key_of(position.span), message)
                    .also(list, "this does not govern it");
                report.on_list(list, problem.help(help));
            }
        }
    }
}

/// The key of a list that restricts paths.
fn path_list(lists: &Lists) -> Option<Span> {
    let deny = lists.path_deny.as_ref().filter(|list| !list.patterns.is_empty());
    lists.path_allow.as_ref().or(deny).map(|list| list.key)
}

fn may_hold_slash(position: &SchemaPosition<'_>) -> bool {
    if position.free_text().is_some() {
        return !position.excludes("/");
    }
    let items = position.place.as_kind(Kinds::LIST).any_element();
    [&position.place, &items].into_iter().any(|place| {
        let choices = ["enum", "const"].map(|keyword| place.keywords(Kinds::STRING, keyword));
        choices.iter().flatten().any(|choice| choice.to_string().contains('/'))
    })
}
