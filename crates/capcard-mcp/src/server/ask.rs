//! Puts a ticket's question to the client's user, in either era of the protocol.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use capcard::Ticket;
use capcard::internal::random_id;
use parking_lot::Mutex;
use rmcp::model::{InputRequest, InputRequiredResult, ServerRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;

use super::question::{Reply, question};
use super::request::ToolRequest;
use crate::runtime::Unanswered;

const OPEN_QUESTIONS: usize = 4096;
const QUESTION_KEY: &str = "approval";

pub(super) struct Elicitor {
    pub(super) may_elicit: bool,
    pub(super) keeps_tickets: bool,
    pub(super) limit: Duration,
    /// The questions that wait for an answer, oldest first.
    open: Mutex<VecDeque<OpenQuestion>>,
    hasher: RandomState,
}

/// A question that a stateless client may come back with the answer to. All that the client holds
/// is `state`, which is random: there is nothing in it to alter, and it is forgotten when used.
struct OpenQuestion {
    state: String,
    ticket: String,
    call: u64,
    asked: Instant,
}

impl Default for Elicitor {
    fn default() -> Self {
        Self {
            may_elicit: true,
            keeps_tickets: false,
            limit: Duration::from_mins(10),
            open: Mutex::default(),
            hasher: RandomState::new(),
        }
    }
}

impl Elicitor {
    pub(super) fn can_elicit(&self, request: &ToolRequest<'_>) -> bool {
        let elicitation = request.context.client_capabilities().and_then(|it| it.elicitation);
        self.may_elicit && elicitation.is_some_and(|it| it.supports_form())
    }

    /// Asks in the middle of the call, as the handshake revisions do.
    pub(super) async fn ask_now(&self, ticket: &Ticket, request: &ToolRequest<'_>) -> Reply {
        let peer = &request.context.peer;
        let asking = async {
            let question = ServerRequest::ElicitRequest(question(ticket)?);
            let sent = peer.send_cancellable_request(question, PeerRequestOptions::no_options());
            let sent = sent.await.ok()?;
            let mut unanswered = Unanswered::new(peer.clone(), sent.id.clone());
            let answer = sent.await_response().await;
            unanswered.forget();
            Some(Reply::read(&serde_json::to_value(answer.ok()?).ok()?))
        };
        match tokio::time::timeout(self.limit, asking).await {
            Ok(reply) => reply.unwrap_or(Reply::CannotAsk),
            Err(_) => Reply::Unanswered,
        }
    }

    /// Ends the call with the question, as 2026-07-28 does.
    pub(super) fn ask_later(
        &self,
        ticket: &Ticket,
        request: &ToolRequest<'_>,
    ) -> Option<InputRequiredResult> {
        let state = random_id().ok()?;
        let call = self.digest(request)?;
        let question = InputRequest::Elicitation(question(ticket)?);
        let mut open = self.open.lock();
        if open.len() >= OPEN_QUESTIONS {
            open.pop_front();
        }
        let (ticket, asked) = (ticket.id().to_owned(), Instant::now());
        open.push_back(OpenQuestion { state: state.clone(), ticket, call, asked });
        Some(InputRequiredResult::new(Some([(QUESTION_KEY.into(), question)].into()), Some(state)))
    }

    /// The ticket that this request answers, if it repeats the call that was asked about.
    pub(super) fn answered(&self, request: &ToolRequest<'_>) -> Option<(String, Reply)> {
        let state = request.params.request_state.as_ref()?;
        let answer = request.params.input_responses.as_ref()?.get(QUESTION_KEY)?;
        let call = self.digest(request)?;
        let mut open = self.open.lock();
        let position = open.iter().position(|it| it.state == *state && it.call == call)?;
        let question = open.remove(position).filter(|it| it.asked.elapsed() < self.limit)?;
        Some((question.ticket, Reply::read(answer)))
    }

    /// The digest only tells calls apart. What runs is the ticket's own copy of the arguments.
    fn digest(&self, request: &ToolRequest<'_>) -> Option<u64> {
        Some(self.hasher.hash_one(serde_json::from_str::<Value>(request.text).ok()?))
    }
}
