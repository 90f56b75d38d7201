//! Rewrites a schema from the wild as the JSON Schema that a card takes.

use std::collections::BTreeSet;
use std::mem::take;

use jsonschema::Draft;

use crate::base::json::Number;
use crate::checks::pattern::{Dialect, Patterns};
use crate::checks::schema::keywords::{self, Holds, draft_named, fault};
use crate::syntax::{Content, Node, Text};
use crate::tooling::authoring::print::{member, node, object, string};

const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

/// What a tool's schemas lost.
#[derive(Default)]
pub(super) struct Dropped {
    pub(super) keywords: BTreeSet<String>,
    pub(super) patterns: BTreeSet<String>,
}

/// A copy of `original` without what a card refuses, which goes to `dropped`.
pub(super) fn schema(original: &Node, dropped: &mut Dropped) -> Node {
    let mut schema = original.clone();
    let mut declared = schema.get("$schema").and_then(Node::as_str).and_then(draft_named);
    let mut has_old_forms = false;
    each_schema(&mut schema, true, &mut |one, _| {
        let is_tuple = one.get("items").is_some_and(|items| !items.items().is_empty());
        has_old_forms |= is_tuple || one.get("dependencies").is_some();
    });
    if declared.is_none() && has_old_forms {
        declared = Some(Draft::Draft7);
        set(&mut schema, "$schema", string(DRAFT_07));
    }
    let draft = declared.unwrap_or(Draft::Draft202012);
    each_schema(&mut schema, true, &mut |one, is_root| {
        translate(one);
        drop_unknown(one, draft, is_root, &mut dropped.keywords);
        if let Some(pattern) = one.get("pattern").and_then(Node::as_str)
            && looks_around(pattern)
        {
            dropped.patterns.insert(pattern.to_owned());
            remove(one, "pattern");
        }
    });
    schema
}

fn each_schema(schema: &mut Node, is_root: bool, visit: &mut impl FnMut(&mut Node, bool)) {
    visit(schema, is_root);
    let Content::Map(members) = &mut schema.content else { return };
    for (key, value) in members {
        match (keywords::named(&key.value).map(|it| it.holds), &mut value.content) {
            (Some(Holds::NamedSchemas), Content::Map(named)) => {
                named.iter_mut().for_each(|(_, inner)| each_schema(inner, false, visit));
            }
            (Some(Holds::Schemas), Content::List(items)) => {
                items.iter_mut().for_each(|inner| each_schema(inner, false, visit));
            }
            (Some(Holds::Schemas), _) => each_schema(value, false, visit),
            _ => {}
        }
    }
}

fn remove(schema: &mut Node, key: &str) -> Option<Node> {
    let Content::Map(members) = &mut schema.content else { return None };
    let at = members.iter().position(|(name, _)| name.value == key)?;
    Some(members.remove(at).1)
}

fn set(schema: &mut Node, key: &str, value: Node) {
    let Content::Map(members) = &mut schema.content else { return };
    match members.iter_mut().find(|(name, _)| name.value == key) {
        Some((_, old)) => *old = value,
        None => members.push(member(key, value)),
    }
}

/// Removes a keyword whose value is a boolean, and says whether it was `true`.
fn take_flag(schema: &mut Node, key: &str) -> bool {
    let Some(&Content::Bool(flag)) = schema.get(key).map(|value| &value.content) else {
        return false;
    };
    remove(schema, key);
    flag
}

/// Keeps the meaning of what Gemini, OpenAPI and the early drafts write in their own way.
fn translate(schema: &mut Node) {
    standardise_type(schema);
    // Gemini writes sizes as strings.
    for count in keywords::all().filter(|it| it.holds == Holds::Size).map(|it| it.name) {
        if let Some(number) = schema.get(count).and_then(|text| text.as_str()?.parse().ok()) {
            set(schema, count, node(Content::Number(Number::Int(number))));
        }
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if take_flag(schema, flag)
            && let Some(limit) = remove(schema, bound)
        {
            set(schema, flag, limit);
        }
    }
    require_flagged(schema);
    if schema.get("$ref").is_none() && take_flag(schema, "nullable") {
        allow_null(schema);
    }
}

/// Gemini writes types in upper case, and hand-written lists often use Python's names.
fn standardise_type(schema: &mut Node) {
    let standard = |name: &Node| match name.as_str().map(str::to_lowercase).as_deref() {
        Some("dict") => string("object"),
        Some("list" | "tuple") => string("array"),
        Some("str") => string("string"),
        Some("int") => string("integer"),
        Some("float") => string("number"),
        Some("bool") => string("boolean"),
        Some(other) => string(other),
        None => name.clone(),
    };
    let Some(written) = schema.get("type") else { return };
    let kind = match &written.content {
        Content::List(names) => node(Content::List(names.iter().map(standard).collect())),
        _ => standard(written),
    };
    match kind.as_str() {
        Some("any") => drop(remove(schema, "type")),
        _ => set(schema, "type", kind),
    }
}

/// Whether a pattern needs a backtracking engine, as the one that Zod writes for e-mail does.
fn looks_around(pattern: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|group| pattern.contains(group))
        && Patterns::default().compile(pattern, Dialect::Schema).0.is_err()
}

/// Moves each property's `"required": true` to the object's list.
fn require_flagged(schema: &mut Node) {
    let mut required = schema.get("required").map_or(&[][..], Node::items).to_vec();
    let listed = required.len();
    let Content::Map(members) = &mut schema.content else { return };
    let properties = members.iter_mut().find(|(key, _)| key.value == "properties");
    let Some((_, Node { content: Content::Map(properties), .. })) = properties else { return };
    for (Text { value: name, .. }, property) in properties {
        if take_flag(property, "required") && required.iter().all(|r| r.as_str() != Some(name)) {
            required.push(string(name));
        }
    }
    if required.len() > listed {
        set(schema, "required", node(Content::List(required)));
    }
}

fn allow_null(schema: &mut Node) {
    let nulls = [
        ("type", string("null")),
        ("enum", node(Content::Null)),
        ("anyOf", object([("type", Some(string("null")))])),
    ];
    for (keyword, null) in nulls {
        let Some(value) = schema.get(keyword) else { continue };
        let mut choices =
            value.as_str().map_or_else(|| value.items().to_vec(), |one| vec![string(one)]);
        if choices.iter().all(|choice| choice.to_json() != null.to_json()) {
            choices.push(null);
            set(schema, keyword, node(Content::List(choices)));
        }
    }
}

fn drop_unknown(schema: &mut Node, draft: Draft, is_root: bool, dropped: &mut BTreeSet<String>) {
    let is_dropped = |(key, value): &(Text, Node)| match (key.value.as_str(), &value.content) {
        // These do constrain a value, so the tool is better left out than left open.
        ("$dynamicRef" | "$recursiveRef", _) | ("default" | "const", _) => false,
        (_, Content::Null) | ("required", Content::Bool(_)) => true,
        ("examples", content) if !matches!(content, Content::List(_)) => true,
        _ => fault(key, schema, draft, is_root).is_some(),
    };
    let verdicts: Vec<bool> = schema.members().iter().map(is_dropped).collect();
    let Content::Map(members) = &mut schema.content else { return };
    for ((key, value), is_dropped) in take(members).into_iter().zip(verdicts) {
        if is_dropped {
            dropped.insert(key.value);
        } else {
            members.push((key, value));
        }
    }
}
