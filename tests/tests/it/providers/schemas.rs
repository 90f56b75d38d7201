//! The schemas that a model is shown agree with what the gate accepts.

use capcard::wire::{Format, Provider};
use capcard::{Card, Dispatcher, Outcome, Trust};
use serde_json::{Value, json};

use super::{card, card_of_list, items, open, play};

fn card_with(args: &Value) -> Card {
    card(&json!({"name": "c", "tools": [{"name": "t", "args": args}]}))
}

fn gate(card: &Card, arguments: &Value) -> Outcome {
    play(&open(Dispatcher::builder(card.clone()), Trust::Tracked), "t", arguments, &Value::Null)
}

fn shown(card: &Card, format: impl Into<Format>) -> Value {
    card.tool("t").unwrap().definition(format).unwrap()
}

fn strict() -> Format {
    Format::new(Provider::OpenAiResponses).strict(true)
}

/// Schemas, each with arguments that the gate takes and then some that it refuses.
fn samples() -> Vec<(Value, Value, Value)> {
    let n = json!({"type": "number"});
    let point = json!({"type": "object", "properties": {"x": n}});
    let to_point = json!({"$ref": "#/$defs/point"});
    vec![
        (json!(["a"]), json!([{"a": {"any": 1}}]), json!([{"a": 1, "b": 1}, {}])),
        (
            json!({"properties": {"list": {"items": point}, "map": {"additionalProperties": point},
                "free": {"type": "object"}}}),
            json!([{"list": [{"x": 1}], "map": {"k": {"x": 1}}, "free": {"y": 1}}]),
            json!([{"list": [{"y": 1}]}, {"map": {"k": {"y": 1}}}, {"y": 1}]),
        ),
        (
            json!({"$defs": {"point": point}, "properties": {"flat": to_point,
                "deep": {"allOf": [to_point, {"properties": {"z": n}}]}}}),
            json!([{"flat": {"x": 1}, "deep": {"x": 1, "z": 1}}]),
            json!([{"flat": {"z": 1}}, {"deep": {"y": 1}}]),
        ),
        (
            json!({"$schema": "http://json-schema.org/draft-07/schema#",
                "$ref": "#/definitions/point", "definitions": {"point": point}}),
            json!([{"x": 1}]),
            json!([{"y": 1}, {"x": "1"}]),
        ),
        (
            json!({"allOf": [{"properties": {"a": point}, "required": ["a"]},
                {"properties": {"b": {"$ref": "#/allOf/0/properties/a"}}}]}),
            json!([{"a": {}, "b": {"x": 1}}]),
            json!([{"a": {}, "c": 1}, {"a": {}, "b": {"y": 1}}, {"b": {}}]),
        ),
        (
            json!({"oneOf": [{"properties": {"id": n}, "required": ["id"]},
                {"properties": {"name": {"type": "string"}}, "required": ["name"]}]}),
            json!([{"id": 1}, {"name": "a"}]),
            json!([{"id": 1, "y": 1}]),
        ),
        (
            json!({"properties": {"x": n, "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}}),
            json!([{"next": {"x": 1, "next": null}}]),
            json!([{"next": {"next": {"y": 1}}}]),
        ),
        (
            json!({"$defs": {"point": {"properties": {"x": {"const": 1}}, "required": ["x"]}},
                "properties": {"a": to_point, "b": {"not": to_point}}}),
            json!([{"a": {"x": 1}, "b": {"x": 2}}]),
            json!([{"b": {"x": 1, "y": 1}}, {"a": {"x": 1, "y": 1}}]),
        ),
        (
            json!({"properties": {"a": n}, "additionalProperties": {"type": "string"}}),
            json!([{"a": 1, "b": "b"}]),
            json!([{"b": 1}]),
        ),
    ]
}

#[test]
fn a_shown_schema_takes_what_the_gate_takes() {
    for (args, taken, refused) in samples() {
        let card = card_with(&args);
        let plain = shown(&card, Provider::Anthropic)["input_schema"].take();
        assert!(["allOf", "oneOf", "$ref"].iter().all(|it| plain.get(it).is_none()), "{plain}");
        for schema in [shown(&card, Provider::Mcp)["inputSchema"].take(), plain] {
            assert_eq!(schema["type"], "object");
            let validator = jsonschema::validator_for(&schema).unwrap();
            for (list, reason) in [(&taken, "ok"), (&refused, "bad_arguments")] {
                for arguments in items(list) {
                    assert_eq!(gate(&card, arguments).verdict().reason(), reason, "{arguments}");
                    assert_eq!(
                        validator.is_valid(arguments),
                        reason == "ok",
                        "{arguments} in {schema}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_strict_form_requires_every_name_and_the_gate_drops_its_nulls() {
    let card = card_with(&json!({"required": ["id"], "properties": {
        "id": {"type": "string", "maxLength": 8, "description": "The order."},
        "size": {"anyOf": [{"const": "S"}, {"const": "L"}]},
        "count": {"type": "integer", "minimum": 1, "default": 1},
        "key": {"type": ["string", "number"]},
        "to": {"type": "array", "items": {"$ref": "#/$defs/to"}},
    }, "$defs": {"to": {"properties": {"mail": {"type": "string", "format": "email"}}}}}));
    let to = json!({"type": "object", "required": ["mail"], "additionalProperties": false,
        "properties": {"mail": {"type": ["string", "null"], "format": "email"}}});
    let expected = json!({"type": "object", "additionalProperties": false,
    "required": ["count", "id", "key", "size", "to"], "properties": {
        "id": {"type": "string", "description": "The order. (maxLength: 8)"},
        "size": {"type": ["string", "null"], "enum": ["S", "L", null]},
        "count": {"type": ["integer", "null"], "minimum": 1, "description": "(default: 1)"},
        "key": {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "null"}]},
        "to": {"type": ["array", "null"], "items": to},
    }});
    assert_eq!(shown(&card, strict())["parameters"], expected);

    let sent =
        json!({"id": "A7", "size": null, "count": null, "key": null, "to": [{"mail": null}]});
    let Outcome::Ran(run) = gate(&card, &sent) else { panic!("{sent} was refused") };
    assert_eq!(run.arguments(), &json!({"id": "A7", "count": 1, "to": [{}]}));
}

#[test]
fn what_strict_mode_cannot_describe_stays_as_it_is() {
    for args in [
        json!(["untyped"]),
        json!({"properties": {"map": {"type": "object"}}}),
        json!({"properties": {"pair": {"type": "array", "prefixItems": [{"type": "string"}]}}}),
        json!({"type": "object", "properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}}}),
    ] {
        let card = card_with(&args);
        assert_eq!(shown(&card, strict()), shown(&card, Provider::OpenAiResponses));
    }
}

fn assert_in_strict_subset(schema: &Value) {
    const KEYWORDS: &str = "type description enum anyOf properties required additionalProperties \
        items minItems maxItems pattern format minimum maximum exclusiveMinimum exclusiveMaximum \
        multipleOf";
    let keywords = schema.as_object().unwrap();
    assert!(keywords.keys().all(|key| KEYWORDS.split(' ').any(|it| it == key)), "{schema}");
    assert!(keywords.contains_key("type") != keywords.contains_key("anyOf"), "{schema}");
    if let Some(properties) = schema["properties"].as_object() {
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["required"], Value::from_iter(properties.keys().cloned()));
        properties.values().for_each(assert_in_strict_subset);
    }
    let branches = schema["anyOf"].as_array().into_iter().flatten();
    branches.chain(schema.get("items")).for_each(assert_in_strict_subset);
}

#[test]
#[ignore = "needs the benchmark data"]
fn real_servers_tools_are_shown_to_every_provider() {
    let (mut all, mut in_strict_form) = (0, 0);
    for card in ["mcp/filesystem.json", "mcp/github.json"].map(card_of_list) {
        for &provider in Provider::ALL {
            assert!(!card.tool_definitions(provider).unwrap().is_empty());
        }
        for tool in card.tool_definitions(strict()).unwrap() {
            jsonschema::validator_for(&tool["parameters"]).unwrap();
            all += 1;
            if tool["strict"] == true {
                assert_in_strict_subset(&tool["parameters"]);
                in_strict_form += 1;
            }
        }
    }
    super::assert_published(&format!("{in_strict_form} of the {all} tools"));
}
