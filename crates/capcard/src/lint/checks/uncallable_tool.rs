use super::*;
use crate::analysis::Term;
use crate::base::text::near_miss;
use std::collections::HashMap;

pub(super) const LINT: Code = Code {
    name: "uncallable-tool",
    severity: Severity::Warning,
    summary: "`called` names a tool that cannot run on this card.",
    explanation: "\
        Its count is always 0. So a rule that waits for the call refuses for ever, and one that \
        forbids something after it never does. A layer loads with any name there, since it \
        serves many cards: check the spelling, and waive this if the card really has no such \
        tool.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [
    {"name": "read_payroll", "writes": false, "permission": "deny"},
    {"name": "search", "writes": false, "rules": [{"require": "called('read_payroll') == 0", "reason": "private"}]}
  ]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [
    {"name": "read_payroll", "writes": false},
    {"name": "search", "writes": false, "rules": [{"require": "called('read_payroll') == 0", "reason": "private"}]}
  ]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let mut meant = HashMap::new();
    for analysed in context.analysed() {
        let Some(tool) = analysed.tool else { continue };
        for (_, term, _) in analysed.parts() {
            let Term::Called(name) = term else { continue };
            let known = policy.tool(name);
            // A layer may deny what the card counts, and the card what a layer counts.
            if known.is_some_and(|it| {
                it.is_granted() || it.is_denied_by_layer || analysed.owner.is_none()
            }) {
                continue;
            }
            let why = if known.is_some() { "which is denied" } else { "which is not on this card" };
            let problem = analysed
                .finding_at(name, format!("`called` names {}, {why}", quoted(name)))
                .label("the count is always 0");
            let likely = meant
                .entry(name)
                .or_insert_with(|| near_miss(name, policy.granted_tools().map(|it| it.name())));
            report.on_tool(
                tool,
                match *likely {
                    Some(likely) => analysed.offer(
                        problem.help(format!("did you mean {}?", quoted(likely))),
                        name,
                        likely,
                    ),
                    None => problem.help("name a tool that can run, or remove the test"),
                },
            );
        }
    }
}
