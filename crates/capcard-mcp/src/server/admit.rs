//! Gets a call its permit, asking the client's user where the card wants a person.

use capcard::internal::clip;
use capcard::{Answer, ApprovalError, Call, Decision, Outcome, Permit, Ticket, Tool};
use rmcp::model::CallToolResponse;

use super::gate::Gate;
use super::question::Reply;
use super::request::ToolRequest;
use super::response::{error, not_forwarded, result};
use crate::log;

/// How often one call is asked about, if its asks keep changing.
const MAX_QUESTIONS: usize = 8;

/// A client's user has no name, so their approval would count toward nothing.
fn needs_only_named_people(ticket: &Ticket) -> bool {
    ticket.requirements().iter().all(|it| it.is_met() || it.needs_name())
}

impl Gate {
    /// The call's permit, or the response that says why there is none.
    pub(super) async fn admit(
        &self,
        request: &ToolRequest<'_>,
    ) -> Result<Permit, CallToolResponse> {
        self.reopen_upstream(request).await?;
        let mut authorized = match self.answered(request).await {
            Some((ticket, reply)) => self.record_and_redeem(&ticket, reply, request).await?,
            None => {
                let session = self.narrowed(request.session).await;
                session.authorize(self.call_of(request)).await
            }
        };
        for _ in 0..MAX_QUESTIONS {
            let Err(Outcome::Pending(ticket)) = &authorized else { break };
            self.check_worth_asking(ticket).await?;
            let reply = if !self.elicitor.can_elicit(request) || needs_only_named_people(ticket) {
                Reply::CannotAsk
            } else if !request.is_stateless() {
                tokio::select! {
                    reply = self.elicitor.ask_now(ticket, request) => reply,
                    () = self.closing() => Reply::Unanswered,
                }
            } else if let Some(question) = self.ask_later(ticket, request) {
                return Err(question.into());
            } else {
                Reply::CannotAsk
            };
            if reply == Reply::CannotAsk {
                return Err(self.cannot_ask(ticket).await);
            }
            authorized = self.record_and_redeem(ticket.id(), reply, request).await?;
        }
        authorized.map_err(|outcome| {
            let card = self.dispatcher.card();
            let tool = outcome.verdict().tool().and_then(|name| card.tool(name));
            result(&outcome, tool, None, request).into()
        })
    }

    fn call_of<'a>(&self, request: &ToolRequest<'a>) -> Call<'a> {
        let call = Call::text(request.text).id(request.context.id.to_string());
        // A read gets no key, since a repeat under a key has no output.
        let is_write =
            || self.dispatcher.card().tool(&request.params.name).is_some_and(Tool::writes);
        match &request.key {
            Some(key) if is_write() => call.idempotency_key(key),
            _ => call,
        }
    }

    /// Starts a server that has ended before the call is decided, so that it is decided on the
    /// server's present tools, and no approval is spent on a server that is not there.
    async fn reopen_upstream(&self, request: &ToolRequest<'_>) -> Result<(), CallToolResponse> {
        let Some(upstream) = self.upstream.as_ref().filter(|it| !it.is_open()) else {
            return Ok(());
        };
        // A call that the card refuses starts nothing, and is recorded as refused.
        self.reload_if_changed().await;
        let verdict = request.session.check(Call::text(request.text)).await;
        if verdict.decision() == Decision::Deny {
            return Ok(());
        }
        upstream.reopen().await.map_err(|why| not_forwarded(&request.params.name, &why).into())
    }

    /// Voids a ticket whose call would not be forwarded, before anybody is asked about it.
    async fn check_worth_asking(&self, ticket: &Ticket) -> Result<(), CallToolResponse> {
        let Some(upstream) = &self.upstream else { return Ok(()) };
        let card_files = self.card_paths();
        let Err(why) = upstream.check_forwardable(&self.dispatcher, ticket, &card_files).await
        else {
            return Ok(());
        };
        // If this fails, the call is still checked again when its ticket is redeemed.
        let _ = self.dispatcher.approvals().void(ticket.id()).await;
        Err(not_forwarded(ticket.tool(), &why).into())
    }

    /// Records the user's answer and redeems the ticket, which checks the call afresh.
    async fn record_and_redeem(
        &self,
        ticket: &str,
        reply: Reply,
        request: &ToolRequest<'_>,
    ) -> Result<Result<Permit, Outcome>, CallToolResponse> {
        let client = request.context.client_info().map(|client| client.name);
        let by = format!("the user of {}", clip(client.as_deref().unwrap_or("an MCP client"), 80));
        let answer = match reply {
            Reply::Yes => Answer::approve(by).without_name(),
            Reply::No => Answer::reject(by).without_name(),
            Reply::Blank => {
                self.withdraw(ticket).await;
                let why = "The client accepted the question without a true or false `approve`, so \
                           nobody has said yes or no. If it cannot show forms, start this server \
                           with --no-elicitation and --store, and answer with `capcard approvals`.";
                log::warn(why);
                return Err(error(format!("Not run (approval_required). {why}")).into());
            }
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
        let session = self.narrowed(request.session).await;
        Ok(session.authorize_ticket(ticket).await)
    }

    /// The response to a call that the client cannot ask about.
    async fn cannot_ask(&self, ticket: &Ticket) -> CallToolResponse {
        let (tool, verdict) = (ticket.tool(), ticket.verdict());
        if self.elicitor.keeps_tickets {
            log::note(format_args!("`{tool}` waits for an answer from `capcard approvals`"));
            let waiting = Outcome::Pending(ticket.clone()).for_model();
            return error(format!("{waiting} Try it again later.")).into();
        }
        self.withdraw(ticket.id()).await;
        let advice = if needs_only_named_people(ticket) {
            "It needs named approvers, so start this server with --store and answer with `capcard approvals`."
        } else {
            "To enable approvals, use an MCP client that supports elicitation, or start \
                      this server with --store and answer with `capcard approvals` (not in a dry run)."
        };
        log::warn(format_args!("`{tool}` needs approval, and nobody can be asked. {advice}"));
        let (reason, message) = (verdict.reason(), verdict.message());
        error(format!(
            "Refused ({reason}). {message} Nobody can be asked, so do not retry. {advice}"
        ))
        .into()
    }

    /// Frees a ticket that nobody else could answer. If that fails it still grants nothing.
    async fn withdraw(&self, ticket: &str) {
        if !self.elicitor.keeps_tickets {
            let _ = self.dispatcher.approvals().void(ticket).await;
        }
    }
}
