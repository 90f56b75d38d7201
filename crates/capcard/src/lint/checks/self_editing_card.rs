use super::*;
use crate::base::json::Json;
use crate::base::principal::{Identity, Principal};
use crate::checks::resources::FilledLists;
use std::collections::BTreeSet;

pub(super) const LINT: Code = Code {
    name: "self-editing-card",
    severity: Severity::Warning,
    summary: "A write's paths reach one of the card's own files.",
    explanation: "\
        A model that can write the card can grant itself anything at the next load. The \
        same goes for its bases and its definitions. Deny the \
        file, or keep it outside the root. The lint runs only when it is given a root \
        (`--root`). The examples are saved as `card.json` in that root.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "editor",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "tools": [{
    "name": "write", "writes": true,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "editor",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "pathDeny": ["card.json"],
  "tools": [{
    "name": "write", "writes": true,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let Some(root) = context.root else { return };
    for source in context.policy.sources.iter() {
        let Some(file) = &source.path else { continue };
        // Where the file is, and the name by which it is loaded: that may be a link.
        let spellings = [file.canonicalize(), std::path::absolute(file)];
        let spellings: Vec<_> =
            spellings.iter().flatten().filter_map(|path| path.to_str()).collect();
        let sessions = sessions(context, &spellings);
        for GrantedTool { tool, .. } in context.writes().filter(|it| it.tool.resources.has_paths())
        {
            let resources = &tool.resources;
            let reaches =
                |lists| spellings.iter().any(|path| resources.allows_path(root, lists, path));
            if !sessions.iter().any(reaches) {
                continue;
            }
            let which =
                if source.file == 0 { String::new() } else { format!(" {}", quoted(&source.name)) };
            let message =
                format!("{} can write to this card's own file{which}", quoted(tool.name()));
            let problem =
                finding(tool.name.span, message).help("add the card's file to `pathDeny`");
            let allows = resources.card.path_allow.iter().chain(&resources.own.path_allow);
            report.on_tool(
                tool,
                allows.fold(problem, |it, list| it.also(list.key, "this reaches it")),
            );
        }
    }
}

/// The lists as they read for a stranger, and for a principal named like each part of the path.
fn sessions(context: &LintContext<'_>, spellings: &[&str]) -> Vec<FilledLists> {
    let facts = &context.policy.principal;
    let mut names = BTreeSet::from(["anybody"]);
    if !facts.is_empty() {
        names.extend(spellings.iter().flat_map(|path| path.split(['/', '\\'])));
    }
    let identities = names.into_iter().filter_map(|name| Identity::of(&Json::String(name.into())));
    let principals = identities
        .map(|it| Principal::of(facts.iter().map(|fact| (fact.value.as_str(), it.clone()))));
    principals.map(FilledLists::new).collect()
}
