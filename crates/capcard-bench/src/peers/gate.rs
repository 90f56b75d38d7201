//! capcard: the shipped card, through the public API, on the system's clock.

use capcard::{Call, Card, Dispatcher, Trust, block_on};
use serde_json::json;

use super::Decide;
use super::cases::{Facts, SPENT};
use crate::Result;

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
