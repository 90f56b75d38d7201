use super::*;
use crate::analysis::Term;
use crate::checks::expr::{Function, Operator};

pub(super) const LINT: Code = Code {
    name: "self-comparison",
    severity: Severity::Error,
    summary: "A value is compared with itself.",
    explanation: "\
        The comparison comes out the same for every call, so it checks nothing. Usually one side \
        was meant to be a fact or another argument. A `let` counts as what it stands for.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "facts": {"user": {"type": "string"}},
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"owner": {"type": "string"}}, "required": ["owner"]},
    "rules": [{"require": "facts.user != '' && args.owner == args.owner", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "facts": {"user": {"type": "string"}},
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"owner": {"type": "string"}}, "required": ["owner"]},
    "rules": [{"require": "facts.user != '' && args.owner == facts.user", "reason": "refused"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        let terms = &analysed.terms;
        let is_with_itself = analysed.parts().any(|(part, term, inner)| {
            let &[left, right] = inner else { return false };
            terms.value(left).is_none() && match term {
                Term::Binary(Operator::Equal | Operator::Unequal | Operator::Less | Operator::AtMost)
                | Term::Call(Function::StartsWith | Function::EndsWith | Function::Contains) => left == right,
                Term::Binary(Operator::In) => {
                    let is_listed = matches!(terms.get(right), (Term::List, items) if items.contains(&left));
                    // The values of a map need not be among its keys.
                    let has_pairs = || terms.mentions(analysed.whole, |it| matches!(it, Term::Each { pairs: true, .. }));
                    is_listed || (analysed.list_of(part, left) == Some(right) && !has_pairs())
                }
                _ => false,
            }
        });
        if is_with_itself {
            let problem = analysed
                .finding("this compares a value with itself")
                .label("that comes out the same for every call");
            report.on_either(
                analysed.owner,
                problem.help("one side should be a fact or another argument"),
            );
        }
    }
}
