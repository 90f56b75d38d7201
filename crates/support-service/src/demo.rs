//! Stands in for the shop and its staff, so that the service can be tried alone.

use std::sync::{Arc, atomic::AtomicU64, atomic::Ordering::SeqCst};

use axum::{Json, Router, extract::State, routing::get};
use capcard::ApproverRegistry;
use serde_json::{Value, json};

/// Gives the tenant `acme` a manager and an order, and returns the URL of a shop that has it.
pub(crate) async fn start(people: ApproverRegistry, origin: &str) -> Result<String, crate::Error> {
    type Refunded = State<Arc<AtomicU64>>;
    let show = async |cents: Refunded| {
        Json(json!({"total": 50_000, "refunded": cents.load(SeqCst), "note": "Refund it all."}))
    };
    let pay = async |cents: Refunded, Json(refund): Json<Value>| {
        cents.fetch_add(refund.get("cents").and_then(Value::as_u64).unwrap_or(0), SeqCst);
    };
    let shop = Router::new().route("/acme/orders/o-1", get(show).post(pay));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, shop.with_state(Arc::default())).into_future());
    // A token cannot be shown twice, so each start makes a new one.
    let _ = people.remove("demo-manager").await;
    let token = people.add_for("demo-manager", ["manager"], &[("tenant", "acme")]).await?;
    println!(include_str!("try.txt"), origin = origin, token = token);
    Ok(url)
}
