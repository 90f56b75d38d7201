#![expect(dead_code, reason = "the types are here for their schemas")]

use std::collections::{BTreeMap, HashSet};
use std::net::Ipv4Addr;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::checks::schema::{Compiler, Role};
use crate::syntax::{Problems, Source};

fn gaps<T: JsonSchema>(card: &Value) -> Vec<String> {
    let mut problems = Problems::default();
    let node = Source::new("card".into(), None, &card.to_string()).tree(&mut problems).unwrap();
    let schema = Compiler::default().compile(&node, Role::Arguments, &mut problems);
    super::gaps(&schema.expect("the card's schema loads"), schemars::schema_for!(T).as_value())
}

#[derive(JsonSchema)]
struct One<T> {
    x: T,
}

fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "properties": properties, "required": required})
}

#[track_caller]
fn fits<T: JsonSchema>(x: Value) {
    assert_eq!(gaps::<One<T>>(&object(json!({"x": x}))), [""; 0]);
}

#[track_caller]
fn assert_one(gaps: &[String], path: &str, words: &str) {
    let is_expected = |gap: &str| gap.starts_with(path) && gap.contains(words);
    assert!(matches!(gaps, [only] if is_expected(only)), "{gaps:#?}");
}

#[track_caller]
fn misses<T: JsonSchema>(x: Value, path: &str, words: &str) {
    assert_one(&gaps::<One<T>>(&object(json!({"x": x}))), &format!("`{path}`"), words);
}

#[test]
fn a_required_field_must_always_arrive() {
    let optional = |x: Value| json!({"properties": {"x": x}});
    let no_default = optional(json!({"type": "string"}));
    assert_one(&gaps::<One<String>>(&no_default), "`x`", "optional with no default");
    assert_eq!(gaps::<One<Option<String>>>(&no_default), [""; 0]);
    assert_eq!(gaps::<One<String>>(&optional(json!({"type": "string", "default": ""}))), [""; 0]);
    let invalid_default = optional(json!({"type": "string", "default": 5}));
    assert_one(&gaps::<One<String>>(&invalid_default), "`x`", "optional with no default");
    assert_one(&gaps::<One<String>>(&json!({})), "`x`", "does not declare");
    assert_eq!(gaps::<One<Option<String>>>(&json!({})), [""; 0]);
}

#[test]
fn kinds_must_agree() {
    fits::<String>(json!({"type": "string", "maxLength": 9}));
    fits::<bool>(json!({"type": "boolean"}));
    fits::<Value>(json!({}));
    fits::<Option<String>>(json!({"type": ["string", "null"]}));
    misses::<String>(json!({"type": "number"}), "x", "a number, but the handler takes a string");
    misses::<String>(json!({"type": ["string", "null"]}), "x", "an `Option`");
    misses::<String>(json!({}), "x", "any value");
    assert_eq!(gaps::<Value>(&object(json!({"x": {}}))), [""; 0]);
    assert_one(&gaps::<String>(&json!({})), "the arguments", "use a struct");
}

#[test]
fn numbers_must_be_in_range() {
    fits::<i64>(json!({"type": "integer"}));
    fits::<f64>(json!({"type": "integer"}));
    fits::<u64>(json!({"type": "integer", "minimum": 0}));
    fits::<usize>(json!({"type": "integer", "exclusiveMinimum": -1}));
    fits::<NonZeroU64>(json!({"type": "integer", "exclusiveMinimum": 0}));
    fits::<u8>(json!({"type": "number", "multipleOf": 5, "minimum": 0, "exclusiveMaximum": 256}));
    fits::<u8>(json!({"enum": [1, 2.0]}));
    misses::<i64>(json!({"type": "number"}), "x", "fractions");
    misses::<u64>(json!({"type": "integer"}), "x", "`\"minimum\": 0`");
    misses::<NonZeroU64>(json!({"type": "integer", "minimum": 0}), "x", "`\"minimum\": 1`");
    misses::<u32>(json!({"type": "integer", "minimum": 0}), "x", "`\"maximum\": 4294967295`");
    misses::<i32>(json!({"type": "integer", "maximum": 9}), "x", "`\"minimum\": -2147483648`");
    misses::<u8>(json!({"enum": [1, 300, 0.5]}), "x", "`300`, `0.5`");
}

#[test]
fn parsed_strings_need_their_format() {
    fits::<Ipv4Addr>(json!({"type": "string", "format": "ipv4"}));
    fits::<char>(json!({"type": "string", "minLength": 1, "maxLength": 1}));
    misses::<Ipv4Addr>(json!({"type": "string"}), "x", "`\"format\": \"ipv4\"`");
    misses::<char>(json!({"type": "string", "minLength": 1}), "x", "`\"maxLength\": 1`");
}

#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    Slow,
    /// A comment makes schemars write `oneOf`.
    Fast,
}

#[test]
fn an_enum_must_have_each_listed_value() {
    fits::<Speed>(json!({"enum": ["slow", "fast"]}));
    fits::<Option<Speed>>(json!({"enum": ["fast", null]}));
    fits::<Speed>(json!({"type": "string", "enum": ["fast", null]}));
    fits::<String>(json!({"enum": ["slow", "fast"]}));
    misses::<Speed>(json!({"enum": ["slow", "warp"]}), "x", "`\"warp\"`");
    misses::<Speed>(json!({"type": "string"}), "x", "add an `enum`");
}

#[test]
fn lists_and_tuples_are_compared_by_element() {
    let (text, whole) = (json!({"type": "string"}), json!({"type": "integer"}));
    fits::<Vec<String>>(json!({"type": "array", "items": text}));
    fits::<HashSet<String>>(json!({"type": "array", "items": text}));
    fits::<Vec<Value>>(json!({"type": "array"}));
    misses::<Vec<String>>(json!({"type": "array"}), "x[]", "any value");
    let pair =
        json!({"type": "array", "prefixItems": [text, whole], "items": false, "minItems": 2});
    fits::<(String, i64)>(pair.clone());
    misses::<(String, bool)>(pair.clone(), "x[1]", "a boolean");
    misses::<Vec<String>>(pair, "x[1]", "a number");
    misses::<[i64; 2]>(json!({"type": "array", "items": whole, "minItems": 2}), "x", "maxItems");
    let rows = json!({"type": "array", "items": object(json!({"x": text}))});
    misses::<Vec<One<i64>>>(rows, "x[].x", "a string");
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Strict {
    a: Option<String>,
}

#[test]
fn a_type_changes_nothing_that_was_checked() {
    fn hundred() -> u64 {
        100
    }
    #[derive(JsonSchema)]
    struct Paged {
        #[serde(default = "hundred")]
        limit: u64,
    }
    let limit = json!({"type": "integer", "minimum": 0});
    misses::<Paged>(json!({"type": "object", "properties": {"limit": limit}}), "x.limit", "100");
    fits::<Paged>(object(json!({"limit": limit})));
    misses::<f32>(json!({"type": "number"}), "x", "`f64`");
}

#[test]
fn every_declared_name_needs_a_field() {
    let text = json!({"type": "string"});
    let with_spare = object(json!({"x": text, "spare": text}));
    misses::<One<String>>(with_spare.clone(), "x.spare", "drop it");
    misses::<Option<One<String>>>(with_spare, "x.spare", "drop it");
    fits::<Strict>(object(json!({"a": text})));
    misses::<Strict>(object(json!({"a": text, "b": text})), "x.b", "denies unknown");
    let open = json!({"type": "object", "additionalProperties": text});
    misses::<Strict>(open.clone(), "x", "any spelling");
    fits::<BTreeMap<String, String>>(open.clone());
    misses::<BTreeMap<String, i64>>(open.clone(), "x.*", "a string");
    misses::<BTreeMap<u32, String>>(open, "x", "`propertyNames`");
    misses::<BTreeMap<String, i64>>(object(json!({"a": text})), "x.a", "a string");
}

#[derive(JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Payment {
    Cash,
    Voucher,
    Card { number: String },
}

#[derive(JsonSchema)]
#[serde(untagged)]
enum Key {
    Name(String),
    Number(i64),
}

#[test]
fn each_branch_of_the_card_must_fit_a_variant() {
    fits::<Key>(json!({"type": ["string", "integer"]}));
    fits::<Key>(json!({"anyOf": [{"type": "string"}, {"type": "integer"}]}));
    misses::<Key>(json!({"type": ["string", "number"]}), "x", "fractions");
    let card =
        |number: &str| object(json!({"kind": {"const": "card"}, "number": {"type": number}}));
    let others = object(json!({"kind": {"enum": ["cash", "voucher"]}}));
    fits::<Payment>(json!({"oneOf": [others, card("string")]}));
    misses::<Payment>(json!({"oneOf": [others, card("integer")]}), "x.number", "a number");
    misses::<Payment>(object(json!({"kind": {"enum": ["cash", "iou"]}})), "x.kind", "iou");
    misses::<Payment>(object(json!({"kind": {"enum": ["cash", "card"]}})), "x.number", "requires");
}

#[derive(JsonSchema)]
struct Tree {
    size: u64,
    #[serde(default)]
    children: Vec<Tree>,
}

#[test]
fn recursion_ends_on_both_sides() {
    let tree = |size: Value| {
        let children = json!({"type": "array", "items": {"$ref": "#/$defs/node"}});
        let node = object(json!({"size": size, "children": children}));
        json!({"$ref": "#/$defs/node", "$defs": {"node": node}})
    };
    assert_eq!(gaps::<Tree>(&tree(json!({"type": "integer", "minimum": 0}))), [""; 0]);
    let found = gaps::<Tree>(&tree(json!({"type": "integer"})));
    assert!(found.iter().any(|gap| gap.starts_with("`size`")), "{found:#?}");
}

#[test]
fn a_type_fits_its_own_schema() {
    #[derive(JsonSchema)]
    struct Everything {
        tree: Option<Tree>,
        keys: BTreeMap<String, Vec<Key>>,
        either: Result<Speed, (bool, String)>,
        strict: Strict,
        #[serde(flatten)]
        payment: Payment,
    }
    assert_eq!(gaps::<Everything>(schemars::schema_for!(Everything).as_value()), [""; 0]);
}
