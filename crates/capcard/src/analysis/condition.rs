//! Everything that a tool requires of a call, in one form.

use std::collections::{BTreeSet, HashMap};

use compact_str::CompactString;

use super::{Assertion, Id, Operand, Outcomes, Quorum, Term, Terms};
use crate::base::span::Span;
use crate::base::verdict::{ApproversAt, Check, Decision};
use crate::card::policy::{Permission, Refusal, Rule, Tainted, Test, Tool};
use crate::checks::expr::{Expr, Expression, Root};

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
    /// A rule's `when`, which is a part of `term`.
    pub(crate) when: Option<&'p Expression>,
    /// Who must answer it, if it asks.
    pub(crate) quorum: Quorum<'p>,
}

impl Terms {
    /// As [`Self::add`], with each fact named by the entry of `views` for its declaration.
    pub(crate) fn add_viewed(&mut self, expr: &Expr, views: &[CompactString]) -> Id {
        let id = self.add(expr);
        // An expression is in one file, so it reads one declaration of each name.
        let names = expr.reads().into_iter().filter_map(|read| match &read.root {
            Root::Fact(at, name) => Some((name, views.get(*at)?)),
            _ => None,
        });
        let names: HashMap<_, _> = names.collect();
        if names.is_empty() {
            return id;
        }
        self.replaced(id, |term| match term {
            Term::Fact(name) => names.get(name).map(|&view| Term::Fact(view.clone())),
            _ => None,
        })
    }

    /// That of the tool's approvers at `position`, with facts named as by [`Self::add_viewed`].
    pub(crate) fn quorum<'p>(
        &mut self,
        tool: &'p Tool,
        position: ApproversAt,
        views: &[CompactString],
    ) -> Quorum<'p> {
        let approvers = tool.approvers_at(position);
        let not_by = approvers.and_then(|it| it.not_by.as_ref());
        Quorum { approvers, not_by: not_by.map(|it| self.add_viewed(&it.expr, views)) }
    }

    /// The same term, with whatever `replace` gives in the place of each of its parts.
    pub(crate) fn replaced(&mut self, id: Id, replace: impl Fn(&Term) -> Option<Term>) -> Id {
        let (mut inside, mut made) = (self.within(id), HashMap::new());
        // A part is always older than what holds it.
        inside.sort_unstable();
        for old in inside {
            let (term, parts) = self.get(old);
            let parts = parts.iter().map(|part| *made.get(part).unwrap_or(part)).collect();
            let term = replace(term).unwrap_or_else(|| term.clone());
            made.insert(old, self.make(term, parts));
        }
        made.get(&id).copied().unwrap_or(id)
    }
}

impl<'p> Condition<'p> {
    /// The tool's conditions, in the order of checks.
    pub(crate) fn all_of(tool: &'p Tool, terms: &mut Terms) -> Vec<Self> {
        Self::all_viewed(tool, &[], terms)
    }

    /// As [`Self::all_of`], with facts named as by [`Terms::add_viewed`].
    pub(crate) fn all_viewed(
        tool: &'p Tool,
        views: &[CompactString],
        terms: &mut Terms,
    ) -> Vec<Self> {
        let (mut all, own) = (Vec::new(), terms.quorum(tool, tool.own_approvers, views));
        if let Some(Tainted { unless, refusal, ask: _ }) = &tool.tainted {
            let is_tainted = terms.make(Term::Tainted, Vec::new());
            let mut parts = vec![terms.make(Term::Not, vec![is_tainted])];
            parts.extend(unless.iter().map(|unless| terms.add_viewed(&unless.expr, views)));
            let term = terms.make(Term::Or, parts);
            let condition = Self::new(Check::Source, term, refusal, unless.as_ref());
            all.push(if condition.denies() {
                condition
            } else {
                Self { quorum: own, ..condition }
            });
        }
        for rule in &tool.rules {
            let quorum = terms.quorum(tool, rule.approvers, views);
            all.extend(Self::of_rule(rule, views, terms).map(|it| Self { quorum, ..it }));
        }
        if tool.permission == Permission::Ask {
            all.push(Self {
                term: terms.constant(Operand::Bool(false)),
                decision: Decision::NeedsApproval,
                reason: crate::base::reason::APPROVAL_REQUIRED,
                span: tool.permission_span,
                check: Check::Permission,
                expression: None,
                when: None,
                quorum: own,
            });
        }
        all.sort_by_key(|condition| condition.check.position());
        all
    }

    /// `None` for a claim, which changes only the reason of a call that the schema refuses anyway.
    pub(crate) fn of_rule(
        rule: &'p Rule,
        views: &[CompactString],
        terms: &mut Terms,
    ) -> Option<Self> {
        let Rule { when, test, refusal, ask: _, approvers: _ } = rule;
        let required = match test {
            Test::Require(required) => required,
            Test::Claim(_) => return None,
        };
        let mut term = terms.add_viewed(&required.expr, views);
        if let Some(when) = when {
            let applies = terms.add_viewed(&when.expr, views);
            let is_skipped = terms.make(Term::Not, vec![applies]);
            term = terms.make(Term::Or, vec![is_skipped, term]);
        }
        Some(Self { when: when.as_ref(), ..Self::new(Check::Rule, term, refusal, Some(required)) })
    }

    fn new(
        check: Check,
        term: Id,
        refusal: &'p Refusal,
        expression: Option<&'p Expression>,
    ) -> Self {
        let Refusal { span, reason, otherwise: _, message: _ } = refusal;
        Self {
            term,
            decision: refusal.decision(),
            reason,
            span: *span,
            check,
            expression,
            when: None,
            quorum: Quorum::default(),
        }
    }

    pub(crate) fn denies(&self) -> bool {
        self.decision == Decision::Deny
    }

    /// Whether the two give the same calls the same verdict, and ask the same people.
    pub(crate) fn is_same(&self, other: &Condition<'_>) -> bool {
        (self.term, self.decision) == (other.term, other.decision)
            && self.quorum.is_same(&other.quorum)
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
