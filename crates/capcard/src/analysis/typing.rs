//! What the schemas say of a term: its kinds, and whether evaluating it can fail.

use std::cell::RefCell;
use std::collections::HashMap;

use super::value::mirrored;
use super::{Id, Term, Terms};
use crate::base::json::Kinds;
use crate::card::policy::{Fact, Policy, Tool};
use crate::checks::expr::{EachKind, Function, Operator};
use crate::checks::schema::{Place, Role, Schema};

/// Substituted parameters can nest a term far deeper than any expression; past this nothing is known.
const DEEPEST: usize = 128;

#[derive(Debug, Clone)]
pub(crate) struct Type<'s> {
    pub(crate) kinds: Kinds,
    pub(crate) place: Option<Place<'s>>,
    /// It is a member that its owner may lack.
    pub(crate) may_be_absent: bool,
    /// It may fail in any other way, short of passing a limit.
    pub(crate) may_fail: bool,
}

impl Type<'_> {
    const UNKNOWN: Self = Self::new(Kinds::ANY, true);

    const fn new(kinds: Kinds, may_fail: bool) -> Self {
        Self { kinds, place: None, may_be_absent: false, may_fail }
    }

    pub(crate) fn is_total(&self) -> bool {
        !self.may_fail && !self.may_be_absent
    }

    /// Whether it always has a value, of one of `kinds`.
    fn is_always(&self, kinds: Kinds) -> bool {
        self.is_total() && self.kinds & kinds == self.kinds
    }
}

/// The types of terms, for calls that fit one tool's schema.
#[derive(Clone)]
pub(crate) struct Typing<'s> {
    args: &'s Schema,
    facts: &'s HashMap<&'s str, &'s Schema>,
    locals: HashMap<usize, Type<'s>>,
    known: RefCell<HashMap<Id, Type<'s>>>,
}

impl Policy {
    /// The first declaration of each fact, which its value fits whichever file reads it.
    pub(crate) fn fact_schemas(&self) -> HashMap<&str, &Schema> {
        let mut schemas = HashMap::new();
        for Fact { name, schema, is_read: _, read_whole_at: _, namesakes: _ } in
            self.facts.iter().rev()
        {
            schemas.insert(name.value.as_str(), schema);
        }
        schemas
    }
}

impl<'s> Typing<'s> {
    pub(crate) fn new(tool: &'s Tool, facts: &'s HashMap<&'s str, &'s Schema>) -> Self {
        Self { args: &tool.args, facts, locals: HashMap::new(), known: RefCell::default() }
    }

    pub(crate) fn of(&self, terms: &Terms, id: Id) -> Type<'s> {
        self.at_depth(terms, id, 0)
    }

    /// The typing of the body of `each`.
    pub(crate) fn inside(&self, terms: &Terms, each: Id) -> Self {
        self.inside_at_depth(terms, each, 0)
    }

    fn inside_at_depth(&self, terms: &Terms, each: Id, depth: usize) -> Self {
        let mut locals = self.locals.clone();
        if let (&Term::Each { first, pairs, .. }, &[over, _]) = terms.get(each) {
            let item = self.item(terms, over, depth).unwrap_or(Type::new(Kinds::ANY, false));
            locals.insert(first, Type::new(Kinds::STRING | Kinds::NUMBER, false));
            locals.insert(first + usize::from(pairs), item);
        }
        Self { locals, known: RefCell::default(), ..*self }
    }

    /// The type of every item of what is certainly a list.
    fn item(&self, terms: &Terms, list: Id, depth: usize) -> Option<Type<'s>> {
        if let Term::Call(Function::Links | Function::Words | Function::Split) = terms.get(list).0 {
            return Some(Type::new(Kinds::STRING, false));
        }
        let list = self.at_depth(terms, list, depth);
        let place = list.place.filter(|_| !list.kinds.meets(Kinds::MAP))?.as_kind(Kinds::LIST);
        let is_uniform = place.shapes().all(|shape| shape.prefix_items.is_empty());
        is_uniform.then(|| placed(place.element(0), false, false))
    }

    fn at_depth(&self, terms: &Terms, id: Id, depth: usize) -> Type<'s> {
        if let Some(known) = self.known.borrow().get(&id) {
            return known.clone();
        }
        let found = if depth < DEEPEST { self.infer(terms, id, depth + 1) } else { Type::UNKNOWN };
        self.known.borrow_mut().insert(id, found.clone());
        found
    }

    fn infer(&self, terms: &Terms, id: Id, depth: usize) -> Type<'s> {
        let (term, parts) = terms.get(id);
        let of = |part: Id| self.at_depth(terms, part, depth);
        let takes =
            |wanted, gives| Type::new(gives, !parts.iter().all(|&part| of(part).is_always(wanted)));
        match (term, parts) {
            (Term::Constant(value), _) => Type::new(value.kinds(), !value.exists()),
            (Term::Now, _) => Type::new(Kinds::TIME, false),
            (Term::Tainted | Term::Marked(_), _) => Type::new(Kinds::BOOL, false),
            (Term::Seen(_), _) => Type::new(Kinds::LIST, false),
            (Term::Called(_), _) => Type::new(Kinds::NUMBER, false),
            (Term::Args, _) => Type { kinds: Kinds::MAP, ..placed(self.args.top(), false, false) },
            (Term::Fact(name), _) => (self.facts.get(name.as_str()))
                .map_or(Type::UNKNOWN, |schema| placed(schema.top(), false, true)),
            (Term::Local(at), _) => self.locals.get(at).cloned().unwrap_or(Type::UNKNOWN),
            (Term::Member, &[owner, key]) => member(&of(owner), terms.text(key)),
            (Term::Has, &[member]) => Type::new(Kinds::BOOL, of(member).may_fail),
            (Term::Not | Term::And | Term::Or, _) => takes(Kinds::BOOL, Kinds::BOOL),
            (Term::List, _) => takes(Kinds::ANY, Kinds::LIST),
            (Term::Map, _) if terms.has_distinct_keys(parts) => takes(Kinds::ANY, Kinds::MAP),
            (Term::Map, _) => Type::new(Kinds::MAP, true),
            (Term::Matches(_), _) => takes(Kinds::STRING, Kinds::BOOL),
            (Term::After, &[.., last]) => takes(Kinds::ANY, of(last).kinds),
            (Term::Call(function), _) => match signature(*function, parts.len()) {
                Some((wanted, gives)) => takes(wanted, gives),
                None => Type::UNKNOWN,
            },
            (&Term::Each { kind, .. }, &[over, body]) => {
                let gives = match kind {
                    EachKind::All | EachKind::Exists | EachKind::ExistsOne => Kinds::BOOL,
                    EachKind::Count => Kinds::NUMBER,
                    _ => return Type::UNKNOWN,
                };
                // Each level types its body afresh, so only a few levels are entered.
                let inside = self.inside_at_depth(terms, id, depth);
                let body = inside.at_depth(terms, body, depth + DEEPEST / 4);
                let is_total = of(over).is_always(Kinds::LIST | Kinds::MAP);
                Type::new(gives, !(is_total && body.is_always(Kinds::BOOL)))
            }
            (Term::Binary(Operator::In), &[sought, within]) => {
                let is_text = of(sought).is_always(Kinds::STRING);
                let is_total = match terms.get(within) {
                    (Term::Seen(_), _) => {
                        of(sought).is_always(Kinds::STRING | Kinds::NUMBER | Kinds::NULL)
                    }
                    (Term::List, items) => {
                        is_text && items.iter().all(|&item| of(item).is_always(Kinds::STRING))
                    }
                    _ => is_text && of(within).is_always(Kinds::MAP),
                };
                Type::new(Kinds::BOOL, !is_total)
            }
            (&Term::Binary(operator), _) if mirrored(operator).is_some() => {
                let ordered = [Kinds::NUMBER, Kinds::STRING, Kinds::TIME, Kinds::DURATION];
                Type::new(Kinds::BOOL, ordered.into_iter().all(|kind| takes(kind, kind).may_fail))
            }
            (Term::Binary(Operator::Add | Operator::Subtract | Operator::Multiply), _) => {
                Some(takes(Kinds::NUMBER, Kinds::NUMBER))
                    .filter(Type::is_total)
                    .unwrap_or(Type::UNKNOWN)
            }
            _ => Type::UNKNOWN,
        }
    }
}

fn placed(place: Place<'_>, may_be_absent: bool, may_fail: bool) -> Type<'_> {
    // Only the shapes that certainly apply restrict the kinds; a branch may not be taken.
    let kinds = if place.certain().is_empty() { Kinds::JSON } else { place.kinds() };
    Type { kinds, place: Some(place), may_be_absent, may_fail }
}

fn member<'s>(owner: &Type<'s>, name: Option<&str>) -> Type<'s> {
    let unknown = Type { may_be_absent: true, ..Type::UNKNOWN };
    let Some(map) = owner.place.as_ref().map(|place| place.as_kind(Kinds::MAP)) else {
        return unknown;
    };
    let Some(name) = name else {
        let is_uniform = !owner.kinds.meets(Kinds::LIST)
            && map.shapes().all(|shape| shape.declared().is_empty() && shape.patterns.is_empty());
        let place = map.member("").filter(|_| is_uniform && !has_unevaluated(&map));
        return place.map_or(unknown, |place| placed(place, true, true));
    };
    let Some(place) = map.member(name).filter(|_| map.declares(name) || !has_unevaluated(&map))
    else {
        return unknown;
    };
    let is_filled = place.schema.role == Role::Arguments && place.default().is_some();
    placed(place, !map.requires(name) && !is_filled, !owner.is_always(Kinds::MAP))
}

fn has_unevaluated(map: &Place<'_>) -> bool {
    map.shapes().any(|shape| shape.unevaluated.is_some())
}

/// What a function of `count` values cannot fail on, and what it gives.
fn signature(function: Function, count: usize) -> Option<(Kinds, Kinds)> {
    Some(match function {
        Function::Size => (Kinds::STRING | Kinds::LIST | Kinds::MAP, Kinds::NUMBER),
        Function::String => (Kinds::STRING | Kinds::NUMBER | Kinds::BOOL, Kinds::STRING),
        Function::Trim | Function::LowerAscii | Function::UpperAscii => {
            (Kinds::STRING, Kinds::STRING)
        }
        Function::StartsWith | Function::EndsWith | Function::Contains => {
            (Kinds::STRING, Kinds::BOOL)
        }
        Function::Said | Function::SaidExactly => (Kinds::STRING | Kinds::NUMBER, Kinds::BOOL),
        Function::Links | Function::Words => (Kinds::STRING, Kinds::LIST),
        Function::Flatten | Function::Distinct => (Kinds::LIST, Kinds::LIST),
        Function::Split if count == 2 => (Kinds::STRING, Kinds::LIST),
        Function::Replace if count == 3 => (Kinds::STRING, Kinds::STRING),
        Function::IndexOf if count == 2 => (Kinds::STRING, Kinds::NUMBER),
        _ if function.is_time_getter() && count == 1 => (Kinds::TIME, Kinds::NUMBER),
        _ if function.is_time_getter() => (Kinds::NONE, Kinds::NUMBER),
        Function::Sum | Function::Int | Function::IndexOf => (Kinds::NONE, Kinds::NUMBER),
        Function::Replace | Function::Substring | Function::Join | Function::Host => {
            (Kinds::NONE, Kinds::STRING)
        }
        Function::Split => (Kinds::NONE, Kinds::LIST),
        _ => return None,
    })
}
