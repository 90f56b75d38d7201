//! Writes out the closing of objects that a card leaves implicit, for those who read its schemas.
//!
//! The result accepts all that the gate accepts. It may accept more where one definition serves
//! places with different names, since it is closed over the names of them all.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use crate::base::json::Kinds;
use crate::checks::schema::{Id, Role, Schema, Shape};

/// Unions of recursive definitions can make exponentially many.
const MOST_POSITIONS: usize = 20_000;

/// What providers refuse at the top of a tool's schema.
const COMBINING: [&str; 10] =
    ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const"];

type Ids = BTreeSet<Id>;
type Names<'s> = BTreeSet<&'s str>;

/// The schema with `additionalProperties: false` wherever the gate takes no other names.
pub(super) fn closed(schema: &Schema) -> Value {
    let mut json = schema.json.clone();
    if json == true {
        json = json!({});
    }
    for (id, names) in closings(schema) {
        let Some(Value::Object(object)) = json.pointer_mut(&schema.shape(id).pointer) else {
            continue;
        };
        if let Value::Object(properties) = object.entry("properties").or_insert(json!({})) {
            for name in names {
                properties.entry(name).or_insert(json!({}));
            }
        }
        object.insert("additionalProperties".into(), false.into());
        // Draft-07 ignores whatever stands beside a `$ref`.
        if schema.draft == Draft::Draft7
            && let Some(reference) = object.remove("$ref")
        {
            object.insert("allOf".into(), json!([{"$ref": reference}]));
        }
    }
    if let (Role::Arguments, Value::Object(top)) = (schema.role, &mut json) {
        top.insert("type".into(), "object".into());
        top.entry("properties").or_insert(json!({}));
    }
    // MCP's own schema takes only objects there, and one other value fails a client's whole list.
    let properties = json.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut) {
        if let Value::Bool(takes_all) = *property {
            *property = if takes_all { json!({}) } else { json!({"not": {}}) };
        }
    }
    json
}

/// As [`closed`], but with one plain object at the top, which lists every argument. What tied the
/// arguments together there is left for the gate to check.
pub(super) fn plain(schema: &Schema) -> Value {
    let mut json = closed(schema);
    let mut is_referred_to = false;
    for shape in schema.shapes() {
        let reference = json.pointer_mut(&shape.pointer).and_then(|it| it.get_mut("$ref"));
        if let Some(Value::String(reference)) = reference
            && let Some(path) = reference.strip_prefix("#/")
            && path.split('/').next().is_some_and(|keyword| COMBINING.contains(&keyword))
        {
            *reference = format!("#/$defs/top/{path}");
            is_referred_to = true;
        }
    }
    let top = schema.top().as_kind(Kinds::MAP);
    let mut properties = Map::new();
    for name in top.names().collect::<Names<'_>>() {
        let Some(member) = top.member(name) else { continue };
        let (keyword, ids) = match member.certain() {
            [] => ("anyOf", member.possible()),
            certain => ("allOf", certain),
        };
        let mut parts: Vec<_> =
            ids.iter().filter_map(|&id| json.pointer(&schema.shape(id).pointer)).collect();
        parts.dedup();
        let property = match parts.as_slice() {
            [] | [Value::Bool(true)] => json!({}),
            [only] => (*only).clone(),
            _ => json!({keyword: parts}),
        };
        properties.insert(name.to_owned(), property);
    }
    let Value::Object(mut object) = json else { return json };
    let removed: Map<_, _> = COMBINING.iter().filter_map(|&it| object.remove_entry(it)).collect();
    if !removed.is_empty() {
        let certain = top.certain().iter().map(|&id| schema.shape(id));
        let required: BTreeSet<_> = certain.flat_map(|shape| &shape.required).collect();
        object.insert("required".into(), json!(required));
    }
    if is_referred_to && let Value::Object(defs) = object.entry("$defs").or_insert(json!({})) {
        defs.insert("top".into(), removed.into());
    }
    object.insert("properties".into(), properties.into());
    object.into()
}

/// One place in a value, such as an argument or the items of a list.
struct Position<'s> {
    /// The shapes that are given for it.
    given: Ids,
    /// Those, and all that they apply in place.
    group: Ids,
    /// `None` if it takes any name.
    names: Option<Names<'s>>,
}

/// The shapes to close, each with the names that it must let through.
fn closings(schema: &Schema) -> BTreeMap<Id, Names<'_>> {
    let (positions, is_complete) = positions(schema);
    // Closing a shape that `if`, `not` or `contains` uses would change what they decide.
    let tests = schema.shapes().flat_map(|it| [it.condition, it.not, it.contains]).flatten();
    let mut open = reachable(schema, tests, |it| in_place(it).chain(inside(it)).collect());
    let mut names: BTreeMap<Id, Names<'_>> = BTreeMap::new();
    for position in &positions {
        for &id in &position.group {
            match &position.names {
                Some(here) => names.entry(id).or_default().extend(here),
                None => drop(open.insert(id)),
            }
        }
    }
    let mut chosen = Ids::from_iter((schema.role == Role::Arguments).then_some(Schema::ROOT));
    for Position { given, group, names: here } in positions.iter().filter(|_| is_complete) {
        let mut listing = group.iter().filter(|&&id| schema.shape(id).properties.is_some());
        match (listing.next(), listing.next()) {
            _ if here.is_none() => {}
            (Some(only), None) if !open.contains(only) && names.get(only) == here.as_ref() => {
                chosen.insert(*only);
            }
            _ => chosen.extend(given),
        }
    }
    names.retain(|id, _| chosen.contains(id) && !open.contains(id));
    names
}

/// Every position, the top first, and whether none was left out.
fn positions(schema: &Schema) -> (Vec<Position<'_>>, bool) {
    let mut waiting = vec![Ids::from([Schema::ROOT])];
    let (mut known, mut positions) = (BTreeSet::new(), Vec::new());
    while let Some(given) = waiting.pop() {
        if given.is_empty() || !known.insert(given.clone()) {
            continue;
        }
        if positions.len() == MOST_POSITIONS {
            return (positions, false);
        }
        let group = reachable(schema, given.iter().copied(), |it| in_place(it).collect());
        let shapes = || group.iter().map(|&id| schema.shape(id));
        let names: Names<'_> =
            shapes().flat_map(Shape::declared).map(|(name, _)| &**name).collect();
        let of_name = |name: &&str| shapes().filter_map(|it| it.property(name)).collect();
        waiting.extend(names.iter().map(of_name));
        waiting.push(shapes().flat_map(other_members).collect());
        for index in 0..=shapes().map(|it| it.prefix_items.len()).max().unwrap_or(0) {
            let item = |it: &Shape| it.prefix_items.get(index).copied().or(it.items);
            waiting.push(shapes().filter_map(|it| item(it).or(it.unevaluated_items)).collect());
        }
        let is_top = positions.is_empty() && schema.role == Role::Arguments;
        let is_closed = !shapes().any(|shape| shape.opens)
            && (is_top || given.iter().any(|&id| closes(schema, id)));
        positions.push(Position { names: is_closed.then_some(names), given, group });
    }
    (positions, true)
}

/// Whether every object that the shape accepts has its names listed.
fn closes(schema: &Schema, id: Id) -> bool {
    let certain = reachable(schema, [id], |shape| shape.always.clone());
    certain.into_iter().map(|id| schema.shape(id)).any(|shape| {
        shape.properties.is_some()
            || shape.unions.iter().any(|union| {
                let is_object = |&&id: &&Id| schema.shape(id).kinds.meets(Kinds::MAP);
                let mut objects = union.iter().filter(is_object).peekable();
                objects.peek().is_some() && objects.all(|&id| closes(schema, id))
            })
    })
}

fn reachable(
    schema: &Schema,
    from: impl IntoIterator<Item = Id>,
    next: impl Fn(&Shape) -> Vec<Id>,
) -> Ids {
    let (mut reached, mut waiting) = (Ids::new(), Vec::from_iter(from));
    while let Some(id) = waiting.pop() {
        if reached.insert(id) {
            waiting.extend(next(schema.shape(id)));
        }
    }
    reached
}

fn in_place(shape: &Shape) -> impl Iterator<Item = Id> {
    let listed = shape.always.iter().chain(shape.unions.iter().flatten()).copied();
    listed.chain(shape.then).chain(shape.otherwise).chain(shape.dependents.iter().map(|it| it.1))
}

fn other_members(shape: &Shape) -> impl Iterator<Item = Id> {
    shape.patterns.iter().map(|it| it.1).chain(shape.additional).chain(shape.unevaluated)
}

fn inside(shape: &Shape) -> impl Iterator<Item = Id> {
    let members = shape.declared().iter().map(|it| it.1).chain(other_members(shape));
    members.chain(shape.prefix_items.clone()).chain(shape.items).chain(shape.unevaluated_items)
}
