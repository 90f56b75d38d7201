//! What an operation needs Python to do: look a key up, ask an approver, or run a handler.

use async_channel::Sender;
use capcard::{Answer, HandlerError, Ticket};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::approvals::AnswerFields;
use crate::json::Json;
use crate::permit::{Outcome, Permit};
use crate::process::Slot;
use crate::{operation, records};

enum Reply {
    Member(Value),
    Answer(Answer),
    Outcome(capcard::Outcome),
    Failure(String),
}

#[derive(IntoPyObject)]
enum Subject {
    Lookup(String, String, LookupContext),
    Ticket(Json),
    Permit(Permit),
}

/// Dropping it unanswered fails it.
#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Request {
    #[pyo3(get)]
    kind: &'static str,
    subject: Slot<Subject>,
    reply: Sender<Reply>,
}

fn ask(kind: &'static str, subject: Subject) -> impl Future<Output = Option<Reply>> + Send {
    let (reply, replied) = async_channel::bounded(1);
    operation::send(Request { kind, subject: Slot::new(subject), reply });
    async move { replied.recv().await.ok() }
}

fn failure(reply: Option<Reply>) -> HandlerError {
    match reply {
        Some(Reply::Failure(why)) => HandlerError::failed(why),
        _ => HandlerError::failed("it gave no answer"),
    }
}

pub(crate) async fn look_up(
    fact: String,
    key: String,
    context: capcard::LookupContext,
) -> Result<Option<Value>, HandlerError> {
    match ask("lookup", Subject::Lookup(fact, key, LookupContext(context))).await {
        Some(Reply::Member(Value::Null)) => Ok(None),
        Some(Reply::Member(member)) => Ok(Some(member)),
        other => Err(failure(other)),
    }
}

pub(crate) async fn approve(ticket: Ticket) -> Result<Answer, HandlerError> {
    match ask("approver", Subject::Ticket(Json(records::ticket(&ticket)))).await {
        Some(Reply::Answer(answer)) => Ok(answer),
        other => Err(failure(other)),
    }
}

pub(crate) async fn run(permit: capcard::Permit) -> capcard::Outcome {
    match ask("handler", Subject::Permit(permit.into())).await {
        Some(Reply::Outcome(outcome)) => outcome,
        // Python gives no outcome only if it is about to close the operation.
        _ => std::future::pending().await,
    }
}

#[pymethods]
impl Request {
    /// A lookup's fact, key and context; a ticket; or a permit. It is given once.
    fn subject(&self) -> Option<Subject> {
        self.subject.take()
    }

    fn found(&self, member: Json) {
        let _ = self.reply.try_send(Reply::Member(member.0));
    }

    fn answered(&self, answer: AnswerFields) {
        let _ = self.reply.try_send(Reply::Answer(answer.into()));
    }

    fn ended(&self, outcome: &Outcome) {
        let _ = self.reply.try_send(Reply::Outcome(outcome.0.clone()));
    }

    fn failed(&self, why: String) {
        let _ = self.reply.try_send(Reply::Failure(why));
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct LookupContext(capcard::LookupContext);

#[pymethods]
impl LookupContext {
    fn session_id(&self) -> &str {
        self.0.session_id()
    }

    fn principal(&self) -> Json {
        Json(json!(self.0.principal()))
    }

    fn fact(&self, name: &str) -> Option<Json> {
        self.0.fact(name).map(Json)
    }
}
