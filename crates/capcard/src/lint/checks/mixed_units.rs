use super::*;
use crate::analysis::{Bounds, Id, Operand, Term, Terms, Typing};
use crate::base::json::Kinds;
use crate::card::policy::Refusal;
use crate::checks::expr::Operator;
use crate::lint::names::{is_in_minor_units, is_money};
use rust_decimal::Decimal;

pub(super) const LINT: Code = Code {
    name: "mixed-units",
    severity: Severity::Warning,
    summary: "An amount in cents is held against one in dollars, or the reverse.",
    explanation: "\
        The limit is then a hundred times too high or too low. The lint reports a whole amount \
        that is compared with a fraction, two names with different units, such as `amount_cents` \
        and `limit_usd`, and a limit that is a hundred times off the sum in its own `message`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.cents", "per": "facts.customer", "max": 30000}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"cents": {"type": "integer", "minimum": 1}}, "required": ["cents"]},
    "rules": [{"require": "args.cents <= 99.99", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.cents", "per": "facts.customer", "max": 30000}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"cents": {"type": "integer", "minimum": 1}}, "required": ["cents"]},
    "rules": [{"require": "args.cents <= 9999", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let (tool, mut terms) = (granted.tool, Terms::default());
        let mut pairs = Vec::new();
        for rule in granted.all_rules() {
            for expression in rule.expressions() {
                let id = terms.add(&expression.expr);
                for part in terms.within(id) {
                    if let (
                        Term::Binary(
                            Operator::Less
                            | Operator::AtMost
                            | Operator::Equal
                            | Operator::Add
                            | Operator::Subtract,
                        ),
                        &[a, b],
                    ) = terms.get(part)
                    {
                        pairs.push((a, b, expression.text.span, &rule.refusal));
                    }
                }
            }
        }
        for meter in &tool.meters {
            let (Some(of), Some(budget)) = (&meter.of, context.policy.budgets.get(meter.budget))
            else {
                continue;
            };
            let max = match (budget.max, &meter.max) {
                (Some(max), _) => terms.constant(Operand::Number(max)),
                (None, Some(max)) => terms.add(&max.expr),
                (None, None) => continue,
            };
            pairs.push((terms.add(&of.expr), max, budget.refusal.span, &budget.refusal));
        }
        let typing = Typing::new(tool, &context.facts);
        for (a, b, span, refusal) in pairs {
            let mut faults = [(a, b), (b, a)]
                .into_iter()
                .filter_map(|(a, b)| fault(&terms, &typing, a, b, refusal));
            if let Some(message) = faults.next() {
                report.on_tool(tool, finding(span, message).help("write both in one unit"));
            }
        }
    }
}

fn fault(
    terms: &Terms,
    typing: &Typing<'_>,
    amount: Id,
    limit: Id,
    refusal: &Refusal,
) -> Option<String> {
    let name = name_of(terms, amount).filter(|name| is_money(name))?;
    let is_minor = is_in_minor_units(name);
    let Some(number) = terms.decimal(limit) else {
        let other = name_of(terms, limit)?;
        return (is_minor? != is_in_minor_units(other)?)
            .then(|| format!("{} and {} are in different units", quoted(name), quoted(other)));
    };
    let is_whole =
        typing.of(terms, amount).place.is_some_and(|it| Bounds::of(&it, Kinds::NUMBER).is_whole);
    if !number.is_integer() && (is_whole || is_minor == Some(true)) {
        return Some(format!("{} counts whole units, and is held against {number}", quoted(name)));
    }
    let stated = stated_sum(refusal.message.as_deref()?).filter(|sum| !sum.is_zero())?;
    let slip = if is_minor? { stated } else { stated.checked_mul(Decimal::ONE_HUNDRED)? };
    (number == slip).then(|| {
        format!("{} is held against {number}, which is not the sum in the `message`", quoted(name))
    })
}

/// The name that gives a value its unit. A product has none, since it may be a conversion.
fn name_of(terms: &Terms, id: Id) -> Option<&str> {
    let first = std::iter::successors(Some(id), |&id| match terms.get(id) {
        (Term::Binary(Operator::Add | Operator::Subtract), &[first, _])
        | (Term::If, &[_, first, _]) => Some(first),
        _ => None,
    });
    terms.last_name(first.last()?)
}

/// The only sum in a message, if it is written as `$1,250.50`.
fn stated_sum(message: &str) -> Option<Decimal> {
    let mut sums = message.split(['$', '€', '£']).skip(1);
    let sum = sums.next().filter(|_| sums.next().is_none())?;
    let digits = sum.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').next()?;
    digits.trim_end_matches('.').replace(',', "").parse().ok()
}
