use super::*;
use crate::analysis::{Id, Operand, Outcomes, Prover, Term, Terms};
use crate::checks::expr::{Function, Operator};
use crate::lint::parts::{Analysed, Part};
use rust_decimal::Decimal;
use std::collections::HashSet;
use std::ptr;

pub(super) const LINT: Code = Code {
    name: "constant-condition",
    severity: Severity::Warning,
    summary: "A part of a condition is always true or always false.",
    explanation: "\
        `s != 'a' || s != 'b'` is always true, no day of the week is 7, and no size is below 0. \
        The rest of the condition then decides alone, or is never consulted. The lint also finds \
        a test that is written twice, and a `tainted.require` that is always true. It passes a \
        test that only repeats what the schema says. For a whole rule, see `unreachable-rule`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"state": {"type": "string"}}, "required": ["state"]},
    "rules": [{"require": "size(args.state) < 9 && (args.state != 'secret' || args.state != 'draft')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"state": {"type": "string"}}, "required": ["state"]},
    "rules": [{"require": "size(args.state) < 9 && (args.state != 'secret' && args.state != 'draft')", "reason": "refused"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let is_tainted = |it: &Analysed<'_>| {
        let unless = it.tool.and_then(|tool| tool.tainted.as_ref()?.unless.as_ref());
        unless.is_some_and(|unless| ptr::eq(unless, it.expression))
    };
    let rules =
        context.granted.iter().flat_map(|it| &it.tool.rules).flat_map(|it| it.expressions());
    let rules: HashSet<_> = rules.map(|it| it.text.span).collect();
    // What several tools share is reported only if it is constant for them all.
    let (mut sound, mut found) = (HashSet::new(), Vec::new());
    for analysed in context.analysed() {
        let span = analysed.expression.text.span;
        let is_own_rule = analysed.owner.is_some() && rules.contains(&span);
        let message = analysed.parts().find_map(|(part, term, inner)| {
            let is_whole = part.id == analysed.whole;
            if matches!(term, Term::And | Term::Or)
                && HashSet::<&Id>::from_iter(inner).len() < inner.len()
            {
                return Some("this has the same test twice".to_owned());
            }
            if is_whole && is_own_rule {
                return None;
            }
            let outcome = constant(context, analysed, part, is_whole && is_tainted(analysed))?;
            Some(format!(
                "{} is always {outcome}",
                if is_whole { "this condition" } else { "a part of this condition" }
            ))
        });
        match message.or_else(|| day_out_of_range(analysed)) {
            Some(message) => found.push((analysed, message)),
            None => _ = sound.insert(span),
        }
    }
    for (analysed, message) in
        found.into_iter().filter(|it| !sound.contains(&it.0.expression.text.span))
    {
        let problem =
            analysed.finding(message).help("check the names, the numbers, and `&&` against `||`");
        report.on_either(analysed.owner, problem);
    }
}

fn constant(
    context: &LintContext<'_>,
    analysed: &Analysed<'_>,
    part: Part,
    is_tainted: bool,
) -> Option<bool> {
    let terms = &analysed.terms;
    let (term, inner) = terms.get(part.id);
    let outcomes: &[bool] =
        match term {
            Term::Or => &[true],
            Term::And => &[false],
            _ if is_tainted => &[true],
            Term::Binary(
                Operator::Less | Operator::AtMost | Operator::Equal | Operator::Unequal,
            ) if has_own_range(terms, term, inner) => &[true, false],
            _ => return None,
        };
    let typing = analysed.typing(&context.facts, part)?;
    let prover = Prover::new(terms, &typing);
    let is_always = |id, outcome| {
        prover.refutes((id, if outcome { Outcomes::FALSE } else { Outcomes::TRUE }), &[])
    };
    outcomes.iter().copied().find(|&outcome| {
        // Such as `!has(args.n) || args.n > 0`, where the schema has a minimum.
        let repeats_schema = || {
            let is_settled = |&it: &Id| terms.value(it).is_none() && is_always(it, outcome);
            matches!(term, Term::And | Term::Or) && !is_tainted && inner.iter().any(is_settled)
        };
        is_always(part.id, outcome) && !repeats_schema()
    })
}

/// Whether a comparison is of something that has a range whatever the schema says.
fn has_own_range(terms: &Terms, comparison: &Term, sides: &[Id]) -> bool {
    let is_zero = |id| terms.value(id) == Some(&Operand::Number(Decimal::ZERO));
    let is_against_sign = match (comparison, sides) {
        (Term::Binary(Operator::AtMost), &[low, _]) => is_zero(low),
        (Term::Binary(Operator::Less), &[_, high]) => is_zero(high),
        _ => false,
    };
    sides.iter().any(|&side| match terms.get(side).0 {
        Term::Call(Function::Size) | Term::Called(_) | Term::Each { .. } => is_against_sign,
        // `hour >= 0` and `hour < 24` only spell a range out.
        Term::Call(function) if function.is_time_getter() => {
            matches!(comparison, Term::Binary(Operator::Equal | Operator::Unequal))
        }
        _ => false,
    })
}

/// Finds the 7 of `day in [6, 7]`.
fn day_out_of_range(analysed: &Analysed<'_>) -> Option<String> {
    analysed.parts().flat_map(|(part, ..)| analysed.equalities(part)).find_map(
        |(subject, constant)| {
            let (last, what) = match analysed.terms.get(subject).0 {
                Term::Call(Function::GetDayOfWeek) => {
                    (6, "the days of the week run from 0 for Sunday to 6")
                }
                Term::Call(Function::GetMonth) => (11, "the months run from 0 to 11"),
                _ => return None,
            };
            let Operand::Number(number) = analysed.terms.value(constant)? else { return None };
            (*number > Decimal::from(last)).then(|| format!("{what}, so none is {number}"))
        },
    )
}
