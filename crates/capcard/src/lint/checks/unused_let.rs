use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-let",
    severity: Severity::Warning,
    summary: "No expression uses a `let`.",
    explanation: "\
        A `let` is only a name for an expression. Until a rule uses it, it restricts nothing \
        and its types are not even checked.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "let": {"is_order": "args.id.startsWith('o-')"},
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "let": {"is_order": "args.id.startsWith('o-')"},
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
    "rules": [{"require": "is_order", "reason": "not_an_order"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for name in context.policy.files.iter().flat_map(|file| &file.unused_lets) {
        let message = format!("nothing uses the `let` {}", quoted(&name.value));
        report.on_card(
            finding(name.span, message).help("use it in a rule, or remove it").suggestion(
                format!("remove the `let` {}", quoted(&name.value)),
                context.removal(name.span),
            ),
        );
    }
}
