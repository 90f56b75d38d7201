//! Mends the `$ref`s of a schema that was cut out of a larger document.

use std::collections::{BTreeSet, HashMap};

use super::edit::{each_schema, get_mut, remove, set};
use crate::base::json::pointer;
use crate::checks::schema::refs;
use crate::syntax::{Content, Node};
use crate::tooling::authoring::print::{object, string};

/// Each round follows one more `$ref` out of what the last one copied.
const ROUNDS: usize = 32;

/// Points each `$ref` at a schema where one is to be found: under the `$defs` of an inner schema,
/// as when a Pydantic model is embedded, or under a foreign keyword such as `components`.
pub(super) fn gather(schema: &mut Node) {
    make_local(schema);
    let mut moved: HashMap<String, String> = HashMap::new();
    for _ in 0..ROUNDS {
        let positions = positions(schema);
        let mut lost = BTreeSet::new();
        each_schema(schema, "", &mut |one, _| {
            lost.extend(target(one).filter(|it| !positions.contains(it)));
        });
        if lost.is_empty() {
            return;
        }
        let nested: HashMap<&str, &String> =
            positions.iter().filter_map(|at| Some((innermost_definition(at)?, at))).collect();
        for from in lost {
            if !moved.contains_key(&from) {
                let known = nested.get(from.as_str()).map(|&at| at.clone());
                let to = known.or_else(|| copy_to_defs(schema, &from));
                moved.extend(to.map(|to| (from, to)));
            }
        }
        let mut has_changed = false;
        each_schema(schema, "", &mut |one, _| {
            if let Some(to) = target(one).and_then(|from| moved.get(&from)) {
                set(one, "$ref", string(&refs::to(to)));
                has_changed = true;
            }
        });
        if !has_changed {
            return;
        }
    }
}

/// Shortens each `$ref` that names the schema by its own `$id`.
fn make_local(schema: &mut Node) {
    let Some(id) = schema.get("$id").and_then(Node::as_str) else { return };
    let id = id.trim_end_matches('#').to_owned();
    each_schema(schema, "", &mut |one, _| {
        let Some(reference) = one.get("$ref").and_then(Node::as_str) else { return };
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if document == id {
            let local = format!("#{fragment}");
            set(one, "$ref", string(&local));
        }
    });
}

/// Removes each inner `$ref` that leads to nothing, and returns them.
pub(super) fn drop_dangling(schema: &mut Node) -> BTreeSet<String> {
    let positions = positions(schema);
    let mut dropped = BTreeSet::new();
    each_schema(schema, "", &mut |one, at| {
        if !at.is_empty() && target(one).is_some_and(|it| !positions.contains(&it)) {
            dropped.extend(remove(one, "$ref").as_ref().and_then(Node::as_str).map(str::to_owned));
        }
    });
    dropped
}

/// The JSON pointer in its `$ref`. An anchor or another document has none.
fn target(schema: &Node) -> Option<String> {
    let target = refs::target(schema.get("$ref")?.as_str()?)?;
    target.starts_with('/').then(|| target.into_owned())
}

/// Sorted, so that of two definitions with one name the same is always chosen.
fn positions(schema: &mut Node) -> BTreeSet<String> {
    let mut positions = BTreeSet::new();
    each_schema(schema, "", &mut |_, at| _ = positions.insert(at.to_owned()));
    positions
}

fn innermost_definition(at: &str) -> Option<&str> {
    at.get(at.rfind("/$defs/").max(at.rfind("/definitions/"))?..)
}

/// Copies the object at `from` under `$defs`, and returns the pointer to the copy.
fn copy_to_defs(schema: &mut Node, from: &str) -> Option<String> {
    let steps: Vec<_> = pointer::unescape(from).collect();
    let found = steps.iter().try_fold(&*schema, |node, step| node.get(step))?;
    let found = matches!(found.content, Content::Map(_)).then(|| found.clone())?;
    if schema.get("$defs").is_none_or(|defs| defs.members().is_empty()) {
        set(schema, "$defs", object([]));
    }
    let (defs, name) = (get_mut(schema, "$defs")?, steps.join("."));
    if defs.get(&name).is_some() {
        return None;
    }
    set(defs, &name, found);
    Some(format!("/$defs/{}", pointer::escape(&name)))
}
