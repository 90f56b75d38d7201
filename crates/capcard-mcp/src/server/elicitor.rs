//! Asks the client's user in the middle of a call, and keeps the questions that are open.

use std::collections::VecDeque;
use std::time::Duration;

use capcard::Ticket;
use capcard::internal::random_id;
use parking_lot::Mutex;
use rmcp::model::ServerRequest;
use rmcp::service::PeerRequestOptions;

use super::question::{Reply, question};
use super::request::ToolRequest;
use crate::runtime::Unanswered;

const OPEN_QUESTIONS: usize = 4096;

pub(super) struct Elicitor {
    may_elicit: bool,
    pub(super) keeps_tickets: bool,
    pub(super) limit: Duration,
    /// The questions that wait for an answer, oldest first, each under a random state: there is
    /// nothing in it for the client to alter, and it is forgotten when used.
    open: Mutex<VecDeque<(String, OpenQuestion)>>,
}

/// What the host has said about asking.
#[derive(Default)]
pub(super) struct AskOptions {
    pub(super) may_elicit: Option<bool>,
    pub(super) keeps_tickets: Option<bool>,
    pub(super) limit: Option<Duration>,
}

/// A question that a stateless client may come back with the answer to.
pub(super) struct OpenQuestion {
    pub(super) ticket: String,
    pub(super) call: blake3::Hash,
    /// Since the Unix epoch.
    pub(super) asked: Duration,
}

impl Elicitor {
    /// A shared server's clients are not its operators, so by default they approve nothing.
    pub(super) fn new(options: &AskOptions, is_shared: bool) -> Self {
        Self {
            may_elicit: options.may_elicit.unwrap_or(!is_shared),
            keeps_tickets: options.keeps_tickets.unwrap_or(is_shared),
            limit: options.limit.unwrap_or(Duration::from_mins(10)),
            open: Mutex::default(),
        }
    }

    /// The state under which the question is kept.
    pub(super) fn remember(&self, question: OpenQuestion) -> Option<String> {
        let (state, mut open) = (random_id().ok()?, self.open.lock());
        if open.len() >= OPEN_QUESTIONS {
            open.pop_front();
        }
        open.push_back((state.clone(), question));
        Some(state)
    }

    pub(super) fn recall(&self, state: &str, call: &blake3::Hash) -> Option<OpenQuestion> {
        let mut open = self.open.lock();
        let position = open.iter().position(|(key, it)| key == state && it.call == *call)?;
        open.remove(position).map(|(_, question)| question)
    }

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
}

impl OpenQuestion {
    pub(super) fn to_state(&self) -> String {
        format!("{}.{}.{}", self.call, self.asked.as_millis(), self.ticket)
    }

    pub(super) fn from_state(state: &str) -> Option<Self> {
        let (call, rest) = state.split_once('.')?;
        let (asked, ticket) = rest.split_once('.')?;
        let asked = Duration::from_millis(asked.parse().ok()?);
        Some(Self { ticket: ticket.to_owned(), call: call.parse().ok()?, asked })
    }
}
