//! The keywords that a schema may use. A validator ignores any other, so those are load errors.

use std::sync::LazyLock;

use jsonschema::Draft;

use crate::base::text::quoted;
use crate::syntax::{Node, Problem, Text};
use Effect::{Annotation, Intricate, Simple, Wording};
use Holds::{Data, NamedSchemas, Schemas, Size};

/// What a keyword does to the values that a schema accepts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// It is only for a reader, so two schemas that differ in it are the same.
    Wording,
    /// It constrains nothing, but a `$ref` or the gate may use it.
    Annotation,
    /// It constrains, and `diff` must work out whether a new value is stricter.
    Simple,
    /// It constrains, and `diff` takes any change to it as wider.
    Intricate,
}

/// What a keyword's value is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holds {
    Data,
    /// A least or greatest size of a string, a list or an object.
    Size,
    /// A schema or a list of them.
    Schemas,
    /// An object of schemas.
    NamedSchemas,
}

#[derive(Clone, Copy)]
pub(crate) struct Keyword {
    pub(crate) name: &'static str,
    /// The one draft that has it, unless both do.
    only_in: Option<Draft>,
    /// The one type that it constrains, if every value of another type passes it.
    pub(crate) for_type: Option<&'static str>,
    pub(crate) holds: Holds,
    pub(crate) effect: Effect,
}

/// Names with spaces between them, then the other fields of their [`Keyword`]s.
type Row = (&'static str, Option<Draft>, Option<&'static str>, Holds, Effect);

const IN_2020: Option<Draft> = Some(Draft::Draft202012);
const IN_07: Option<Draft> = Some(Draft::Draft7);

/// Of two keywords that are as near to a misspelling, the earlier is suggested.
const TABLE: &[Row] = &[
    ("$schema", None, None, Data, Wording),
    ("$id", None, None, Data, Annotation),
    ("$ref", None, None, Data, Simple),
    ("$comment", None, None, Data, Wording),
    ("$defs definitions", None, None, NamedSchemas, Annotation),
    ("title description", None, None, Data, Wording),
    ("default", None, None, Data, Annotation),
    ("examples deprecated readOnly writeOnly", None, None, Data, Wording),
    ("type enum const", None, None, Data, Simple),
    ("format", None, Some("string"), Data, Simple),
    ("minimum maximum", None, Some("number"), Data, Simple),
    ("exclusiveMinimum exclusiveMaximum multipleOf", None, Some("number"), Data, Simple),
    ("minLength maxLength", None, Some("string"), Size, Simple),
    ("pattern", None, Some("string"), Data, Simple),
    ("contentEncoding contentMediaType", None, None, Data, Simple),
    ("items", None, Some("array"), Schemas, Simple),
    ("minItems maxItems", None, Some("array"), Size, Simple),
    ("uniqueItems", None, Some("array"), Data, Simple),
    ("contains", None, Some("array"), Schemas, Intricate),
    ("properties", None, Some("object"), NamedSchemas, Simple),
    ("required", None, Some("object"), Data, Simple),
    ("additionalProperties", None, None, Schemas, Simple),
    ("patternProperties", None, Some("object"), NamedSchemas, Intricate),
    ("propertyNames", None, Some("object"), Schemas, Intricate),
    ("minProperties maxProperties", None, Some("object"), Size, Simple),
    ("allOf anyOf oneOf", None, None, Schemas, Simple),
    ("not if then else", None, None, Schemas, Intricate),
    ("$anchor", IN_2020, None, Data, Annotation),
    ("prefixItems", IN_2020, Some("array"), Schemas, Intricate),
    ("minContains maxContains", IN_2020, None, Data, Intricate),
    ("unevaluatedItems unevaluatedProperties", IN_2020, None, Schemas, Intricate),
    ("dependentRequired", IN_2020, Some("object"), Data, Intricate),
    ("dependentSchemas", IN_2020, None, NamedSchemas, Intricate),
    ("contentSchema", IN_2020, None, Data, Annotation),
    ("additionalItems", IN_07, None, Schemas, Simple),
    ("dependencies", IN_07, None, NamedSchemas, Intricate),
];

static KEYWORDS: LazyLock<Vec<Keyword>> = LazyLock::new(|| {
    let row = |&(names, only_in, for_type, holds, effect): &Row| {
        names.split(' ').map(move |name| Keyword { name, only_in, for_type, holds, effect })
    };
    TABLE.iter().flat_map(row).collect()
});

/// The keywords of either draft.
pub(crate) fn all() -> impl Iterator<Item = &'static Keyword> + Clone {
    KEYWORDS.iter()
}

pub(crate) fn named(name: &str) -> Option<&'static Keyword> {
    all().find(|keyword| keyword.name == name)
}

/// The type that `keyword` is for, if the subschema's own `type` does not allow it.
fn kind_ruled_out(keyword: &str, node: &Node) -> Option<&'static str> {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let kind = named(keyword)?.for_type?;
    let types = node.get("type")?;
    // Generators also give numbers a `format`, such as `int64`.
    #[rustfmt::skip]
    const OF_STRINGS: [&str; 12] = [
        "date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "regex", "time", "uri",
        "uri-reference", "uuid",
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

fn known(draft: Draft) -> impl Iterator<Item = &'static str> + Clone {
    all().filter(move |it| it.only_in.is_none_or(|only| only == draft)).map(|it| it.name)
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
    let only_in = named(name).and_then(|keyword| keyword.only_in);
    let constrains = named(name).is_some_and(|it| matches!(it.effect, Simple | Intricate));
    Some(match name {
        _ if name.starts_with("x-") => return None,
        "nullable" => error("is OpenAPI's").help("add \"null\" to the list in `type`"),
        _ if draft == Draft::Draft7 && only_in == IN_2020 => {
            error("is not in draft-07").help("remove `$schema` to use JSON Schema 2020-12")
        }
        _ if draft != Draft::Draft7 && only_in == IN_07 => error("is draft-07's")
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
        _ if draft == Draft::Draft7 && name != "$ref" && !lacks("$ref") && constrains => {
            error("is ignored beside `$ref` in draft-07").help("put the `$ref` inside `allOf`")
        }
        _ => return None,
    })
}
