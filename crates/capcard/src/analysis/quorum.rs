//! Who must answer a tool's asks.

use super::Id;
use crate::base::text::quoted;
use crate::base::verdict::{ApproversAt, Check};
use crate::card::policy::{Approvers, Otherwise, Permission, Policy, Tool};
use crate::{Card, Cause};

/// What an ask needs, in a form that compares across cards. The approvers' name is no part of it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Quorum<'p> {
    /// With `None`, any answer will do.
    pub(crate) approvers: Option<&'p Approvers>,
    pub(crate) not_by: Option<Id>,
}

impl Quorum<'_> {
    /// Whether all answers that meet this one also meet `other`.
    pub(crate) fn covers(&self, other: &Quorum<'_>) -> bool {
        let (Some(own), Some(its)) = (self.approvers, other.approvers) else {
            return other.approvers.is_none();
        };
        let has_its_roles =
            !own.roles.is_empty() && own.roles.iter().all(|it| its.roles.binary_search(it).is_ok());
        own.count >= its.count
            && (its.roles.is_empty() || has_its_roles)
            && (other.not_by.is_none() || self.not_by == other.not_by)
    }

    pub(crate) fn is_same(&self, other: &Quorum<'_>) -> bool {
        self.covers(other) && other.covers(self)
    }

    pub(crate) fn in_words(&self) -> String {
        let Some(Approvers { roles, count, not_by, name: _ }) = self.approvers else {
            return "anyone".to_owned();
        };
        let not_by = not_by.as_ref().map(|it| quoted(&it.text.value));
        people(*count, roles.iter().map(|role| quoted(role)).collect(), not_by)
    }
}

/// Such as "2 people with the role `finance` other than `facts.user`", from parts that are quoted.
pub(crate) fn people(count: u32, roles: Vec<String>, not_by: Option<String>) -> String {
    let noun = if count == 1 { "person" } else { "people" };
    let not_by = not_by.map(|it| format!(" other than {it}")).unwrap_or_default();
    if roles.is_empty() {
        format!("{count} named {noun}{not_by}")
    } else {
        format!("{count} {noun} with the role {}{not_by}", roles.join(" or "))
    }
}

/// Who must answer an ask of `tool`, in words; `None` if it names no `approvers`.
pub fn who_must_answer(card: &Card, tool: &str, ask: &Cause) -> Option<String> {
    ask.ask_id()?;
    let approvers = card.tool(tool)?.approvers_at(ask.approvers)?;
    Some(Quorum { approvers: Some(approvers), not_by: None }.in_words())
}

/// One of the checks of a tool that can ask.
pub(crate) struct Ask<'p> {
    pub(crate) check: Check,
    /// A rule's reason, a budget's name, or the tool's key.
    pub(crate) name: &'p str,
    pub(crate) approvers: ApproversAt,
}

/// The tool's asks, in the order of checks.
pub(crate) fn asks<'p>(policy: &'p Policy, tool: &'p Tool) -> Vec<Ask<'p>> {
    let (own, mut all) = (tool.own_approvers, Vec::new());
    let mut add = |otherwise, check, name: &'p str, approvers| {
        if otherwise == Otherwise::Ask {
            all.push(Ask { check, name, approvers });
        }
    };
    if let Some(tainted) = &tool.tainted {
        add(tainted.refusal.otherwise, Check::Source, "tainted", own);
    }
    for rule in &tool.rules {
        add(rule.refusal.otherwise, Check::Rule, &rule.refusal.reason, rule.approvers);
    }
    for meter in &tool.meters {
        if let Some(budget) = policy.budgets.get(meter.budget) {
            add(budget.refusal.otherwise, Check::Budget, &budget.name, meter.approvers);
        }
    }
    if let Some(after_unknown) = &tool.after_unknown {
        add(after_unknown.otherwise, Check::Running, "afterUnknown", own);
    }
    if tool.permission == Permission::Ask {
        add(Otherwise::Ask, Check::Permission, "permission", own);
    }
    all
}
