use super::*;
use crate::analysis::Sought;
use crate::base::json::Kinds;
use crate::lint::selectors::strings;
use crate::syntax::{Content, Node};
use globset::{Glob, GlobSet};
use serde_json::json;
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "undeclared-argument",
    severity: Severity::Warning,
    summary: "A tool takes an argument that a group's `hasArgs` names, without declaring it.",
    explanation: "\
        `hasArgs` selects only the tools that declare the argument. One whose schema is open \
        takes it all the same, and escapes the group's rules and budgets. Declare the argument, \
        close the schema, or name the tool in the group's `except`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "repos", "denied": ["shell"],
  "groups": {"in_repo": {"hasArgs": ["repo"]}},
  "rules": [{"tools": ["@in_repo"], "require": "args.repo == 'site'", "reason": "other_repo"}],
  "tools": [
    {"name": "list_tags", "writes": false, "args": {"properties": {"repo": {"type": "string"}}, "required": ["repo"]}},
    {"name": "query", "writes": false, "args": {"additionalProperties": {"type": "string"}}}
  ]
}"#;

const MENDED: &str = r#"{
  "name": "repos", "denied": ["shell"],
  "groups": {"in_repo": {"hasArgs": ["repo"]}},
  "rules": [{"tools": ["@in_repo"], "require": "args.repo == 'site'", "reason": "other_repo"}],
  "tools": [
    {"name": "list_tags", "writes": false, "args": {"properties": {"repo": {"type": "string"}}, "required": ["repo"]}},
    {"name": "query", "writes": false, "args": {"properties": {"repo": {"type": "string"}}, "required": ["repo"]}}
  ]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let groups = || context.policy.files.iter().flat_map(|file| &file.groups);
    let used: HashSet<_> = groups().filter(|it| it.is_used).map(|it| it.name.span).collect();
    if used.is_empty() {
        return;
    }
    let tops = context.granted.iter().map(|it| (it.tool, it.tool.args.top().as_kind(Kinds::MAP)));
    let open: Vec<_> = tops
        .filter(|(_, top)| {
            top.shapes().any(|it| it.opens || it.additional.is_some() || it.unevaluated.is_some())
        })
        .collect();
    let written = context.trees().iter().filter_map(|it| it.get("groups")).flat_map(Node::members);
    for (name, group) in written.filter(|(name, _)| !open.is_empty() && used.contains(&name.span)) {
        let arguments = strings(group, "hasArgs");
        let globs = |key| {
            GlobSet::new(strings(group, key).into_iter().filter_map(|(it, _)| Glob::new(it).ok()))
                .unwrap_or_default()
        };
        let (listed, excepted) = (globs("tools"), globs("except"));
        for (tool, top) in &open {
            let is_meant = (listed.is_empty() || listed.is_match(tool.name()))
                && !excepted.is_match(tool.name())
                && group.get("writes").is_none_or(
                    |it| matches!(it.content, Content::Bool(writes) if writes == tool.writes),
                );
            let undeclared =
                arguments.iter().find(|(it, _)| !top.declares(it) && !top.requires(it));
            let Some(&(argument, span)) = undeclared.filter(|_| is_meant) else { continue };
            if arguments.iter().all(|(it, _)| top.member(it).is_some()) {
                let message = format!(
                    "{} takes {} without declaring it, and so is not in the group {}",
                    quoted(tool.name()),
                    quoted(argument),
                    quoted(&name.value)
                );
                let sought = arguments.iter().fold(Sought::call_of(tool), |it, (name, _)| {
                    it.with(name, [json!("anything"), json!(1)])
                });
                let problem = finding(tool.name.span, message)
                    .also(span, "this selects only the tools that declare it")
                    .help("declare the argument under `properties`, or close the schema");
                report.on_tool(tool, problem.witness(report.witness(&sought)));
            }
        }
    }
}
