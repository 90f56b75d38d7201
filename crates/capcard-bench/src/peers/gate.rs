//! capcard: the shipped card, through the public API, on the system's clock.

use std::hint::black_box;

use capcard::{Call, Card, Dispatcher, HandlerError, Outcome, Trust, block_on};
use serde_json::{Value, json};

use super::Decide;
use super::cases::{Case, Facts, SPENT};
use crate::Result;
use crate::sink::JsonSink;
use crate::timing::Job;

const CARD: &str = include_str!("../../../../cards/refund-desk.json");

pub fn new(facts: &Facts) -> Result<Decide> {
    let desk = Dispatcher::builder(Card::parse(CARD)?).build_without_handlers()?;
    let facts = serde_json::to_value(facts)?;
    let chat = block_on(desk.session("chat-17", Trust::Stated).facts(facts).open())?;
    let earlier = Call::new("issue_refund", json!({"order_id": "o-3", "amount": SPENT}));
    let permit = block_on(chat.authorize(earlier.source("user")));
    let permit = permit.map_err(|refused| refused.verdict().to_string())?;
    let _ran = block_on(permit.report(Ok(json!({}))));
    Ok(Box::new(move |case, show| {
        let verdict = chat.check_blocking(Call::text(&case.text).source(&case.source));
        show(verdict.decision().as_str(), verdict.reason());
        Ok(())
    }))
}

/// A whole allowed refund: its lock, a reservation in a budget too large to fill, an async handler
/// that does nothing, and its outcome.
pub fn dispatching(facts: &Facts, case: &Case, is_audited: bool) -> Result<Job<'static>> {
    let mut card: Value = serde_json::from_str(CARD)?;
    card["budgets"]["daily-refunds"]["max"] = 1_000_000_000_000_u64.into();
    let desk = Dispatcher::builder(Card::parse(&card.to_string())?)
        .fallback(|| async { Ok::<_, HandlerError>(()) });
    let desk = if is_audited { desk.audit(JsonSink) } else { desk }.build()?;
    let facts = serde_json::to_value(facts)?;
    let chat = block_on(desk.session("chat-17", Trust::Stated).facts(facts).open())?;
    let (text, source) = (case.text.clone(), case.source.clone());
    Ok(Box::new(move || {
        let outcome = block_on(chat.dispatch(Call::text(black_box(&text)).source(&source)));
        let is_refund = outcome.verdict().tool() == Some("issue_refund");
        assert!(is_refund && matches!(outcome, Outcome::Ran(_)), "{outcome:?}");
    }))
}
