//! Facts as values and as lookups.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use capcard::{HandlerError, Limits, SessionError, Trust, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, call, object, pay, pay_tool};

fn card(require: &str) -> Value {
    let order = object(json!({"left": {"type": "number"}}));
    json!({
        "name": "c",
        "facts": {"cap": {"type": "number"}, "orders": {"type": "object", "additionalProperties": order}},
        "tools": [pay_tool(json!({"rules": [{"require": require, "reason": "no"}]}))],
    })
}

const WITHIN_ORDER: &str = "'o' in facts.orders && args.amount <= facts.orders.o.left";

#[test]
fn a_fact_that_is_missing_or_off_its_schema_denies() {
    let rig = Rig::new(card("args.amount <= facts.cap"));
    rig.denies(pay(1), "fact_unavailable");
    rig.chat.set_facts(json!({"cap": "77"})).unwrap();
    rig.denies(pay(1), "fact_unavailable");
    rig.chat.set_facts(json!({"cap": 77, "undeclared": 1})).unwrap();
    rig.allows(pay(77));
    assert!(!rig.send(pay(78)).for_model().contains("77"));
    assert!(matches!(rig.chat.set_facts(json!([])), Err(SessionError::BadFacts(_))));
}

#[test]
fn a_sessions_facts_replace_the_dispatchers_for_it_alone() {
    let card = card("args.amount <= facts.cap");
    let mut rig = Rig::with(card, Trust::Stated, |builder| builder.facts(json!({"cap": 5})));
    rig.chat.set_facts(json!({"cap": 9})).unwrap();
    rig.allows(pay(9));
    rig.switch("other", json!({}));
    rig.denies(pay(9), "no");
    rig.allows(pay(5));
}

#[test]
fn a_rule_cannot_read_what_the_card_does_not_declare() {
    let (card, order) = (card("size(facts.orders.o) == 1"), json!({"left": 1, "secret": 2}));
    let facts = json!({"orders": {"o": order}});
    Rig::with(card.clone(), Trust::Stated, |builder| builder.facts(facts)).allows(pay(1));
    let lookup = move |_: String| Some(order.clone());
    Rig::with(card, Trust::Stated, |builder| builder.lookup("orders", lookup)).allows(pay(1));
}

#[test]
fn a_lookup_is_asked_once_in_each_decision_and_never_cached() {
    let (left, asked) = (Arc::new(AtomicU64::new(10)), Arc::new(AtomicU64::new(0)));
    let (shown, counted) = (Arc::clone(&left), Arc::clone(&asked));
    let lookup = move |_: String| {
        counted.fetch_add(1, SeqCst);
        let order = json!({"left": shown.load(SeqCst)});
        async { Ok(Some(order)) }
    };
    let rig = Rig::with(card(WITHIN_ORDER), Trust::Stated, |it| it.lookup("orders", lookup));
    let permit = block_on(rig.chat.authorize(pay(10))).unwrap();
    assert_eq!(permit.context().fact("orders"), Some(json!({"o": {"left": 10}})));
    assert_eq!(asked.load(SeqCst), 1);
    left.store(9, SeqCst);
    rig.denies(pay(10), "no");
    assert!(matches!(rig.chat.set_facts(json!({"orders": {}})), Err(SessionError::BadFacts(_))));
}

#[test]
fn a_lookup_that_fails_or_misfits_denies_even_a_rule_that_wants_it_absent() {
    let returning = |reply: Result<Option<Value>, HandlerError>| {
        let lookup = move |_: String| reply.clone();
        Rig::with(card("!('o' in facts.orders)"), Trust::Stated, |it| it.lookup("orders", lookup))
    };
    returning(Ok(None)).allows(pay(1));
    returning(Ok(Some(json!({"left": 1})))).denies(pay(1), "no");
    returning(Ok(Some(json!({"left": "1"})))).denies(pay(1), "fact_unavailable");
    let verdict = returning(Err("db is down".into())).denies(pay(1), "fact_unavailable");
    assert!(!verdict.message().contains("db is down"));
}

#[test]
fn lookups_in_one_decision_are_limited() {
    let card = card("['a', 'b', 'c'].all(id, id in facts.orders)");
    let limited = |most| {
        Rig::with(card.clone(), Trust::Stated, |builder| {
            let builder = builder.limits(Limits::default().lookups(most));
            builder.lookup("orders", |_: String| Some(json!({"left": 1})))
        })
    };
    limited(3).allows(pay(1));
    limited(2).denies(pay(1), "rule_error");
}

#[test]
fn starting_again_after_each_lookup_counts_toward_the_steps() {
    let rules = json!([{"require": "args.keys.all(k, k in facts.known)", "reason": "unknown"}]);
    let tool = json!({"name": "t", "args": ["keys"], "rules": rules});
    let card = json!({"name": "c", "facts": {"known": {"type": "object"}}, "tools": [tool]});
    let rig = Rig::with(card, Trust::Stated, |builder| {
        let found = |_: String| std::future::ready(Ok(Some(true)));
        builder.limits(capcard::Limits::default().steps(1_000)).lookup("known", found)
    });
    let with =
        |count: u8| call("t", json!({"keys": Vec::from_iter((0..count).map(|it| it.to_string()))}));
    rig.allows(with(30));
    let verdict = rig.denies(with(200), "rule_error");
    assert!(verdict.details().any(|(_, why)| why.contains("after each lookup")), "{verdict:?}");
}

#[test]
fn what_a_lock_looked_up_is_looked_up_again_once_it_is_held() {
    let rules =
        json!([{"require": "args.amount <= facts.accounts['a'].left", "reason": "overdrawn"}]);
    let account = json!({"type": "object", "properties": {"id": {"type": "string"}, "left": {"type": "number"}}});
    let card = json!({
        "name": "c",
        "facts": {"accounts": {"type": "object", "additionalProperties": account}},
        "tools": [pay_tool(json!({"lock": "facts.accounts['a'].id", "rules": rules}))],
    });
    // Another call empties the account just after the first look.
    let left = std::sync::Mutex::new(50);
    let lookup = move |_: String| {
        Some(json!({"id": "a", "left": std::mem::take(&mut *left.lock().unwrap())}))
    };
    let rig = Rig::with(card, Trust::Stated, |it| it.lookup("accounts", lookup));
    rig.denied(|| block_on(rig.chat.dispatch(pay(50))), "overdrawn");
}
