use super::*;
use crate::analysis::asks;
use crate::base::reason;
use crate::card::policy::Otherwise;
use crate::syntax::Edit;
use std::collections::BTreeSet;

pub(super) const LINT: Code = Code {
    name: "impossible-halt",
    severity: Severity::Error,
    summary: "`halt.on` lists a reason that no call on this card can get.",
    explanation: "\
        A budget with its own `reason` never gives `budget_exceeded`, and one that asks refuses \
        nothing. A card with no paths never gives `path_not_allowed`, and so on. The session \
        that was to end goes on. A layer's `halt` passes, since it serves many cards.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "halt": {"on": ["budget_exceeded"]},
  "budgets": {"searches": {"max": 50, "reason": "too_many"}},
  "tools": [{
    "name": "search",
    "writes": false
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "halt": {"on": ["too_many"]},
  "budgets": {"searches": {"max": 50, "reason": "too_many"}},
  "tools": [{
    "name": "search",
    "writes": false
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    if context.tools_file().is_none() || policy.halt.on.is_empty() {
        return;
    }
    let denying = policy.budgets.iter().filter(|it| it.refusal.otherwise == Otherwise::Deny);
    let of_budgets: BTreeSet<_> = denying.map(|it| it.refusal.reason.as_str()).collect();
    let mut judged = BTreeSet::new();
    for listed in
        policy.halt.on.iter().filter(|it| !context.is_in_layer(it.span) && judged.insert(&it.value))
    {
        let mut tools = context.offered_tools();
        let why = match listed.value.as_str() {
            reason::BUDGET_EXCEEDED if !of_budgets.contains(reason::BUDGET_EXCEEDED) => {
                "no budget denies with this reason"
            }
            reason::PATH_NOT_ALLOWED if !tools.any(|it| it.resources.has_paths()) => {
                "no tool has `paths`"
            }
            reason::HOST_NOT_ALLOWED if !tools.any(|it| it.resources.has_urls()) => {
                "no tool has `urls`"
            }
            reason::UNTRUSTED_SOURCE if !tools.any(|it| it.is_guarded) => {
                "no tool has its source checked"
            }
            reason::FACT_UNAVAILABLE if policy.facts.is_empty() => "the card has no facts",
            reason::DENIED
                if policy.denied().next().is_none()
                    && context.granted.len() == policy.tools.len() =>
            {
                "nothing is denied; a tool that is not on the card gives `unknown_tool`"
            }
            reason::APPROVAL_REJECTED | reason::APPROVAL_EXPIRED
                if tools.all(|it| asks(policy, it).is_empty()) =>
            {
                "nothing asks for approval"
            }
            _ => continue,
        };
        let message = format!("no call can be refused with {}", quoted(&listed.value));
        let mut problem = finding(listed.span, message)
            .label(why)
            .help("list the reason that the refusal has, or remove it");
        if listed.value == reason::BUDGET_EXCEEDED {
            for &own in of_budgets.iter().take(4) {
                let edit = Edit::Set { value: listed.span, to: own.into() };
                problem = problem.suggestion(format!("write {}", quoted(own)), [edit]);
            }
        }
        report.on_card(problem);
    }
}
