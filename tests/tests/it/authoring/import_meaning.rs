//! An imported tool takes the calls that its server does, and passes them on as they were made.

use capcard::authoring::{Import, import};
use capcard::{Call, Card, Dispatcher, Outcome, Trust, block_on};
use serde_json::{Value, json};

/// Imports one tool, and allows it.
fn imported(tool: &Value) -> (Import, Card) {
    let import = import("test", &json!([tool]).to_string()).unwrap();
    assert_eq!(import.tools(), ["t"], "{tool}: {:?}", import.warnings());
    let card = Card::parse(&import.card().replace(r#""ask""#, r#""allow""#)).unwrap();
    (import, card)
}

fn with_schema(schema: &Value) -> (Import, Card) {
    imported(&json!({"name": "t", "inputSchema": schema}))
}

fn call(card: &Card, arguments: &Value, result: &Value) -> Outcome {
    let gate = Dispatcher::builder(card.clone()).build_without_handlers().unwrap();
    let session = block_on(gate.session("chat", Trust::Tracked).open()).unwrap();
    match block_on(session.authorize(Call::new("t", arguments.clone()))) {
        Ok(permit) => block_on(permit.report(Ok(result.clone()))),
        Err(outcome) => outcome,
    }
}

#[track_caller]
fn assert_passed_on(card: &Card, arguments: &Value) {
    match call(card, arguments, &Value::Null) {
        Outcome::Ran(run) => assert_eq!(run.arguments(), arguments),
        other => panic!("{arguments}: {}\n{}", other.for_model(), card.to_json()),
    }
}

/// Each case is the schema of an argument, a value that it takes, and one that it refuses.
/// Returns the warnings of each.
#[track_caller]
fn assert_meanings(cases: &Value) -> Vec<String> {
    let check = |case: &Value| {
        let (import, card) = with_schema(&json!({"type": "object", "properties": {"a": case[0]}}));
        assert_passed_on(&card, &json!({"a": case[1]}));
        if let Some(refused) = case.get(2) {
            let outcome = call(&card, &json!({"a": refused}), &Value::Null);
            assert_eq!(outcome.verdict().reason(), "bad_arguments", "{case}");
        }
        import.warnings().join("\n")
    };
    cases.as_array().unwrap().iter().map(check).collect()
}

#[test]
fn a_default_is_told_to_the_model_and_not_sent() {
    let (import, card) = with_schema(&json!({"type": "object", "properties": {
        "enabled": {"type": "boolean", "default": true, "description": "Whether it fires."},
        "default": {"type": ["string", "null"], "default": null},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
    }, "$defs": {"row": {"properties": {"unit": {"default": "kg"}}}}}));
    assert_passed_on(&card, &json!({"rows": [{}]}));
    let schema = card.tool("t").unwrap().arguments_schema();
    assert_eq!(schema["properties"]["enabled"]["description"], "Whether it fires. (default: true)");
    assert_eq!(schema["properties"]["default"], json!({"type": ["string", "null"]}));
    assert_eq!(
        schema["$defs"]["row"]["properties"]["unit"],
        json!({"description": "(default: \"kg\")"})
    );
    assert!(import.hints()[0].starts_with("each `default` is now in its description"));
}

#[test]
fn an_output_schema_withholds_nothing() {
    let output = json!({"type": "object", "properties": {"at": {"format": "date-time"}}});
    let (import, card) = imported(&json!({"name": "t", "outputSchema": output}));
    assert_eq!(card.tool("t").unwrap().result_schema(), None);
    let result = json!({"at": "2026-01-02T03:04:05", "more": 1});
    assert_eq!(call(&card, &json!({}), &result).for_model(), result.to_string());
    assert!(import.hints()[0].starts_with("`outputSchema` is not copied"));
}

#[test]
fn only_a_free_form_object_stays_open() {
    let free = json!({"type": "object", "properties": {}});
    assert_meanings(&json!([
        [free, {"k": 1}, 1],
        [{"type": "object", "properties": []}, {"k": 1}, 1],
        [{"type": "object", "properties": {}, "required": ["k"]}, {"k": 1, "j": 1}, {}],
        [{"type": "array", "items": free}, [{"k": 1}], [1]],
        [{"anyOf": [free, {"type": "null"}]}, {"k": 1}, 1],
        [{"additionalProperties": free}, {"k": {"j": 1}}, {"k": 1}],
        [{"properties": {}, "additionalProperties": false}, {}, {"k": 1}],
        [{"properties": {"k": {}}}, {"k": 1}, {"j": 1}],
        [{"properties": {"k": {}}, "required": ["j"]}, {"j": 1}, {"j": 1, "i": 1}],
    ]));
    for top in [free, json!({"type": "object", "properties": [], "required": {}}), json!([])] {
        let (_, card) = with_schema(&top);
        assert_passed_on(&card, &json!({}));
        assert_eq!(call(&card, &json!({"k": 1}), &Value::Null).verdict().reason(), "bad_arguments");
    }
    for top in [json!({"required": ["k"]}), json!({"propertyNames": {"maxLength": 1}})] {
        assert_passed_on(&with_schema(&top).1, &json!({"k": 1}));
    }
}

#[test]
fn a_loosely_written_schema_keeps_its_meaning() {
    let warnings = assert_meanings(&json!([
        [[], {"k": 1}],
        [null, 1],
        ["string", "a", 1],
        [{"type": "array", "items": []}, [1], 1],
        [{"type": "array", "items": "int"}, [1], ["a"]],
        [{"type": "object", "additionalProperties": [], "$defs": [], "patternProperties": []}, {"k": 1}, 1],
        [{"type": "string", "anyOf": []}, "a", 1],
        [{"type": ["string", "string", null], "enum": ["a", "a", null]}, null, "b"],
        [{"properties": {"k": {}}, "required": ["k", "k"]}, {"k": 1}, {}],
        [{"properties": {"k": {}}, "required": "k"}, {"k": 1}, {}],
        [{"properties": {"k": {}, "required": ["k"]}}, {"k": 1}, {}],
        [{"anyOf": {"type": "string"}}, "a", 1],
        [{"allOf": [{"type": "string"}], "nullable": true}, null, 1],
        [{"type": "integer", "maximum": "5"}, 5, 6],
        [{"type": "integer", "maximum": 18_446_744_073_709_552_000.0, "minimum": -1.797_693_134_862_315_7e308}, 5, "5"],
        [{"oneOf": [{"type": "string"}], "nullable": true}, null, 1],
        [{"type": "string", "pattern": "^[\\w-.]+$"}, "a-b.c", "a b"],
    ]));
    assert!(warnings.iter().all(String::is_empty), "{warnings:?}");
    let (_, card) = with_schema(&json!({"$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {"a": {"items": [{"type": "number"}], "additionalItems": false}}}));
    let pair = json!({"prefixItems": [{"type": "number"}], "items": false});
    assert_eq!(card.tool("t").unwrap().arguments_schema()["properties"]["a"], pair);
}

#[test]
fn a_keyword_with_a_bad_value_is_dropped_by_name() {
    let warnings = assert_meanings(&json!([
        [{"type": "file", "maxLength": 1}, "a", "ab"],
        [{"type": "string", "minLength": -1, "description": {"en": "A."}, "deprecated": "yes"}, "", 1],
        [{"type": "number", "multipleOf": 0}, 1, "a"],
    ]));
    let dropped = ["`type`", "`deprecated`, `description`, `minLength`", "`multipleOf`"];
    for (warning, keywords) in warnings.iter().zip(dropped) {
        assert!(warning.starts_with(&format!("`t`: dropped {keywords}, ")), "{warning}");
    }
}

#[test]
fn a_pattern_that_cannot_run_refuses_no_good_value() {
    let ahead = json!({"pattern": "^(?=x)"});
    let warnings = assert_meanings(&json!([
        [{"type": "string", "pattern": "^(a)\\1$"}, "aa", 1],
        [{"type": "string", "pattern": "(?<q>a)\\k<q>"}, "aa", 1],
        [{"type": "string", "pattern": "*.txt"}, "a.txt", 1],
        [{"type": "string", "not": ahead}, "a", 1],
        [{"type": "string", "if": ahead, "then": {"maxLength": 1}}, "ab", 1],
        [{"type": "string", "oneOf": [ahead, {"pattern": "^a"}]}, "a", 1],
        [{"type": "object", "propertyNames": ahead}, {"x": 1}, 1],
        [{"type": "object", "patternProperties": {"^(?!_)": {}}, "additionalProperties": false}, {"k": 1}, 1],
    ]));
    assert!(warnings.iter().all(|it| it.starts_with("`t`: dropped the pattern `")), "{warnings:?}");
}

#[test]
fn a_reference_is_followed_to_wherever_its_schema_is() {
    let id = json!({"type": "integer"});
    let embedded = json!({"$defs": {"Id": id}, "properties": {"k": {"$ref": "#/$defs/Id"}}});
    let warnings =
        assert_meanings(&json!([[embedded, {"k": 1}, {"k": "1"}], [{"$ref": "#/$defs/Gone"}, 1]]));
    assert_eq!(warnings[0], "");
    assert!(warnings[1].starts_with("`t`: dropped the `$ref` `#/$defs/Gone`"), "{warnings:?}");

    let (_, card) = with_schema(&json!({"$id": "urn:tool", "$defs": {"Id": id},
        "properties": {"a": {"$ref": "urn:tool#/$defs/Id", "nullable": true}}}));
    assert_passed_on(&card, &json!({"a": null}));
    assert_eq!(call(&card, &json!({"a": "1"}), &Value::Null).verdict().reason(), "bad_arguments");

    let to = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let (_, card) =
        with_schema(&json!({"properties": {"a": to("Node")}, "components": {"schemas": {
        "Node": {"properties": {"id": to("Id"), "next": to("Node")}}, "Id": id}}}));
    assert_passed_on(&card, &json!({"a": {"next": {"id": 1}}}));
    let refused = call(&card, &json!({"a": {"next": {"id": "1"}}}), &Value::Null);
    assert_eq!(refused.verdict().reason(), "bad_arguments");
}

#[test]
fn instructions_are_pinned_and_are_only_wording() {
    let card =
        |listing: Value| Card::parse(import("c", &listing.to_string()).unwrap().card()).unwrap();
    let listing = |text: Value| json!({"tools": [{"name": "t"}], "instructions": text});
    let pinned = card(json!({"result": listing(json!("List first.\nThen get."))}));
    assert_eq!(pinned.instructions(), Some("List first.\nThen get."));
    for nothing in [json!(" "), json!(null), json!(["a"])] {
        let plain = card(listing(nothing));
        assert_eq!(plain.instructions(), None);
        assert!(capcard::diff::compare(&plain, &pinned).changes().is_empty());
    }
    let error = Card::parse(r#"{"name": "c", "instructions": 1}"#).unwrap_err().to_string();
    assert!(error.contains("`instructions`"), "{error}");
}

#[test]
fn half_an_emoji_loses_no_tool() {
    let list = r#"[{"name": "t", "description": "\ud83d\uDE00 \\ud83d \ude00 \uD83D"}]"#;
    let card = Card::parse(import("c", list).unwrap().card()).unwrap();
    assert_eq!(card.tool("t").unwrap().description(), Some("😀 \\ud83d \u{fffd} \u{fffd}"));
}
