//! One `tracing` span a call, under OpenTelemetry's names. It holds no argument and no output.

use tracing::Span;
use tracing::field::Empty;

use super::Outcome;
use crate::Verdict;
use crate::base::log_target;
use crate::base::text::escape;

pub(super) fn span(session: &str, call_id: Option<&str>) -> Span {
    tracing::info_span!(
        target: log_target::CALLS,
        "execute_tool",
        otel.name = Empty,
        otel.kind = "internal",
        otel.status_code = Empty,
        gen_ai.conversation.id = &*escape(session),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = Empty,
        gen_ai.tool.type = "function",
        gen_ai.tool.call.id = call_id.map(escape).as_deref(),
        error.type = Empty,
        capcard.call = Empty,
        capcard.decision = Empty,
        capcard.reason = Empty,
        capcard.outcome = Empty,
    )
}

/// A redemption learns this from its ticket.
pub(super) fn provider_id(span: &Span, id: Option<&str>) {
    span.record("gen_ai.tool.call.id", id.map(escape).as_deref());
}

pub(super) fn decided(span: &Span, verdict: &Verdict) {
    if span.is_disabled() {
        return;
    }
    if let Some(tool) = verdict.tool().map(escape) {
        span.record("otel.name", format!("execute_tool {tool}"));
        span.record("gen_ai.tool.name", &*tool);
    }
    span.record("capcard.decision", verdict.decision().as_str());
    span.record("capcard.reason", verdict.reason());
}

pub(super) fn ended(span: &Span, outcome: &Outcome) {
    if span.is_disabled() {
        return;
    }
    span.record("capcard.outcome", outcome.label());
    let error = match outcome {
        Outcome::Denied(verdict) => Some(verdict.reason()),
        Outcome::Failed(run) | Outcome::Unknown(run) => run.reason().or(Some("tool_error")),
        Outcome::Pending(_) | Outcome::Ran(_) => None,
    };
    span.record("error.type", error);
    span.record("otel.status_code", error.map(|_| "ERROR"));
}
