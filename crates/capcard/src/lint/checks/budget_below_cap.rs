use super::*;
use crate::analysis::{Term, Terms};
use crate::card::policy::{Otherwise, Test};

pub(super) const LINT: Code = Code {
    name: "budget-below-cap",
    severity: Severity::Warning,
    summary: "A budget is used up before one call reaches the cap on its amount.",
    explanation: "\
        The rule then never decides: a call that it would ask about is already over the budget, \
        and a deny beats an ask. Usually one of the two numbers is in the wrong unit. The lint \
        compares a rule and a budget of the same file.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 30}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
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

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for tool in context.granted.iter().map(|it| it.tool) {
        let (mut terms, mut budgets) = (Terms::default(), Vec::new());
        for meter in &tool.meters {
            if let (Some(of), Some(budget)) = (&meter.of, context.policy.budgets.get(meter.budget))
            {
                let of = terms.add(&of.expr);
                // `has(args.amount) ? args.amount : 0` counts the amount whenever there is one.
                let of = match terms.get(of) {
                    (Term::If, &[test, then, _]) if *terms.get(test).0 == Term::Has => then,
                    _ => of,
                };
                budgets.extend(budget.max.map(|max| (of, max, budget)));
            }
        }
        for rule in tool.rules.iter().filter(|_| !budgets.is_empty()) {
            let Test::Require(required) = &rule.test else { continue };
            let mut tests = Vec::new();
            let id = terms.add(&required.expr);
            tests.extend(terms.signed_tests(id));
            if let Some(when) = rule.when.as_ref().filter(|_| tests.is_empty()) {
                let id = terms.add(&when.expr);
                tests
                    .extend(terms.signed_tests(id).into_iter().map(|(test, helps)| (test, !helps)));
            }
            for (amount, cap) in tests.into_iter().filter_map(|test| terms.ordered(test)) {
                let Some(cap) = terms.decimal(cap) else { continue };
                for &(_, max, budget) in
                    budgets.iter().filter(|&&(of, max, _)| of == amount && max < cap)
                {
                    // A budget that asks leaves room for a rule that denies, or that asks other people.
                    let is_stricter =
                        rule.refusal.otherwise == Otherwise::Deny || rule.approvers.is_some();
                    if budget.refusal.span.file != rule.refusal.span.file
                        || budget.refusal.otherwise == Otherwise::Ask && is_stricter
                    {
                        continue;
                    }
                    let message = format!(
                        "the budget {} ends at {max}, below the {cap} that one call may have",
                        quoted(&budget.name)
                    );
                    let problem = finding(budget.refusal.span, message)
                        .also(rule.refusal.span, "no call gets as far as this cap");
                    report.on_tool(
                        tool,
                        problem.help("check that both numbers are in the amount's unit"),
                    );
                }
            }
        }
    }
}
