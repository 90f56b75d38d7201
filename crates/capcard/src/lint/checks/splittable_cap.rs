use super::*;
use rust_decimal::Decimal;

use crate::analysis::{Bounds, Id, Operand, Term, Terms};
use crate::base::json::Kinds;
use crate::base::span::Span;
use crate::checks::expr::Operator;

pub(super) const LINT: Code = Code {
    name: "splittable-cap",
    severity: Severity::Warning,
    summary: "A write caps an amount per call, and no budget caps its sum.",
    explanation: "\
        A model that is refused $300 can send three calls of $100. A budget whose `of` is \
        the amount counts them together; give it `per` and `window` so that it also spans \
        sessions. A cap is a `maximum` in the schema, or a rule that holds the amount under \
        a constant or under a fact that is the same for every call. Amounts are known by \
        name: `amount`, `total`, `price`, `quantity` and the like.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds",
  "denied": ["shell"],
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds",
  "denied": ["shell"],
  "budgets": {"refunds": {"tools": ["refund"], "of": "args.amount", "per": "'all'", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const AMOUNTS: &str = "amount amt total sum price cost value fee tip refund payment credit credits \
                       points quantity qty units shares cents dollars euros usd eur gbp";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes() {
        let is_amount = |position: &&SchemaPosition<'_>| {
            position.place.kinds().meets(Kinds::NUMBER) && Words::of(position.name).has(AMOUNTS)
        };
        for position in granted.members().filter(is_amount) {
            let Some(cap) = cap(context, granted, position) else { continue };
            if is_budgeted(context, granted, position) {
                continue;
            }
            let message =
                format!("the cap on {} can be split over many calls", granted.describe(position));
            let help = format!(
                "add a budget whose `of` is {}",
                quoted(&format!("args.{}", position.path))
            );
            let problem = finding(cap, message).label("this holds for one call at a time");
            report.on_tool(granted.tool, problem.help(help));
        }
    }
}

fn is_budgeted(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    position: &SchemaPosition<'_>,
) -> bool {
    granted.tool.meters.iter().any(|meter| match &meter.of {
        Some(of) => of.expr.reads().iter().any(|read| read.argument() == Some(Some(position.top))),
        None => context
            .policy
            .budgets
            .get(meter.budget)
            .is_some_and(|it| it.max.is_some_and(|max| max <= Decimal::ONE)),
    })
}

fn cap(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    position: &SchemaPosition<'_>,
) -> Option<Span> {
    let terms = &granted.terms;
    let is_cap = |(id, holds): (Id, bool)| {
        let (Term::Binary(Operator::Less | Operator::AtMost), &[low, high]) = terms.get(id) else {
            return false;
        };
        let (amount, limit) = if holds { (low, high) } else { (high, low) };
        is_argument(terms, amount, position) && is_fixed(terms, limit)
    };
    let by_rule = granted.rules().find(|rule| terms.polarities(rule.term).into_iter().any(is_cap));
    let by_schema = || {
        // A generated schema gives an integer the bound of its type, which is nobody's cap.
        let high = Bounds::of(&position.place, Kinds::NUMBER).high;
        let (_, is_exclusive) = high.filter(|(most, _)| *most < Decimal::from(i32::MAX))?;
        let keyword = if is_exclusive { "exclusiveMaximum" } else { "maximum" };
        Some(context.keyword(position.shapes().first()?, keyword))
    };
    by_rule.map(|rule| rule.span).or_else(by_schema)
}

fn is_argument(terms: &Terms, id: Id, position: &SchemaPosition<'_>) -> bool {
    if let (Term::Binary(Operator::Multiply | Operator::Add), parts) = terms.get(id) {
        return parts.iter().any(|&part| is_member(terms, part, position));
    }
    is_member(terms, id, position)
}

fn is_member(terms: &Terms, id: Id, position: &SchemaPosition<'_>) -> bool {
    matches!(terms.get(id), (Term::Member, &[_, key]) if terms.text(key) == Some(position.name))
        && terms.argument(id) == Some(position.top)
}

/// A limit such as a balance falls as it is spent, and so caps the sum itself.
fn is_fixed(terms: &Terms, limit: Id) -> bool {
    !terms.mentions(limit, |term| match term {
        Term::Args => true,
        Term::Fact(name) => is_changing(name),
        Term::Constant(Operand::String(name)) => is_changing(name),
        _ => false,
    })
}
