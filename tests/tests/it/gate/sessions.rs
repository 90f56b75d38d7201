//! Loops, skills, halting, children, reloading and forgetting.

use std::time::Duration;

use capcard::{Limits, Session, SessionError, Trust, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, call, card, pay, pay_tool};

fn shop() -> Value {
    json!({
        "name": "c",
        "denied": ["shell"],
        "halt": {"on": ["denied"]},
        "tools": [
            pay_tool(json!({})),
            {"name": "read", "writes": false},
            {"name": "export", "writes": false},
            {"name": "delete", "writes": true, "permission": "deny"},
        ],
        "budgets": {"pays": {"tools": ["pay"], "max": 2}},
        "loops": {"browse": {"readOnly": true}, "till": {"tools": ["pay"]}},
        "skills": {"reports": {"description": "Reports", "tools": ["export"]}},
    })
}

fn callable(session: &Session) -> Vec<String> {
    block_on(session.status()).unwrap().tools().map(|tool| tool.name().to_owned()).collect()
}

#[test]
fn a_hidden_tool_is_refused_like_one_that_does_not_exist() {
    let rig = Rig::new(shop());
    assert_eq!(callable(&rig.chat), ["pay", "read"]);
    let hidden = rig.denies(call("export", json!({"bad": 1})), "unknown_tool");
    let absent = rig.denies(call("absent", json!({})), "unknown_tool");
    assert_eq!(hidden.message().replace("export", "absent"), absent.message());
    assert!(matches!(block_on(rig.chat.load_skill("x")), Err(SessionError::UnknownSkill(_))));
    block_on(rig.chat.load_skill("reports")).unwrap();
    rig.allows(call("export", json!({})));
}

#[test]
fn returning_to_a_session_never_widens_it() {
    let mut rig = Rig::new(shop());
    let first = rig.chat.clone();
    let again = || rig.desk.session("chat", Trust::Stated);
    block_on(again().on_loop("till").open()).unwrap();
    assert_eq!(callable(&block_on(again().open()).unwrap()), ["pay"]);
    assert!(matches!(block_on(again().on_loop("x").open()), Err(SessionError::UnknownLoop(_))));
    assert!(callable(&block_on(again().on_loop("browse").resume()).unwrap()).is_empty());
    let other = block_on(rig.desk.session("chat", Trust::Tracked).open());
    assert!(matches!(other, Err(SessionError::OtherTrust(Trust::Stated))));
    let unknown = block_on(rig.desk.session("new", Trust::Stated).resume());
    assert!(matches!(unknown, Err(SessionError::Unknown(_))));
    rig.chat = first;
    rig.denies(pay(1), "write_not_on_this_loop");
    rig.denies(call("read", json!({})), "unknown_tool");
}

#[test]
fn a_listed_refusal_halts_every_handle() {
    let mut rig = Rig::new(shop());
    let parent = rig.chat.clone();
    let replica = block_on(rig.desk.session("chat", Trust::Stated).resume()).unwrap();
    rig.denies("{", "malformed_call");
    rig.chat = parent.child().open().unwrap();
    rig.denies(call("delete", json!({})), "denied");
    for handle in [parent, replica] {
        rig.chat = handle;
        rig.denies(pay(1), "halted");
        rig.denies("{", "halted");
        assert!(callable(&rig.chat).is_empty());
    }
}

#[test]
fn a_session_out_of_calls_stays_so_when_the_limit_is_raised() {
    let limited =
        |calls| json!({"name": "c", "halt": {"afterCalls": calls}, "tools": [pay_tool(json!({}))]});
    let mut rig = Rig::new(limited(9));
    let replica = block_on(rig.desk.session("chat", Trust::Stated).resume()).unwrap();
    rig.denies("{", "malformed_call");
    rig.allows(pay(1));
    rig.desk.reload(card(&limited(2))).unwrap();
    rig.chat = replica;
    rig.denies(pay(1), "halted");
    rig.desk.reload(card(&limited(9))).unwrap();
    rig.denies(pay(1), "halted");
}

#[test]
fn a_child_only_narrows_and_shares_budgets_and_taint() {
    let mut rig = Rig::with(shop(), Trust::Tracked, |builder| builder);
    let parent = rig.chat.clone();
    let child = parent.child().tools(["pay", "export"]).open().unwrap();
    rig.chat = child.child().tools(["pay", "read", "export"]).open().unwrap();
    assert_eq!(callable(&rig.chat), ["pay"]);
    rig.denies(call("read", json!({})), "unknown_tool");
    rig.allows(pay(1));
    for widening in [
        block_on(child.load_skill("reports")),
        block_on(child.user_message("pay 5")),
        block_on(child.end()),
        child.set_facts(json!({})),
    ] {
        assert!(matches!(widening, Err(SessionError::OnlyParent)));
    }
    assert!(matches!(parent.child().tools(["raed"]).open(), Err(SessionError::UnknownTool(_))));
    block_on(child.document("page")).unwrap();
    rig.chat = parent;
    rig.approve(&rig.asks(pay(1), "untrusted_source"));
    rig.allows(pay(1));
    rig.denies(pay(1), "budget_exceeded");
}

#[test]
fn reloading_reaches_open_sessions_and_keeps_the_old_card_on_an_error() {
    let mut rig = Rig::new(shop());
    let edited = |key: &str, value: Value| {
        let mut json = shop();
        *json.pointer_mut(key).unwrap() = value;
        card(&json)
    };
    let error = rig.desk.reload(edited("/name", json!("other"))).unwrap_err();
    assert!(error.to_string().contains("`other`"));
    rig.allows(pay(1));
    rig.desk.reload(edited("/tools/0", pay_tool(json!({"permission": "ask"})))).unwrap();
    rig.asks(pay(1), "approval_required");
    rig.chat = rig.chat.child().on_loop("browse").open().unwrap();
    rig.allows(call("read", json!({})));
    rig.desk.reload(edited("/loops", json!({}))).unwrap();
    rig.denies(call("read", json!({})), "unknown_tool");
}

#[test]
fn an_ended_or_idle_session_is_halted_even_if_its_id_is_used_again() {
    let limits = Limits::default().session_idle(Duration::from_hours(1));
    let mut rig = Rig::with(shop(), Trust::Stated, |builder| builder.limits(limits));
    for _ in 0..2 {
        rig.wait(Duration::from_mins(59));
        rig.allows(call("read", json!({})));
    }
    rig.wait(Duration::from_hours(1));
    rig.denies(pay(1), "halted");
    rig.switch("chat", json!({}));
    let ended = rig.chat.clone();
    block_on(ended.end()).unwrap();
    rig.switch("chat", json!({}));
    block_on(ended.end()).unwrap();
    rig.allows(pay(1));
    rig.chat = ended;
    rig.denies(pay(1), "halted");
}

#[test]
fn the_memory_store_empties_as_sessions_windows_and_tickets_end() {
    let rules = json!([{"require": "args.amount < 100", "else": "ask", "reason": "big"}]);
    let budgets = json!({"b": {"max": 999, "per": "facts.who", "window": "1h"}});
    let tools = [pay_tool(json!({"rules": rules}))];
    let mut rig =
        Rig::new(json!({"name": "c", "facts": {"who": {}}, "tools": tools, "budgets": budgets}));
    block_on(rig.chat.end()).unwrap();
    rig.go_back_to_1970();
    for who in 0..50 {
        rig.switch(&format!("s-{who}"), json!({"who": who}));
        rig.allows(pay(1));
        rig.asks(pay(100), "big");
        if who % 2 == 0 {
            block_on(rig.chat.end()).unwrap();
        }
    }
    assert!(rig.store.rows() > 100);
    rig.wait(Duration::from_hours(24 * 31));
    rig.switch("last", json!({}));
    assert_eq!(rig.store.rows(), 1);
}

#[test]
fn only_a_result_that_is_off_its_schema_halts_as_bad_result() {
    let tools = json!([{"name": "t", "result": {"type": "string"}}]);
    let rig = Rig::new(json!({"name": "c", "tools": tools, "halt": {"on": ["bad_result"]}}));
    rig.allows(call("t", json!({})));
    rig.replies(Ok(json!(5)));
    rig.allows(call("t", json!({})));
    rig.denies(call("t", json!({})), "halted");
}

#[test]
fn output_is_withheld_only_if_what_it_should_remember_is_lost() {
    use capcard::audit::{Record, RecordKind};
    let no_outcomes = |record: &Record| match record.kind {
        RecordKind::Outcome => Err(capcard::store::StoreError::new("the log is full")),
        _ => Ok(()),
    };
    let tools = json!([{"name": "plain"}, {"name": "noting", "remember": {"ids": "result"}}]);
    let card = json!({"name": "c", "tools": tools});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.audit(no_outcomes));
    let shows = |tool| rig.send(call(tool, json!({}))).for_model().contains("done");
    assert_eq!(["plain", "noting"].map(shows), [true, false]);
}

#[test]
fn a_full_memory_grants_nothing_by_what_it_lacks() {
    let rule = |require| json!([{"require": require, "reason": "no"}]);
    let card = json!({"name": "c", "tools": [
        {"name": "list", "remember": {"blocked": "result"}},
        {"name": "by_in", "rules": rule("!('done' in seen.blocked)")},
        {"name": "by_size", "rules": rule("size(seen.blocked) == 0")},
        {"name": "by_said", "rules": rule("!said('stop')")},
    ]});
    let limits = capcard::Limits::default().session_bytes(1);
    let rig = Rig::with(card, Trust::Stated, |builder| builder.limits(limits));
    rig.allows(call("list", json!({})));
    block_on(rig.chat.user_message("stop")).unwrap();
    for tool in ["by_in", "by_size", "by_said"] {
        rig.denies(call(tool, json!({})), "no");
    }
}

#[test]
fn a_lock_that_fails_halts_like_a_rule_that_fails() {
    let tools = json!([pay_tool(json!({"lock": "1 / args.amount"}))]);
    let rig = Rig::new(json!({"name": "c", "tools": tools, "halt": {"on": ["rule_error"]}}));
    rig.denies(pay(0), "rule_error");
    rig.denies(pay(1), "halted");
}
