//! Gets a call its permit, asking the client's user where the card wants a person.

use capcard::internal::clip;
use capcard::{Answer, ApprovalError, Call, Outcome, Permit, Ticket};
use rmcp::model::CallToolResponse;

use super::gate::Gate;
use super::question::Reply;
use super::request::ToolRequest;
use super::response::{error, result};
use crate::log;

/// How often one call is asked about, if its asks keep changing.
const MAX_QUESTIONS: usize = 8;

impl Gate {
    /// The call's permit, or the response that says why there is none.
    pub(super) async fn admit(
        &self,
        request: &ToolRequest<'_>,
    ) -> Result<Permit, CallToolResponse> {
        let mut authorized = match self.elicitor.answered(request) {
            Some((ticket, reply)) => self.record_and_redeem(&ticket, reply, request).await?,
            None => {
                let call = Call::text(request.text).id(request.context.id.to_string());
                self.session().await.authorize(call).await
            }
        };
        for _ in 0..MAX_QUESTIONS {
            let Err(Outcome::Pending(ticket)) = &authorized else { break };
            let reply = if !self.elicitor.can_elicit(request) {
                Reply::CannotAsk
            } else if !request.is_stateless() {
                self.elicitor.ask_now(ticket, request).await
            } else if let Some(question) = self.elicitor.ask_later(ticket, request) {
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
    async fn cannot_ask(&self, ticket: &Ticket) -> CallToolResponse {
        let (tool, verdict) = (ticket.tool(), ticket.verdict());
        if self.elicitor.keeps_tickets {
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
        if !self.elicitor.keeps_tickets {
            let _ = self.dispatcher.approvals().void(ticket).await;
        }
    }
}
