//! One `tools/call`: through the gate, to a handler or the server, and back as a result.

use std::sync::Arc;

use capcard::{Outcome, Permit, Tool};
use rmcp::model::{CallToolResponse, ErrorData};

use super::gate::Gate;
use super::request::ToolRequest;
use super::response::result;
use crate::upstream::{Output, Progress};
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
        let (outcome, output) = match &self.upstream {
            Some(_) => {
                request.unless_cancelled(self.forward(permit, tool, request, client)).await?
            }
            // Stopping a handler halfway through a write would only lose its outcome.
            None if tool.is_none_or(Tool::writes) => (permit.run().await, None),
            None => (request.unless_cancelled(permit.run()).await?, None),
        };
        Ok(result(&outcome, tool, output, request).into())
    }

    async fn forward(
        &self,
        permit: Permit,
        tool: Option<&Tool>,
        request: &ToolRequest<'_>,
        client: &Outbox,
    ) -> (Outcome, Option<Output>) {
        let Some((upstream, tool)) = self.upstream.as_ref().zip(tool) else {
            let gone = capcard::HandlerError::nothing_happened("it is no longer on the card");
            return (permit.report(Err(gone.tell_model())).await, None);
        };
        let token = request.context.meta.get_progress_token();
        let progress = token.map(|token| Arc::new(Progress { token, client: client.clone() }));
        let card_file = self.card_file.as_ref().map(|file| file.path());
        upstream.forward(permit, tool, card_file, progress).await
    }
}
