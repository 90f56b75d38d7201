//! What each provider refuses is not sent to it, or the host is warned.

use capcard::wire::{Format, Provider, Turn};
use capcard::{Card, Dispatcher, Trust, block_on};
use serde_json::{Value, json};

use super::responses::{End, models, response};
use super::{card, echoing, items, open, play};

const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

fn card_with(args: &Value) -> Card {
    card(&json!({"name": "c", "tools": [{"name": "t", "args": args}]}))
}

fn card_of(argument: &Value) -> Card {
    card_with(&json!({"properties": {"a": argument}, "required": ["a"]}))
}

fn shown(card: &Card, format: impl Into<Format>) -> Value {
    let definition = card.tool("t").unwrap().definition(format).unwrap();
    let places = "/function/parameters /parameters /input_schema /parametersJsonSchema \
                  /toolSpec/inputSchema/json /inputSchema";
    places.split(' ').find_map(|at| definition.pointer(at)).unwrap().clone()
}

fn warnings(card: &Card, format: impl Into<Format>) -> Vec<String> {
    card.tool_warnings(format).unwrap().iter().map(ToString::to_string).collect()
}

fn strict() -> Format {
    Format::new(Provider::OpenAi).strict(true)
}

fn reason(card: &Card, arguments: &Value) -> String {
    let session = open(Dispatcher::builder(card.clone()), Trust::Tracked);
    play(&session, "t", arguments, &Value::Null).verdict().reason().to_owned()
}

/// The gate and the shown schema, read as 2020-12, both take `taken` and refuse `refused`.
#[track_caller]
fn assert_agree(card: &Card, provider: Provider, taken: &Value, refused: &Value) {
    let schema = shown(card, provider);
    assert!(schema.get("$schema").is_none(), "{schema}");
    let validator =
        jsonschema::draft202012::new(&schema).unwrap_or_else(|it| panic!("{it}: {schema}"));
    for (list, expected) in [(taken, "ok"), (refused, "bad_arguments")] {
        for arguments in items(list) {
            assert_eq!(reason(card, arguments), expected, "{arguments}");
            assert_eq!(validator.is_valid(arguments), expected == "ok", "{arguments} in {schema}");
        }
    }
}

#[test]
fn every_list_has_items_and_every_schema_is_an_object() {
    let n = json!({"type": "number"});
    for (written, expected) in [
        (json!({"type": "array"}), json!({"type": "array", "items": {}})),
        (
            json!({"type": ["array", "null"], "items": true}),
            json!({"type": ["array", "null"], "items": {}}),
        ),
        (
            json!({"anyOf": [{"type": "array", "items": {"type": "array"}}, true]}),
            json!({"anyOf": [{"type": "array", "items": {"type": "array", "items": {}}}, {}]}),
        ),
        (
            json!({"type": "array", "prefixItems": [n], "items": false}),
            json!({"type": "array", "prefixItems": [n], "items": {}, "maxItems": 1}),
        ),
        (json!({"const": {"type": "array"}}), json!({"const": {"type": "array"}})),
        (json!(true), json!({})),
    ] {
        let card = card_of(&written);
        for provider in models() {
            assert_eq!(shown(&card, provider)["properties"]["a"], expected, "{provider}");
            assert!(warnings(&card, provider).is_empty());
        }
    }
    assert_eq!(shown(&card_of(&json!(true)), Provider::Mcp)["properties"]["a"], json!({}));
}

#[test]
fn draft_07_is_shown_as_2020_12() {
    let card = card_with(&json!({"$schema": DRAFT_07, "properties": {
        "at": {"type": "array", "items": [{"type": "number"}, {"type": "string"}], "additionalItems": false},
        "rest": {"$ref": "#/definitions/rest"},
        "name": {"$ref": "#/properties/at/items/1"},
        "flag": {"$ref": "#/definitions/rest/additionalItems"},
    }, "definitions": {"rest": {"items": [{}], "additionalItems": {"type": "boolean"}}},
    "dependencies": {"name": ["at"], "flag": {"required": ["rest"]}}}));
    let taken = json!([{"at": [1, "a"], "name": "a"}, {"rest": [1, true], "flag": true}]);
    let refused = json!([{"at": ["a"]}, {"at": [1, "a", 1]}, {"at": [], "name": 1}, {"name": "a"},
        {"rest": [1, 1]}, {"rest": [], "flag": 1}, {"flag": true}]);
    models().for_each(|provider| assert_agree(&card, provider, &taken, &refused));
}

#[test]
fn an_argument_name_that_claude_refuses_is_given_as_a_pattern() {
    for name in ["filter[id]", "$top", "first name", "größe", "a/b", "", &"a".repeat(65)] {
        let card = card_with(&json!({"required": [name], "properties": {
            name: {"type": "string"}, "page.size": {"properties": {"x y": {}}}}}));
        for provider in [Provider::Anthropic, Provider::Bedrock] {
            let schema = shown(&card, provider);
            assert_eq!(
                Vec::from_iter(schema["properties"].as_object().unwrap().keys()),
                ["page.size"]
            );
            let taken = json!([{name: "a", "page.size": {"x y": 1}}]);
            assert_agree(
                &card,
                provider,
                &taken,
                &json!([{name: 1}, {}, {name: "a", "filteri": "a"}]),
            );
            let [warning] = &card.tool_warnings(provider).unwrap()[..] else { panic!("{name}") };
            assert_eq!(warning.tool(), "t");
            assert!(warning.to_string().starts_with(&format!("`t` has `{name}` ")), "{warning}");
        }
        assert!(shown(&card, Provider::OpenAi)["properties"].get(name).is_some());
        assert!(warnings(&card, Provider::OpenAi).is_empty());
    }
}

#[test]
fn a_pattern_that_openai_cannot_compile_is_described_and_still_enforced() {
    for pattern in
        [r"^[\p{L} ]+$", r"^\P{N}+$", r"^[\w-.]+$", r"^(?<n>a)$", r"^\u{61}$", r"^[^]$", "(?i)^a$"]
    {
        let card = card_of(&json!({"type": "string", "pattern": pattern, "description": "A."}));
        let expected =
            json!({"type": "string", "description": format!("A. (pattern: {})", json!(pattern))});
        for format in [strict(), Provider::OpenAi.into(), Provider::OpenAiResponses.into()] {
            assert_eq!(shown(&card, format)["properties"]["a"], expected);
            assert!(warnings(&card, format).is_empty());
        }
        assert_eq!(reason(&card, &json!({"a": "1!"})), "bad_arguments");
    }
    let common = json!({"type": "string", "pattern": r"^(?:[\w.-]+|\d{1,3}\/\u0061)$"});
    assert_eq!(shown(&card_of(&common), strict())["properties"]["a"], common);

    let letter = json!({"pattern": r"^\p{L}"});
    assert_eq!(shown(&card_of(&letter), Provider::Anthropic)["properties"]["a"], letter);
    for (argument, value) in [
        (json!({"not": letter}), json!("1")),
        (json!({"if": letter, "then": {"maxLength": 1}}), json!("12")),
        (json!({"oneOf": [letter, {"pattern": "^1"}]}), json!("1")),
        (
            json!({"patternProperties": {r"^\p{L}": {}}, "additionalProperties": false}),
            json!({"k": 1}),
        ),
    ] {
        assert_agree(&card_of(&argument), Provider::OpenAi, &json!([{"a": value}]), &json!([]));
    }
}

#[test]
fn a_schema_past_the_limits_of_strict_mode_is_not_strict() {
    let choices = |count: usize, width: usize| json!({"enum": Vec::from_iter((0..count).map(|it| format!("{it:0width$}")))});
    for (argument, why) in [
        (choices(1_000, 15), None),
        (choices(1_001, 4), Some("more than 1,000 enum values")),
        (choices(250, 100), None),
        (choices(251, 60), Some("enum of more than 250 values")),
        (choices(200, 600), Some("more than 120,000 characters")),
        (json!({"enum": ["a\nb"]}), Some("name or enum value with a quote")),
        (json!({"type": "array"}), Some("untyped value")),
    ] {
        let card = card_of(&argument);
        let definition = card.tool("t").unwrap().definition(strict()).unwrap();
        assert_eq!(definition["function"]["strict"] == true, why.is_none(), "{why:?}");
        let said = warnings(&card, strict()).concat();
        match why {
            Some(why) => {
                assert!(said.starts_with(&format!("`t` is not strict: that mode takes no {why}")))
            }
            None => assert_eq!(said, ""),
        }
    }
    // The `null` of an optional argument counts too.
    let optional = card_with(&json!({"properties": {"a": choices(1_000, 4)}}));
    assert_eq!(warnings(&optional, strict()).len(), 1);
}

#[test]
fn too_many_tools_draw_a_warning_that_names_the_rest() {
    let card_of_size = |count: usize| {
        let tools = Vec::from_iter((0..=count).map(|it| json!({"name": format!("t{it}")})));
        card(&json!({"name": "c", "tools": tools, "skills": {"s": {"tools": ["t0"]}}}))
    };
    for (provider, most) in [(Provider::OpenAi, 128), (Provider::Gemini, 512)] {
        let full = card_of_size(most);
        assert!(warnings(&full, provider).is_empty());
        let offered = Format::new(provider).load_skill(true);
        assert_eq!(full.tool_warnings(offered).unwrap()[0].tool(), "load_skill");

        let session = open(Dispatcher::builder(full), Trust::Tracked);
        block_on(session.load_skill("s")).unwrap();
        let said = block_on(session.tool_warnings(provider)).unwrap()[0].to_string();
        assert!(said.ends_with(&format!("Past the limit: `t{most}`")), "{said}");
        assert!(block_on(session.tool_warnings(Provider::Anthropic)).unwrap().is_empty());
    }
}

#[test]
fn a_result_with_a_ref_key_goes_to_gemini_as_text() {
    let (session, _) = echoing(card_of(&json!({})));
    for (output, is_text) in
        [(json!({"a": [{"$ref": "#/b"}]}), true), (json!({"a": "$ref"}), false)]
    {
        let body = response(Provider::Gemini, &[("t", &output.to_string())], End::Normal);
        let replies = block_on(session.dispatch_all(&Turn::read(Provider::Gemini, &body).unwrap()));
        let expected = if is_text { json!(output.to_string()) } else { output };
        assert_eq!(
            replies[0].to_json()["functionResponse"]["response"],
            json!({"output": expected})
        );
    }
}

#[test]
fn nothing_blank_is_echoed_back() {
    let echoed = |provider, blocks: &Value| {
        let body = match provider {
            Provider::Anthropic => json!({"stop_reason": "end_turn", "content": blocks}),
            Provider::Bedrock => {
                json!({"stopReason": "end_turn", "output": {"message": {"content": blocks}}})
            }
            _ => json!({"candidates": [{"content": {"parts": blocks}}]}),
        };
        let turn = Turn::read(provider, &body.to_string()).unwrap();
        turn.messages().first().map(|it| it.get("content").unwrap_or(&it["parts"]).clone())
    };
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "c2ln"});
    let reasoning = json!({"reasoningContent": {"reasoningText": {"text": "Hmm."}}});
    for (provider, blank, kept) in [
        (
            Provider::Anthropic,
            json!({"type": "text", "text": "\n"}),
            json!([thinking, {"type": "tool_use"}]),
        ),
        (Provider::Bedrock, json!({"text": ""}), json!([reasoning, {"toolUse": {}}])),
        (
            Provider::Gemini,
            json!({"text": ""}),
            json!([{"text": "", "thoughtSignature": "c2ln"}, {"text": "A"}]),
        ),
    ] {
        assert_eq!(echoed(provider, &json!([])), None, "{provider}");
        assert_eq!(echoed(provider, &json!([blank])), None, "{provider}");
        assert_eq!(echoed(provider, &json!([kept[0], blank, kept[1]])), Some(kept), "{provider}");
    }
    assert_eq!(echoed(Provider::Anthropic, &json!([thinking])), None);
    assert_eq!(echoed(Provider::Bedrock, &json!([reasoning])), None);
}
