use super::*;
use crate::analysis::{Operand, Term};
use crate::checks::expr::{Function, Operator, host};

pub(super) const LINT: Code = Code {
    name: "failing-constant",
    severity: Severity::Error,
    summary: "A part of an expression fails whatever the call.",
    explanation: "\
        Text that has no host, `int` of text that is no number, a division by zero and the `min` \
        of an empty list are errors. Every call that gets that far is denied with `rule_error`, \
        and the check never does its work.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"site": {"type": "string"}}, "required": ["site"]},
    "rules": [{"require": "host(args.site) == host('docs shop.test')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"site": {"type": "string"}}, "required": ["site"]},
    "rules": [{"require": "host(args.site) == host('docs.shop.test')", "reason": "refused"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        let terms = &analysed.terms;
        for (_, term, inner) in analysed.parts() {
            let text = inner.first().and_then(|&it| terms.text(it));
            let message = match (term, inner, text) {
                (Term::Call(Function::Host), _, Some(text)) if host(text).is_none() => {
                    format!("{} has no host", quoted(text))
                }
                (Term::Call(Function::Int), _, Some(text)) if text.parse::<i128>().is_err() => {
                    format!("{} is not a whole number", quoted(text))
                }
                (Term::Binary(Operator::Divide | Operator::Remainder), &[_, by], _) if matches!(terms.value(by), Some(Operand::Number(it)) if it.is_zero()) => {
                    "this divides by zero".to_owned()
                }
                (Term::Call(function @ (Function::Min | Function::Max)), &[list], _)
                    if matches!(terms.get(list), (Term::List, [])) =>
                {
                    format!("an empty list has no `{}`", function.name())
                }
                _ => continue,
            };
            let problem =
                analysed.finding(message).label("this fails for every call that gets to it");
            report.on_either(analysed.owner, problem.help("correct the constant"));
        }
    }
}
