//! Ends a call with a ticket's question, and reads the answer that comes with the next.

use std::time::{Duration, SystemTime};

use capcard::Ticket;
use rmcp::model::{InputRequest, InputRequiredResult};
use serde_json::Value;

use super::elicitor::OpenQuestion;
use super::gate::Gate;
use super::question::{Reply, question};
use super::request::ToolRequest;

const QUESTION_KEY: &str = "approval";

impl Gate {
    /// Ends the call with the question, as 2026-07-28 does.
    pub(super) fn ask_later(
        &self,
        ticket: &Ticket,
        request: &ToolRequest<'_>,
    ) -> Option<InputRequiredResult> {
        let question = InputRequest::Elicitation(question(ticket)?);
        let open =
            OpenQuestion { ticket: ticket.id().to_owned(), call: digest(request)?, asked: now() };
        // The answer to a shared server's question may come to another replica.
        let state = if self.is_shared { open.to_state() } else { self.elicitor.remember(open)? };
        Some(InputRequiredResult::new(Some([(QUESTION_KEY.into(), question)].into()), Some(state)))
    }

    /// The ticket that this request answers, if it repeats the call that was asked about.
    pub(super) async fn answered(&self, request: &ToolRequest<'_>) -> Option<(String, Reply)> {
        let state = request.params.request_state.as_ref()?;
        let answer = request.params.input_responses.as_ref()?.get(QUESTION_KEY)?;
        let call = digest(request)?;
        let question = if self.is_shared {
            self.own_question(state, request).await.filter(|it| it.call == call)?
        } else {
            self.elicitor.recall(state, &call)?
        };
        let is_in_time = now().saturating_sub(question.asked) < self.elicitor.limit;
        is_in_time.then(|| (question.ticket, Reply::read(answer)))
    }

    /// A client can write any state, so it counts only for a ticket that the client could have
    /// been asked about.
    async fn own_question(&self, state: &str, request: &ToolRequest<'_>) -> Option<OpenQuestion> {
        let question =
            OpenQuestion::from_state(state).filter(|_| self.elicitor.can_elicit(request))?;
        let ticket = self.dispatcher.approvals().get(&question.ticket).await.ok()?;
        let is_own =
            ticket.session() == request.session.id() && ticket.tool() == request.params.name;
        is_own.then_some(question)
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The digest only tells calls apart. What runs is the ticket's own copy of the arguments.
fn digest(request: &ToolRequest<'_>) -> Option<blake3::Hash> {
    let mut call = serde_json::from_str::<Value>(request.text).ok()?;
    call.sort_all_objects();
    Some(blake3::hash(call.to_string().as_bytes()))
}
