//! Puts a ticket's question to the client's user, in either era of the protocol.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use capcard::Ticket;
use capcard::internal::random_id;
use parking_lot::Mutex;
use rmcp::model::{InputRequest, InputRequiredResult, ServerRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;

use super::gate::Gate;
use super::question::{Reply, question};
use super::request::ToolRequest;
use crate::runtime::Unanswered;

const OPEN_QUESTIONS: usize = 4096;
const QUESTION_KEY: &str = "approval";

pub(super) struct Elicitor {
    may_elicit: bool,
    pub(super) keeps_tickets: bool,
    limit: Duration,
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
struct OpenQuestion {
    ticket: String,
    call: blake3::Hash,
    /// Since the Unix epoch.
    asked: Duration,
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
    fn remember(&self, question: OpenQuestion) -> Option<String> {
        let (state, mut open) = (random_id().ok()?, self.open.lock());
        if open.len() >= OPEN_QUESTIONS {
            open.pop_front();
        }
        open.push_back((state.clone(), question));
        Some(state)
    }

    fn recall(&self, state: &str, call: &blake3::Hash) -> Option<OpenQuestion> {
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

impl OpenQuestion {
    fn to_state(&self) -> String {
        format!("{}.{}.{}", self.call, self.asked.as_millis(), self.ticket)
    }

    fn from_state(state: &str) -> Option<Self> {
        let (call, rest) = state.split_once('.')?;
        let (asked, ticket) = rest.split_once('.')?;
        let asked = Duration::from_millis(asked.parse().ok()?);
        Some(Self { ticket: ticket.to_owned(), call: call.parse().ok()?, asked })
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
