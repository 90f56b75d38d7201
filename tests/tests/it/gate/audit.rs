//! Every call is recorded, with values only as `log` allows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use capcard::audit::{Record, RecordKind};
use capcard::store::StoreError;
use capcard::{Trust, block_on};
use serde_json::json;

use super::rig::{Rig, call, pay, pay_tool};

#[test]
fn refused_and_malformed_calls_are_recorded_too_and_no_secret_is() {
    let tool =
        json!({"name": "get", "args": ["id", "token", "url"], "log": ["id"], "urls": ["url"]});
    let rig = Rig::new(json!({"name": "c", "hostAllow": ["a.test"], "tools": [tool]}));
    let get = |url| call("get", json!({"id": 7, "token": "canary", "url": url}));
    rig.allows(get("https://a.test/?canary"));
    rig.denies(get("https://b.test/canary"), "host_not_allowed");
    rig.denies(call("get", json!({"canary": "canary"})), "bad_arguments");
    rig.denies(call("other", json!({"id": "canary"})), "unknown_tool");
    rig.denies(r#"{"name": "get", "arguments": {"token": "canary"#, "malformed_call");
    let records = rig.log.records();
    let reasons: Vec<_> = records.iter().map(|it| it.reason.as_deref().unwrap_or("-")).collect();
    assert_eq!(
        reasons,
        ["ok", "-", "host_not_allowed", "bad_arguments", "unknown_tool", "malformed_call"]
    );
    let [allowed, outcome, refused, ..] = &records[..] else { panic!() };
    assert_eq!((outcome.kind, &outcome.call), (RecordKind::Outcome, &allowed.call));
    assert_eq!(
        (&allowed.arguments["id"], &allowed.hosts[..]),
        (&json!(7), &["a.test".to_owned()][..])
    );
    assert_eq!(refused.hosts, ["b.test"]);
    assert_eq!(allowed.digests["token"], refused.digests["token"]);
    assert!(!serde_json::to_string(&records).unwrap().contains("canary"));
}

#[test]
fn a_log_that_cannot_take_the_intent_denies_and_nothing_is_spent() {
    let is_full = Arc::new(AtomicBool::new(false));
    let full = Arc::clone(&is_full);
    let sink =
        move |_: &Record| if full.load(SeqCst) { Err(StoreError::new("full")) } else { Ok(()) };
    let tools = [pay_tool(json!({"permission": "ask"}))];
    let card = json!({"name": "c", "tools": tools, "budgets": {"b": {"max": 1}}});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.audit(sink));
    let ticket = rig.asks(pay(1), "approval_required");
    rig.approve(&ticket);
    is_full.store(true, SeqCst);
    rig.denied(|| rig.redeem(&ticket), "unavailable");
    is_full.store(false, SeqCst);
    let permit = block_on(rig.chat.authorize_ticket(ticket.id())).unwrap();
    is_full.store(true, SeqCst);
    assert_eq!(block_on(permit.run()).label(), "ran");
}

#[test]
fn a_log_that_panics_denies() {
    let sink = |_: &Record| -> Result<(), StoreError> { panic!("a broken sink") };
    let card = json!({"name": "c", "tools": [pay_tool(json!({}))]});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.audit(sink));
    rig.denied(|| block_on(rig.chat.dispatch(pay(1))), "unavailable");
}

#[test]
fn a_skill_is_recorded_when_it_is_first_loaded() {
    let skills = json!({"paying": {"tools": ["pay"]}});
    let rig = Rig::new(json!({"name": "c", "tools": [pay_tool(json!({}))], "skills": skills}));
    for _ in 0..2 {
        capcard::block_on(rig.chat.load_skill("paying")).unwrap();
    }
    let [record] = &rig.log.records()[..] else { panic!("not one record") };
    assert_eq!((record.kind.as_str(), record.note.as_deref()), ("skill", Some("paying")));
}
