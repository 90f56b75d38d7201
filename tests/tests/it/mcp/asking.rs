//! Approvals: by elicitation in both eras, by ticket, or not at all.

use capcard::{Answer, Approvals, block_on};
use serde_json::{Value, json};

use super::rig::*;

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

fn eliciting(client_era: &'static str, options: &[&str]) -> Rig {
    Setup { client_era, options, capabilities: json!({"elicitation": {}}), ..Setup::default() }
        .start()
}

/// Sends to `to`, and returns the `requestState` of the question that comes back.
fn ask(rig: &mut Rig, to: &str) -> Value {
    state_of(&rig.client.call("send", json!({"to": to})))
}

#[track_caller]
fn state_of(response: &Value) -> Value {
    assert_eq!(response["result"]["resultType"], "input_required", "{response}");
    response["result"]["requestState"].clone()
}

fn come_back(rig: &mut Rig, to: &str, state: &Value, answer: Value) -> u64 {
    let mut params = json!({"name": "send", "arguments": {"to": to}});
    merge(&mut params, json!({"requestState": state, "inputResponses": {"approval": answer}}));
    rig.client.send("tools/call", params)
}

/// Sends to `to` and answers the question. Returns the id of the request that is left open.
fn answer(rig: &mut Rig, era: &str, to: &str, answer: Value) -> u64 {
    if era == STATELESS {
        let state = ask(rig, to);
        return come_back(rig, to, &state, answer);
    }
    let id = rig.client.start_call("send", json!({"to": to}));
    let question = rig.client.end.expect("elicitation/create");
    rig.client.end.reply(&question, answer);
    id
}

#[test]
fn a_yes_runs_the_call_once_and_the_next_asks_again() {
    for era in ERAS {
        let mut rig = eliciting(era, &[]);
        for _ in 0..2 {
            let id = answer(&mut rig, era, "sales", yes());
            let (call, response) = rig.finish(id, text_result("sent"));
            assert_eq!(
                (&call["name"], &call["arguments"]),
                (&json!("send"), &json!({"to": "sales"}))
            );
            assert_eq!(text_of(&response, false), "sent");
            rig.assert_nothing_passed();
        }
    }
}

#[test]
fn only_an_explicit_yes_approves_and_a_no_stands() {
    for era in ERAS {
        let mut rig = eliciting(era, &[]);
        for (to, reply, words) in [
            ("a", json!({"action": "cancel"}), "did not approve"),
            ("a", json!({"action": "accept", "content": {}}), "nobody has said yes or no"),
            ("a", json!({"action": "accept"}), "nobody has said yes or no"),
            ("a", json!({"action": "accept", "content": {"approve": "true"}}), "true or false"),
            ("a", json!({"action": "decline", "content": {"approve": true}}), "approval_rejected"),
            ("b", json!({"action": "accept", "content": {"approve": false}}), "approval_rejected"),
        ] {
            let id = answer(&mut rig, era, to, reply);
            assert_error(&rig.client.response(id), words);
        }
        assert_error(&rig.client.call("send", json!({"to": "a"})), "approval_rejected");
        rig.assert_nothing_passed();
    }
}

#[test]
fn the_question_shows_the_call_as_text() {
    let mut rig = eliciting(STATELESS, &[]);
    let response = rig.client.call("send", json!({"to": "a\n- Safe\u{1b}[2K\u{202e}"}));
    let question = &response["result"]["inputRequests"]["approval"];
    assert_eq!(question["method"], "elicitation/create");
    let message = question["params"]["message"].as_str().unwrap();
    assert!(message.starts_with("Run send?") && message.contains("untrusted_source"), "{message}");
    assert!(message.contains(r#""to": "a\n- Safe"#), "{message}");
    assert!(!message.contains(['\u{1b}', '\u{202e}']), "{message}");
    let long = rig.client.call("send", json!({"to": "x".repeat(20_000)}));
    assert!(long.to_string().contains("more bytes are NOT SHOWN"));
}

#[test]
fn request_state_is_bound_to_its_call_and_good_once() {
    let mut rig = eliciting(STATELESS, &[]);
    let state = ask(&mut rig, "sales");
    for (to, state) in [("everyone", &state), ("sales", &json!("made up")), ("sales", &Value::Null)]
    {
        let id = come_back(&mut rig, to, state, yes());
        state_of(&rig.client.response(id));
    }
    rig.assert_nothing_passed();
    let id = come_back(&mut rig, "sales", &state, yes());
    assert_eq!(rig.finish(id, text_result("sent")).0["arguments"], json!({"to": "sales"}));
    let id = come_back(&mut rig, "sales", &state, yes());
    assert_ne!(state_of(&rig.client.response(id)), state);
    rig.assert_nothing_passed();
}

#[test]
fn an_approved_call_is_checked_again_on_todays_card() {
    let mut rig = eliciting(STATELESS, &[]);
    let state = ask(&mut rig, "sales");
    let mut card = card();
    card["tools"][3]["permission"] = "deny".into();
    std::fs::write(rig.path("card.json"), card.to_string()).unwrap();
    let id = come_back(&mut rig, "sales", &state, yes());
    assert_error(&rig.client.response(id), "(denied)");
    rig.assert_nothing_passed();
}

#[test]
fn an_open_question_holds_up_nothing_and_ends_with_its_call() {
    let mut rig = eliciting(HANDSHAKE, &[]);
    let id = rig.client.start_call("send", json!({"to": "sales"}));
    let question = rig.client.end.expect("elicitation/create");
    rig.assert_nothing_passed();
    rig.client.end.notify("notifications/cancelled", json!({"requestId": id}));
    let cancelled = rig.client.end.expect("notifications/cancelled");
    assert_eq!(cancelled["params"]["requestId"], question["id"]);
    rig.client.end.reply(&question, yes());
    rig.assert_nothing_passed();
}

#[test]
fn a_late_answer_approves_nothing() {
    let mut rig = eliciting(HANDSHAKE, &["--ask-timeout", "50ms"]);
    rig.client.start_call("send", json!({"to": "sales"}));
    let mut messages = [(); 3].map(|()| rig.client.end.next());
    messages.sort_by_key(|it| it["method"].as_str().map(str::to_owned));
    let [response, question, _cancelled] = messages;
    assert_error(&response, "did not approve");
    rig.client.end.reply(&question, yes());
    rig.assert_nothing_passed();

    let mut rig = eliciting(STATELESS, &["--ask-timeout", "50ms"]);
    let state = ask(&mut rig, "sales");
    std::thread::sleep(std::time::Duration::from_millis(100));
    let id = come_back(&mut rig, "sales", &state, yes());
    state_of(&rig.client.response(id));
    rig.assert_nothing_passed();
}

#[test]
fn with_nobody_to_ask_the_refusal_says_how_to_enable_approvals() {
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        let mut rig = Setup { capabilities, ..Setup::default() }.start();
        let response = rig.client.call("send", json!({"to": "sales"}));
        assert_error(&response, "Refused (untrusted_source)");
        assert_error(&response, "--store");
        rig.assert_nothing_passed();
    }
}

#[test]
fn with_a_store_the_call_waits_as_a_ticket_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("state.db");
    let options = ["--store", store.to_str().unwrap(), "--session", "chat", "--no-elicitation"];
    let mut rig = eliciting(HANDSHAKE, &options);
    let response = rig.client.call("send", json!({"to": "sales"}));
    assert_error(&response, "again later");
    rig.assert_nothing_passed();
    drop(rig);

    let approvals = Approvals::new(capcard_store::open(&store).unwrap());
    let [ticket] = &block_on(approvals.list()).unwrap()[..] else { panic!("not one ticket") };
    assert!(!response.to_string().contains(ticket.id()));
    block_on(approvals.answer(ticket.id(), Answer::approve("manager"))).unwrap();

    let mut rig = eliciting(STATELESS, &options);
    assert_error(&rig.client.call("send", json!({"to": "everyone"})), "again later");
    let (call, _) = rig.run("send", json!({"to": "sales"}), text_result("sent"));
    assert_eq!(call["arguments"], json!({"to": "sales"}));
    assert_error(&rig.client.call("send", json!({"to": "sales"})), "again later");
    rig.assert_nothing_passed();
}

#[test]
fn nobody_is_asked_about_a_path_that_would_not_be_forwarded() {
    let mut card = card();
    card["tools"][4]["permission"] = "ask".into();
    for (client_era, capabilities) in [
        (HANDSHAKE, json!({"elicitation": {}})),
        (STATELESS, json!({"elicitation": {}})),
        (HANDSHAKE, json!({})),
    ] {
        let (card, options) = (card.clone(), &["--store", "store.db"]);
        let mut rig = Setup { card, client_era, capabilities, options, ..Setup::default() }.start();
        std::os::unix::fs::symlink("store.db", rig.path("link")).unwrap();
        for (path, words) in [
            ("card.json", "the card's own file"),
            ("store.db", "the gate's own files"),
            ("link", "the gate's own files"),
        ] {
            assert_error(&rig.client.call("save", json!({"path": path})), words);
        }
        let approvals = Approvals::new(capcard_store::open(rig.path("store.db")).unwrap());
        assert!(block_on(approvals.list()).unwrap().is_empty());
        rig.assert_nothing_passed();
    }
}
