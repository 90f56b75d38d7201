use super::*;

pub(super) const LINT: Code = Code {
    name: "missing-write-flags",
    severity: Severity::Warning,
    summary: "No tool has `writes`, so no call has its source checked.",
    explanation: "\
        Without write flags the gate cannot tell which calls matter, and skips the check on \
        where an instruction came from: text in a document can drive any tool. Give `writes` \
        on every tool.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "send_email",
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    if !context.policy.has_write_flags && !context.granted.is_empty() {
        let message = "no tool has `writes`, so no call has its source checked";
        let help = "give each tool `writes`: `true` if it changes anything or sends data out";
        report.on_card(finding(context.policy.tools_span, message).help(help));
    }
}
