use super::*;
use crate::base::json::Kinds;
use crate::checks::expr::Root;
use crate::lint::names::{is_party, is_tenant, is_user};
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "missing-principal",
    severity: Severity::Warning,
    summary: "A fact says for whom a call acts, and is not in `principal`.",
    explanation: "\
        Only a principal is fixed for the session, recorded on its tickets and audit records, \
        and kept apart in idempotency keys. Any other fact can change in mid-session, and an \
        approval or a stored result can then serve somebody else. The lint reports a fact that \
        is named like a tenant, one that `notBy` reads and, on a card that has a `principal`, \
        one that is named like a user or a customer.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "reports", "denied": ["shell"],
  "facts": {"tenant": {"type": "string"}},
  "budgets": {"exports": {"per": "facts.tenant", "window": "24h", "max": 5}},
  "tools": [{"name": "export_report", "writes": true}]
}"#;

const MENDED: &str = r#"{
  "name": "reports", "denied": ["shell"],
  "principal": ["tenant"],
  "facts": {"tenant": {"type": "string"}},
  "budgets": {"exports": {"per": "facts.tenant", "window": "24h", "max": 5}},
  "tools": [{"name": "export_report", "writes": true}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let not_bys =
        context.granted.iter().flat_map(|it| &it.tool.approvers).flat_map(|it| &it.not_by);
    let barred: HashSet<_> = not_bys
        .flat_map(|it| it.expr.reads())
        .filter_map(|read| match &read.root {
            Root::Fact(_, name) => Some(name.as_str()),
            _ => None,
        })
        .collect();
    let mut settled: HashSet<_> = policy.principal.iter().map(|it| it.value.as_str()).collect();
    for fact in policy.facts.iter().filter(|fact| fact.is_read) {
        let (name, top) = (fact.name.value.as_str(), fact.schema.top());
        let can_be_one = matches!(top.kinds(), Kinds::STRING | Kinds::NUMBER);
        let decides = is_tenant(name)
            || is_user(name) && barred.contains(name)
            || is_party(name) && !policy.principal.is_empty();
        if can_be_one && decides && !context.is_in_base(fact.name.span) && settled.insert(name) {
            let message =
                format!("the fact {} says for whom a call acts, and is no principal", quoted(name));
            let problem =
                finding(fact.name.span, message).label("this can change within a session");
            report.on_card(problem.help(format!("list {} in `principal`", quoted(name))));
        }
    }
}
