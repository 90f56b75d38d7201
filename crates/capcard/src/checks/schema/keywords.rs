//! The keywords that a schema may use. A validator ignores any other, so those are load errors.

use jsonschema::Draft;

use crate::base::text::quoted;
use crate::syntax::{Node, Problem, Text};

#[rustfmt::skip]
const SHARED: &[&str] = &[
    "$schema", "$id", "$ref", "$comment", "$defs", "definitions", "title", "description", "default",
    "examples", "deprecated", "readOnly", "writeOnly", "type", "enum", "const", "format",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "contentEncoding", "contentMediaType", "items", "minItems", "maxItems",
    "uniqueItems", "contains", "properties", "required", "additionalProperties",
    "patternProperties", "propertyNames", "minProperties", "maxProperties", "allOf", "anyOf",
    "oneOf", "not", "if", "then", "else",
];

#[rustfmt::skip]
const ONLY_2020: &[&str] = &[
    "$anchor", "prefixItems", "minContains", "maxContains", "unevaluatedItems",
    "unevaluatedProperties", "dependentRequired", "dependentSchemas", "contentSchema",
];

const ONLY_07: &[&str] = &["additionalItems", "dependencies"];

/// Keywords that constrain nothing.
#[rustfmt::skip]
const ANNOTATIONS: &[&str] = &[
    "$schema", "$id", "$comment", "$defs", "definitions", "title", "description", "default",
    "examples", "deprecated", "readOnly", "writeOnly",
];

/// Keywords that say nothing of a value of another type.
#[rustfmt::skip]
const FOR_ONE_TYPE: [(&str, &[&str]); 4] = [
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("string", &["minLength", "maxLength", "pattern", "format"]),
    ("array", &["items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"]),
    ("object", &["properties", "required", "patternProperties", "propertyNames", "minProperties",
        "maxProperties", "dependentRequired"]),
];

/// The type that `keyword` is for, if the subschema's own `type` does not allow it.
fn kind_ruled_out(keyword: &str, node: &Node) -> Option<&'static str> {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let (kind, _) = FOR_ONE_TYPE.into_iter().find(|(_, keywords)| keywords.contains(&keyword))?;
    let types = node.get("type")?;
    // Generators also give numbers a `format`, such as `int64`.
    const OF_STRINGS: [&str; 12] = [
        "date",
        "date-time",
        "duration",
        "email",
        "hostname",
        "ipv4",
        "ipv6",
        "regex",
        "time",
        "uri",
        "uri-reference",
        "uuid",
    ];
    if keyword == "format" && !OF_STRINGS.contains(&node.get(keyword)?.as_str()?) {
        return None;
    }
    let mut names = types.items().iter().chain([types]).filter_map(Node::as_str).peekable();
    names.peek()?;
    // A misspelt type is an error of its own.
    let is_other =
        |name| TYPES.contains(&name) && name != kind && (name, kind) != ("integer", "number");
    names.all(is_other).then_some(kind)
}

pub(crate) fn draft_named(uri: &str) -> Option<Draft> {
    let name = uri.strip_prefix("https://").or_else(|| uri.strip_prefix("http://"))?;
    match name.trim_end_matches('#') {
        "json-schema.org/draft/2020-12/schema" => Some(Draft::Draft202012),
        "json-schema.org/draft-07/schema" => Some(Draft::Draft7),
        _ => None,
    }
}

/// The keywords of either draft.
pub(crate) fn all() -> impl Iterator<Item = &'static str> {
    SHARED.iter().chain(ONLY_2020).chain(ONLY_07).copied()
}

fn known(draft: Draft) -> impl Iterator<Item = &'static str> + Clone {
    SHARED.iter().chain(if draft == Draft::Draft7 { ONLY_07 } else { ONLY_2020 }).copied()
}

/// Why `key`, in the subschema `node`, would silently do nothing.
pub(crate) fn fault(key: &Text, node: &Node, draft: Draft, is_root: bool) -> Option<Problem> {
    let name = key.value.as_str();
    let error = |what: &str| {
        Problem::error(
            "invalid-schema",
            key.span,
            format!("the schema keyword {} {what}", quoted(name)),
        )
    };
    let lacks = |other: &str| node.get(other).is_none();
    Some(match name {
        _ if name.starts_with("x-") => return None,
        "nullable" => error("is OpenAPI's").help("add \"null\" to the list in `type`"),
        _ if draft == Draft::Draft7 && ONLY_2020.contains(&name) => {
            error("is not in draft-07").help("remove `$schema` to use JSON Schema 2020-12")
        }
        _ if draft != Draft::Draft7 && ONLY_07.contains(&name) => error("is draft-07's")
            .help("use `items`, `dependentRequired` or `dependentSchemas`, or declare draft-07 in `$schema`"),
        _ if !known(draft).any(|keyword| keyword == name) => error("is unknown")
            .help("keywords of your own start with `x-`; arguments are listed under `properties`")
            .suggest(name, crate::base::text::near_miss(name, known(draft))),
        "$id" if !is_root => error("is only supported at the top of a schema"),
        "$schema" if node.get(name).and_then(Node::as_str).and_then(draft_named) != Some(draft) => {
            let value = node.get(name).map(Node::describe).unwrap_or_default();
            error(&format!("names {value}, which is not supported here"))
                .help("a schema is JSON Schema 2020-12 or draft-07 throughout")
        }
        "then" | "else" if lacks("if") => error("does nothing without `if`"),
        "if" if lacks("then") && lacks("else") => error("does nothing without `then` or `else`"),
        "minContains" | "maxContains" if lacks("contains") => error("does nothing without `contains`"),
        "additionalItems" if node.get("items").is_none_or(|items| items.items().is_empty()) => {
            error("does nothing unless `items` is a list").help("to bound a list, use `maxItems`")
        }
        _ if let Some(kind) = kind_ruled_out(name, node) => {
            error(&format!("is for {kind}s, and does nothing with this `type`"))
                .help("change the `type`, or use that type's own keyword; a list's items go under `items`")
        }
        _ if draft == Draft::Draft7 && name != "$ref" && !lacks("$ref") && !ANNOTATIONS.contains(&name) => {
            error("is ignored beside `$ref` in draft-07").help("put the `$ref` inside `allOf`")
        }
        _ => return None,
    })
}
