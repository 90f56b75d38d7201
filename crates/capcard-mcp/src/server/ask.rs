//! Gets a call its permit, asking the client's user where the card wants a person.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use capcard::{Answer, ApprovalError, Call, Outcome, Permit, Ticket};
use rmcp::model::{CallToolResponse, InputRequest, InputRequiredResult, ServerRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;

use super::call::{Request, error, result};
use super::gate::Gate;
use super::question::{Reply, question};
use crate::log;
use crate::runtime::{Unanswered, random_id};

/// How often one call is asked about, if its asks keep changing.
const ROUNDS: usize = 8;
const OPEN_QUESTIONS: usize = 4096;
const QUESTION_KEY: &str = "approval";

pub(super) struct Asking {
    pub(super) may_elicit: bool,
    pub(super) keeps_tickets: bool,
    pub(super) limit: Duration,
    /// Oldest first.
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

impl Default for Asking {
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

impl Asking {
    fn can_elicit(&self, request: &Request<'_>) -> bool {
        let elicitation = request.context.client_capabilities().and_then(|it| it.elicitation);
        self.may_elicit && elicitation.is_some_and(|it| it.supports_form())
    }

    /// Asks in the middle of the call, as the handshake revisions do.
    async fn ask_now(&self, ticket: &Ticket, request: &Request<'_>) -> Reply {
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
    fn ask_later(&self, ticket: &Ticket, request: &Request<'_>) -> Option<InputRequiredResult> {
        let (state, call) = (random_id().ok()?, self.digest(request)?);
        let question = InputRequest::Elicitation(question(ticket)?);
        let mut open = self.open();
        if open.len() >= OPEN_QUESTIONS {
            open.pop_front();
        }
        let (ticket, asked) = (ticket.id().to_owned(), Instant::now());
        open.push_back(OpenQuestion { state: state.clone(), ticket, call, asked });
        Some(InputRequiredResult::new(Some([(QUESTION_KEY.into(), question)].into()), Some(state)))
    }

    /// The ticket that this request answers, if it repeats the call that was asked about.
    fn answered(&self, request: &Request<'_>) -> Option<(String, Reply)> {
        let state = request.params.request_state.as_ref()?;
        let answer = request.params.input_responses.as_ref()?.get(QUESTION_KEY)?;
        let (call, mut open) = (self.digest(request)?, self.open());
        let position = open.iter().position(|it| it.state == *state && it.call == call)?;
        let question = open.remove(position).filter(|it| it.asked.elapsed() < self.limit)?;
        Some((question.ticket, Reply::read(answer)))
    }

    /// It only tells calls apart. What runs is the ticket's own copy of the arguments.
    fn digest(&self, request: &Request<'_>) -> Option<u64> {
        Some(self.hasher.hash_one(serde_json::from_str::<Value>(request.text).ok()?))
    }

    fn open(&self) -> MutexGuard<'_, VecDeque<OpenQuestion>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Passed = Result<Permit, Outcome>;

impl Gate {
    /// The call's permit, or the response that says why there is none.
    pub(super) async fn admit(&self, request: &Request<'_>) -> Result<Permit, CallToolResponse> {
        let mut passed = match self.asking.answered(request) {
            Some((ticket, reply)) => self.settle(&ticket, reply, request).await?,
            None => {
                let call = Call::text(request.text).id(request.context.id.to_string());
                self.session().await.authorize(call).await
            }
        };
        for _ in 0..ROUNDS {
            let Err(Outcome::Pending(ticket)) = &passed else { break };
            let reply = if !self.asking.can_elicit(request) {
                Reply::CannotAsk
            } else if !request.is_stateless() {
                self.asking.ask_now(ticket, request).await
            } else if let Some(question) = self.asking.ask_later(ticket, request) {
                return Err(question.into());
            } else {
                Reply::CannotAsk
            };
            if reply == Reply::CannotAsk {
                return Err(self.leave(ticket).await);
            }
            passed = self.settle(ticket.id(), reply, request).await?;
        }
        passed.map_err(|outcome| {
            let card = self.dispatcher.card();
            let tool = outcome.verdict().tool().and_then(|name| card.tool(name));
            result(&outcome, tool, None, request).into()
        })
    }

    /// Records the user's answer and redeems the ticket, which checks the call afresh.
    async fn settle(
        &self,
        ticket: &str,
        reply: Reply,
        request: &Request<'_>,
    ) -> Result<Passed, CallToolResponse> {
        let client = request.context.client_info().map(|client| client.name);
        let by =
            format!("the user of {}", log::clip(client.as_deref().unwrap_or("an MCP client"), 80));
        let answer = match reply {
            Reply::Yes => Answer::approve(by),
            Reply::No => Answer::reject(by),
            Reply::Unanswered | Reply::CannotAsk => {
                self.withdraw(ticket).await;
                let text =
                    "Not run (approval_required). The user was asked, and did not approve it.";
                return Err(error(text.into()).into());
            }
        };
        // In any other failure the ticket is gone or answered, which redeeming reports.
        if let Err(ApprovalError::Store(why)) =
            self.dispatcher.approvals().answer(ticket, answer).await
        {
            log::warn(format_args!("cannot record an answer: {why}"));
            let text = "Refused (unavailable). The user's answer could not be recorded.";
            return Err(error(text.into()).into());
        }
        let session = self.session().await;
        Ok(session.authorize_ticket(ticket).await)
    }

    /// The response to a call that the client cannot ask about.
    async fn leave(&self, ticket: &Ticket) -> CallToolResponse {
        let (tool, verdict) = (ticket.tool(), ticket.verdict());
        if self.asking.keeps_tickets {
            log::note(format_args!("`{tool}` waits for an answer from `capcard approvals`"));
            let waiting = Outcome::Pending(ticket.clone()).for_model();
            return error(format!("{waiting} Try it again later.")).into();
        }
        self.withdraw(ticket.id()).await;
        let advice = "To enable approvals, use an MCP client that supports elicitation, or start \
                      this server with --store and answer with `capcard approvals` (not in a dry run).";
        log::warn(format_args!("`{tool}` needs approval, and nobody can be asked. {advice}"));
        let (reason, message) = (verdict.reason(), verdict.message());
        error(format!(
            "Refused ({reason}). {message} Nobody can be asked, so do not retry. {advice}"
        ))
        .into()
    }

    /// Frees a ticket that nobody else could answer. If that fails it still grants nothing.
    async fn withdraw(&self, ticket: &str) {
        if !self.asking.keeps_tickets {
            let _ = self.dispatcher.approvals().void(ticket).await;
        }
    }
}
