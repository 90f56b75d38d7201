//! One `tools/call`: through the gate, to a handler or the server, and back as a result.

use std::sync::Arc;

use capcard::{Outcome, Permit, Tool, reason};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
};
use rmcp::service::RequestContext;
use serde_json::Value;

use super::handler::Handler;
use super::request::CallText;
use crate::log;
use crate::upstream::{Output, Progress};

/// One request of the client's.
pub(super) struct Request<'a> {
    pub(super) params: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) text: &'a str,
}

impl Request<'_> {
    pub(super) fn is_stateless(&self) -> bool {
        self.context.protocol_version().is_some_and(|version| !version.has_initialize())
    }

    /// `work`, unless the client cancels the request or the server is stopped first.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, ErrorData> {
        let stopped = || ErrorData::internal_error("stopped; the call may have taken effect", None);
        self.context.ct.run_until_cancelled(work).await.ok_or_else(stopped)
    }
}

impl Handler {
    pub(super) async fn call(
        &self,
        params: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = context.extensions.get::<CallText>().map_or("", |text| &text.0);
        let request = Request { params, context, text };
        let permit = match request.unless_cancelled(self.gate.admit(&request)).await? {
            Ok(permit) => permit,
            Err(response) => return Ok(response),
        };
        let card = self.gate.dispatcher.card();
        let tool = card.tool(permit.context().tool());
        let (outcome, output) = match &self.gate.upstream {
            Some(_) => request.unless_cancelled(self.forward(permit, tool, &request)).await?,
            // Stopping a handler halfway through a write would only lose its outcome.
            None if tool.is_none_or(Tool::writes) => (permit.run().await, None),
            None => (request.unless_cancelled(permit.run()).await?, None),
        };
        Ok(result(&outcome, tool, output, &request).into())
    }

    async fn forward(
        &self,
        permit: Permit,
        tool: Option<&Tool>,
        request: &Request<'_>,
    ) -> (Outcome, Option<Output>) {
        let Some((upstream, tool)) = self.gate.upstream.as_ref().zip(tool) else {
            let gone = capcard::HandlerError::nothing_happened("it is no longer on the card");
            return (permit.report(Err(gone.tell_model())).await, None);
        };
        let token = request.context.meta.get_progress_token();
        let progress = token.map(|token| Arc::new(Progress { token, client: self.client.clone() }));
        let card_file = self.gate.card_file.as_ref().map(|file| file.path());
        upstream.forward(permit, tool, card_file, progress).await
    }
}

/// What the model is told of an outcome. `output` is the server's own rendering of it.
pub(super) fn result(
    outcome: &Outcome,
    tool: Option<&Tool>,
    output: Option<Output>,
    request: &Request<'_>,
) -> CallToolResult {
    tell_operator(outcome);
    let Outcome::Ran(run) = outcome else { return error(outcome.for_model()) };
    let has_schema = tool.and_then(Tool::result_schema).is_some();
    let (content, structured) = match (run.output(), output) {
        (Some(_), Some(output)) if !has_schema => (output.content, output.structured),
        // Under a schema both copies are made from the value that was checked.
        (Some(value), _) => {
            let structured = (has_schema || value.is_object()).then(|| value.clone());
            (vec![ContentBlock::text(outcome.for_model())], structured)
        }
        // A client that was given an output schema takes nothing else for a success.
        (None, _) if has_schema || run.error().is_some() => return error(outcome.for_model()),
        (None, _) => (vec![ContentBlock::text(outcome.for_model())], None),
    };
    let mut result = CallToolResult::success(content);
    result.structured_content = structured;
    if !request.is_stateless() && !result.content.is_empty() {
        result.structured_content.take_if(|value| !Value::is_object(value));
    }
    result
}

pub(super) fn error(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

/// One line for a call that did not simply run. It holds no argument and no output.
fn tell_operator(outcome: &Outcome) {
    let verdict = outcome.verdict();
    let tool = log::clip(verdict.tool().unwrap_or("?"), 128);
    match outcome {
        Outcome::Denied(_) | Outcome::Pending(_) => {
            let (label, reason, line) = (outcome.label(), verdict.reason(), verdict.line());
            // Other details may hold an argument's value.
            let why = verdict.details().find(|_| reason == reason::UNAVAILABLE);
            let why = why.map(|(_, why)| format!(": {why}")).unwrap_or_default();
            log::note(format_args!("{label} `{tool}`: {reason} (card line {line}){why}"));
        }
        Outcome::Unknown(_) => log::warn(format_args!("the outcome of `{tool}` is unknown")),
        Outcome::Ran(run) if run.reason() == Some(reason::BAD_RESULT) => {
            log::warn(format_args!("withheld the output of `{tool}`: {}", reason::BAD_RESULT));
        }
        Outcome::Ran(_) | Outcome::Failed(_) => {}
    }
}
