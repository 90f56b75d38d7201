//! What the client and the operator are told of a call's outcome.

use capcard::internal::clip;
use capcard::{Outcome, Tool, reason};
use rmcp::model::{CallToolResult, ContentBlock};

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
    let schema = tool.and_then(Tool::result_schema);
    let mut result = CallToolResult::success(Vec::new());
    let (value, output) = match (outcome, output) {
        (Outcome::Ran(run) | Outcome::Failed(run), Some(output))
            if schema.is_none() && (outcome.is_error() || run.output().is_some()) =>
        {
            request.answer_with(output.into_members(&request.revision()));
            result.is_error = Some(outcome.is_error());
            return result;
        }
        (Outcome::Ran(run), output) => match run.output() {
            Some(value) => (value, output),
            // A client that was given an output schema takes nothing else for a success.
            None if schema.is_some() || run.error().is_some() => return error(outcome.for_model()),
            None => return CallToolResult::success(vec![ContentBlock::text(outcome.for_model())]),
        },
        _ => return error(outcome.for_model()),
    };
    // Under a schema both copies are made from the value that was checked.
    let is_structured = value.is_object() || (schema.is_some() && request.is_stateless());
    match output.zip(schema).and_then(|(output, schema)| output.with_digits(value, schema)) {
        Some(exact) => {
            result.content.push(ContentBlock::text(exact.get()));
            if is_structured {
                request.answer_with([("structuredContent".into(), exact)].into());
            }
        }
        None => {
            result.content.push(ContentBlock::text(outcome.for_model()));
            result.structured_content = is_structured.then(|| value.clone());
        }
    }
    result
}

/// What the model is told of a call that could not have reached the server.
pub(super) fn not_forwarded(tool: &str, why: &str) -> CallToolResult {
    log::warn(format_args!("`{}` was not run: {why}", clip(tool, 128)));
    error(format!("Not run: {why}."))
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

/// Such as `card line 8`, or `company.yaml, line 8` for another file than the one that was loaded.
pub(super) fn place(file: Option<&str>, line: usize) -> String {
    file.map_or_else(|| format!("card line {line}"), |file| format!("{file}, line {line}"))
}

/// Logs each warning, and a call that did not simply run. No line holds an argument or output.
fn tell_operator(outcome: &Outcome) {
    let verdict = outcome.verdict();
    let tool = clip(verdict.tool().unwrap_or("?"), 128);
    for warning in verdict.warnings() {
        let (reason, place) = (warning.reason(), place(warning.file(), warning.line()));
        log::warn(format_args!("`{tool}`: {reason} ({place})"));
    }
    match outcome {
        Outcome::Denied(_) | Outcome::Pending(_) => {
            let (label, reason) = (outcome.label(), verdict.reason());
            let place = place(verdict.file(), verdict.line());
            // Other details may hold an argument's value.
            let why = verdict.details().find(|_| reason == reason::UNAVAILABLE);
            let why = why.map(|(_, why)| format!(": {why}")).unwrap_or_default();
            log::note(format_args!("{label} `{tool}`: {reason} ({place}){why}"));
        }
        Outcome::Unknown(_) => log::warn(format_args!("the outcome of `{tool}` is unknown")),
        Outcome::Ran(run) if run.reason() == Some(reason::BAD_RESULT) => {
            log::warn(format_args!("withheld the output of `{tool}`: {}", reason::BAD_RESULT));
        }
        Outcome::Ran(_) | Outcome::Failed(_) => {}
    }
}
