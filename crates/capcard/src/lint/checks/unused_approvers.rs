use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-approvers",
    severity: Severity::Warning,
    summary: "Nothing names an entry of `approvers`.",
    explanation: "\
        Declaring approvers sends no ask to them. Until a tool, a rule or a budget of the same \
        file names them, anyone can approve, the requester included.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "accounts",
  "denied": ["shell"],
  "approvers": {"legal": {"roles": ["legal"]}},
  "tools": [{"name": "close_account", "writes": true, "permission": "ask"}]
}"#;

const MENDED: &str = r#"{
  "name": "accounts",
  "denied": ["shell"],
  "approvers": {"legal": {"roles": ["legal"]}},
  "tools": [{"name": "close_account", "writes": true, "permission": "ask", "approvers": "legal"}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for name in context.policy.files.iter().flat_map(|file| &file.unused_approvers) {
        let message = format!("nothing names the approvers {}", quoted(&name.value));
        let help = "name them in `approvers` of a tool, a rule or a budget, or remove them";
        report.on_card(finding(name.span, message).help(help).suggestion(
            format!("remove the approvers {}", quoted(&name.value)),
            context.removal(name.span),
        ));
    }
}
