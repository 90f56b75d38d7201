//! Whether one schema takes only values that another takes, and hands them on unchanged.

use std::collections::{BTreeSet, HashSet};

use rust_decimal::Decimal;
use serde_json::Value as Json;

use super::same::SchemaEquality;
use super::schema::is_integer_type;
use super::{Bounds, Operand};
use crate::base::json::{self, Kinds};
use crate::base::text::quoted;
use crate::checks::schema::keywords::{self, Effect};
use crate::checks::schema::{Id, Place, Role, Schema, Shape};

const KINDS: [Kinds; 6] =
    [Kinds::NULL, Kinds::BOOL, Kinds::NUMBER, Kinds::STRING, Kinds::LIST, Kinds::MAP];
const DEEPEST: usize = 32;

/// The keywords that are compared only for being the same.
fn intricate() -> impl Iterator<Item = &'static str> {
    keywords::all().filter(|it| it.effect == Effect::Intricate).map(|it| it.name)
}

/// Why the new schema is not shown to be narrower.
#[derive(Debug)]
pub(crate) struct Widening {
    /// The names that lead to the place.
    pub(crate) path: Vec<String>,
    /// What is so of that place, as in "may now be a string".
    pub(crate) why: String,
}

/// Shows that `new` is narrower, and returns the members whose `null` now means "not given".
pub(crate) fn narrower(new: &Schema, old: &Schema) -> Result<Vec<Vec<String>>, Widening> {
    let same = SchemaEquality::new(new, old);
    if same.is_whole() {
        return Ok(Vec::new());
    }
    let (path, seen, dropped_nulls) = Default::default();
    let mut comparison = SchemaComparison { same, path, seen, dropped_nulls };
    match comparison.place(&new.top(), &old.top(), 0) {
        Ok(()) => Ok(comparison.dropped_nulls),
        Err(why) => Err(Widening { path: comparison.path, why }),
    }
}

struct SchemaComparison<'s> {
    same: SchemaEquality<'s>,
    path: Vec<String>,
    seen: HashSet<(Vec<Id>, Vec<Id>)>,
    dropped_nulls: Vec<Vec<String>>,
}

type Proof = Result<(), String>;

fn ensure(holds: bool, why: &str) -> Proof {
    if holds { Ok(()) } else { Err(why.to_owned()) }
}

const UNCLEAR: &str = "has changed in a way that cannot be compared";

impl<'s> SchemaComparison<'s> {
    fn place(&mut self, new: &Place<'s>, old: &Place<'s>, depth: usize) -> Proof {
        // Coming back to a pair means that the schemas recur.
        if !self.seen.insert((new.certain().to_vec(), old.certain().to_vec())) {
            return Ok(());
        }
        ensure(depth < DEEPEST, UNCLEAR)?;
        let is_top = depth == 0 && new.schema.role == Role::Arguments;
        let kinds = if is_top { Kinds::MAP } else { certain_kinds(new) };
        for kind in KINDS.into_iter().filter(|&kind| kinds.meets(kind)) {
            ensure(certain_kinds(old).meets(kind), &format!("may now be {}", kind.describe()))?;
            match kind {
                Kinds::LIST | Kinds::MAP => self.container(new, old, kind, depth)?,
                _ => self.scalar(new, old, kind)?,
            }
        }
        Ok(())
    }

    fn scalar(&self, new: &Place<'s>, old: &Place<'s>, kind: Kinds) -> Proof {
        let booleans = [Json::Bool(true), Json::Bool(false)];
        let few: &[Json] = if kind == Kinds::NULL { &[Json::Null] } else { &booleans };
        if let Some(values) =
            new.choices(kind).or(kind.meets(Kinds::NULL | Kinds::BOOL).then_some(few))
        {
            let gained = values.iter().find(|value| {
                let text = value.to_string();
                json::parse(&text, DEEPEST).is_ok_and(|value| {
                    value.kind() == kind
                        && accepts(new, &value) != Some(false)
                        && accepts(old, &value) != Some(true)
                })
            });
            return gained
                .map_or(Ok(()), |it| Err(format!("may now be {}", quoted(&it.to_string()))));
        }
        ensure(old.choices(kind).is_none(), "is no longer limited to a list of values")?;
        bounds(new, old, kind)?;
        let (is_number, is_same_draft) =
            (kind == Kinds::NUMBER, new.schema.draft == old.schema.draft);
        let exact = ["pattern", "format", "contentEncoding", "contentMediaType"];
        for name in exact.into_iter().filter(|_| !is_number) {
            let is_kept = |value| {
                (is_same_draft || name == "pattern") && new.keywords(kind, name).contains(value)
            };
            let why = format!("has lost or changed its `{name}`");
            let is_checked = |value: &&&serde_json::Value| {
                name != "format" || super::CHECKED_FORMATS.split(' ').any(|known| **value == known)
            };
            ensure(old.keywords(kind, name).iter().filter(is_checked).all(is_kept), &why)?;
        }
        if is_number {
            let steps = |place: &Place<'s>| {
                place.keywords(kind, "multipleOf").into_iter().map(Operand::of_json)
            };
            let is_whole = new.keywords(kind, "type").into_iter().any(is_integer_type);
            let new_steps = || steps(new).chain(is_whole.then_some(Operand::Number(Decimal::ONE)));
            let divides = |old: &Operand, new: &Operand| {
                matches!((old, new), (Operand::Number(old), Operand::Number(new))
                    if new.checked_rem(*old) == Some(Decimal::ZERO))
            };
            let is_kept = |old: Operand| new_steps().any(|new| divides(&old, &new));
            ensure(steps(old).all(is_kept), "has lost or changed its `multipleOf`")?;
        }
        let is_plain = certain(old, kind).iter().all(|shape| {
            shape.not.is_none() && shape.condition.is_none() && !is_forked(old.schema, shape, kind)
        });
        let branching = ["not", "if", "then", "else", "anyOf", "oneOf"];
        ensure(is_plain || self.same.keywords(new, old, kind, &branching), UNCLEAR)
    }

    fn container(&mut self, new: &Place<'s>, old: &Place<'s>, kind: Kinds, depth: usize) -> Proof {
        if self.same.places(new, old) {
            return Ok(());
        }
        let (Some(new_is_plain), Some(old_is_plain)) = (plainness(new, kind), plainness(old, kind))
        else {
            return Err(UNCLEAR.into());
        };
        let is_plain = new_is_plain && old_is_plain;
        let keywords = Vec::from_iter(intricate().chain(["anyOf", "oneOf"]));
        let keywords = if is_plain { &[] } else { &keywords[..] };
        ensure(self.same.keywords(new, old, kind, keywords), UNCLEAR)?;
        let is_among = |old: &[Json]| {
            new.choices(kind).is_some_and(|new| new.iter().all(|it| old.contains(it)))
        };
        let listed =
            old.keywords(kind, "enum").into_iter().filter_map(Json::as_array).map(Vec::as_slice);
        let mut lists =
            listed.chain(old.keywords(kind, "const").into_iter().map(std::slice::from_ref));
        ensure(lists.all(is_among), "may now have other values")?;
        bounds(new, old, kind)?;
        let (new, old) = (new.as_kind(kind), old.as_kind(kind));
        if kind == Kinds::MAP {
            return self.object(&new, &old, is_plain, depth);
        }
        let is_unique =
            |place: &Place<'s>| place.keywords(kind, "uniqueItems").contains(&&Json::Bool(true));
        ensure(is_unique(&new) || !is_unique(&old), "may now repeat an item")?;
        ensure(is_plain, UNCLEAR)?;
        self.place(&new.element(0), &old.element(0), depth + 1)
    }

    fn object(&mut self, new: &Place<'s>, old: &Place<'s>, is_plain: bool, depth: usize) -> Proof {
        let (new_others, old_others) = (others(new, depth), others(old, depth));
        let names: BTreeSet<_> = new.names().chain(old.names()).collect();
        let has_same_names = names.iter().all(|name| new.declares(name) == old.declares(name));
        let closes =
            |place: &Place<'s>| place.shapes().any(|it| it.properties.is_some() && !it.opens);
        let is_alike = has_same_names
            && closes(new) == closes(old)
            && self.same.keywords(new, old, Kinds::MAP, &["additionalProperties"]);
        ensure(is_plain || is_alike, UNCLEAR)?;
        let required = certain(old, Kinds::MAP).into_iter().flat_map(|shape| &shape.required);
        for name in required {
            self.path.push(name.clone());
            ensure(new.requires(name), "is no longer required")?;
            self.path.pop();
        }
        for name in names {
            self.path.push(name.to_owned());
            let at = |map: &Place<'s>, others: &Option<Place<'s>>| {
                if map.declares(name) { map.member(name) } else { others.clone() }
            };
            let (new_member, old_member) = (at(new, &new_others), at(old, &old_others));
            let is_filled = new.schema.role != Role::Fact && !new.requires(name);
            let default = |map: &Place<'s>| {
                Some(map.member(name).filter(|_| map.declares(name))?.default()?.1)
            };
            if is_filled && default(new) != default(old) {
                ensure(new.declares(name), "is gone, and so is its default")?;
                return Err("gets another value when it is left out".into());
            }
            if let Some(new_member) = new_member {
                let old_member = old_member.ok_or("is now accepted")?;
                let drops_null = |map: &Place<'s>, member| {
                    map.declares(name) && accepts(member, &json::Json::Null) == Some(false)
                };
                if is_filled && drops_null(new, &new_member) && !drops_null(old, &old_member) {
                    let is_harmless = is_plain
                        && default(old).is_none()
                        && Bounds::of(old, Kinds::MAP).high.is_none();
                    ensure(
                        is_harmless && accepts(&old_member, &json::Json::Null) == Some(true),
                        "now takes `null` to mean that it is left out",
                    )?;
                    self.dropped_nulls.push(self.path.clone());
                }
                // Which names a closed object takes depends on the other branches too.
                let is_simple =
                    is_plain || !certain_kinds(&new_member).meets(Kinds::LIST | Kinds::MAP);
                ensure(is_simple || self.same.places(&new_member, &old_member), UNCLEAR)?;
                self.place(&new_member, &old_member, depth + 1)?;
            }
            self.path.pop();
        }
        match (new_others, old_others) {
            (None, _) => Ok(()),
            (Some(_), None) => Err("may now have names that are not listed".into()),
            (Some(new), Some(old)) => self.place(&new, &old, depth + 1),
        }
    }
}

fn certain_kinds(place: &Place<'_>) -> Kinds {
    if place.certain().is_empty() { Kinds::JSON } else { place.kinds() }
}

fn certain<'s>(place: &Place<'s>, kind: Kinds) -> Vec<&'s Shape> {
    place.as_kind(kind).certain().iter().map(|&id| place.schema.shape(id)).collect()
}

fn accepts(place: &Place<'_>, value: &json::Json<'_>) -> Option<bool> {
    place.certain().iter().try_fold(true, |all, &id| Some(all && place.schema.accepts(id, value)?))
}

/// Whether a value of `kind` has more than one branch to choose from.
fn is_forked(schema: &Schema, shape: &Shape, kind: Kinds) -> bool {
    let fits = |id: &&Id| schema.shape(**id).kinds.meets(kind);
    let has_names = |id: &Id| !fits(&id) && schema.shape(*id).properties.is_some();
    shape.unions.iter().any(|union| {
        union.iter().filter(fits).count() > 1 || (kind == Kinds::MAP && union.iter().any(has_names))
    })
}

/// Whether a container's schema has no intricate keyword; `None` if several shapes say what is in it.
fn plainness(place: &Place<'_>, kind: Kinds) -> Option<bool> {
    let shapes = certain(place, kind);
    let describes =
        |shape: &&&Shape| shape.properties.is_some() || shape.opens || shape.items.is_some();
    (shapes.iter().filter(describes).count() <= 1).then(|| {
        intricate().all(|name| place.keywords(kind, name).is_empty())
            && shapes
                .iter()
                .all(|it| it.prefix_items.is_empty() && !is_forked(place.schema, it, kind))
    })
}

/// The place of the members that an object does not declare; `None` if it takes none.
fn others<'s>(map: &Place<'s>, depth: usize) -> Option<Place<'s>> {
    let place = map.member("\u{0}undeclared");
    let role = map.schema.role;
    let lists_names = map.shapes().any(|shape| shape.properties.is_some());
    let is_closed = role != Role::Fact && (lists_names || (depth == 0 && role == Role::Arguments));
    match map.shapes().any(|shape| shape.additional.is_some()) {
        true => place,
        false if is_closed => None,
        // Going into items ends at a place of which the schema says nothing.
        false => std::iter::successors(Some(map.element(0)), |it| Some(it.element(0)))
            .find(Place::is_free),
    }
}

fn bounds(new: &Place<'_>, old: &Place<'_>, kind: Kinds) -> Proof {
    let (new, old) = (Bounds::of(new, kind), Bounds::of(old, kind));
    let what = if kind == Kinds::NUMBER { "be" } else { "have a length" };
    let within =
        |end: Option<(Decimal, bool)>, (limit, is_open): (Decimal, bool), sign: Decimal| {
            end.is_some_and(|(end, is_end_open)| {
                let end = if is_end_open && new.is_whole {
                    (end * sign).ceil().checked_sub(Decimal::ONE).map(|it| (it, false))
                } else {
                    Some((end * sign, is_end_open))
                };
                end.is_some_and(|(end, is_end_open)| {
                    end < limit * sign || (end == limit * sign && (is_end_open || !is_open))
                })
            })
        };
    for (new, old, sign, side) in [
        (new.high, old.high, Decimal::ONE, "above"),
        (new.low, old.low, Decimal::NEGATIVE_ONE, "below"),
    ] {
        if let Some((limit, is_open)) = old.filter(|&old| !within(new, old, sign)) {
            let at = if is_open { "at or " } else { "" };
            return Err(format!("may now {what} {at}{side} {limit}"));
        }
    }
    ensure(!old.is_inexact, UNCLEAR)?;
    ensure(new.is_whole || !old.is_whole, "may now be a fraction")
}
