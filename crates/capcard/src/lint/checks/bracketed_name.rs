use super::*;
use crate::checks::resources::PathList;
use crate::syntax::{Edit, Problem};

pub(super) const LINT: Code = Code {
    name: "bracketed-name",
    severity: Severity::Warning,
    summary: "An allow pattern seems to name a folder such as `[tenant]`, and matches others.",
    explanation: "\
        In `pathAllow`, `[tenant]` is any one of those letters and `{name}` is `name`. The \
        pattern grants `app/t`, and not the folder that it spells. Write `[[]`, `[{]` and \
        `[}]` for the signs themselves. A deny pattern covers both readings.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "site",
  "denied": ["shell"],
  "pathAllow": ["app/[tenant]/**"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "site",
  "denied": ["shell"],
  "pathAllow": ["app/[[]tenant]/**"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for problem in context.policy.files.iter().flat_map(|file| misread(&file.lists.path_allow)) {
        report.on_card(problem);
    }
    for GrantedTool { tool, .. } in &context.granted {
        for problem in misread(&tool.resources.own.path_allow) {
            report.on_tool(tool, problem);
        }
    }
}

fn misread(allow: &Option<PathList>) -> impl Iterator<Item = Problem> {
    allow.iter().flat_map(|list| &list.patterns).filter_map(|pattern| {
        let name = pattern.value.split('/').find(|name| has_brackets(name) || has_braces(name))?;
        let message = format!("{} does not match a name that is spelt so", quoted(name));
        let escaped = name.replace('[', "[[]").replace('{', "[{]").replace('}', "[}]");
        let help = format!("for that name, write {}", quoted(&escaped));
        let edit =
            Edit::Set { value: pattern.span, to: pattern.value.replace(name, &escaped).into() };
        Some(
            finding(pattern.span, message)
                .help(help)
                .suggestion(format!("write {}", quoted(&escaped)), [edit]),
        )
    })
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.=".contains(c))
}

/// People list a class's members in order, as in `[abc]` or `[Dd]`, and a word's letters are not.
fn has_brackets(name: &str) -> bool {
    let Some((inside, after)) = name.strip_prefix('[').and_then(|it| it.split_once(']')) else {
        return false;
    };
    let word = inside.strip_prefix('[').unwrap_or(inside);
    let is_whole = after.is_empty() || after.starts_with(['.', ']']);
    is_whole
        && is_word(word)
        && (word.starts_with("...") || !word.to_lowercase().chars().is_sorted())
}

/// Braces with no comma offer no choice.
fn has_braces(name: &str) -> bool {
    name.split('{').skip(1).any(|rest| rest.split_once('}').is_some_and(|it| is_word(it.0)))
        && !name.contains("${facts.")
}
