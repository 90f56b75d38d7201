use super::*;
use crate::analysis::{Id, Operand, Term, Terms};
use crate::checks::expr::{Function, Operator};
use rust_decimal::Decimal;
use std::collections::HashMap;

pub(super) const LINT: Code = Code {
    name: "weak-alternative",
    severity: Severity::Warning,
    summary: "Two tests are joined so that nearly every call passes one.",
    explanation: "\
        `!s.contains('a') || !s.contains('b')` refuses only text that has both, and `n > 0 || n \
        <= facts.most` passes every positive number. `said(args.to) || said(args.amount)` lets \
        injected text choose either argument. Usually both tests were meant to hold. Waive it if \
        only the combination is to be refused.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"query": {"type": "string"}}, "required": ["query"]},
    "rules": [{"require": "!args.query.contains('salary') || !args.query.contains('bonus')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"query": {"type": "string"}}, "required": ["query"]},
    "rules": [{"require": "!args.query.contains('salary') && !args.query.contains('bonus')", "reason": "refused"}]
  }]
}"#;

#[derive(Clone, Copy, PartialEq)]
enum Passes {
    WithoutWord,
    IfPositive,
    UnderLimit,
}

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        for (part, term, inner) in analysed.parts() {
            let (holds, written, meant) = match (term, part.lets_through) {
                (Term::Or, Some(true)) => (true, "||", "&&"),
                (Term::And, Some(false)) => (false, "&&", "||"),
                _ => continue,
            };
            let mut earlier = HashMap::new();
            let is_weak = inner.iter().filter_map(|&it| passes(&analysed.terms, it, holds)).any(
                |(value, way)| {
                    match (earlier.insert(value, way), way) {
                        // `!(a && b)` says in so many words that only the combination is refused.
                        (Some(Passes::WithoutWord), Passes::WithoutWord) => holds,
                        (Some(Passes::IfPositive), Passes::UnderLimit)
                        | (Some(Passes::UnderLimit), Passes::IfPositive) => true,
                        _ => false,
                    }
                },
            );
            if is_weak || holds && traces_several(&analysed.terms, inner) {
                let problem = analysed.finding_at(
                    written,
                    format!("a call need pass only one of the tests around `{written}`"),
                );
                let problem = problem.help(format!("write `{meant}` if it must pass both"));
                report.on_either(analysed.owner, analysed.offer(problem, written, meant));
            }
        }
    }
}

/// Whether the alternatives trace different arguments.
fn traces_several(terms: &Terms, alternatives: &[Id]) -> bool {
    let mut traced = alternatives.iter().filter_map(|&it| match terms.get(it) {
        (Term::Call(Function::Said | Function::SaidExactly), &[value]) => terms.argument(value),
        (Term::Binary(Operator::In), &[value, list])
            if matches!(terms.get(list).0, Term::Seen(_)) =>
        {
            terms.argument(value)
        }
        _ => None,
    });
    traced.next().is_some_and(|first| traced.any(|other| other != first))
}

/// The value that a test is of, and what that is like when the test comes out as `holds`.
fn passes(terms: &Terms, mut id: Id, mut holds: bool) -> Option<(Id, Passes)> {
    while let (Term::Not, &[inner]) = terms.get(id) {
        (id, holds) = (inner, !holds);
    }
    match terms.get(id) {
        (Term::Call(Function::Contains) | Term::Matches(_), &[text, ..]) if !holds => {
            Some((text, Passes::WithoutWord))
        }
        (Term::Binary(Operator::Less | Operator::AtMost), &[a, b]) => {
            let (low, high) = if holds { (a, b) } else { (b, a) };
            match (terms.value(low), terms.value(high)) {
                (Some(Operand::Number(least)), None) if *least <= Decimal::ONE => {
                    Some((high, Passes::IfPositive))
                }
                (None, None) if terms.argument(low).is_some() => Some((low, Passes::UnderLimit)),
                _ => None,
            }
        }
        _ => None,
    }
}
