//! What the client and the operator are told of a call's outcome.

use capcard::internal::clip;
use capcard::{Outcome, Tool, reason};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

use super::request::ToolRequest;
use crate::log;
use crate::upstream::Output;

/// What the model is told of an outcome. `output` is the server's own rendering of it.
pub(super) fn result(
    outcome: &Outcome,
    tool: Option<&Tool>,
    output: Option<Output>,
    request: &ToolRequest<'_>,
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

/// What the model is told of a write that may still be running, and so has no outcome yet.
pub(super) fn unanswered(tool: &str, why: &str) -> CallToolResult {
    log::warn(format_args!("the outcome of `{tool}` is unknown"));
    error(format!(
        "The tool started, but whether it took effect is not known. Do not repeat the call; tell \
         the user. It said: {why}"
    ))
}

pub(super) fn error(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

/// Logs one line for a call that did not simply run. It holds no argument and no output.
fn tell_operator(outcome: &Outcome) {
    let verdict = outcome.verdict();
    let tool = clip(verdict.tool().unwrap_or("?"), 128);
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
