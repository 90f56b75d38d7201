//! One request in full, and the answer to it.

use std::time::SystemTime;

use askama::Template;
use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use capcard::{Answer, ApprovalError, FateState, Ticket, TicketState};
use serde::Deserialize;

use super::filter::PAGE_SIZE;
use super::parts::{Outcome, Overview, Reply, describe};
use crate::html::{Field, Frame, Problem, Text, Time, render};
use crate::visit::Visit;

const MAX_COMMENT_CHARACTERS: usize = 2_000;

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage {
    frame: Frame,
    request: Request,
    refusal: Option<Refusal>,
    /// How many other requests this approver can answer, if any, such as "3" or "24+".
    also_waiting: Option<String>,
}

/// A request whose arguments have been erased.
#[derive(Template)]
#[template(path = "closed.html")]
struct ClosedPage {
    frame: Frame,
    tool: Text,
    card: Text,
    principal: Vec<Field>,
    created: Time,
    tone: &'static str,
    meaning: &'static str,
    replies: Vec<Reply>,
    refusal: Option<Refusal>,
}

/// An answer that was not stored.
struct Refusal {
    status: StatusCode,
    reason: Text,
    comment: String,
}

struct Request {
    overview: Overview,
    session: Text,
    asks: Vec<Ask>,
    arguments: Vec<Field>,
    /// The values that the summary cuts short.
    long_summary: Vec<Field>,
    replies: Vec<Reply>,
    is_approved: bool,
    has_my_approval: bool,
    why_not_approve: Option<Text>,
    may_reject: bool,
}

struct Ask {
    message: Text,
    reason: Text,
    place: Text,
    values: Vec<Field>,
    progress: Text,
    is_met: bool,
}

impl Request {
    fn new(ticket: &Ticket, visit: &Visit, now: SystemTime) -> Self {
        let (name, roles) = (visit.approver.name(), visit.approver.roles());
        let asks = ticket.asks().iter().zip(ticket.requirements()).map(|(ask, needed)| Ask {
            message: Text::line(ask.message()),
            reason: Text::short(ask.reason()),
            place: Text::line(&format!("{}, line {}", ask.file().unwrap_or("card"), ask.line())),
            values: ask.details().map(Field::whole).collect(),
            progress: Text::line(&needed.to_string()),
            is_met: needed.is_met(),
        });
        let members = ticket.arguments().as_object().into_iter().flatten();
        let mut arguments: Vec<_> =
            members.map(|(name, value)| Field::argument(name, value)).collect();
        // A long text must not bury the amount that comes after it.
        arguments.sort_by_key(|argument| argument.value.is_long());
        let votes = ticket.votes();
        let replies = votes.iter().map(|vote| Reply {
            by: Text::short(vote.by()),
            approves: true,
            comment: vote.comment().map(Text::lines),
            at: Time::new(vote.at(), now),
        });
        let why_not_approve = ticket.check_approval(name, roles).err();
        Self {
            overview: Overview::new(ticket, now),
            session: Text::short(ticket.session()),
            asks: asks.collect(),
            arguments,
            long_summary: ticket.summary().filter(Field::is_cut).map(Field::whole).collect(),
            replies: replies.collect(),
            is_approved: ticket.state() == TicketState::Approved,
            has_my_approval: votes.iter().any(|vote| vote.by() == name),
            why_not_approve: why_not_approve.map(|why| Text::line(&why.to_string())),
            may_reject: ticket.check_rejection(name, roles).is_ok(),
        }
    }

    fn may_approve(&self) -> bool {
        !self.is_approved && self.why_not_approve.is_none()
    }
}

pub(super) async fn show(visit: Visit, Path(id): Path<String>) -> Result<Response, Problem> {
    page(&visit, ticket_id(&id)?, None).await
}

/// An id goes into a store's key and a `Location`, so nothing else is taken for one.
fn ticket_id(text: &str) -> Result<&str, Problem> {
    let is_id = text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_id { Ok(text) } else { Err(no_such_request()) }
}

fn no_such_request() -> Problem {
    let message = "It never existed, or it ended so long ago that nothing of it is kept.";
    Problem::new(StatusCode::NOT_FOUND, "No such request", message)
}

async fn page(visit: &Visit, id: &str, refusal: Option<Refusal>) -> Result<Response, Problem> {
    let (approvals, now) = (&visit.site.approvals, visit.site.store.now());
    let status = refusal.as_ref().map_or(StatusCode::OK, |refusal| refusal.status);
    let frame = visit.frame("");
    let ticket = match approvals.get(id).await {
        Ok(ticket) => Some(ticket),
        Err(ApprovalError::Unknown) => None,
        Err(error) => return Err(Problem::store(error)),
    };
    // Another tenant's request looks like one that never existed.
    let ticket = ticket.filter(|ticket| visit.approver.answers_for(ticket.principal()));
    let is_open = |it: &&Ticket| matches!(it.state(), TicketState::Pending | TicketState::Approved);
    if let Some(ticket) = ticket.as_ref().filter(is_open) {
        let also_waiting = count_others(visit, id).await?;
        let request = Request::new(ticket, visit, now);
        return Ok(render(status, &RequestPage { frame, request, refusal, also_waiting }));
    }

    let fate = approvals.fate(id).await.map_err(Problem::store)?;
    let closed = match (fate.filter(|fate| visit.approver.answers_for(fate.principal())), ticket) {
        (Some(fate), _) => {
            let Outcome { tool, card, principal, created, tone, meaning, replies, .. } =
                Outcome::new(&fate, now);
            ClosedPage { frame, tool, card, principal, created, tone, meaning, replies, refusal }
        }
        // Release 0.1 kept no history.
        (None, Some(ticket)) => {
            let is_rejected = ticket.state() == TicketState::Rejected;
            let (tone, meaning) =
                describe(if is_rejected { FateState::Rejected } else { FateState::Expired });
            let Overview { tool, card, principal, created, .. } = Overview::new(&ticket, now);
            let replies = Vec::new();
            ClosedPage { frame, tool, card, principal, created, tone, meaning, replies, refusal }
        }
        (None, None) => return Err(no_such_request()),
    };
    Ok(render(status, &closed))
}

async fn count_others(visit: &Visit, id: &str) -> Result<Option<String>, Problem> {
    let (name, roles) = (visit.approver.name(), visit.approver.roles());
    let query = visit.tickets().limit(PAGE_SIZE).answerable_by(name, roles);
    let page = visit.site.approvals.inbox(&query).await.map_err(Problem::store)?;
    let count = page.items().iter().filter(|ticket| ticket.id() != id).count();
    let more = if page.next().is_some() { "+" } else { "" };
    Ok((count > 0).then(|| format!("{count}{more}")))
}

#[derive(Deserialize)]
pub(super) struct AnswerForm {
    answer: Choice,
    #[serde(default)]
    comment: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Approve,
    Reject,
}

/// What follows a stored answer is read back from the store, so no address can claim one.
pub(super) async fn answer(
    visit: Visit,
    Path(id): Path<String>,
    Form(form): Form<AnswerForm>,
) -> Result<Response, Problem> {
    let id = ticket_id(&id)?;
    // A browser sends a line break as CRLF.
    let comment = form.comment.trim().replace("\r\n", "\n");
    let response = match store_answer(&visit, id, form.answer, &comment).await {
        Ok(None) => Ok(Redirect::to(&format!("{}/tickets/{id}", visit.base)).into_response()),
        Ok(refusal) => page(&visit, id, refusal).await,
        Err(problem) => Err(problem),
    };
    response.map_err(|problem| problem.with_comment(&comment))
}

async fn store_answer(
    visit: &Visit,
    id: &str,
    choice: Choice,
    comment: &str,
) -> Result<Option<Refusal>, Problem> {
    let refuse = |status, reason: &str| {
        Ok(Some(Refusal { status, reason: Text::line(reason), comment: comment.to_owned() }))
    };
    if comment.chars().count() > MAX_COMMENT_CHARACTERS {
        return refuse(StatusCode::BAD_REQUEST, "A comment can have 2,000 characters at most.");
    }
    if choice == Choice::Reject && comment.is_empty() {
        return refuse(StatusCode::BAD_REQUEST, "Write a comment that says why you reject it.");
    }
    let mut answer = match choice {
        Choice::Approve => Answer::approve(visit.approver.name()),
        Choice::Reject => Answer::reject(visit.approver.name()),
    };
    if !comment.is_empty() {
        answer = answer.comment(comment);
    }
    match visit.site.approvals.answer(id, answer.signed_in_as(&visit.approver)).await {
        Ok(_) => Ok(None),
        Err(ApprovalError::Refused(why)) => refuse(StatusCode::FORBIDDEN, &why.to_string()),
        Err(ApprovalError::Expired) => refuse(StatusCode::GONE, "The request has expired."),
        Err(ApprovalError::Answered(state)) => {
            refuse(StatusCode::CONFLICT, &format!("The request was already {state}."))
        }
        Err(ApprovalError::Unknown) => {
            refuse(StatusCode::CONFLICT, "The request had already ended.")
        }
        Err(error) => Err(Problem::store(error)),
    }
}
