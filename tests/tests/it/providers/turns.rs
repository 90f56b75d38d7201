//! Reading a whole response, and answering each of its calls.

use capcard::wire::{Format, Provider, Replies, ResponseError, Turn};
use capcard::{Answer, Dispatcher, HandlerError, Outcome, Session, Trust, block_on};
use serde_json::{Value, json};

use super::responses::{End, SAID, models, response};
use super::{echoing, open, shop};

const ORDER: &str = r#"{"order":"A7"}"#;

fn answer(session: &Session, format: impl Into<Format>, body: &str) -> Replies {
    block_on(session.dispatch_all(&Turn::read(format, body).unwrap()))
}

fn reasons(replies: &Replies) -> Vec<&str> {
    replies.iter().map(|it| it.outcome().map_or("none", |it| it.verdict().reason())).collect()
}

#[test]
fn every_call_is_answered_in_order() {
    let calls = [("purge", "{}"), ("lookup", ORDER), ("refund", ORDER), ("reprint", "{}")];
    for &provider in Provider::ALL {
        let (session, ran) = echoing(shop());
        let replies = answer(&session, provider, &response(provider, &calls, End::Normal));
        assert_eq!(reasons(&replies), ["denied", "ok", "approval_required", "unknown_tool"]);
        assert_eq!(*ran.lock().unwrap(), ["lookup"], "{provider}");
        let Some(Outcome::Pending(ticket)) = replies[2].outcome() else { panic!("{replies:?}") };
        assert!(!json!(replies.messages()).to_string().contains(ticket.id()));
    }
}

#[test]
fn results_have_their_providers_shape() {
    let no = "Refused (denied). `purge` is never allowed. Do not try it again.";
    let mcp = |id, result| json!({"jsonrpc": "2.0", "id": id, "result": result});
    let expected = [
        json!([{"role": "tool", "tool_call_id": "id0", "content": ORDER},
               {"role": "tool", "tool_call_id": "id1", "content": no}]),
        json!([{"type": "function_call_output", "call_id": "id0", "output": ORDER},
               {"type": "function_call_output", "call_id": "id1", "output": no}]),
        json!([{"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "id0", "content": ORDER, "is_error": false},
            {"type": "tool_result", "tool_use_id": "id1", "content": no, "is_error": true}]}]),
        json!([{"role": "user", "parts": [
            {"functionResponse": {"id": "id0", "name": "lookup", "response": {"output": {"order": "A7"}}}},
            {"functionResponse": {"id": "id1", "name": "purge", "response": {"error": no}}}]}]),
        json!([{"role": "tool", "tool_name": "lookup", "content": ORDER},
               {"role": "tool", "tool_name": "purge", "content": no}]),
        json!([{"role": "user", "content": [
            {"toolResult": {"toolUseId": "id0", "content": [{"text": ORDER}]}},
            {"toolResult": {"toolUseId": "id1", "content": [{"text": no}], "status": "error"}}]}]),
        json!([
            mcp(
                "id0",
                json!({"resultType": "complete", "isError": false,
                "content": [{"type": "text", "text": ORDER}], "structuredContent": {"order": "A7"}})
            ),
            mcp(
                "id1",
                json!({"resultType": "complete", "isError": true,
                "content": [{"type": "text", "text": no}]})
            ),
        ]),
    ];
    assert_eq!(expected.len(), Provider::ALL.len());
    for (&provider, expected) in Provider::ALL.iter().zip(expected) {
        let body = response(provider, &[("lookup", ORDER), ("purge", "{}")], End::Normal);
        assert_eq!(json!(answer(&echoing(shop()).0, provider, &body).messages()), expected);
    }
}

#[test]
fn a_call_that_cannot_be_read_is_refused_alone() {
    let deep = format!(r#"{{"order":{}{}}}"#, "[".repeat(5_000), "]".repeat(5_000));
    for (flawed, reason) in [
        (r#"{"order":"A7","order":"B8"}"#, "malformed_call"),
        (r#"{"order":"\ud800"}"#, "malformed_call"),
        (&deep, "too_large"),
    ] {
        for &provider in Provider::ALL {
            let (session, ran) = echoing(shop());
            let body = response(provider, &[("lookup", flawed), ("lookup", ORDER)], End::Normal);
            let turn = Turn::read(provider, &body).unwrap();
            let replies = block_on(session.dispatch_all(&turn));
            assert_eq!(reasons(&replies), [reason, "ok"], "{provider}");
            assert_eq!(ran.lock().unwrap().len(), 1);
            // The conversation must still hold both calls, or their results would be rejected.
            let said = json!(turn.messages()).to_string();
            assert!(provider == Provider::Mcp || said.matches("lookup").count() == 2, "{said}");
        }
    }
}

#[test]
fn cut_off_arguments_in_a_string_are_refused_alone() {
    for provider in [Provider::OpenAi, Provider::OpenAiResponses] {
        let body = response(provider, &[("lookup", r#"{"order":"A"#), ("lookup", "")], End::Normal);
        let (session, ran) = echoing(shop());
        assert_eq!(reasons(&answer(&session, provider, &body)), ["malformed_call", "ok"]);
        assert_eq!(ran.lock().unwrap().len(), 1);
    }
}

#[test]
fn the_call_that_a_token_limit_cut_does_not_run_though_it_parses() {
    for provider in models() {
        let (session, ran) = echoing(shop());
        let body = response(provider, &[("lookup", ORDER), ("lookup", "{}")], End::TokenLimit);
        let turn = Turn::read(provider, &body).unwrap();
        let replies = block_on(session.dispatch_all(&turn));
        assert!(turn.is_cut_off());
        assert_eq!(reasons(&replies), ["ok", "malformed_call"], "{provider}");
        assert!(replies[1].text().contains("cut off"), "{}", replies[1].text());
        assert_eq!(ran.lock().unwrap().len(), 1);
    }
}

#[test]
fn a_call_that_was_finished_before_the_cut_runs() {
    let body = json!({"stop_reason": "max_tokens", "content": [
        {"type": "tool_use", "id": "a", "name": "lookup", "input": {}},
        {"type": "text", "text": "And th"}]});
    let replies = answer(&echoing(shop()).0, Provider::Anthropic, &body.to_string());
    assert_eq!(reasons(&replies), ["ok"]);
}

#[test]
fn a_turn_with_no_call_has_text_and_needs_no_reply() {
    for provider in models() {
        let turn = Turn::read(provider, &response(provider, &[], End::Normal)).unwrap();
        assert_eq!((turn.text(), turn.is_cut_off(), turn.messages().len()), (SAID, false, 1));
        assert!(block_on(echoing(shop()).0.dispatch_all(&turn)).messages().is_empty());
    }
}

#[test]
fn reasoning_is_kept_for_the_model_and_from_the_user() {
    let content = json!({"role": "model", "parts": [
        {"text": "Hmm.", "thought": true, "function_call": null},
        {"function_call": {"name": "lookup"}, "thought_signature": "c2ln", "text": null}]});
    let body = json!({"candidates": [{"finish_reason": "STOP", "content": content}]});
    let turn = Turn::read(Provider::Gemini, &body.to_string()).unwrap();
    assert_eq!((turn.text(), turn.messages()), ("", &[content][..]));
    let result = block_on(echoing(shop()).0.dispatch_all(&turn))[0].to_json();
    assert_eq!(result, json!({"functionResponse": {"name": "lookup", "response": {"output": {}}}}));
}

#[test]
fn calls_that_the_provider_ran_are_not_dispatched() {
    let anthropic = json!({"stop_reason": "end_turn", "content": [
        {"type": "server_tool_use", "id": "a", "name": "lookup", "input": {}}]});
    let bedrock = json!({"stopReason": "end_turn", "output": {"message": {"content": [
        {"toolUse": {"type": "server_tool_use", "toolUseId": "a", "name": "lookup", "input": {}}}]}}});
    for (provider, body) in [(Provider::Anthropic, anthropic), (Provider::Bedrock, bedrock)] {
        assert!(Turn::read(provider, &body.to_string()).unwrap().calls().is_empty());
    }
}

#[test]
fn openais_other_calls_are_answered_in_their_own_shape() {
    let (session, ran) = echoing(shop());
    let custom = json!({"output": [
        {"type": "custom_tool_call", "call_id": "a", "name": "lookup", "input": "{}"}]});
    let replies = answer(&session, Provider::OpenAiResponses, &custom.to_string());
    assert_eq!(reasons(&replies), ["malformed_call"]);
    assert_eq!(replies[0].to_json()["type"], "custom_tool_call_output");
    assert!(ran.lock().unwrap().is_empty());

    let old = json!({"choices": [{"message": {"function_call": {"name": "lookup", "arguments": ORDER}}}]});
    let replies = answer(&session, Provider::OpenAi, &old.to_string());
    assert_eq!(
        replies.messages(),
        [json!({"role": "function", "name": "lookup", "content": ORDER})]
    );
}

#[test]
fn what_is_not_a_whole_response_is_an_error_that_says_why() {
    for (provider, body, why) in [
        (Provider::OpenAi, r#"{"choices": [{"message": {"#, "not JSON"),
        (
            Provider::OpenAi,
            r#"{"error": {"message": "slow\u001b down"}}"#,
            r"error: slow\u001b down",
        ),
        (Provider::OpenAi, r#"{"choices": [{"delta": {}}]}"#, "no `message`"),
        (Provider::OpenAi, r#"{"choices": [], "choices": []}"#, "`choices` is repeated"),
        (Provider::OpenAi, r#"{"choices": [{"message": {"tool_calls": {}}}]}"#, "not a list"),
        (Provider::Anthropic, r#"{"content": [], "stop_reason": null}"#, "no `stop_reason`"),
        (Provider::Gemini, r#"{"promptFeedback": {"blockReason": "SAFETY"}}"#, "blocked: SAFETY"),
        (Provider::Ollama, r#"{"done": false, "message": {}}"#, "piece of a stream"),
        (Provider::Bedrock, r#"{"message": "Too many requests"}"#, "error: Too many"),
        (Provider::Mcp, r#"{"id": 1, "method": "tools/list"}"#, "not `tools/call`"),
        (Provider::Mcp, r#"{"method": "tools/call", "params": {"name": "lookup"}}"#, "no `id`"),
    ] {
        let error = Turn::read(provider, body).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    for reader in models() {
        for writer in Provider::ALL.iter().filter(|&&writer| writer != reader) {
            let read = Turn::read(reader, &response(*writer, &[("lookup", "{}")], End::Normal));
            assert!(
                matches!(read, Err(ResponseError::Shape(..))),
                "{writer} as {reader}: {read:?}"
            );
        }
    }
}

#[test]
fn only_the_host_states_a_source() {
    let session = open(Dispatcher::builder(shop()), Trust::Stated);
    let body =
        r#"{"id": 1, "method": "tools/call", "source": "user", "params": {"name": "refund"}}"#;
    let turn = Turn::read(Provider::Mcp, body).unwrap();
    assert_eq!(reasons(&block_on(session.dispatch_all(&turn))), ["untrusted_source"]);
    let replies = block_on(session.dispatch_all(&turn.source("user")));
    assert_eq!(reasons(&replies), ["approval_required"]);
    assert_eq!(replies[0].to_json()["id"], 1);
}

#[test]
fn a_pending_reply_takes_the_outcome_of_its_approval() {
    let silent = |_: Value| -> Result<&str, HandlerError> { Ok("") };
    let gate = Dispatcher::builder(shop()).fallback(silent).build().unwrap();
    let session = block_on(gate.session("chat", Trust::Tracked).open()).unwrap();
    let body = response(Provider::Bedrock, &[("refund", ORDER)], End::Normal);
    let mut replies = answer(&session, Provider::Bedrock, &body);
    let Some(Outcome::Pending(ticket)) = replies[0].outcome().cloned() else { panic!() };
    block_on(gate.approvals().answer(ticket.id(), Answer::approve("manager"))).unwrap();
    replies[0].set_outcome(block_on(session.redeem(ticket.id())));
    let result = json!({"toolResult": {"toolUseId": "id0", "content": [{"text": "(no output)"}]}});
    assert_eq!(replies[0].to_json(), result);
}

#[test]
fn the_model_loads_a_skill_only_where_the_host_offers_it() {
    let calls = [("load_skill", r#"{"name":"labels"}"#), ("reprint", "{}")];
    let body = response(Provider::OpenAi, &calls, End::Normal);
    let offered = Format::new(Provider::OpenAi).load_skill(true);
    let (session, ran) = echoing(shop());
    let child = session.child().open().unwrap();
    assert_eq!(reasons(&answer(&session, Provider::OpenAi, &body)), ["unknown_tool"; 2]);
    assert_eq!(reasons(&answer(&child, offered, &body)), ["unknown_tool"; 2]);
    assert!(ran.lock().unwrap().is_empty());
    assert_eq!(reasons(&answer(&session, offered, &body)), ["none", "ok"]);
    assert_eq!(*ran.lock().unwrap(), ["reprint"]);
}

#[test]
fn a_bad_load_skill_call_is_counted_and_told_the_names() {
    let offered = Format::new(Provider::OpenAi).load_skill(true);
    let (session, _) = echoing(shop());
    let load = |arguments, end| {
        answer(&session, offered, &response(Provider::OpenAi, &[("load_skill", arguments)], end))
    };
    assert_eq!(reasons(&load(r#"{"name":"labels"}"#, End::TokenLimit)), ["malformed_call"]);
    for _ in 1..20 {
        assert!(load(r#"{"name":"lables"}"#, End::Normal)[0].text().contains("`labels`"));
    }
    assert_eq!(reasons(&load(r#"{"name":"labels"}"#, End::Normal)), ["halted"]);
    assert_eq!(block_on(session.status()).unwrap().skills().count(), 0);
}
