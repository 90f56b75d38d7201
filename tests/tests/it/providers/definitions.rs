//! Which tools a model is shown, and in what shape.

use capcard::wire::{Format, Provider, ToolsError};
use capcard::{Dispatcher, Session, Trust, block_on};
use serde_json::{Value, json};

use super::{card, echoing, play, shop, text};

fn offered() -> Format {
    Format::new(Provider::Anthropic).load_skill(true)
}

fn names(tools: &[Value]) -> Vec<String> {
    tools.iter().map(|tool| text(&tool["name"]).to_owned()).collect()
}

fn shown(session: &Session) -> Vec<String> {
    names(&block_on(session.tools(offered())).unwrap())
}

#[test]
fn a_session_is_shown_only_what_it_can_call() {
    let gate = Dispatcher::builder(shop()).build_without_handlers().unwrap();
    let session = block_on(gate.session("all", Trust::Tracked).open()).unwrap();
    assert_eq!(shown(&session), ["lookup", "refund", "load_skill"]);
    assert_eq!(
        block_on(session.tools(offered())).unwrap(),
        shop().tool_definitions(offered()).unwrap()
    );
    assert_eq!(names(&block_on(session.tools(Provider::Mcp)).unwrap()), ["lookup", "refund"]);
    assert_eq!(shown(&session.child().tools(["refund"]).open().unwrap()), ["refund"]);

    // The skill's one tool is a write, so loading it would gain nothing here.
    let browsing = block_on(gate.session("part", Trust::Tracked).on_loop("browse").open()).unwrap();
    assert_eq!(shown(&browsing), ["lookup"]);

    block_on(session.load_skill("labels")).unwrap();
    assert_eq!(shown(&session), ["lookup", "refund", "reprint"]);
}

#[test]
fn a_halted_session_is_shown_nothing() {
    let (session, _) = echoing(shop());
    (0..20).for_each(|_| drop(play(&session, "purge", &json!({}), &Value::Null)));
    for &provider in Provider::ALL {
        assert!(
            block_on(session.tools(Format::new(provider).load_skill(true))).unwrap().is_empty()
        );
    }
}

#[test]
fn a_card_can_deny_load_skill() {
    let card = card(&json!({"name": "c", "denied": ["load_*"], "tools": [{"name": "a"}],
        "skills": {"s": {"description": "S.", "tools": ["a"]}}}));
    assert!(card.tool_definitions(offered()).unwrap().is_empty());
}

#[test]
fn definitions_have_their_providers_shape() {
    let card = card(&json!({"name": "c", "tools": [{"name": "a", "description": " "}]}));
    let s = json!({"type": "object", "properties": {}, "additionalProperties": false});
    let expected = [
        json!({"type": "function", "function": {"name": "a", "parameters": s}}),
        json!({"type": "function", "name": "a", "parameters": s, "strict": false}),
        json!({"name": "a", "input_schema": s}),
        json!({"functionDeclarations": [{"name": "a", "parametersJsonSchema": s}]}),
        json!({"type": "function", "function": {"name": "a", "parameters": s}}),
        json!({"toolSpec": {"name": "a", "inputSchema": {"json": s}}}),
        json!({"name": "a", "inputSchema": s, "annotations": {"readOnlyHint": false}}),
    ];
    for (&provider, expected) in Provider::ALL.iter().zip(expected) {
        assert_eq!(card.tool_definitions(provider).unwrap(), [expected]);
    }
}

#[test]
fn what_a_provider_would_reject_is_an_error() {
    let card = card(&json!({"name": "c", "tools": [{"name": "files.read"}]}));
    let error = card.tool_definitions(Provider::OpenAi).unwrap_err().to_string();
    assert!(error.starts_with("openai does not take the tool name `files.read`"), "{error}");
    assert!(card.tool_definitions(Provider::Gemini).is_ok());
    let strict = card.tool_definitions(Format::new(Provider::Gemini).strict(true));
    assert!(matches!(strict, Err(ToolsError::NotStrict(Provider::Gemini))));
}
