//! One `tools/call`: through the gate, to a handler or the server, and back as a result.

use std::sync::Arc;

use capcard::{Permit, Tool};
use rmcp::model::{CallToolResponse, ErrorData};

use super::gate::Gate;
use super::request::ToolRequest;
use super::response::{result, unanswered};
use crate::upstream::{Forwarded, Progress};
use crate::wire::Outbox;

impl Gate {
    pub(super) async fn call(
        &self,
        request: &ToolRequest<'_>,
        client: &Outbox,
    ) -> Result<CallToolResponse, ErrorData> {
        let permit = match request.unless_cancelled(self.admit(request)).await? {
            Ok(permit) => permit,
            Err(response) => return Ok(response),
        };
        let card = self.dispatcher.card();
        let tool = card.tool(permit.context().tool());
        let running = async {
            match &self.upstream {
                Some(_) => self.forward(permit, tool, request, client).await,
                None => Forwarded::Ended(permit.run().await, None),
            }
        };
        // A write that nobody waits for any more still holds its lock, and still has an outcome.
        let ended = if tool.is_none_or(Tool::writes) {
            running.await
        } else {
            request.unless_cancelled(running).await?
        };
        Ok(match ended {
            Forwarded::Ended(outcome, output) => result(&outcome, tool, output, request),
            Forwarded::Unanswered(why) => unanswered(tool.map_or("?", Tool::name), &why),
        }
        .into())
    }

    async fn forward(
        &self,
        permit: Permit,
        tool: Option<&Tool>,
        request: &ToolRequest<'_>,
        client: &Outbox,
    ) -> Forwarded {
        let Some((upstream, tool)) = self.upstream.as_ref().zip(tool) else {
            let gone = capcard::HandlerError::nothing_happened("it is no longer on the card");
            return Forwarded::Ended(permit.report(Err(gone.tell_model())).await, None);
        };
        let token = request.context.meta.get_progress_token();
        let progress = token.map(|token| Arc::new(Progress { token, client: client.clone() }));
        let card_files = if tool.writes() { self.card_paths() } else { Vec::new() };
        let cancelled = async {
            // A read is cancelled by being dropped.
            if !tool.writes() {
                std::future::pending::<()>().await;
            }
            request.context.ct.cancelled().await;
            // A shared server outlives its clients, so it can wait for the write's outcome.
            if self.is_shared && !request.was_cancelled() {
                std::future::pending::<()>().await;
            }
        };
        upstream.forward(permit, tool, &card_files, progress, cancelled).await
    }
}
