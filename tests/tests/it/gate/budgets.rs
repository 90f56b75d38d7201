//! Budgets: what they count, for whom and for how long.

use std::collections::VecDeque;
use std::time::Duration;

use capcard::{HandlerError, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, card, pay, pay_tool};

const MICRO: Duration = Duration::from_micros(1);

fn budgeted(budgets: Value) -> Value {
    json!({"name": "c", "facts": {"who": {}}, "tools": [pay_tool(json!({}))], "budgets": budgets})
}

fn hourly(max: u64) -> Value {
    budgeted(json!({"b": {"max": max, "of": "args.amount", "per": "'all'", "window": "1h"}}))
}

#[test]
fn a_window_ends_at_exactly_its_duration() {
    let rig = Rig::new(hourly(10));
    rig.allows(pay(6));
    rig.wait(Duration::from_mins(30));
    rig.allows(pay(4));
    rig.wait(Duration::from_mins(30) - MICRO);
    rig.denies(pay(0.01), "budget_exceeded");
    rig.wait(MICRO);
    rig.denies(pay(6.01), "budget_exceeded");
    rig.allows(pay(6));
}

#[test]
fn counters_are_one_for_each_value_of_per_and_outlive_sessions_and_edits() {
    let limited = |max| budgeted(json!({"b": {"max": max, "per": "facts.who"}}));
    let mut rig = Rig::new(limited(1));
    let people =
        [json!(1), json!("1"), json!("a/b"), json!("é".repeat(400)), json!(["1"]), json!("'1'")];
    for (round, who) in people.iter().enumerate() {
        rig.switch(&format!("first-{round}"), json!({"who": who}));
        rig.allows(pay(1));
        rig.switch(&format!("second-{round}"), json!({"who": who}));
        rig.denies(pay(1), "budget_exceeded");
    }
    rig.desk.reload(card(&limited(2))).unwrap();
    rig.allows(pay(1));
    rig.wait(Duration::from_hours(24 * 999));
    rig.switch("much-later", json!({"who": "'1'"}));
    rig.denies(pay(1), "budget_exceeded");
}

#[test]
fn only_a_handler_that_did_nothing_gives_its_amount_back() {
    let per_session = budgeted(json!({"b": {"max": 10, "of": "args.amount"}}));
    let for_ever = budgeted(json!({"b": {"max": 10, "of": "args.amount", "per": "1"}}));
    for card in [per_session, for_ever, hourly(10)] {
        let rig = Rig::new(card);
        rig.replies(Err(HandlerError::failed("half done")));
        rig.allows(pay(3));
        rig.replies(Err(HandlerError::unknown("no reply")));
        rig.allows(pay(3));
        rig.replies(Err(HandlerError::nothing_happened("declined")));
        rig.allows(pay(4));
        rig.allows(pay(4));
        rig.denies(pay(4.01), "budget_exceeded");
    }
}

#[test]
fn a_call_that_one_budget_refuses_takes_from_none() {
    let rig = Rig::new(budgeted(json!({
        "calls": {"max": 2, "per": "1", "reason": "too_many"},
        "sum": {"max": 10, "of": "args.amount", "reason": "too_much"},
    })));
    rig.denies(pay(11), "too_much");
    rig.denies(pay(-1), "rule_error");
    rig.allows(pay(5));
    rig.allows(pay(5));
    rig.denies(pay(11), "too_many");
    rig.denies(pay(-1), "too_many");
}

#[test]
fn an_approved_call_counts_too() {
    let rig = Rig::new(budgeted(json!({"b": {"max": 10, "of": "args.amount", "else": "ask"}})));
    rig.approve(&rig.asks(pay(11), "budget_exceeded"));
    rig.allows(pay(11));
    rig.asks(pay(1), "budget_exceeded");
}

#[test]
fn a_counter_agrees_with_a_plain_list_of_spends() {
    let (rig, mut random) = (Rig::new(hourly(600)), fastrand::Rng::with_seed(7));
    let (mut spends, mut open, mut now) = (VecDeque::new(), VecDeque::new(), 0);
    for call in 0..3_000 {
        let pause = if call % 1_000 == 999 { 2_500 } else { random.u64(0..25) };
        rig.wait(Duration::from_secs(pause));
        now += pause;
        spends.retain(|&(_, at, _)| at + 3_600 > now);
        let amount = random.u64(0..6);
        let fits = spends.iter().map(|spend| spend.2).sum::<u64>() + amount <= 600;
        match block_on(rig.chat.authorize(pay(amount))) {
            Ok(permit) => {
                assert!(fits, "call {call}");
                spends.push_back((call, now, amount));
                open.push_back((call, permit));
            }
            Err(refused) => {
                assert_eq!((fits, refused.verdict().reason()), (false, "budget_exceeded"))
            }
        }
        // Some calls end long after they began, when their spend lies in a page or has left.
        if open.len() > 300 || random.bool() {
            let Some((call, permit)) = open.remove(random.usize(0..open.len().max(1))) else {
                continue;
            };
            if random.u8(0..4) == 0 {
                drop(block_on(permit.report(Err(HandlerError::nothing_happened("no")))));
                spends.retain(|spend| spend.0 != call);
            } else {
                drop(block_on(permit.report(Ok(json!(1)))));
            }
        }
    }
}

#[test]
fn a_tiny_charge_leaves_the_counter_its_digits() {
    let budgets = json!({"b": {"of": "args.amount", "max": 1000}});
    let rig = Rig::new(json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": budgets}));
    rig.allows(pay(1e-28));
    rig.allows(pay(999));
    rig.denies(pay(1), "budget_exceeded");
}

#[test]
fn values_of_per_that_differ_anywhere_have_their_own_counters() {
    let budgets = json!({"b": {"per": "args.id", "max": 1}});
    let tools = json!([{"name": "t", "args": ["id"]}]);
    let rig = Rig::new(json!({"name": "c", "tools": tools, "budgets": budgets}));
    let ids = (19..27).flat_map(|length| ["a", "b", "'"].map(|last| "x".repeat(length) + last));
    let odd = [json!({"a": 1}), json!({"a": 2}), json!(["a', 'b"]), json!(["a", "b"])];
    let long = ["a", "b"].map(|last| "x".repeat(300) + last);
    for id in ids.chain(long).map(serde_json::Value::from).chain(odd) {
        let call = || super::rig::call("t", json!({"id": id}));
        rig.allows(call());
        rig.denies(call(), "budget_exceeded");
    }
}

#[test]
fn a_write_or_a_charged_read_is_open_until_it_ends() {
    let tools = json!([pay_tool(json!({})), {"name": "charged", "writes": false}, {"name": "free", "writes": false}]);
    let budgets = json!({"b": {"tools": ["charged"], "max": 1}});
    let rig = Rig::new(json!({"name": "c", "tools": tools, "budgets": budgets}));
    let read = |tool| super::rig::call(tool, json!({}));
    let _permits = [read("charged"), read("free"), pay(1)]
        .map(|call| capcard::block_on(rig.chat.authorize(call)).unwrap());
    let open = capcard::block_on(rig.desk.recovery().list()).unwrap();
    let tools: std::collections::BTreeSet<_> = open.iter().map(|call| call.tool()).collect();
    assert_eq!(Vec::from_iter(tools), ["charged", "pay"]);
}

#[test]
fn a_refusal_says_so_if_the_limit_lifts() {
    for (window, amount, lifts) in
        [(json!("1h"), 1, true), (json!("1h"), 3, false), (json!(null), 1, false)]
    {
        let mut budget = json!({"max": 2, "of": "args.amount", "per": "1", "window": window});
        budget.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let rig = Rig::new(
            json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": {"b": budget}}),
        );
        rig.allows(pay(2));
        let verdict = rig.denies(pay(amount), "budget_exceeded");
        assert_eq!(verdict.message().contains("The limit lifts"), lifts, "{verdict:?}");
    }
}

#[test]
fn a_sum_with_too_many_digits_is_denied_unless_the_budget_only_warns() {
    for otherwise in ["deny", "ask", "warn"] {
        let budget = json!({"of": "args.amount * args.amount", "max": 9.5e27, "else": otherwise});
        let rig = Rig::new(
            json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": {"b": budget}}),
        );
        rig.allows(pay(9e13));
        if otherwise == "warn" {
            rig.allows(pay(0.5));
        } else {
            rig.denies(pay(0.5), "rule_error");
        }
    }
}
