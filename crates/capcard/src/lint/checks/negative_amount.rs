use super::*;
use crate::analysis::{Bounds, Operand, Outcomes, Prover, Sought, Term, Typing};
use crate::base::json::Kinds;
use crate::checks::expr::Operator;
use crate::lint::names::is_amount;
use crate::syntax::Edit;
use rust_decimal::Decimal;
use serde_json::json;

pub(super) const LINT: Code = Code {
    name: "negative-amount",
    severity: Severity::Warning,
    summary: "An amount may be negative.",
    explanation: "\
        A negative amount passes every cap, and may move money or stock the other way. A budget \
        whose `of` is the amount refuses it, but only as `rule_error`, which does not tell the \
        model what to correct. Give the schema a `minimum`: a negative one says that such \
        amounts are meant.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number"}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "exclusiveMinimum": 0}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const SIGNED: &str =
    "delta change adjust adjustment difference diff offset balance signed net correction";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes().filter(|it| !Words::of(it.tool.name()).has("adjust adjustment"))
    {
        for position in granted.members() {
            let (place, kinds) = (&position.place, position.place.kinds());
            let is_number = kinds.meets(Kinds::NUMBER) && kinds != Kinds::JSON;
            if !is_number || !is_amount(position.name) || Words::of(position.name).has(SIGNED) {
                continue;
            }
            // A generated schema gives an integer the bound of its type, which nobody chose.
            let has_floor = Bounds::of(place, Kinds::NUMBER)
                .low
                .is_some_and(|(low, _)| low > Decimal::from(i32::MIN))
                || place.choices(Kinds::NUMBER).is_some();
            if has_floor || is_ruled_out(context, granted, position) {
                continue;
            }
            let message = format!("{} may be negative", granted.describe(position));
            let sought = Sought::call_of(granted.tool).with(&position.path, [json!(-1000)]);
            let edit = Edit::AddMember {
                object: position.span,
                key: "exclusiveMinimum".into(),
                value: json!(0),
            };
            let problem = finding(context.key_of(position.span), message)
                .label("this has no `minimum`")
                .help("add `\"exclusiveMinimum\": 0`")
                .suggestion("take only amounts above 0", [edit]);
            report.on_tool(granted.tool, problem.witness(report.witness(&sought)));
        }
    }
}

/// Whether the rules stop a negative amount, or may do so in a way that cannot be followed.
fn is_ruled_out(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    position: &SchemaPosition<'_>,
) -> bool {
    let terms = &granted.terms;
    let is_it = |id| {
        terms.last_name(id) == Some(position.name)
            && matches!(terms.origin(id), Term::Args | Term::Local(_))
    };
    let is_tied = |test| match (terms.ordered(test), terms.matched(test)) {
        (Some((low, high)), _) => {
            is_it(high) && (terms.decimal(low).is_none() || position.path != position.top)
        }
        (_, Some((a, b))) => is_it(a) || is_it(b),
        _ => false,
    };
    if granted.rules().any(|rule| terms.signed_tests(rule.term).into_iter().any(is_tied)) {
        return true;
    }
    let mut terms = terms.clone();
    let (args, key) = (
        terms.make(Term::Args, Vec::new()),
        terms.constant(Operand::String(position.path.clone())),
    );
    let (amount, zero) =
        (terms.make(Term::Member, vec![args, key]), terms.constant(Operand::Number(Decimal::ZERO)));
    let is_negative = terms.make(Term::Binary(Operator::Less), vec![amount, zero]);
    let rules = granted.rules().filter(|rule| terms.reads_argument(rule.term, position.top));
    let premises: Vec<_> = rules.map(|rule| (rule.term, Outcomes::TRUE)).collect();
    let typing = Typing::new(granted.tool, &context.facts);
    !premises.is_empty()
        && Prover::new(&terms, &typing).refutes((is_negative, Outcomes::TRUE), &premises)
}
