//! Keeps the meaning of what generators, OpenAPI and the early drafts write in their own way.

use std::collections::HashSet;

use jsonschema::Draft;

use super::edit::{get_mut, remove, rename, set};
use crate::base::json::Number;
use crate::checks::schema::keywords::{self, Holds};
use crate::syntax::{Content, Node, Text};
use crate::tooling::authoring::print::{node, object, string};

/// Rewrites one schema's own keywords, and not those of the schemas inside it.
pub(super) fn translate(schema: &mut Node, draft: Draft) {
    expand_shorthand(schema);
    mend_empty_values(schema);
    standardise_type(schema);
    // Gemini writes sizes as strings, and hand-written lists do so with bounds.
    let counts =
        keywords::all().filter(|it| it.holds == Holds::Size || it.for_type == Some("number"));
    for count in counts.map(|it| it.name) {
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
    mend_lists(schema);
    require_flagged(schema);
    if take_flag(schema, "nullable") {
        allow_null(schema);
    }
    for keyword in ["type", "required", "enum"] {
        if let Some(Node { content: Content::List(items), .. }) = get_mut(schema, keyword) {
            let mut known = HashSet::new();
            items.retain(|item| known.insert(item.to_json().canonical()));
        }
    }
    if draft != Draft::Draft7 && is_tuple(schema) {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
}

/// Whether its `items` is a list, as in draft-07.
pub(super) fn is_tuple(schema: &Node) -> bool {
    schema.get("items").is_some_and(|items| !items.items().is_empty())
}

/// Hand-written lists give a type's name for a schema, and PHP writes an empty one as `[]`.
fn expand_shorthand(schema: &mut Node) {
    *schema = match &schema.content {
        Content::String(text) => match text.parse() {
            Ok(flag) => node(Content::Bool(flag)),
            Err(_) => object([("type", Some(string(text)))]),
        },
        Content::List(items) if items.is_empty() => object([]),
        Content::Null => object([]),
        _ => return,
    };
}

/// PHP and Lua cannot tell an empty object from an empty list.
fn mend_empty_values(schema: &mut Node) {
    let Content::Map(members) = &mut schema.content else { return };
    members.retain_mut(|(key, value)| {
        let is_empty = match &value.content {
            Content::List(items) => items.is_empty(),
            Content::Map(members) => members.is_empty(),
            _ => false,
        };
        match keywords::named(&key.value).filter(|_| is_empty).map(|it| (it.name, it.holds)) {
            Some(("allOf" | "anyOf" | "oneOf" | "prefixItems", _)) => return false,
            Some(("required" | "examples", _)) => value.content = Content::List(Vec::new()),
            Some(("dependentRequired", _) | (_, Holds::Schemas | Holds::NamedSchemas)) => {
                *value = object([]);
            }
            _ => {}
        }
        true
    });
}

/// Hand-written lists give one value for a list of them, and put `required` among the properties.
fn mend_lists(schema: &mut Node) {
    if schema.get("required").is_none()
        && let Some(properties) = get_mut(schema, "properties")
        && properties.get("required").is_some_and(|it| !it.items().is_empty())
        && let Some(names) = remove(properties, "required")
    {
        set(schema, "required", names);
    }
    for keyword in ["required", "allOf", "anyOf", "oneOf"] {
        if let Some(value) = get_mut(schema, keyword)
            && matches!(value.content, Content::String(_) | Content::Map(_))
        {
            *value = node(Content::List(vec![value.clone()]));
        }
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

/// Gemini writes types in upper case, and hand-written lists often use Python's names.
fn standardise_type(schema: &mut Node) {
    let standard = |name: &Node| match name.as_str().map(str::to_lowercase).as_deref() {
        Some("dict") => string("object"),
        Some("list" | "tuple") => string("array"),
        Some("str") => string("string"),
        Some("int" | "long") => string("integer"),
        Some("float" | "double") => string("number"),
        Some("bool") => string("boolean"),
        Some(other) => string(other),
        None if matches!(name.content, Content::Null) => string("null"),
        None => name.clone(),
    };
    let Some(written) = schema.get("type") else { return };
    let kind = match &written.content {
        Content::List(names) => node(Content::List(names.iter().map(standard).collect())),
        Content::Null => return,
        _ => standard(written),
    };
    match kind.as_str() {
        Some("any") => drop(remove(schema, "type")),
        _ => set(schema, "type", kind),
    }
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
    if schema.get("anyOf").is_none() {
        let other = object(["$ref", "allOf"].map(|keyword| (keyword, remove(schema, keyword))));
        if !other.members().is_empty() {
            set(schema, "anyOf", node(Content::List(vec![other])));
        }
    }
    let nulls = [
        ("type", string("null")),
        ("enum", node(Content::Null)),
        ("anyOf", object([("type", Some(string("null")))])),
        ("oneOf", object([("type", Some(string("null")))])),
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
