use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-group",
    severity: Severity::Warning,
    summary: "Nothing selects a group.",
    explanation: "\
        A group is only a name for some tools. Until a rule, a budget, a mark, a loop or a skill of \
        the same file lists it as `@name`, it restricts nothing.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "groups": {"sending": {"tools": ["send_*"]}},
  "tools": [{"name": "send_report", "writes": true}]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "groups": {"sending": {"tools": ["send_*"]}},
  "budgets": {"sent": {"tools": ["@sending"], "max": 3}},
  "tools": [{"name": "send_report", "writes": true}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let groups = context.policy.files.iter().flat_map(|file| &file.groups);
    for group in groups.filter(|group| !group.is_used) {
        let message = format!("nothing uses the group {}", quoted(&group.name.value));
        let entry = quoted(&format!("@{}", group.name.value));
        let help = format!("list {entry} in a rule's `tools`, or remove it");
        report.on_card(finding(group.name.span, message).help(help).suggestion(
            format!("remove the group {}", quoted(&group.name.value)),
            context.removal(group.name.span),
        ));
    }
}
