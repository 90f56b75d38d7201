//! The form that a person is shown, and what their answer means.

use capcard::Ticket;
use capcard::internal::clip;
use capcard::text::escape;
use rmcp::model::ElicitRequest;
use serde_json::{Value, json};

use super::response::place;

const ARGUMENT_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reply {
    Yes,
    No,
    /// The question was dismissed, or its answer was late. The same call may ask again.
    Unanswered,
    /// The client accepted the form without filling it in, which is nobody's yes or no.
    Blank,
    CannotAsk,
}

impl Reply {
    /// A client that accepts forms by itself, with their defaults, approves nothing.
    pub(super) fn read(answer: &Value) -> Self {
        let action = answer.get("action").and_then(Value::as_str);
        match (action, answer.pointer("/content/approve").and_then(Value::as_bool)) {
            (Some("accept"), Some(true)) => Self::Yes,
            (Some("accept"), Some(false)) | (Some("decline"), _) => Self::No,
            (Some("accept"), None) => Self::Blank,
            _ => Self::Unanswered,
        }
    }
}

pub(super) fn question(ticket: &Ticket) -> Option<ElicitRequest> {
    let approve = json!({"type": "boolean", "title": "Run this call, once"});
    let form =
        json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
    let params = json!({"mode": "form", "message": message(ticket), "requestedSchema": form});
    serde_json::from_value(params).ok().map(ElicitRequest::new)
}

/// The card's words come first and each argument is one line of JSON, so that the model's text
/// cannot pass for the gate's. No fact is shown: the client's user need not be the operator.
fn message(ticket: &Ticket) -> String {
    let mut lines = vec![format!("Run {}? The card {} asks:", ticket.tool(), ticket.card())];
    for ask in ticket.asks() {
        let from = ask.file().map(|_| format!("; {}", place(ask.file(), ask.line())));
        lines.push(format!("- {} ({}{})", ask.message(), ask.reason(), from.unwrap_or_default()));
    }
    let arguments = ticket.arguments().as_object().filter(|arguments| !arguments.is_empty());
    lines.push(if arguments.is_some() { "Arguments:" } else { "It has no arguments." }.into());
    for (name, value) in arguments.into_iter().flatten() {
        let member = format!("{}: {value}", Value::from(name.as_str()));
        lines.push(format!("  {}", clip(&member, ARGUMENT_BYTES)));
        if member.len() > ARGUMENT_BYTES {
            lines.push(format!("  ({} more bytes are NOT SHOWN)", member.len() - ARGUMENT_BYTES));
        }
    }
    let details = ticket.asks().iter().take(1).flat_map(|ask| ask.details());
    let resolved = details.filter(|&(name, _)| name == "resolved");
    lines.extend(resolved.map(|(_, leads)| format!("The path {leads}.")));
    lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n")
}
