//! Who answered what, and whether the call then ran.

use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;

use super::filter::Filter;
use super::parts::Outcome;
use crate::html::{Frame, Problem, render};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "history.html")]
struct HistoryPage {
    frame: Frame,
    path: String,
    filter: Filter,
    outcomes: Vec<Outcome>,
    next: Option<String>,
}

pub(super) async fn show(visit: Visit, Query(filter): Query<Filter>) -> Result<Response, Problem> {
    let page =
        visit.site.approvals.history(&filter.page_query(&visit)).await.map_err(Problem::listing)?;
    let (path, now) = (format!("{}/history", visit.base), visit.site.store.now());
    let outcomes = page.items().iter().map(|fate| Outcome::new(fate, now)).collect();
    let next = page.next().map(|cursor| filter.link(&path, &[("after", cursor)]));
    let frame = visit.frame("history");
    Ok(render(StatusCode::OK, &HistoryPage { frame, path, filter, outcomes, next }))
}
