use super::*;
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "seen-block-list",
    severity: Severity::Warning,
    summary: "A `seen` list is used to refuse.",
    explanation: "\
        The list is empty until the call that fills it has run and returned. The model can skip \
        that call, and one that fails adds nothing, so the guard passes. Take a block list from \
        a fact, record that something happened with a mark, or limit repeats with a budget.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [
    {"name": "list_blocked", "writes": false, "remember": {"blocked": "result"}},
    {
      "name": "send_email", "writes": true,
      "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
      "rules": [{"require": "!(args.to in seen.blocked)", "reason": "blocked"}]
    }
  ]
}"#;

const MENDED: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "facts": {"blocked": {"type": "array", "items": {"type": "string"}}},
  "tools": [
    {
      "name": "send_email", "writes": true,
      "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
      "rules": [{"require": "!(args.to in facts.blocked)", "reason": "blocked"}]
    }
  ]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, terms, conditions, .. } in &context.granted {
        let lists: Vec<_> = conditions.iter().map(|it| (it, terms.seen_lists(it.term))).collect();
        // A tool that also needs something to be on the list cannot pass with an empty one.
        let needed: HashSet<_> =
            lists.iter().flat_map(|(_, lists)| lists).filter(|it| it.1).map(|it| it.0).collect();
        for (condition, lists) in &lists {
            let Some((list, _)) = lists.iter().find(|(list, _)| !needed.contains(list)) else {
                continue;
            };
            let message = format!(
                "{} refuses nothing until a call has filled it",
                quoted(&format!("seen.{list}"))
            );
            let problem =
                finding(condition.span, message).label("this passes while the list is empty");
            report.on_tool(tool, problem.help("use a fact, a mark or a budget"));
        }
    }
}
