use super::*;
use crate::analysis::globs::{PathSet, sample};
use crate::checks::resources::PathList;
use crate::syntax::Problem;

pub(super) const LINT: Code = Code {
    name: "shadowed-allow",
    severity: Severity::Warning,
    summary: "An allow pattern is wholly covered by a deny.",
    explanation: "\
        A deny always wins, however specific the allow, so the allow pattern grants nothing. \
        Remember that a deny pattern ignores case, covers everything below a match, and \
        matches at any depth if it has no `/` but a final one.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "pathAllow": ["src/**", "config/public/**"],
  "pathDeny": ["config"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "pathAllow": ["src/**", "config/public/**"],
  "pathDeny": ["config/private"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    // A layer on top of the card denies on purpose what the card allows.
    let mut denies = Vec::new();
    for file in &context.policy.files {
        if !file.is_layer || context.is_in_base(file.name.span) {
            denies.push(&file.lists.path_deny);
        }
    }
    for file in &context.policy.files {
        let own = [&file.lists.path_deny];
        for problem in shadowed(&file.lists.path_allow, if file.is_layer { &own } else { &denies })
        {
            report.on_card(problem);
        }
    }
    for GrantedTool { tool, .. } in &context.granted {
        let own = &tool.resources.own;
        for problem in shadowed(&own.path_allow, &[&denies[..], &[&own.path_deny]].concat()) {
            report.on_tool(tool, problem);
        }
    }
}

fn shadowed(allow: &Option<PathList>, denies: &[&Option<PathList>]) -> Vec<Problem> {
    let Some(allow) = allow else { return Vec::new() };
    let denies = || denies.iter().copied().flatten();
    let patterns = allow.globs.chunk_by(|a, b| a.1 == b.1).filter_map(|alternatives| {
        let covering = alternatives.iter().map(|(glob, _)| {
            let (paths, example) = (PathSet::new(glob, allow.sense), sample(glob, true));
            // The compiled list rules most patterns out at once.
            denies().filter(|deny| deny.matches(&example)).find_map(|deny| {
                let mut globs = deny.globs.iter();
                let (_, at) =
                    globs.find(|(glob, _)| PathSet::new(glob, deny.sense).covers(&paths))?;
                Some(deny.patterns.get(*at)?.span)
            })
        });
        let covering = covering.collect::<Option<std::collections::BTreeSet<_>>>()?;
        let pattern = allow.patterns.get(alternatives.first()?.1)?;
        let message = format!("the pattern {} allows nothing", quoted(&pattern.value));
        let problem = finding(pattern.span, message).help("narrow the deny, or remove the allow");
        Some(covering.into_iter().fold(problem, |it, deny| it.also(deny, "this denies all of it")))
    });
    patterns.collect()
}
