use super::*;
use crate::analysis::{Condition, Id, Sought, Term, Terms};
use crate::lint::names::is_amount;
use rust_decimal::Decimal;

pub(super) const LINT: Code = Code {
    name: "reversed-cap",
    severity: Severity::Warning,
    summary: "A cap is the wrong way round: it stops small amounts and passes large ones.",
    explanation: "\
        `require` says what may run, not what is refused. The lint reports a rule that sets only \
        a floor, if its `reason` speaks of too much, if the floor is named like a limit, or if \
        it asks a person about small amounts. A floor whose `reason` says so, such as \
        `too_small`, passes.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount > 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const TOO_MUCH: &str = "over above exceed exceeds exceeded max maximum cap large big high much many expensive overdrawn insufficient";
const TOO_LITTLE: &str =
    "under below min minimum floor small low little few least short tiny positive negative zero";
const LIMITS: &str = "max maximum limit cap ceiling balance remaining available budget allowance";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let (tool, terms) = (granted.tool, &granted.terms);
        for rule in granted.rules() {
            let Some((floor, amount)) = reversed(terms, rule) else { continue };
            let name = terms.last_name(amount).unwrap_or_default();
            let message = format!(
                "the rule {} stops a small {} and passes any large one",
                quoted(rule.reason),
                quoted(name)
            );
            let mut problem = finding(rule.span, message)
                .label("this is a floor")
                .help("`require` says what may run: turn the comparison round");
            if let Some(floor) = terms.decimal(floor).filter(|_| {
                rule.term == required(terms, rule) && terms.argument(amount) == Some(name)
            }) {
                let above = [floor.checked_add(Decimal::ONE), floor.checked_mul(Decimal::TEN)];
                let above = above
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it.normalize().to_string().parse().ok());
                problem = problem.witness(report.witness(&Sought::call_of(tool).with(name, above)));
            }
            report.on_tool(tool, problem);
        }
    }
}

/// The rule's `require`, without its `when`.
fn required(terms: &Terms, rule: &Condition<'_>) -> Id {
    match terms.get(rule.term) {
        (Term::Or, &[_, required]) if rule.when.is_some() => required,
        _ => rule.term,
    }
}

/// The floor and the argument, if the rule seems to mean a cap.
fn reversed(terms: &Terms, rule: &Condition<'_>) -> Option<(Id, Id)> {
    let (all, reason) = (terms.signed_tests(rule.term), Words::of(rule.reason));
    // A `when` picks a tier, unless it is all that the rule has.
    let tests =
        if all.len() == 1 { all.clone() } else { terms.signed_tests(required(terms, rule)) };
    let is_argument = |id| *terms.origin(id) == Term::Args;
    let has_cap = tests
        .iter()
        .filter_map(|&test| terms.ordered(test))
        .any(|(low, _)| terms.values_read(low).into_iter().any(is_argument));
    if has_cap || reason.has(TOO_LITTLE) {
        return None;
    }
    tests.iter().filter_map(|&test| terms.ordered(test)).find_map(|(floor, high)| {
        let amount = terms.values_read(high).into_iter().find(|&it| is_argument(it))?;
        let is_amount = terms.last_name(amount).is_some_and(is_amount);
        let is_bare = amount == high || is_amount;
        let is_limit = terms
            .last_name(floor)
            .map(Words::of)
            .is_some_and(|it| it.has(LIMITS) && !it.has(TOO_LITTLE));
        let is_sign = terms.decimal(floor).is_some_and(|it| it <= Decimal::ONE);
        let asks = !rule.denies() && terms.decimal(floor).is_some();
        let means_cap =
            reason.has(TOO_MUCH) || is_amount && (is_limit || asks || reason.has("limit"));
        (is_bare && !is_sign && means_cap).then_some((floor, amount))
    })
}
