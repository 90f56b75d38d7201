//! Everything that a tool requires of a call, in one form.

use std::collections::{BTreeSet, HashMap};

use super::{Assertion, Id, Operand, Outcomes, Term, Terms};
use crate::base::span::Span;
use crate::base::verdict::{Check, Decision};
use crate::card::policy::{Permission, Refusal, Rule, Tainted, Test, Tool};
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
    /// `Source` for `tainted`, `Rule` or `Permission`.
    pub(crate) check: Check,
    pub(crate) expression: Option<&'p Expression>,
}

impl<'p> Condition<'p> {
    /// The tool's conditions, in the order of checks.
    pub(crate) fn all_of(tool: &'p Tool, terms: &mut Terms) -> Vec<Self> {
        let of = |check, term, refusal: &'p Refusal, expression| {
            let Refusal { span, reason, otherwise: _, message: _ } = refusal;
            Self { term, decision: refusal.decision(), reason, span: *span, check, expression }
        };
        let mut all = Vec::new();
        if let Some(Tainted { unless, refusal, ask: _ }) = &tool.tainted {
            let is_tainted = terms.make(Term::Tainted, Vec::new());
            let mut parts = vec![terms.make(Term::Not, vec![is_tainted])];
            parts.extend(unless.iter().map(|unless| terms.add(&unless.expr)));
            all.push(of(Check::Source, terms.make(Term::Or, parts), refusal, unless.as_ref()));
        }
        for Rule { when, test, refusal, ask: _, approvers: _ } in &tool.rules {
            match test {
                Test::Require(it) => {
                    let mut term = terms.add(&it.expr);
                    if let Some(when) = when {
                        let applies = terms.add(&when.expr);
                        let is_skipped = terms.make(Term::Not, vec![applies]);
                        term = terms.make(Term::Or, vec![is_skipped, term]);
                    }
                    all.push(of(Check::Rule, term, refusal, Some(it)))
                }
                // A claim changes only the reason of a call that the schema refuses anyway.
                Test::Claim(_) => {}
            }
        }
        if tool.permission == Permission::Ask {
            all.push(Self {
                term: terms.constant(Operand::Bool(false)),
                decision: Decision::NeedsApproval,
                reason: crate::base::reason::APPROVAL_REQUIRED,
                span: tool.permission_span,
                check: Check::Permission,
                expression: None,
            });
        }
        all.sort_by_key(|condition| condition.check.position());
        all
    }

    pub(crate) fn denies(&self) -> bool {
        self.decision == Decision::Deny
    }

    /// How it comes out for a call that it does not deny.
    pub(crate) fn undenied(&self) -> Assertion {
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
            if subjects.is_empty() {
                found.constant.push(at);
            }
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
