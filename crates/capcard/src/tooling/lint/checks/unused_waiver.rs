use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-waiver",
    severity: Severity::Warning,
    summary: "A waiver silences nothing.",
    explanation: "\
        Left on the card, it would hide the next real finding. A waiver of \
        `self-editing-card` counts as unused only when the linter has a root.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_draft", "writes": true,
    "waive": {"write-marked-read": "It only builds a draft."}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_draft", "writes": true
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for waiver in context.waivers() {
        let has_run = context.root.is_some() || waiver.value != self_editing_card::LINT.name;
        let is_lint = explain(&waiver.value).is_some_and(unknown_waiver::can_be_waived);
        if is_lint && has_run && !report.has_used(waiver) {
            let message = format!("the waiver of {} silences nothing", quoted(&waiver.value));
            report.unwaivable(finding(waiver.span, message).help("remove it"));
        }
    }
}
