//! An approval is for the values that were shown.

use std::time::Duration;

use capcard::Trust;
use serde_json::{Value, json};

use super::rig::{Rig, pay, pay_tool};

fn facts() -> Value {
    json!({
        "rate": 2, "name": "ann", "open": true, "other": 1, "list": [1, 2], "since": "2020-01-01T00:00:00Z",
        "map": {"a": {"n": 1, "m": 1}, "b": {"n": 2, "m": 1}}, "rows": [{"n": 1, "m": 1}],
    })
}

fn asking(rules: &[&str]) -> Rig {
    let declared: Value =
        facts().as_object().unwrap().keys().map(|name| (name.clone(), json!({}))).collect();
    let rules = rules.iter().map(|it| json!({"require": it, "else": "ask", "reason": "large"}));
    let tool = pay_tool(json!({"rules": rules.collect::<Vec<_>>()}));
    let lets = json!({"first": "facts.map.a", "n(x)": "x.n"});
    let rig = Rig::new(json!({"name": "c", "facts": declared, "let": lets, "tools": [tool]}));
    rig.chat.set_facts(facts()).unwrap();
    rig
}

fn with(pointer: &str, value: Value) -> Value {
    let mut facts = facts();
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    facts.pointer_mut(parent).unwrap()[name] = value;
    facts
}

#[test]
fn a_value_that_an_ask_read_binds_its_approval_and_no_other_does() {
    let long = "x".repeat(500);
    for (condition, read, unread) in [
        ("args.amount * facts.rate <= 1", ("/rate", json!(20)), ("/other", json!(2))),
        ("args.amount <= facts.rate", ("/rate", json!(3)), ("/rate", json!(2.0))),
        ("facts.name == 'bob'", ("/name", json!(long)), ("/open", json!(false))),
        ("(facts.open ? 1 : 2) > args.amount", ("/open", json!(false)), ("/rate", json!(3))),
        ("first.n > args.amount", ("/map/a/n", json!(3)), ("/map/a/m", json!(3))),
        ("n(facts.map['b']) > args.amount", ("/map/b/n", json!(3)), ("/map/a/n", json!(3))),
        ("facts.rows.map(r, r.n).sum() > 9", ("/rows/0/n", json!(3)), ("/rows/0/m", json!(3))),
        ("facts.list.sum() > 9", ("/list", json!([1, 3])), ("/other", json!(2))),
        ("facts.list.exists(x, x > 9)", ("/list", json!([1, 3])), ("/other", json!(2))),
        ("(facts.list + [1]).sum() > 9", ("/list", json!([1, 3])), ("/other", json!(2))),
        ("[facts.list].flatten().sum() > 9", ("/list", json!([1, 3])), ("/other", json!(2))),
        ("facts.list == [7, 7]", ("/list", json!([1, 3])), ("/other", json!(2))),
        ("size(facts.map) > 9", ("/map/c", json!(1)), ("/map/a/n", json!(3))),
        ("facts.map.exists(k, k == 'z')", ("/map/c", json!(1)), ("/map/a/n", json!(3))),
        ("('c' in facts.map ? 1 : 2) > 9", ("/map/c", json!(1)), ("/map/d", json!(1))),
        ("(has(facts.map.c) ? 1 : 2) > 9", ("/map/c", json!(1)), ("/map/d", json!(1))),
        ("(3 in facts.list ? 1 : 2) > 9", ("/list", json!([3])), ("/list", json!([4]))),
        (
            "now - timestamp(facts.since) < duration('1h')",
            ("/since", json!("2021-01-01T00:00:00Z")),
            ("/other", json!(2)),
        ),
        ("called('pay') + facts.rate < 0", ("/rate", json!(3)), ("/other", json!(2))),
    ] {
        let rig = asking(&[condition]);
        let [kept, outdated] = [5, 6].map(|amount| rig.asks(pay(amount), "large"));
        rig.approve(&kept);
        rig.approve(&outdated);
        rig.wait(Duration::from_mins(5));
        rig.chat.set_facts(with(unread.0, unread.1)).unwrap();
        assert_eq!(rig.redeem(&kept).label(), "ran", "{condition}");

        rig.chat.set_facts(with(read.0, read.1)).unwrap();
        let again = rig.redeem(&outdated);
        let capcard::Outcome::Pending(again) = again else { panic!("{condition}: {again:?}") };
        assert_eq!((again.id() == outdated.id(), rig.runs()), (false, 1), "{condition}");
        rig.denied(|| rig.redeem(&outdated), "unknown_approval");
        rig.approve(&again);
        rig.allows(pay(6));
    }
}

#[test]
fn a_pending_ticket_is_not_offered_for_other_values() {
    let rig = asking(&["args.amount * facts.rate <= 1"]);
    let first = rig.asks(pay(5), "large");
    assert_eq!(rig.asks(pay(5), "large").id(), first.id());
    rig.chat.set_facts(json!({"rate": 3})).unwrap();
    let second = rig.asks(pay(5), "large");
    assert_ne!(second.id(), first.id());
    assert!(second.asks()[0].details().any(|detail| detail == ("facts.rate", "3")));
}

#[test]
fn a_changed_value_asks_again_only_if_the_call_still_asks() {
    let rig = asking(&["args.amount * facts.rate <= 1"]);
    rig.approve(&rig.asks(pay(5), "large"));
    rig.chat.set_facts(json!({"rate": 0})).unwrap();
    rig.allows(pay(5));

    // The first ask has gone, but it was part of what the person weighed.
    let rig = asking(&["args.amount * facts.rate <= 1", "args.amount <= 1"]);
    rig.approve(&rig.asks(pay(5), "large"));
    rig.chat.set_facts(json!({"rate": 0})).unwrap();
    rig.asks(pay(5), "large");
}

#[test]
fn the_condition_of_tainted_is_bound_too() {
    let tainted = json!({"require": "args.amount <= facts.small", "else": "ask"});
    let card = json!({"name": "c", "facts": {"small": {"type": "number"}}, "tools": [pay_tool(json!({"tainted": tainted}))]});
    let rig = Rig::with(card, Trust::Tracked, |it| it.facts(json!({"small": 1})));
    capcard::block_on(rig.chat.document("a receipt")).unwrap();
    rig.approve(&rig.asks(pay(5), "untrusted_source"));
    rig.chat.set_facts(json!({"small": 2})).unwrap();
    rig.asks(pay(5), "untrusted_source");
}

#[test]
fn a_budget_binds_its_amount_and_its_key_and_not_its_total() {
    let budget =
        json!({"of": "args.amount * facts.rate", "per": "facts.name", "max": 1, "else": "ask"});
    let declared = json!({"rate": {"type": "number"}, "name": {"type": "string"}});
    let card = json!({"name": "c", "facts": declared, "tools": [pay_tool(json!({}))], "budgets": {"b": budget}});
    let rig = Rig::with(card, Trust::Stated, |it| it.facts(facts()));
    for amount in 1..=4 {
        rig.approve(&rig.asks(pay(amount), "budget_exceeded"));
    }
    rig.allows(pay(1));
    rig.allows(pay(2));
    for (amount, change) in [(3, json!({"name": "bob"})), (4, json!({"name": "ann", "rate": 3}))] {
        rig.chat.set_facts(change).unwrap();
        rig.asks(pay(amount), "budget_exceeded");
    }
}

#[test]
fn a_fact_that_is_unavailable_uses_up_no_approval() {
    let rules =
        json!([{"require": "args.amount * facts.rate <= 1", "else": "ask", "reason": "large"}]);
    let card = json!({"name": "c", "facts": {"rate": {"type": "number"}}, "tools": [pay_tool(json!({"rules": rules}))]});
    let rig = Rig::with(card, Trust::Stated, |it| it.facts(facts()));
    let ticket = rig.asks(pay(5), "large");
    rig.approve(&ticket);
    rig.chat.set_facts(json!({"rate": "down"})).unwrap();
    rig.denied(|| rig.redeem(&ticket), "fact_unavailable");
    rig.denies(pay(5), "fact_unavailable");
    rig.chat.set_facts(facts()).unwrap();
    assert_eq!((rig.redeem(&ticket).label(), rig.runs()), ("ran", 1));
}
