//! For operators: calls with an unknown outcome, suspensions and budgets.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use capcard::{CounterQuery, OperationsError, RecoveryError, Settlement};
use serde::Deserialize;

use crate::html::{Field, Frame, Problem, Text, Time, render};
use crate::site::Site;
use crate::visit::Visit;

/// How many unknown calls, and how many counters, a page shows.
const PAGE_SIZE: usize = 50;

/// A visit by someone with the role `operator`.
pub(super) struct Operator(Visit);

impl FromRequestParts<Arc<Site>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let visit = Visit::from_request_parts(parts, site).await?;
        if !visit.is_operator() {
            let message = if visit.approver.principal().is_empty() {
                "This needs the role operator, which you do not have."
            } else {
                "This covers the whole store, and you are registered for only a part of it."
            };
            return Err(
                Problem::new(StatusCode::FORBIDDEN, "For operators", message).into_response()
            );
        }
        Ok(Self(visit))
    }
}

#[derive(Template)]
#[template(path = "operations.html")]
struct OperationsPage {
    frame: Frame,
    alert: Option<Text>,
    calls: Vec<UnknownCall>,
    more_calls: usize,
    suspensions: Vec<Suspended>,
    counters: Vec<Counter>,
    next: Option<String>,
}

struct UnknownCall {
    id: String,
    tool: Text,
    card: Text,
    principal: Vec<Field>,
    session: Text,
    key: Text,
    started: Time,
    may_be_running: bool,
}

struct Suspended {
    /// As the store has it, for the form that lifts it.
    target: Target,
    card: Text,
    tool: Text,
    by: Text,
    since: Time,
}

struct Counter {
    card: Text,
    budget: Text,
    key: Text,
    spent: Text,
    max: Text,
    percent: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Position {
    after: Option<String>,
}

pub(super) async fn show(
    Operator(visit): Operator,
    Query(position): Query<Position>,
) -> Result<Response, Problem> {
    Ok(render(StatusCode::OK, &page(&visit, position.after.as_deref()).await?))
}

async fn page(visit: &Visit, after: Option<&str>) -> Result<OperationsPage, Problem> {
    let (site, now) = (&visit.site, visit.site.store.now());
    let mut query = CounterQuery::new().limit(PAGE_SIZE);
    if let Some(cursor) = after {
        query = query.after(cursor);
    }
    let open = site.recovery.list().await.map_err(Problem::store)?;
    let suspended = site.operations.suspensions().await.map_err(Problem::store)?;
    let budgets = site.operations.counters(&query).await.map_err(Problem::store)?;

    let calls = open.iter().take(PAGE_SIZE).map(|call| UnknownCall {
        id: call.id().to_owned(),
        tool: Text::short(call.tool()),
        card: Text::short(call.card()),
        principal: Field::principal(call.principal()),
        session: Text::short(call.session()),
        key: Text::line(call.idempotency_key()),
        started: Time::new(call.started(), now),
        may_be_running: call.may_be_running(),
    });
    let suspensions = suspended.iter().map(|it| Suspended {
        target: Target { card: it.card().to_owned(), tool: it.tool().to_owned() },
        card: Text::short(it.card()),
        tool: Text::short(it.tool()),
        by: Text::short(it.by()),
        since: Time::new(it.since(), now),
    });
    let counters = budgets.items().iter().map(|it| Counter {
        card: Text::short(it.card()),
        budget: Text::short(it.budget()),
        key: Text::short(it.key()),
        spent: Text::short(it.spent()),
        max: Text::short(it.max().unwrap_or_default()),
        percent: it.fullness().map(|fullness| (fullness * 100.0).round()),
    });
    Ok(OperationsPage {
        frame: visit.frame("operations"),
        alert: None,
        calls: calls.collect(),
        more_calls: open.len().saturating_sub(PAGE_SIZE),
        suspensions: suspensions.collect(),
        counters: counters.collect(),
        next: budgets.next().map(str::to_owned),
    })
}

fn done(visit: &Visit) -> Response {
    Redirect::to(&format!("{}/operations", visit.base)).into_response()
}

async fn refuse(visit: &Visit, status: StatusCode, why: &str) -> Result<Response, Problem> {
    let page = OperationsPage { alert: Some(Text::line(why)), ..page(visit, None).await? };
    Ok(render(status, &page))
}

#[derive(Deserialize)]
pub(super) struct SettleForm {
    call: String,
    outcome: Found,
    /// The operator knows that the call's process has died.
    #[serde(default)]
    stopped: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Found {
    Ran,
    Failed,
    NothingHappened,
}

pub(super) async fn settle(
    Operator(visit): Operator,
    Form(form): Form<SettleForm>,
) -> Result<Response, Problem> {
    let found = match form.outcome {
        Found::Ran => Settlement::Ran,
        Found::Failed => Settlement::Failed,
        Found::NothingHappened => Settlement::NothingHappened,
    };
    let mut recovery = visit.site.recovery.clone();
    if form.stopped {
        recovery = recovery.assume_stopped();
    }
    match recovery.settle(&form.call, found, visit.approver.name()).await {
        Ok(()) => Ok(done(&visit)),
        Err(RecoveryError::Store(error)) => Err(Problem::store(error)),
        Err(error) => refuse(&visit, StatusCode::CONFLICT, &error.to_string()).await,
    }
}

#[derive(Deserialize)]
pub(super) struct Target {
    card: String,
    tool: String,
}

pub(super) async fn suspend(
    Operator(visit): Operator,
    Form(target): Form<Target>,
) -> Result<Response, Problem> {
    let (card, tools) = (target.card.trim(), [target.tool.trim().to_owned()]);
    let result = visit.site.operations.suspend(card, &tools, visit.approver.name()).await;
    report(&visit, result.map(drop)).await
}

pub(super) async fn lift(
    Operator(visit): Operator,
    Form(Target { card, tool }): Form<Target>,
) -> Result<Response, Problem> {
    let result = visit.site.operations.lift(&card, &[tool], visit.approver.name()).await;
    report(&visit, result.map(drop)).await
}

async fn report(visit: &Visit, result: Result<(), OperationsError>) -> Result<Response, Problem> {
    match result {
        Ok(()) => Ok(done(visit)),
        Err(OperationsError::Store(error)) => Err(Problem::store(error)),
        Err(error) => refuse(visit, StatusCode::BAD_REQUEST, &error.to_string()).await,
    }
}
