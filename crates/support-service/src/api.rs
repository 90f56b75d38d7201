//! The HTTP API. A tenant's agent talks to its model, and sends each response here.

use std::{collections::HashMap, sync::Arc};

use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post, put};
use axum::{Json, Router, extract::Path, extract::State, response::Result};
use capcard::wire::{Provider, Reply, Turn, TurnOptions};
use capcard::{Dispatcher, Health, Observation, Outcome, SessionBuilder, SessionError, Trust};
use serde_json::{Value, json};

use crate::{Error, shop::Shop};

#[derive(serde::Deserialize)]
pub(crate) struct Tenant {
    name: String,
    currency: String,
    daily_cents: u64,
    shop_token: String,
}

pub(crate) fn read_tenants(file: &std::path::Path) -> Result<HashMap<String, Tenant>, Error> {
    let read = || Ok(serde_json::from_slice(&std::fs::read(file)?)?);
    read().map_err(|error: Error| format!("{}: {error}", file.display()).into())
}

pub(crate) struct Service {
    pub(crate) gate: Dispatcher,
    pub(crate) tenants: HashMap<String, Tenant>,
    pub(crate) client: reqwest::Client,
    pub(crate) shop: String,
}

impl Service {
    /// The API key alone says who the tenant is. Each tenant has its own names for chats.
    fn chat(&self, headers: &HeaderMap, id: &str) -> Result<SessionBuilder, StatusCode> {
        let key = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let tenant = key.and_then(|key| self.tenants.get(key.strip_prefix("Bearer ")?));
        let Tenant { name, currency, daily_cents, shop_token } =
            tenant.ok_or(StatusCode::UNAUTHORIZED)?;
        let facts = json!({"tenant": name, "currency": currency, "daily_cents": daily_cents});
        let chat = self.gate.session(format!("{name}/{id}"), Trust::Tracked);
        let (client, url) = (self.client.clone(), format!("{}/{name}", self.shop));
        Ok(chat.facts(facts).extension(Shop { client, url, token: shop_token.clone() }))
    }
}

pub(crate) fn routes(service: Service) -> Router {
    let metrics = || prometheus::TextEncoder.encode_to_string(&prometheus::gather());
    Router::new()
        .route("/chats/{chat}", put(open))
        .route("/chats/{chat}/turns/{number}", post(turn))
        .route("/chats/{chat}/tickets/{ticket}", post(redeem))
        .route("/health", get(health))
        .route("/metrics", get(async move || metrics().or(Err(StatusCode::INTERNAL_SERVER_ERROR))))
        .with_state(Arc::new(service))
}

type App = State<Arc<Service>>;

/// Opens a chat, and gives the tools to show its model.
async fn open(app: App, headers: HeaderMap, id: Path<String>) -> Result<Json<Value>> {
    let chat = app.chat(&headers, &id)?.open().await.map_err(status)?;
    let tools = chat.tools(Provider::OpenAi).await.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    Ok(Json(json!({"tools": tools})))
}

/// Runs the calls in a model's response. Sending a turn again repeats none of its writes.
async fn turn(
    app: App,
    headers: HeaderMap,
    Path((id, number)): Path<(String, u64)>,
    body: String,
) -> Result<Json<Value>> {
    let chat = app.chat(&headers, &id)?.resume().await.map_err(status)?;
    let turn = Turn::read(Provider::OpenAi, &body);
    let turn = turn.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    let options = TurnOptions::new().keys(format!("{id}/{number}"));
    let replies = chat.dispatch_all_with(&turn, &options).await;
    let calls: Vec<_> = replies.iter().filter_map(Reply::outcome).map(report).collect();
    Ok(Json(json!({"messages": replies.messages(), "calls": calls})))
}

async fn redeem(app: App, headers: HeaderMap, path: Path<(String, String)>) -> Result<Json<Value>> {
    let (id, ticket) = path.0;
    let chat = app.chat(&headers, &id)?.resume().await.map_err(status)?;
    Ok(Json(report(&chat.redeem(&ticket).await)))
}

async fn health(app: App) -> (StatusCode, Json<Health>) {
    let health = app.gate.health().await;
    let status = if health.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(health))
}

/// Leaves out the verdict's details, which are for the operator.
fn report(outcome: &Outcome) -> Value {
    let (verdict, ticket) = (outcome.verdict(), outcome.ticket().map(|ticket| ticket.id()));
    json!({"outcome": outcome.label(), "reason": verdict.reason(), "ticket": ticket,
        "unavailable": verdict.unavailable(), "for_model": outcome.for_model()})
}

fn status(error: SessionError) -> StatusCode {
    match error {
        SessionError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::NOT_FOUND,
    }
}

pub(crate) fn observer() -> Result<impl Fn(&Observation), Error> {
    let (name, labels) = ("capcard_call_seconds", ["tool", "outcome", "reason"]);
    let calls = prometheus::register_histogram_vec!(name, "Time to answer a call.", &labels)?;
    Ok(move |call: &Observation| {
        let reason = call.run_reason().unwrap_or(call.verdict().reason());
        let labels = [call.tool().unwrap_or(""), call.outcome(), reason];
        calls.with_label_values(&labels).observe(call.elapsed().as_secs_f64());
    })
}
