//! Expressions in a form where equal meaning is, as far as possible, an equal [`Id`].
//!
//! Parameters are substituted, constants are folded and `>` is turned into `<`. Parts are shared,
//! so a walk must remember where it has been.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use compact_str::CompactString;

use super::Operand;
use super::value::mirrored;
use crate::base::mark_id::MarkId;
use crate::base::span::Span;
use crate::checks::expr::{Accessor, EachKind, Expr, Function, Operator, Read, Root, add_exactly};
use crate::checks::pattern::Pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id(usize);

/// What is done with a term's parts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Term {
    Constant(Operand),
    Now,
    Args,
    Result,
    /// Whether the session is tainted.
    Tainted,
    Fact(CompactString),
    Seen(CompactString),
    Called(CompactString),
    Marked(MarkId),
    /// A local, numbered by how many locals enclose its binding.
    Local(usize),
    /// An owner and a key.
    Member,
    Has,
    Not,
    Negate,
    List,
    /// Each key, then its value.
    Map,
    And,
    Or,
    If,
    Binary(Operator),
    Call(Function),
    Matches(Arc<Pattern>),
    /// A collection and a body, which has the locals from `first` on.
    Each {
        kind: EachKind,
        first: usize,
        pairs: bool,
    },
    /// The last part, unless another fails: what is left of a `let` with parameters.
    After,
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        discriminant(self).hash(state);
        match self {
            Self::Constant(value) => value.hash(state),
            Self::Fact(name) | Self::Seen(name) | Self::Called(name) => name.hash(state),
            Self::Marked(mark) => mark.hash(state),
            Self::Matches(pattern) => pattern.hash(state),
            _ => {}
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Terms {
    all: Vec<(Term, Vec<Id>)>,
    ids: HashMap<(Term, Vec<Id>), Id>,
    /// Where the latest expression first reads each name or member.
    pub(crate) spans: HashMap<Id, Span>,
}

/// The locals in view.
#[derive(Default)]
struct Scope {
    slots: Vec<Id>,
    bound: usize,
}

impl Terms {
    pub(crate) fn add(&mut self, expr: &Expr) -> Id {
        self.spans.clear();
        self.lower(expr, &mut Scope::default())
    }

    pub(crate) fn make(&mut self, term: Term, parts: Vec<Id>) -> Id {
        *self.ids.entry((term, parts)).or_insert_with_key(|key| {
            self.all.push(key.clone());
            Id(self.all.len() - 1)
        })
    }

    pub(crate) fn constant(&mut self, value: Operand) -> Id {
        self.make(Term::Constant(value), Vec::new())
    }

    pub(crate) fn get(&self, id: Id) -> (&Term, &[Id]) {
        let found = self.all.get(id.0).map(|(term, parts)| (term, parts.as_slice()));
        found.unwrap_or((&Term::Constant(Operand::Error), &[]))
    }

    pub(crate) fn value(&self, id: Id) -> Option<&Operand> {
        if let Term::Constant(value) = self.get(id).0 { Some(value) } else { None }
    }

    pub(crate) fn text(&self, id: Id) -> Option<&str> {
        if let Operand::String(text) = self.value(id)? { Some(text) } else { None }
    }

    /// The term and everything inside it, each once.
    pub(crate) fn within(&self, id: Id) -> Vec<Id> {
        self.reached(id, |_, parts| parts)
    }

    pub(crate) fn mentions(&self, id: Id, is_sought: impl Fn(&Term) -> bool) -> bool {
        self.within(id).into_iter().any(|part| is_sought(self.get(part).0))
    }

    /// The conditions that must all hold for this one to.
    pub(crate) fn conjuncts(&self, id: Id) -> Vec<Id> {
        let mut found =
            self.reached(id, |term, parts| if *term == Term::And { parts } else { &[] });
        found.retain(|&part| *self.get(part).0 != Term::And);
        found
    }

    /// The conditions inside a condition, each with whether its being true helps the whole to be.
    pub(crate) fn polarities(&self, id: Id) -> Vec<(Id, bool)> {
        let (mut found, mut seen, mut at) = (vec![(id, true)], HashSet::new(), 0);
        while let Some(&(id, helps)) = found.get(at) {
            let (parts, helps) = match self.get(id) {
                (Term::Not, parts) => (parts, !helps),
                (Term::And | Term::Or | Term::After, parts) => (parts, helps),
                (
                    Term::If | Term::Each { kind: EachKind::All | EachKind::Exists, .. },
                    [_, rest @ ..],
                ) => (rest, helps),
                _ => (&[][..], helps),
            };
            found.extend(parts.iter().map(|&part| (part, helps)).filter(|&it| seen.insert(it)));
            at += 1;
        }
        found
    }

    /// The top-level argument that a chain of members starts from.
    pub(crate) fn argument(&self, id: Id) -> Option<&str> {
        let (Term::Member, &[owner, key]) = self.get(id) else { return None };
        if *self.get(owner).0 == Term::Args { self.text(key) } else { self.argument(owner) }
    }

    pub(crate) fn reads_argument(&self, id: Id, name: &str) -> bool {
        self.within(id).into_iter().any(|part| self.argument(part) == Some(name))
    }

    fn reached<'t>(&'t self, id: Id, next: impl Fn(&Term, &'t [Id]) -> &'t [Id]) -> Vec<Id> {
        let (mut found, mut seen, mut at) = (vec![id], HashSet::from([id]), 0);
        while let Some(&id) = found.get(at) {
            let (term, parts) = self.get(id);
            found.extend(next(term, parts).iter().filter(|&&part| seen.insert(part)));
            at += 1;
        }
        found
    }

    fn lower(&mut self, expr: &Expr, scope: &mut Scope) -> Id {
        let term = match expr {
            Expr::Read(read) => {
                let id = self.read(read, scope);
                self.spans.entry(id).or_insert(read.span);
                return id;
            }
            Expr::Has(read) => {
                let read = self.read(read, scope);
                return self.make(Term::Has, vec![read]);
            }
            Expr::Binary(operator, pair) => {
                let [left, mut right] = pair.each_ref().map(|side| self.lower(side, scope));
                // `in seen.x` takes a value of any kind, but not once the list is a parameter.
                if matches!(&**pair, [_, Expr::Read(read)] if matches!(read.root, Root::Local(_)))
                    && matches!(self.get(right).0, Term::Seen(_))
                {
                    right = self.make(Term::After, vec![right]);
                }
                return self.binary(*operator, left, right);
            }
            Expr::Each(each) => {
                let over = self.lower(&each.over, scope);
                let (outer, first) = (scope.slots.len(), scope.bound);
                scope.bound += 1 + usize::from(each.pairs);
                let locals = (first..scope.bound).map(|at| self.make(Term::Local(at), Vec::new()));
                scope.slots.extend(locals);
                let body = self.lower(&each.body, scope);
                scope.slots.truncate(outer);
                scope.bound = first;
                let term = Term::Each { kind: each.kind, first, pairs: each.pairs };
                return self.make(term, vec![over, body]);
            }
            Expr::Bind(values, body) => return self.bind(values, body, scope),
            Expr::Literal(literal) => Term::Constant(Operand::of_literal(literal)),
            Expr::List(_) => Term::List,
            Expr::Map(_) => Term::Map,
            Expr::Now => Term::Now,
            Expr::Not(_) => Term::Not,
            Expr::Negate(_) => Term::Negate,
            Expr::And(_) => Term::And,
            Expr::Or(_) => Term::Or,
            Expr::If(_) => Term::If,
            Expr::Call(function, _) => Term::Call(*function),
            Expr::Matches(_, pattern) => Term::Matches(Arc::clone(pattern)),
            Expr::Marked(mark) => Term::Marked(MarkId::clone(mark)),
            Expr::Called(tool) => Term::Called(tool.clone()),
        };
        let mut parts = Vec::new();
        expr.parts(&mut |part| parts.push(self.lower(part, scope)));
        self.make(term, parts)
    }

    fn read(&mut self, read: &Read, scope: &mut Scope) -> Id {
        let mut id = match &read.root {
            Root::Args => self.make(Term::Args, Vec::new()),
            Root::Result => self.make(Term::Result, Vec::new()),
            Root::Fact(_, name) => self.make(Term::Fact(name.clone()), Vec::new()),
            Root::Seen(name) => self.make(Term::Seen(name.clone()), Vec::new()),
            Root::Value(value) => self.lower(value, scope),
            Root::Local(slot) => match scope.slots.get(*slot) {
                Some(&id) => id,
                None => self.constant(Operand::Error),
            },
        };
        for step in &read.steps {
            let key = match step {
                Accessor::Name(name) => self.constant(Operand::String(name.to_string())),
                Accessor::Key(key) => self.lower(key, scope),
            };
            id = match self.constant_member(id, key) {
                Some(member) => member,
                None => self.make(Term::Member, vec![id, key]),
            };
        }
        id
    }

    /// The value under `key` in a map literal of which no part can fail.
    fn constant_member(&self, map: Id, key: Id) -> Option<Id> {
        let (Term::Map, entries) = self.get(map) else { return None };
        let &[_, member] = entries.as_chunks().0.iter().find(|[its, _]| *its == key)?;
        let is_constant = |part| match self.get(part) {
            (Term::Constant(value), _) => value.exists(),
            (Term::List, _) => true,
            (Term::Map, entries) => self.has_distinct_keys(entries),
            _ => false,
        };
        self.within(map).into_iter().all(is_constant).then_some(member)
    }

    /// Whether the keys among a map's parts are all known strings, and differ.
    pub(super) fn has_distinct_keys(&self, entries: &[Id]) -> bool {
        let mut keys = HashSet::new();
        entries.iter().step_by(2).all(|&key| self.text(key).is_some() && keys.insert(key))
    }

    fn bind(&mut self, values: &[Expr], body: &Expr, scope: &mut Scope) -> Id {
        let outer = scope.slots.len();
        for value in values {
            let value = self.lower(value, scope);
            scope.slots.push(value);
        }
        let body = self.lower(body, scope);
        // A value is evaluated even if the body does not use it, and may fail.
        let certain = self.reached(body, |term, parts| match term {
            Term::And | Term::Or | Term::If | Term::Each { .. } => parts.get(..1).unwrap_or(parts),
            Term::Has => &[],
            _ => parts,
        });
        let mut parts = scope.slots.split_off(outer);
        parts.retain(|part| {
            let cannot_fail = matches!(self.get(*part).0, Term::Constant(_) | Term::Local(_));
            !cannot_fail && !certain.contains(part)
        });
        if parts.is_empty() {
            return body;
        }
        parts.push(body);
        self.make(Term::After, parts)
    }

    fn binary(&mut self, operator: Operator, left: Id, right: Id) -> Id {
        if let (Some(a), Some(b)) = (self.value(left), self.value(right))
            && let Some(folded) = fold(operator, a, b)
        {
            return self.constant(folded);
        }
        let is_swapped = match operator {
            Operator::Greater | Operator::AtLeast => true,
            Operator::Equal | Operator::Unequal | Operator::Multiply => right < left,
            _ => false,
        };
        if is_swapped {
            self.make(Term::Binary(mirrored(operator).unwrap_or(operator)), vec![right, left])
        } else {
            self.make(Term::Binary(operator), vec![left, right])
        }
    }
}

/// `None` unless the result is certain to be what evaluation gives.
fn fold(operator: Operator, left: &Operand, right: &Operand) -> Option<Operand> {
    if mirrored(operator).is_some() {
        return left.compare(operator, right).map(Operand::Bool);
    }
    let (&Operand::Number(a), &Operand::Number(b)) = (left, right) else { return None };
    let product = |a: rust_decimal::Decimal, b: rust_decimal::Decimal| {
        a.checked_mul(b).filter(|product| product.scale() == a.scale() + b.scale())
    };
    let number = match operator {
        Operator::Add => add_exactly(a, b),
        Operator::Subtract => add_exactly(a, -b),
        Operator::Multiply => product(a, b),
        Operator::Divide => a.checked_div(b).filter(|&quotient| product(quotient, b) == Some(a)),
        _ => None,
    };
    number.map(Operand::Number)
}
