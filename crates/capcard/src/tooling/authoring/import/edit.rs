//! Walks and changes a schema's tree, keeping the order of its keys.

use crate::base::json::pointer;
use crate::checks::schema::keywords::{self, Holds};
use crate::syntax::{Content, Node};
use crate::tooling::authoring::print::member;

/// A schema directly inside another.
pub(super) struct Subschema<'a> {
    pub(super) keyword: &'static str,
    /// The JSON pointer to it from the outer schema.
    pub(super) path: String,
    pub(super) schema: &'a mut Node,
}

pub(super) fn subschemas(schema: &mut Node) -> Vec<Subschema<'_>> {
    let Content::Map(members) = &mut schema.content else { return Vec::new() };
    let mut found = Vec::new();
    for (key, value) in members {
        let Some(known) = keywords::named(&key.value) else { continue };
        let keyword = known.name;
        let mut add = |rest: String, schema| {
            found.push(Subschema { keyword, path: format!("/{keyword}{rest}"), schema });
        };
        if known.holds == Holds::Schemas && !matches!(value.content, Content::List(_)) {
            add(String::new(), value);
            continue;
        }
        match (known.holds, &mut value.content) {
            (Holds::NamedSchemas, Content::Map(named)) => {
                for (name, inner) in named {
                    if keyword != "dependencies" || !matches!(inner.content, Content::List(_)) {
                        add(format!("/{}", pointer::escape(&name.value)), inner);
                    }
                }
            }
            (Holds::Schemas, Content::List(items)) => {
                for (index, inner) in items.iter_mut().enumerate() {
                    add(format!("/{index}"), inner);
                }
            }
            _ => {}
        }
    }
    found
}

/// Visits `schema`, which is at the pointer `at`, and then each schema inside it.
pub(super) fn each_schema(schema: &mut Node, at: &str, visit: &mut impl FnMut(&mut Node, &str)) {
    visit(schema, at);
    for inner in subschemas(schema) {
        each_schema(inner.schema, &format!("{at}{}", inner.path), visit);
    }
}

pub(super) fn get_mut<'a>(schema: &'a mut Node, key: &str) -> Option<&'a mut Node> {
    let Content::Map(members) = &mut schema.content else { return None };
    members.iter_mut().find(|(name, _)| name.value == key).map(|(_, value)| value)
}

pub(super) fn remove(schema: &mut Node, key: &str) -> Option<Node> {
    let Content::Map(members) = &mut schema.content else { return None };
    let at = members.iter().position(|(name, _)| name.value == key)?;
    Some(members.remove(at).1)
}

pub(super) fn set(schema: &mut Node, key: &str, value: Node) {
    let Content::Map(members) = &mut schema.content else { return };
    match members.iter_mut().find(|(name, _)| name.value == key) {
        Some((_, old)) => *old = value,
        None => members.push(member(key, value)),
    }
}

pub(super) fn rename(schema: &mut Node, from: &str, to: &str) {
    if let Some(value) = remove(schema, from) {
        set(schema, to, value);
    }
}
