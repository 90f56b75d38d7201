use super::*;
use crate::checks::resources::Sense;
use crate::lint::foreign::in_path;
use crate::lint::names::is_extension;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "bare-extension",
    severity: Severity::Warning,
    summary: "A path pattern has an extension with no `*` before it.",
    explanation: "\
        `.pem` matches only a file with that very name, and `.*.pem` only hidden ones. Write \
        `*.pem`. The lint knows the common extensions, so it passes dot files such as `.env` and \
        `.npmrc`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "pathDeny": [".pem"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "pathDeny": ["*.pem"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for (tool, list) in context.path_lists() {
        for (glob, at) in list.globs.iter().filter(|(glob, _)| !glob.is_tree) {
            let (Some((name, folders)), Some(pattern)) =
                (glob.parts.split_last(), list.patterns.get(*at))
            else {
                continue;
            };
            let Some(lead) = [".*.", ".*", "."].into_iter().find(|it| name.starts_with(it)) else {
                continue;
            };
            let Some(extension) = name.strip_prefix(lead).filter(|it| is_extension(it)) else {
                continue;
            };
            let folders = folders.iter().map(|it| format!("{}/", it.replace('*', "x")));
            let example = format!("{}x.{extension}", String::from_iter(folders));
            if list.matches(&example) || in_path(&pattern.value).is_some() {
                continue;
            }
            let verb = if list.sense == Sense::Deny { "deny" } else { "allow" };
            let message = format!(
                "{} does not {verb} a file such as {}",
                quoted(&pattern.value),
                quoted(&example)
            );
            let mut problem = finding(pattern.span, message).help("write `*.` before an extension");
            if let Some(folders) = pattern.value.strip_suffix(name.as_str()) {
                let meant = format!("{folders}*.{extension}");
                let title = format!("write {}", quoted(&meant));
                let edits = [Edit::Set { value: pattern.span, to: meant.into() }];
                problem = match list.sense {
                    Sense::Deny => problem.fix(title, edits),
                    Sense::Allow => problem.suggestion(title, edits),
                };
            }
            report.on_either(tool, problem);
        }
    }
}
