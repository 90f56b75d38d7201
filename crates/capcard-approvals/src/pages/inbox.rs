//! The waiting requests: first those that this approver can answer, then the rest.

use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use capcard::{Page, Ticket};

use super::filter::Filter;
use super::parts::Overview;
use crate::html::{Frame, Problem, render};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage {
    frame: Frame,
    path: String,
    filter: Filter,
    mine: Vec<Overview>,
    others: Vec<Overview>,
    next: Option<String>,
}

pub(super) async fn show(visit: Visit, Query(filter): Query<Filter>) -> Result<Response, Problem> {
    let (name, roles) = (visit.approver.name(), visit.approver.roles());
    let (approvals, now) = (&visit.site.approvals, visit.site.store.now());
    let path = visit.base.home().to_owned();
    let overviews = |page: &Page<Ticket>| -> Vec<Overview> {
        page.items().iter().map(|ticket| Overview::new(ticket, now)).collect()
    };

    let (mut mine, mut others, mut next) = (Vec::new(), Vec::new(), None);
    if !filter.others {
        let query = filter.page_query(&visit).answerable_by(name, roles);
        let page = approvals.inbox(&query).await.map_err(Problem::listing)?;
        mine = overviews(&page);
        next = page.next().map(|cursor| filter.link(&path, &[("after", cursor)]));
    }
    if next.is_none() {
        let query = if filter.others { filter.page_query(&visit) } else { filter.query(&visit) };
        let query = query.not_answerable_by(name, roles);
        let page = approvals.inbox(&query).await.map_err(Problem::listing)?;
        others = overviews(&page);
        next = page.next().map(|it| filter.link(&path, &[("others", "true"), ("after", it)]));
    }
    let frame = visit.frame("inbox");
    Ok(render(StatusCode::OK, &InboxPage { frame, path, filter, mine, others, next }))
}
