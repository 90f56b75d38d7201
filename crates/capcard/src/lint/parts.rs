//! Each expression taken apart, with what each part does for a call and what it is about.

use std::collections::{HashMap, HashSet};

use super::code::finding;
use super::names::{Words, is_in};
use crate::analysis::{Id, Term, Terms, Typing};
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::card::policy::Tool;
use crate::checks::expr::{EachKind, Expression, Function, Operator};
use crate::checks::schema::{Place, Schema};
use crate::syntax::{Edit, Problem};

/// Parameters can multiply an expression's parts. Past this many, the rest are not linted.
const MOST_PARTS: usize = 4_096;

/// An expression, as it is compiled for one tool.
pub(super) struct Analysed<'p> {
    /// `None` if it applies to no tool.
    pub(super) tool: Option<&'p Tool>,
    /// The tool to report it on. It is `None` in a layer, whose text is judged without the tools.
    pub(super) owner: Option<&'p Tool>,
    pub(super) expression: &'p Expression,
    pub(super) terms: Terms,
    pub(super) whole: Id,
    /// The whole comes first.
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub(super) id: Id,
    /// Whether its being true helps a call through; `None` where that is not known.
    pub(super) lets_through: Option<bool>,
    /// The position of the `all`, `exists` or the like whose body it is in.
    scope: Option<usize>,
}

/// A value that a part tests.
pub(super) struct Subject<'s> {
    pub(super) name: Words,
    pub(super) place: Option<Place<'s>>,
    /// Whether it is what `host` gives.
    pub(super) is_host: bool,
}

fn parts(terms: &Terms, whole: Id, lets_through: Option<bool>) -> Vec<Part> {
    let mut found = vec![Part { id: whole, lets_through, scope: None }];
    let (mut seen, mut at) = (HashSet::new(), 0);
    while let Some(&outer) = found.get(at).filter(|_| at < MOST_PARTS) {
        let (term, inner) = terms.get(outer.id);
        for (position, &id) in inner.iter().enumerate() {
            let lets_through = match (term, position) {
                (Term::Not, _) => outer.lets_through.map(|it| !it),
                (Term::And | Term::Or | Term::After, _)
                | (Term::If | Term::Each { kind: EachKind::All | EachKind::Exists, .. }, 1..) => {
                    outer.lets_through
                }
                _ => None,
            };
            let is_body = matches!(term, Term::Each { .. }) && position == 1;
            let part =
                Part { id, lets_through, scope: if is_body { Some(at) } else { outer.scope } };
            found.extend(seen.insert(part).then_some(part));
        }
        at += 1;
    }
    found
}

impl<'p> Analysed<'p> {
    /// `lets_through` is whether the expression's being true helps a call, if that is known.
    pub(super) fn new(
        tool: Option<&'p Tool>,
        owner: Option<&'p Tool>,
        expression: &'p Expression,
        lets_through: Option<bool>,
    ) -> Self {
        let mut terms = Terms::default();
        let whole = terms.add(&expression.expr);
        let parts = parts(&terms, whole, lets_through);
        Self { tool, owner, expression, terms, whole, parts }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (Part, &Term, &[Id])> {
        self.parts.iter().map(|&part| {
            let (term, inner) = self.terms.get(part.id);
            (part, term, inner)
        })
    }

    /// The `all`s, `exists`s and the like around a part, the innermost first.
    fn enclosing(&self, part: Part) -> impl Iterator<Item = Id> {
        let outer = |part: &Part| self.parts.get(part.scope?).copied();
        std::iter::successors(outer(&part), outer).map(|it| it.id)
    }

    pub(super) fn typing<'s>(
        &'s self,
        facts: &'s HashMap<&'s str, &'s Schema>,
        part: Part,
    ) -> Option<Typing<'s>> {
        let top = Typing::new(self.tool?, facts);
        let enclosing: Vec<_> = self.enclosing(part).collect();
        Some(enclosing.into_iter().rev().fold(top, |it, each| it.inside(&self.terms, each)))
    }

    /// The list that `id` is an item of, if it is a local.
    pub(super) fn list_of(&self, part: Part, id: Id) -> Option<Id> {
        let &Term::Local(slot) = self.terms.get(id).0 else { return None };
        self.enclosing(part).find_map(|each| match self.terms.get(each) {
            (&Term::Each { first, pairs, .. }, &[over, _]) => {
                (first + usize::from(pairs) == slot).then_some(over)
            }
            _ => None,
        })
    }

    /// The constants that `id` stands for: itself, its items, or those of the list that it goes through.
    pub(super) fn constants(&self, part: Part, id: Id) -> Vec<Id> {
        let id = self.list_of(part, id).unwrap_or(id);
        let mut found = match self.terms.get(id) {
            (Term::List, items) => items.to_vec(),
            _ => vec![id],
        };
        found.retain(|&it| self.terms.value(it).is_some());
        found
    }

    pub(super) fn texts(&self, part: Part, id: Id) -> impl Iterator<Item = &str> {
        self.constants(part, id).into_iter().filter_map(|it| self.terms.text(it))
    }

    /// What an `==`, a `!=` or an `in` holds against constants, with each of them.
    pub(super) fn equalities(&self, part: Part) -> Vec<(Id, Id)> {
        let sides = match self.terms.get(part.id) {
            (Term::Binary(Operator::Equal | Operator::Unequal), &[a, b]) => vec![(a, b), (b, a)],
            (Term::Binary(Operator::In), &[a, b]) => vec![(a, b)],
            _ => Vec::new(),
        };
        let pairs = sides.into_iter().flat_map(|(subject, other)| {
            self.constants(part, other).into_iter().map(move |constant| (subject, constant))
        });
        pairs.collect()
    }

    /// The value behind any changes of case and of white space.
    pub(super) fn unchanged(&self, mut id: Id) -> Id {
        use Function::{LowerAscii, Trim, UpperAscii};
        while let (Term::Call(Trim | LowerAscii | UpperAscii), &[text]) = self.terms.get(id) {
            id = text;
        }
        id
    }

    pub(super) fn subject<'s>(
        &'s self,
        facts: &'s HashMap<&'s str, &'s Schema>,
        part: Part,
        id: Id,
    ) -> Subject<'s> {
        let id = self.unchanged(id);
        let name = match self.terms.get(self.list_of(part, id).unwrap_or(id)) {
            (Term::Member, &[_, key]) => self.terms.text(key).unwrap_or_default(),
            (Term::Fact(name) | Term::Seen(name), _) => name.as_str(),
            _ => "",
        };
        Subject {
            name: Words::of(name),
            place: self.typing(facts, part).and_then(|it| it.of(&self.terms, id).place),
            is_host: *self.terms.get(id).0 == Term::Call(Function::Host),
        }
    }

    pub(super) fn finding(&self, message: impl Into<String>) -> Problem {
        finding(self.expression.text.span, message)
    }

    /// As [`Self::finding`], placed on `written` if that is once in the expression itself.
    pub(super) fn finding_at(&self, written: &str, message: impl Into<String>) -> Problem {
        let (text, mut problem) = (&self.expression.text, self.finding(message));
        let once = |sought: &str| match *Vec::from_iter(text.value.match_indices(sought).take(2)) {
            [(at, _)] => Some(at..at + sought.len()),
            _ => None,
        };
        let part = once(&format!("'{written}'")).or_else(|| once(written));
        problem.part = part.map(|part| Box::new((text.span, text.value.clone(), part)));
        problem
    }

    /// Suggests `new` in the place of `old`, if that is written once in the expression itself.
    pub(super) fn offer(&self, problem: Problem, old: &str, new: &str) -> Problem {
        let text = &self.expression.text;
        if text.value.matches(old).count() != 1 {
            return problem;
        }
        let edit = Edit::Set { value: text.span, to: text.value.replace(old, new).into() };
        problem.suggestion(format!("write {}", quoted(new)), [edit])
    }
}

impl Subject<'_> {
    fn has_format(&self, formats: &str) -> bool {
        let given = self.place.iter().flat_map(|it| it.keywords(Kinds::STRING, "format"));
        given.filter_map(|it| it.as_str()).any(|it| is_in(it, formats))
    }

    pub(super) fn is_email(&self) -> bool {
        self.has_format("email idn-email")
            || self
                .name
                .ends_in("email emails mail to cc bcc recipient recipients sender guests attendees")
    }

    pub(super) fn is_url(&self) -> bool {
        self.has_format("uri url iri")
            || self.name.ends_in("url urls uri link links endpoint webhook")
    }

    /// Whether it is an e-mail address, a host or a URL.
    pub(super) fn is_address(&self) -> bool {
        self.is_host
            || self.is_email()
            || self.is_url()
            || self.has_format("hostname idn-hostname")
            || self
                .name
                .ends_in("host hosts hostname domain domains server origin address addresses")
    }
}
