//! What a condition reads, and which way each of its tests must fall for it to hold.

use std::collections::{BTreeSet, HashSet};

use rust_decimal::Decimal;

use super::{Id, Operand, Term, Terms};
use crate::checks::expr::{EachKind, Function, Operator};

impl Terms {
    /// The tests in a condition, each with whether its being true helps the whole to be. One that
    /// can work either way is listed twice.
    pub(crate) fn signed_tests(&self, id: Id) -> Vec<(Id, bool)> {
        let (mut pending, mut seen, mut found) = (vec![(id, true)], HashSet::new(), Vec::new());
        while let Some((id, helps)) = pending.pop() {
            if !seen.insert((id, helps)) {
                continue;
            }
            match self.get(id) {
                (Term::Constant(_), _) => {}
                (Term::Not, &[part]) => pending.push((part, !helps)),
                (Term::And | Term::Or, parts) => {
                    pending.extend(parts.iter().rev().map(|&part| (part, helps)))
                }
                (Term::After, &[.., last]) => pending.push((last, helps)),
                (Term::If, &[test, then, otherwise]) => {
                    pending.extend([(then, helps), (otherwise, helps)]);
                    match self.raised_by(id) {
                        Some((_, raises)) => pending.push((test, helps == raises)),
                        None => pending.extend([(test, true), (test, false)]),
                    }
                }
                (
                    &Term::Binary(operator @ (Operator::Equal | Operator::Unequal)),
                    &[a, b] | &[b, a],
                ) if let Some(&Operand::Bool(flag)) = self.value(b) => {
                    pending.push((a, helps == (flag == (operator == Operator::Equal))));
                }
                (Term::Each { kind: EachKind::All | EachKind::Exists, .. }, &[_, body]) => {
                    found.push((id, helps));
                    pending.push((body, helps));
                }
                _ => {
                    found.push((id, helps));
                    if let Some((low, high)) = self.ordered((id, helps)) {
                        pending.extend(self.raised_by(high));
                        pending.extend(self.raised_by(low).map(|(test, raises)| (test, !raises)));
                    }
                }
            }
        }
        found
    }

    /// The test of a `?:`, and whether its being true gives the greater value, if that is plain.
    fn raised_by(&self, id: Id) -> Option<(Id, bool)> {
        let (Term::If, &[test, then, otherwise]) = self.get(id) else { return None };
        match (self.value(then), self.value(otherwise)) {
            (Some(Operand::Number(a)), Some(Operand::Number(b))) => Some((test, a > b)),
            (Some(&Operand::Bool(flag)), _) => Some((test, flag)),
            (_, Some(&Operand::Bool(flag))) => Some((test, !flag)),
            _ => None,
        }
    }

    /// The side of a signed comparison that is to be the lower, then the other.
    pub(crate) fn ordered(&self, (test, helps): (Id, bool)) -> Option<(Id, Id)> {
        let (Term::Binary(Operator::Less | Operator::AtMost), &[low, high]) = self.get(test) else {
            return None;
        };
        Some(if helps { (low, high) } else { (high, low) })
    }

    /// The sides of a signed test that is to find them equal, or the first among the second.
    pub(crate) fn matched(&self, (test, helps): (Id, bool)) -> Option<(Id, Id)> {
        match (self.get(test), helps) {
            ((Term::Binary(Operator::Equal | Operator::In), &[a, b]), true)
            | ((Term::Binary(Operator::Unequal), &[a, b]), false) => Some((a, b)),
            _ => None,
        }
    }

    pub(crate) fn decimal(&self, id: Id) -> Option<Decimal> {
        match self.get(id) {
            (&Term::Constant(Operand::Number(number)), _) => Some(number),
            _ => None,
        }
    }

    /// A value, then each value that it is a member of.
    pub(crate) fn owners(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| match self.get(id) {
            (Term::Member, &[owner, _]) => Some(owner),
            _ => None,
        })
    }

    /// What a chain of members starts from.
    pub(crate) fn origin(&self, id: Id) -> &Term {
        self.get(self.owners(id).last().unwrap_or(id)).0
    }

    /// The last name in a chain of members, such as `total` in `facts.orders[id].total`.
    pub(crate) fn last_name(&self, id: Id) -> Option<&str> {
        self.owners(id).find_map(|id| match self.get(id) {
            (Term::Member, &[_, key]) => self.text(key),
            (Term::Fact(name), _) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The arguments and facts whose values a term uses, each as its whole chain of members. What
    /// serves only as a key is left out.
    pub(crate) fn values_read(&self, id: Id) -> Vec<Id> {
        let (mut pending, mut seen, mut found) = (vec![id], HashSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            match self.origin(id) {
                Term::Args | Term::Fact(_) => found.push(id),
                _ => pending.extend(self.get(id).1.iter().rev()),
            }
        }
        found
    }

    /// The top-level arguments that a term names.
    pub(crate) fn arguments_named(&self, id: Id) -> BTreeSet<&str> {
        self.within(id).into_iter().filter_map(|part| self.argument(part)).collect()
    }

    /// Whether a term names this argument, or goes through all of them.
    pub(crate) fn may_read_argument(&self, id: Id, name: &str) -> bool {
        let is_any = |read| *self.origin(read) == Term::Args && self.argument(read).is_none();
        self.reads_argument(id, name) || self.values_read(id).into_iter().any(is_any)
    }

    pub(crate) fn depends_on_call(&self, id: Id) -> bool {
        self.mentions(id, |term| matches!(term, Term::Args | Term::Local(_)))
    }

    /// The names of the fields that end up in a term's value. A filter's condition adds none.
    pub(crate) fn fields_yielded(&self, id: Id) -> Vec<&str> {
        let (mut pending, mut seen, mut found) = (vec![id], HashSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            match self.get(id) {
                (Term::Member, &[owner, key]) => match self.text(key) {
                    Some(name) => found.push(name),
                    None => pending.push(owner),
                },
                (Term::Each { kind: EachKind::Map, .. }, &[over, body]) => {
                    let has_fields = self.mentions(body, |term| *term == Term::Member);
                    pending.push(if has_fields { body } else { over });
                }
                (Term::Each { .. }, &[over, _]) => pending.push(over),
                (Term::If, [_, branches @ ..]) => pending.extend(branches),
                (_, parts) => pending.extend(parts),
            }
        }
        found
    }

    /// The `seen` lists that a condition tests, each with whether a longer list helps it to hold.
    pub(crate) fn seen_lists(&self, id: Id) -> Vec<(&str, bool)> {
        let mut found = Vec::new();
        for (test, helps) in self.signed_tests(id) {
            let is_size = |id| {
                *self.get(id).0 == Term::Call(Function::Size)
                    || matches!(self.get(id).0, Term::Each { kind: EachKind::Count, .. })
            };
            let is_zero = |id| self.decimal(id).is_some_and(|it| it.is_zero());
            let (list, grants) = match (self.get(test), self.ordered((test, helps))) {
                ((Term::Binary(Operator::In), &[_, list]), _)
                | ((Term::Each { kind: EachKind::Exists, .. }, &[list, _]), _) => (list, helps),
                ((Term::Each { kind: EachKind::All, .. }, &[list, _]), _) => (list, !helps),
                (_, Some((_, high))) if is_size(high) => (high, true),
                (_, Some((low, _))) if is_size(low) => (low, false),
                (
                    (
                        &Term::Binary(operator @ (Operator::Equal | Operator::Unequal)),
                        &[a, b] | &[b, a],
                    ),
                    _,
                ) if is_size(a) && is_zero(b) => (a, helps != (operator == Operator::Equal)),
                _ => continue,
            };
            // Only what is counted or searched is looked at, and not the body of a filter.
            let mut pending = vec![list];
            for _ in 0..64 {
                let Some(part) = pending.pop() else { break };
                match self.get(part) {
                    (Term::Seen(name), _) => found.push((name.as_str(), grants)),
                    (Term::Each { .. }, &[over, _]) => pending.push(over),
                    (Term::After, &[.., last]) => pending.push(last),
                    (Term::Call(_) | Term::Binary(Operator::Add), parts) => pending.extend(parts),
                    _ => {}
                }
            }
        }
        found
    }
}
