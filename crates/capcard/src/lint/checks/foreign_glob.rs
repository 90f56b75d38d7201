use super::*;
use crate::analysis::globs::PathSet;
use crate::base::text::listed;
use crate::checks::resources::{Glob, Sense};
use crate::lint::foreign::{Misreading, in_names, in_path};
use crate::syntax::{Edit, Problem, Text};
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "foreign-glob",
    severity: Severity::Error,
    summary: "A path pattern or an entry of `denied` is in another tool's syntax.",
    explanation: "\
        These are globs, with `*`, `?`, `[…]` and `{a,b}`, and paths start at the root. Anything \
        else is a part of a name. So a regular expression, an extended glob, a list in one \
        string, a drive letter or a variable such as `$HOME` matches no real file, and a deny \
        protects nothing. `denied` takes no `@group` either. For a name that really has such a \
        sign, put it in a class, as in `[$]`. A deny passes once its list also has what it was \
        meant to say.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "pathDeny": [".env, *.pem"],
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
  "pathDeny": [".env", "*.pem"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for (tool, list) in context.path_lists() {
        let written: HashSet<_> = list.patterns.iter().map(|it| it.value.as_str()).collect();
        for pattern in &list.patterns {
            let Some(mut found) = in_path(&pattern.value) else { continue };
            if found.meant.iter().any(|it| Glob::parse(it, list.sense).is_err()) {
                found.meant.clear();
            }
            let missing: Vec<_> =
                found.meant.iter().filter(|it| !written.contains(it.as_str())).cloned().collect();
            let is_deny = list.sense == Sense::Deny;
            if is_deny && missing.is_empty() && !found.meant.is_empty() {
                continue;
            }
            let can_replace = is_deny && covers(&found.meant, &pattern.value);
            let mut problem = problem(pattern, &found, can_replace);
            // To drop the old pattern would grant the odd names that it does match.
            if is_deny && found.is_certain && !can_replace && !missing.is_empty() {
                let title = format!("add {}", listed(missing.iter().map(String::as_str)));
                let items = missing.into_iter().map(Into::into).collect();
                problem = problem.fix(title, [Edit::AddItems { after: pattern.span, items }]);
            }
            report.on_either(tool, problem);
        }
    }
    let has_dotted_names = context.policy.tools.iter().any(|tool| tool.name().contains('.'));
    for pattern in context.policy.denied() {
        if let Some(found) = in_names(&pattern.value, has_dotted_names)
            .filter(|_| context.policy.tool(&pattern.value).is_none())
        {
            report.on_card(problem(pattern, &found, true));
        }
    }
}

/// Whether the `new` denies cover all that the `old` one does.
fn covers(new: &[String], old: &str) -> bool {
    let globs = |pattern: &str| Glob::parse(pattern, Sense::Deny).unwrap_or_default();
    let new: Vec<_> = new.iter().flat_map(|it| globs(it)).collect();
    globs(old).iter().all(|old| {
        let old = PathSet::new(old, Sense::Deny);
        new.iter().any(|it| PathSet::new(it, Sense::Deny).covers(&old))
    })
}

fn problem(pattern: &Text, found: &Misreading, can_replace: bool) -> Problem {
    let message = format!("{} is a glob, and {}", quoted(&pattern.value), found.what);
    let problem = finding(pattern.span, message).label("this matches only a name that is spelt so");
    let Some((first, others)) = found.meant.split_first() else { return problem.help(found.help) };
    let mut edits = vec![Edit::Set { value: pattern.span, to: first.as_str().into() }];
    if !others.is_empty() {
        let items = others.iter().map(|it| it.as_str().into()).collect();
        edits.push(Edit::AddItems { after: pattern.span, items });
    }
    let title = format!("write {}", listed(found.meant.iter().map(String::as_str)));
    let problem = problem.help(title.clone());
    if found.is_certain && can_replace {
        problem.fix(title, edits)
    } else {
        problem.suggestion(title, edits)
    }
}
