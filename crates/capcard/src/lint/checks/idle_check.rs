use super::*;

pub(super) const LINT: Code = Code {
    name: "idle-check",
    severity: Severity::Note,
    summary: "A base's rule, budget or mark selects none of this card's tools.",
    explanation: "\
        A base serves many cards, so this is often as it should be. But if the card has such a \
        tool under another name, the check does not cover it. The examples extend this `base.json`:\n\n\
        ```json\n\
        {\"name\": \"company\", \"denied\": [\"shell\"], \"budgets\": {\"sent\": {\"tools\": [\"send_report\"], \"max\": 3}}}\n\
        ```",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "team", "extends": "base.json",
  "tools": [{"name": "mail_summary", "writes": true}]
}"#;

const MENDED: &str = r#"{
  "name": "team", "extends": "base.json",
  "tools": [{"name": "send_report", "writes": true}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for entry in context.empty_entries() {
        if entry.starts_empty_list && entry.meant.is_none() && context.is_in_base(entry.span) {
            let problem = finding(entry.span, "this check applies to no tool of the card");
            report.on_card(problem.help("see whether the card has such a tool under another name"));
        }
    }
}
