//! The library's plain data as JSON, with the fields of the classes in `capcard.records`.

use std::time::{SystemTime, UNIX_EPOCH};

use capcard::{
    Cause, Diagnostic, Fate, Observation, OpenCall, SessionStatus, Ticket, Tool, Verdict,
};
use serde_json::{Value, json};

/// Microseconds since 1970.
pub(crate) fn time(time: SystemTime) -> Value {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    u64::try_from(since.as_micros()).unwrap_or(u64::MAX).into()
}

pub(crate) fn causes(causes: &[Cause]) -> Value {
    let cause = |cause: &Cause| {
        json!({
            "check": cause.check(),
            "decision": cause.decision(),
            "reason": cause.reason(),
            "message": cause.message(),
            "line": cause.line(),
            "file": cause.file(),
            "details": cause.details().collect::<Vec<_>>(),
        })
    };
    causes.iter().map(cause).collect()
}

pub(crate) fn verdict(verdict: &Verdict) -> Value {
    json!({
        "decision": verdict.decision(),
        "reason": verdict.reason(),
        "tool": verdict.tool(),
        "message": verdict.message(),
        "line": verdict.line(),
        "file": verdict.file(),
        "unavailable": verdict.unavailable(),
        "causes": causes(verdict.causes()),
        "warnings": causes(verdict.warnings()),
        "_text": verdict.to_string(),
        "_json": verdict,
    })
}

pub(crate) fn ticket(ticket: &Ticket) -> Value {
    let votes = ticket.votes();
    let votes = votes.iter().map(|vote| {
        json!({"by": vote.by(), "roles": vote.roles(), "comment": vote.comment(), "at": time(vote.at())})
    });
    json!({
        "id": ticket.id(),
        "state": ticket.state(),
        "card": ticket.card(),
        "session": ticket.session(),
        "principal": ticket.principal(),
        "tool": ticket.tool(),
        "source": ticket.source(),
        "call_id": ticket.call_id(),
        "idempotency_key": ticket.idempotency_key(),
        "arguments": ticket.arguments(),
        "asks": causes(ticket.asks()),
        "is_tainted": ticket.is_tainted(),
        "summary": ticket.summary().collect::<Vec<_>>(),
        "requirements": ticket.requirements(),
        "votes": votes.collect::<Vec<_>>(),
        "verdict": verdict(ticket.verdict()),
        "created": time(ticket.created()),
        "expires": time(ticket.expires()),
        "answered_by": ticket.answered_by(),
        "comment": ticket.comment(),
        "_json": ticket,
    })
}

pub(crate) fn fate(fate: &Fate) -> Value {
    let answers = fate.answers().iter().map(|it| {
        json!({"approves": it.approves(), "by": it.by(), "comment": it.comment(), "at": time(it.at())})
    });
    json!({
        "ticket": fate.ticket(),
        "state": fate.state(),
        "card": fate.card(),
        "session": fate.session(),
        "principal": fate.principal(),
        "tool": fate.tool(),
        "call_id": fate.call_id(),
        "idempotency_key": fate.idempotency_key(),
        "reasons": fate.reasons(),
        "created": time(fate.created()),
        "answers": answers.collect::<Vec<_>>(),
        "_json": fate,
    })
}

pub(crate) fn open_call(call: &OpenCall) -> Value {
    json!({
        "id": call.id(),
        "idempotency_key": call.idempotency_key(),
        "card": call.card(),
        "session": call.session(),
        "principal": call.principal(),
        "tool": call.tool(),
        "started": time(call.started()),
        "may_be_running": call.may_be_running(),
    })
}

pub(crate) fn diagnostics(diagnostics: &[Diagnostic]) -> Value {
    let diagnostic = |found: &Diagnostic| {
        json!({
            "code": found.code(),
            "severity": found.severity(),
            "message": found.message(),
            "help": found.help(),
            "file": found.file(),
            "line": found.line(),
            "column": found.column(),
            "snippet": found.to_string(),
        })
    };
    diagnostics.iter().map(diagnostic).collect()
}

pub(crate) fn tool(tool: &Tool) -> Value {
    json!({
        "name": tool.name(),
        "description": tool.description(),
        "arguments_schema": tool.arguments_schema(),
        "result_schema": tool.result_schema(),
        "writes": tool.writes(),
        "permission": format!("{:?}", tool.permission()).to_lowercase(),
    })
}

pub(crate) fn status(status: &SessionStatus) -> Value {
    json!({
        "trust": status.trust().to_string(),
        "tainted_by": status.tainted_by(),
        "principal": status.principal(),
        "calls": status.calls(),
        "is_halted": status.is_halted(),
        "skills": status.skills().collect::<Vec<_>>(),
        "tools": status.tools().map(Tool::name).collect::<Vec<_>>(),
    })
}

pub(crate) fn observation(seen: &Observation) -> Value {
    json!({
        "card": seen.card(),
        "tool": seen.tool(),
        "call": seen.call(),
        "session_id": seen.session_id(),
        "principal": seen.principal(),
        "verdict": verdict(seen.verdict()),
        "outcome": seen.outcome(),
        "run_reason": seen.run_reason(),
        "deciding": seen.deciding().as_secs_f64(),
        "waiting_for_lock": seen.waiting_for_lock().as_secs_f64(),
        "looking_up": seen.looking_up().as_secs_f64(),
        "handling": seen.handling().map(|time| time.as_secs_f64()),
    })
}
