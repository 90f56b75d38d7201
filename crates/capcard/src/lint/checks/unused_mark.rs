use super::*;
use std::collections::HashSet;

use crate::card::policy::Tool;
use crate::checks::expr::Expr;

pub(super) const LINT: Code = Code {
    name: "unused-mark",
    severity: Severity::Warning,
    summary: "No expression reads a mark.",
    explanation: "\
        A mark restricts nothing until an expression of the same file asks for it with `marked`. \
        Usually the rule that was meant to is missing.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "office",
  "denied": ["shell"],
  "marks": {"private": {"tools": ["read_payroll"]}},
  "tools": [{"name": "read_payroll", "writes": false}, {"name": "publish", "writes": true}]
}"#;

const MENDED: &str = r#"{
  "name": "office",
  "denied": ["shell"],
  "marks": {"private": {"tools": ["read_payroll"]}},
  "rules": [{"tools": ["publish"], "require": "!marked('private')", "reason": "private"}],
  "tools": [{"name": "read_payroll", "writes": false}, {"name": "publish", "writes": true}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let mut read = HashSet::new();
    for expression in policy.tools.iter().flat_map(Tool::expressions).chain(context.unapplied()) {
        expression.expr.walk(&mut |expr| {
            if let Expr::Marked(mark) = expr {
                read.insert((mark.card.as_str(), mark.name.as_str()));
            }
        });
    }
    for file in &policy.files {
        for mark in &file.marks {
            if !read.contains(&(file.name.value.as_str(), mark.value.as_str())) {
                let message = format!("nothing reads the mark {}", quoted(&mark.value));
                report.on_card(
                    finding(mark.span, message)
                        .help("use `marked` in a rule, or remove it")
                        .suggestion(
                            format!("remove the mark {}", quoted(&mark.value)),
                            context.removal(mark.span),
                        ),
                );
            }
        }
    }
}
