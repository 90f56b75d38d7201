use super::*;
use crate::analysis::Terms;
use crate::card::policy::Meter;
use crate::lint::names::is_money;

pub(super) const LINT: Code = Code {
    name: "session-budget",
    severity: Severity::Warning,
    summary: "A budget of money, or of a period, starts again with each session.",
    explanation: "\
        With no `per`, each session has its own counter, so whoever opens a new chat gets the \
        whole budget again. Count it for the customer, or for everybody with `\"per\": \
        \"'all'\"`. A budget passes if its name says that it is for one session, or if another \
        with a `per` counts the same amount.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "budgets": {"refunds": {"of": "args.amount", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "budgets": {"refunds": {"of": "args.amount", "per": "'all'", "window": "24h", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const PERIODS: &str = "daily day hourly hour weekly week monthly month yearly annual lifetime";
const SESSIONS: &str = "session conversation chat run task turn";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for tool in context.granted.iter().map(|it| it.tool) {
        let counts_money = |meter: &Meter| {
            meter.of.as_ref().is_some_and(|of| {
                let mut terms = Terms::default();
                let id = terms.add(&of.expr);
                terms.within(id).into_iter().filter_map(|part| terms.last_name(part)).any(is_money)
            })
        };
        let has_lasting = tool.meters.iter().any(|it| it.per.is_some() && counts_money(it));
        for meter in tool.meters.iter().filter(|it| it.per.is_none()) {
            let Some(budget) = context.policy.budgets.get(meter.budget) else { continue };
            let words = Words::of(&format!("{} {}", budget.name, budget.refusal.reason));
            let should_last =
                words.has(PERIODS) || tool.writes && !has_lasting && counts_money(meter);
            if should_last && !words.has(SESSIONS) {
                let message = format!(
                    "each new session gets the whole budget {} again",
                    quoted(&budget.name)
                );
                let problem = finding(budget.refusal.span, message).label("this has no `per`");
                report.on_tool(
                    tool,
                    problem.help("give it a `per`, such as `facts.customer`, and a `window`"),
                );
            }
        }
    }
}
