//! Everything that a tool requires of a call, in one form.

use std::collections::{BTreeSet, HashMap};

use super::{Claim, Id, Outcomes, Term, Terms, Value};
use crate::base::span::Span;
use crate::base::verdict::Decision;
use crate::card::policy::{Permission, Test, Tool};
use crate::checks::expr::Expression;

/// How many premises one question gets, so that many rules do not cost their square.
const MOST_PREMISES: usize = 32;

/// A call for which `term` is false gets `decision`; one for which it fails is denied.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Condition<'p> {
    pub(crate) term: Id,
    pub(crate) decision: Decision,
    pub(crate) reason: &'p str,
    pub(crate) span: Span,
    pub(crate) origin: Origin,
    pub(crate) expression: Option<&'p Expression>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Tainted,
    Rule,
    Permission,
}

impl<'p> Condition<'p> {
    /// In the order of checks.
    pub(crate) fn all_of(tool: &'p Tool, terms: &mut Terms) -> Vec<Self> {
        let of = |origin, term, refusal: &'p crate::card::policy::Refusal, expression| {
            let (decision, reason) = (refusal.decision(), refusal.reason.as_str());
            Self { term, decision, reason, span: refusal.span, origin, expression }
        };
        let mut all = Vec::new();
        if let Some(tainted) = &tool.tainted {
            let is_tainted = terms.make(Term::Tainted, Vec::new());
            let mut parts = vec![terms.make(Term::Not, vec![is_tainted])];
            parts.extend(tainted.unless.iter().map(|unless| terms.add(&unless.expr)));
            let term = terms.make(Term::Or, parts);
            all.push(of(Origin::Tainted, term, &tainted.refusal, tainted.unless.as_ref()));
        }
        for rule in &tool.rules {
            if let Test::Require(required) = &rule.test {
                all.push(of(
                    Origin::Rule,
                    terms.add(&required.expr),
                    &rule.refusal,
                    Some(required),
                ));
            }
        }
        all.extend((tool.permission == Permission::Ask).then(|| Self {
            term: terms.constant(Value::Bool(false)),
            decision: Decision::NeedsApproval,
            reason: crate::base::reason::APPROVAL_REQUIRED,
            span: tool.permission_span,
            origin: Origin::Permission,
            expression: None,
        }));
        all
    }

    pub(crate) fn denies(&self) -> bool {
        self.decision == Decision::Deny
    }

    /// How it comes out for a call that it does not deny.
    pub(crate) fn undenied(&self) -> Claim {
        (self.term, if self.denies() { Outcomes::TRUE } else { Outcomes::DEFINED })
    }
}

/// Finds the conditions that could have a bearing on a term.
pub(crate) struct Premises {
    /// The positions of the conditions that mention each value, in order.
    by_subject: HashMap<Id, Vec<usize>>,
    by_term: HashMap<Id, Vec<usize>>,
    constant: Vec<usize>,
}

impl Premises {
    pub(crate) fn new(conditions: &[Condition<'_>], terms: &Terms) -> Self {
        let mut found =
            Self { by_subject: HashMap::new(), by_term: HashMap::new(), constant: Vec::new() };
        for (at, condition) in conditions.iter().enumerate() {
            let subjects = subjects(condition.term, terms);
            found.constant.extend(subjects.is_empty().then_some(at));
            found.by_term.entry(condition.term).or_default().push(at);
            subjects.into_iter().for_each(|it| found.by_subject.entry(it).or_default().push(at));
        }
        found
    }

    /// The positions of those that `keep` accepts, favouring the ones near the position `near`.
    pub(crate) fn bearing_on(
        &self,
        goal: Id,
        near: usize,
        terms: &Terms,
        keep: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let subjects = subjects(goal, terms);
        let lists = subjects.iter().filter_map(|subject| self.by_subject.get(subject));
        let mut found = BTreeSet::new();
        for list in self.by_term.get(&goal).into_iter().chain([&self.constant]).chain(lists) {
            let start = list.partition_point(|&at| at < near).saturating_sub(MOST_PREMISES / 2);
            let start = start.min(list.len().saturating_sub(MOST_PREMISES));
            let nearby = list.iter().skip(start).take(MOST_PREMISES).filter(|&&at| keep(at));
            found.extend(nearby.take(MOST_PREMISES.saturating_sub(found.len())));
        }
        found.into_iter().collect()
    }
}

/// The parts of a term that are read from outside it.
fn subjects(id: Id, terms: &Terms) -> Vec<Id> {
    let mut parts = terms.within(id);
    parts.retain(|&part| match terms.get(part) {
        (Term::Member | Term::Call(_), _) => true,
        (term, parts) => parts.is_empty() && !matches!(term, Term::Constant(_) | Term::Args),
    });
    parts
}
