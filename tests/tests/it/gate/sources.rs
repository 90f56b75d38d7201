//! Where an instruction came from.

use capcard::{Call, HandlerError, SessionError, Trust, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, call, pay, pay_tool};

fn tools(tainted: Value) -> Value {
    json!({"name": "c", "tools": [
        pay_tool(json!({"rules": [{"argument": "amount", "reason": "invalid"}], "tainted": tainted})),
        {"name": "read", "writes": false},
        {"name": "clock", "writes": false, "output": "trusted"},
        {"name": "secrets", "writes": false, "output": "trusted", "tainted": "deny"},
    ]})
}

fn tracked(tainted: Value) -> Rig {
    Rig::with(tools(tainted), Trust::Tracked, |builder| builder)
}

fn unstated(tool: &'static str) -> Call<'static> {
    Call::new(tool, if tool == "pay" { json!({"amount": 1}) } else { json!({}) })
}

#[test]
fn a_stated_session_believes_the_host_and_is_never_tainted() {
    let rig = Rig::new(tools(json!("deny")));
    rig.allows(unstated("read").source("tool_output"));
    for tool in ["pay", "secrets"] {
        rig.denies(unstated(tool), "untrusted_source");
        rig.denies(unstated(tool).source("User"), "untrusted_source");
        rig.allows(unstated(tool).source("user"));
    }
    assert!(matches!(block_on(rig.chat.document("x")), Err(SessionError::NotTracked)));
}

#[test]
fn untrusted_output_taints_whatever_is_stated_and_however_the_tool_ended() {
    let rig = tracked(json!("ask"));
    rig.allows(unstated("clock"));
    rig.denies(call("read", json!({"x": 1})), "bad_arguments");
    rig.allows(unstated("pay"));
    rig.denies(unstated("pay").source("tool_output"), "untrusted_source");
    rig.replies(Err(HandlerError::nothing_happened("no file")));
    rig.allows(unstated("read"));
    let ticket = rig.asks(pay(1), "untrusted_source");
    assert!(ticket.verdict().details().any(|detail| detail == ("tainted by", "read")));
    rig.denies(unstated("secrets").source("user"), "untrusted_source");
    rig.allows(unstated("clock"));
}

#[test]
fn a_trace_counts_as_false_while_a_claimed_argument_is_invalid() {
    let rig = tracked(json!({"require": "said(args.amount) || args.amount == 9"}));
    block_on(rig.chat.user_message("Pay $5.")).unwrap();
    rig.denies(pay("Pay"), "invalid");
    block_on(rig.chat.document("bill")).unwrap();
    rig.allows(pay(5));
    rig.denies(pay(6), "untrusted_source");
    rig.denies(pay("Pay"), "untrusted_source");
}

#[test]
fn a_card_with_no_write_flags_checks_no_source_and_takes_every_tool_for_a_write() {
    let mut rig = Rig::new(json!({"name": "c", "tools": [{"name": "read"}]}));
    rig.allows(unstated("read").source("retrieved_document"));
    rig.chat = rig.chat.child().read_only().open().unwrap();
    rig.denies(unstated("read"), "write_not_on_this_loop");
}

#[test]
fn a_call_is_judged_on_what_another_handle_did_to_the_session() {
    let rules = json!([
        {"require": "called('read') < 2", "reason": "read_twice"},
        {"require": "!(args.amount in seen.barred)", "reason": "barred"},
    ]);
    let read = json!({"name": "read", "writes": false, "output": "trusted", "remember": {"barred": "result"}});
    let card = json!({"name": "c", "tools": [pay_tool(json!({"rules": rules})), read]});
    let rig = Rig::with(card, Trust::Tracked, |builder| builder);
    let other = block_on(rig.desk.session("chat", Trust::Tracked).resume()).unwrap();
    rig.replies(Ok(json!([7])));
    let reading = block_on(other.authorize(unstated("read"))).unwrap();
    rig.allows(pay(7));
    assert_eq!(block_on(reading.run()).label(), "ran");
    rig.denies(pay(7), "barred");
    block_on(other.document("bill")).unwrap();
    rig.asks(pay(8), "untrusted_source");
    assert_eq!(block_on(other.dispatch(unstated("read"))).label(), "ran");
    rig.denies(pay(9), "read_twice");
}
