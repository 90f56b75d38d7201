//! Prints what each tool of the support card gets, without and with a person's approval.

use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use capcard::{Answer, Call, Card, Dispatcher, HandlerError, Outcome, Session, Trust, block_on};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const CARD: &str = include_str!("../../../cards/support-permissions.json");

#[derive(Deserialize, JsonSchema)]
struct Order {
    order_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    order_id: String,
    cents: u64,
}

/// The refunds paid: each an order and its cents.
pub(crate) type Ledger = Arc<Mutex<Vec<(String, u64)>>>;

/// `delete_customer` has no handler: registering one for a denied tool fails the build.
pub(crate) fn desk(ledger: &Ledger) -> Result<Dispatcher, Box<dyn Error>> {
    let ledger = Arc::clone(ledger);
    let reply = Ok::<Value, HandlerError>;
    let desk = Dispatcher::builder(Card::parse(CARD)?)
        .handler("lookup_order", move |order: Order| {
            reply(json!({"id": order.order_id, "cents": 8000}))
        })
        .handler("track_package", move |order: Order| {
            reply(json!({"id": order.order_id, "state": "in transit"}))
        })
        .handler("export_orders", move |_: Value| reply(json!(["7"])))
        .handler("issue_refund", move |Refund { order_id, cents }| {
            ledger.lock().unwrap_or_else(PoisonError::into_inner).push((order_id, cents));
            reply(json!({"refunded_cents": cents}))
        });
    Ok(desk.build()?)
}

/// Makes the call; if `approves`, a person says yes to whatever they are asked.
async fn verdict(
    desk: &Dispatcher,
    chat: &Session,
    call: Call<'_>,
    approves: bool,
) -> Result<String, Box<dyn Error>> {
    let mut outcome = chat.dispatch(call).await;
    if approves && let Outcome::Pending(ticket) = &outcome {
        desk.approvals().answer(ticket.id(), Answer::approve("supervisor")).await?;
        outcome = chat.redeem(ticket.id()).await;
    }
    let verdict = outcome.verdict();
    Ok(format!("{} ({})", verdict.decision(), verdict.reason()))
}

pub(crate) async fn report(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let ledger = Ledger::default();
    let desk = desk(&ledger)?;
    let chat = desk.session("chat-1", Trust::Stated).open().await?;
    let calls = [
        ("lookup_order", json!({"order_id": "7"}), None),
        ("track_package", json!({"order_id": "7"}), None),
        ("issue_refund", json!({"order_id": "7", "cents": 500}), None),
        ("delete_customer", json!({"customer_id": "c-1"}), None),
        ("export_orders", json!({}), None),
        ("export_orders", json!({}), Some("reports")),
    ];
    writeln!(out, "{:<17}{:<9}{:<36}with approval", "tool", "skill", "without approval")?;
    for (tool, arguments, skill) in &calls {
        if let Some(skill) = skill {
            chat.load_skill(skill).await?;
        }
        let call = || Call::new(*tool, arguments.clone()).source("user");
        let without = verdict(&desk, &chat, call(), false).await?;
        let with = verdict(&desk, &chat, call(), true).await?;
        writeln!(out, "{tool:<17}{:<9}{without:<36}{with}", skill.unwrap_or("-"))?;
    }
    for (order, cents) in ledger.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        writeln!(out, "\nPaid: {cents} cents on order {order}")?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    block_on(report(&mut io::stdout()))
}
