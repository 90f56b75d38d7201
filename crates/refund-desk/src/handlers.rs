//! The desk's tools. None of them asks who is calling, or for how much: the card has done that.

use capcard::{Builder, Context, HandlerError};
use rusqlite::ErrorCode;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::money::Cents;
use crate::shop::{Order, Shop};

const RETURNS_POLICY: [&str; 4] = [
    "Goods can be returned within 30 days of delivery.",
    "A damaged or broken item is refunded in part or in full, and need not be sent back.",
    "A refund goes to the original payment method within five working days.",
    "The delivery address can be changed until the parcel is with the carrier.",
];

#[derive(Deserialize, JsonSchema)]
struct OrderId {
    order_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewAddress {
    order_id: String,
    address: String,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    order_id: String,
    amount: f64,
}

/// Gives the card its `orders` fact and a handler for each tool that it grants.
pub(crate) fn register(builder: Builder, shop: &Shop) -> Builder {
    let [facts, lookups, parcels, addresses, refunds] = std::array::from_fn(|_| shop.clone());
    builder
        .lookup("orders", move |id: String| facts.order(&id).map_err(HandlerError::from))
        .handler("lookup_order", move |args: OrderId| find(&lookups, &args.order_id))
        .handler("track_package", move |args: OrderId| Ok(find(&parcels, &args.order_id)?.tracking))
        .handler("search_policy", search_policy)
        .handler("update_address", move |args: NewAddress| update_address(&addresses, &args))
        .handler("issue_refund", move |args: Refund, cx: Context| {
            issue_refund(&refunds, &args, &cx)
        })
}

fn find(shop: &Shop, id: &str) -> Result<Order, HandlerError> {
    shop.order(id)?.ok_or_else(no_such_order)
}

fn no_such_order() -> HandlerError {
    HandlerError::nothing_happened("There is no such order.").tell_model()
}

fn search_policy(Search { query }: Search) -> Result<Vec<&'static str>, HandlerError> {
    let query = query.to_lowercase();
    // Only the first five letters count, so that "returns" finds "returned".
    let stems = query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3);
    let stems: Vec<_> = stems.map(|word| word.get(..5).unwrap_or(word)).collect();
    let is_hit = |clause: &&str| stems.iter().any(|stem| clause.to_lowercase().contains(stem));
    Ok(RETURNS_POLICY.into_iter().filter(is_hit).collect())
}

fn update_address(shop: &Shop, change: &NewAddress) -> Result<String, HandlerError> {
    let NewAddress { order_id, address } = change;
    if !shop.redirect(order_id, address).map_err(failed_write)? {
        return Err(no_such_order());
    }
    Ok(format!("{order_id} now goes to {address}."))
}

fn issue_refund(shop: &Shop, refund: &Refund, cx: &Context) -> Result<String, HandlerError> {
    let not_paid = |why: &str| HandlerError::nothing_happened(why).tell_model();
    let amount = Cents::from_dollars(refund.amount)
        .ok_or_else(|| not_paid("The ledger cannot hold this amount."))?;
    let paid = shop.pay(cx.idempotency_key(), &refund.order_id, amount).map_err(failed_write)?;
    if paid.order_id != refund.order_id || paid.amount != amount {
        return Err(not_paid("This idempotency key belongs to another refund."));
    }
    Ok(format!("Refunded {} on {} (payment {}).", paid.amount, paid.order_id, paid.number))
}

/// These errors leave the database as it was. After any other, the commit may have landed.
fn failed_write(error: rusqlite::Error) -> HandlerError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::ConstraintViolation | ErrorCode::ReadOnly) => {
            HandlerError::nothing_happened(error)
        }
        _ => HandlerError::unknown(error),
    }
}
