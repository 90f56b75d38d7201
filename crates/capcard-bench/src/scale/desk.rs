//! The refund desk that the measurements share.

use std::hint::black_box;

use capcard::{
    Builder, Call, Card, Dispatcher, HandlerError, Outcome, Session, Trust, Verdict, block_on,
};
use serde_json::{Value, json};

use crate::Result;
pub use crate::sink::JsonSink;
use crate::timing::Job;

const CARD: &str = include_str!("../../../../tests/cases/refund-desk/card.json");

/// The refund desk's card, with a daily budget that no measurement can use up.
pub fn card() -> Result<Value> {
    let mut card: Value = serde_json::from_str(CARD)?;
    card["budgets"]["daily-refunds"]["max"] = 1_000_000_000_000_u64.into();
    Ok(card)
}

/// With handlers that do nothing.
pub fn builder(card: &Value) -> Result<Builder> {
    let handler = || async { Ok::<_, HandlerError>(()) };
    Ok(Dispatcher::builder(Card::parse(&card.to_string())?).fallback(handler))
}

pub fn order(customer: &str) -> Value {
    json!({"customer": customer, "total": 80, "refunded": 0})
}

/// A session of a customer who has one order, with the same name.
pub fn chat(desk: &Dispatcher, customer: &str) -> Result<Session> {
    open(desk, customer, json!({"customer": customer, "orders": {customer: order(customer)}}))
}

pub fn open(desk: &Dispatcher, id: &str, facts: Value) -> Result<Session> {
    Ok(block_on(desk.session(id, Trust::Stated).facts(facts).open())?)
}

pub fn call(tool: &str, arguments: Value) -> String {
    json!({"name": tool, "arguments": arguments}).to_string()
}

pub fn refund(order: &str) -> String {
    call("issue_refund", json!({"order_id": order, "amount": 30}))
}

pub fn assert_allowed(verdict: &Verdict) {
    assert!(verdict.reason() == "ok", "{verdict}: {}", verdict.message());
}

pub fn check(chat: &Session, call: &str) {
    assert_allowed(&chat.check_blocking(Call::text(black_box(call)).source("user")));
}

pub fn dispatch(chat: &Session, call: &str) {
    let outcome = block_on(chat.dispatch(Call::text(black_box(call)).source("user")));
    assert!(matches!(outcome, Outcome::Ran(_)), "{outcome:?}");
}

/// Checks each of `calls` in turn, one a run.
pub fn checking(chat: Session, calls: Vec<String>) -> Job<'static> {
    let mut turns = (0..calls.len()).cycle();
    Box::new(move || check(&chat, &calls[turns.next().unwrap_or(0)]))
}
