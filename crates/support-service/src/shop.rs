//! The tools and the lookup, which call the shop's API. They hold no permission logic.

use std::time::Instant;

use capcard::{Context, HandlerError, LookupContext};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

/// One tenant's account at the shop. A session carries it as an extension.
pub(crate) struct Shop {
    pub(crate) client: Client,
    pub(crate) url: String,
    pub(crate) token: String,
}

pub(crate) fn client() -> reqwest::Result<Client> {
    #[allow(deprecated, reason = "the other provider needs more than a C compiler to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()
}

/// The card's pattern for an order's id keeps it to one segment of the path.
fn order(shop: Option<&Shop>, method: Method, id: &str) -> Result<RequestBuilder, HandlerError> {
    let shop = shop.ok_or_else(|| HandlerError::nothing_happened("the session has no shop"))?;
    Ok(shop.client.request(method, format!("{}/orders/{id}", shop.url)).bearer_auth(&shop.token))
}

pub(crate) async fn find(id: String, cx: LookupContext) -> Result<Option<Value>, HandlerError> {
    match order(cx.extension(), Method::GET, &id)?.send().await? {
        response if response.status() == StatusCode::NOT_FOUND => Ok(None),
        response => Ok(response.error_for_status()?.json().await?),
    }
}

/// The model gets the very order that the card's rule has just read.
pub(crate) fn get_order(_: Value, cx: Context) -> Result<Option<Value>, HandlerError> {
    Ok(cx.fact("orders"))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Refund {
    pub(crate) order: String,
    pub(crate) cents: u32,
}

pub(crate) async fn refund(call: Refund, cx: Context) -> Result<String, HandlerError> {
    let (currency, key) = (cx.fact("currency"), cx.idempotency_key());
    let request = order(cx.extension(), Method::POST, &call.order)?
        .json(&json!({"cents": call.cents, "currency": currency, "key": key}))
        .timeout(cx.deadline().saturating_duration_since(Instant::now()).mul_f32(0.9));
    match request.send().await.map(|response| response.status()) {
        Ok(status) if status.is_success() => Ok(format!("Refunded {} cents.", call.cents)),
        Ok(code) if code.is_client_error() => Err(HandlerError::nothing_happened(code.as_str())),
        Err(error) if error.is_connect() => Err(HandlerError::nothing_happened(error)),
        answer => Err(HandlerError::unknown(format!("the shop gave {answer:?}"))),
    }
}
