//! What several pages say of a ticket.

use std::time::SystemTime;

use capcard::{Fate, FateState, Ticket};
use serde_json::Value;

use crate::html::{Field, Text, Time};

/// How many arguments stand in for a summary that the card does not give.
const SUMMARY_ARGUMENTS: usize = 4;

/// A ticket at a glance.
pub(super) struct Overview {
    pub(super) id: String,
    pub(super) tool: Text,
    pub(super) card: Text,
    pub(super) principal: Vec<Field>,
    pub(super) summary: Vec<Field>,
    /// How many arguments a summary that is made of them leaves out.
    pub(super) omitted: usize,
    /// Such as "1 of 2 from finance", once for each different requirement.
    pub(super) progress: Vec<Text>,
    pub(super) is_tainted: bool,
    pub(super) created: Time,
    pub(super) expires: Time,
}

impl Overview {
    pub(super) fn new(ticket: &Ticket, now: SystemTime) -> Self {
        let mut summary: Vec<_> = ticket.summary().map(Field::short).collect();
        let mut omitted = 0;
        if let (true, Some(arguments)) = (summary.is_empty(), ticket.arguments().as_object()) {
            omitted = arguments.len().saturating_sub(SUMMARY_ARGUMENTS);
            for (name, value) in arguments.iter().take(SUMMARY_ARGUMENTS) {
                summary.push(match value {
                    Value::String(text) => Field::short((name, text.as_str())),
                    other => Field::short((name, other.to_string().as_str())),
                });
            }
        }
        let mut progress = Vec::new();
        for requirement in ticket.requirements().iter().map(ToString::to_string) {
            if !progress.contains(&requirement) {
                progress.push(requirement);
            }
        }
        Self {
            id: ticket.id().to_owned(),
            tool: Text::short(ticket.tool()),
            card: Text::short(ticket.card()),
            principal: Field::principal(ticket.principal()),
            summary,
            omitted,
            progress: progress.iter().map(|it| Text::line(it)).collect(),
            is_tainted: ticket.is_tainted(),
            created: Time::new(ticket.created(), now),
            expires: Time::new(ticket.expires(), now),
        }
    }
}

/// One person's answer.
pub(super) struct Reply {
    pub(super) by: Text,
    pub(super) approves: bool,
    pub(super) comment: Option<Text>,
    pub(super) at: Time,
}

/// What became of a ticket. It holds no arguments.
pub(super) struct Outcome {
    pub(super) id: String,
    pub(super) tool: Text,
    pub(super) card: Text,
    pub(super) principal: Vec<Field>,
    pub(super) reasons: Text,
    pub(super) created: Time,
    pub(super) replies: Vec<Reply>,
    pub(super) state: String,
    /// The class that colours the state.
    pub(super) tone: &'static str,
    pub(super) meaning: &'static str,
}

impl Outcome {
    pub(super) fn new(fate: &Fate, now: SystemTime) -> Self {
        let (tone, meaning) = describe(fate.state());
        let reasons: Vec<_> = fate.reasons().iter().map(ToString::to_string).collect();
        let mut replies = Vec::new();
        for answer in fate.answers() {
            replies.push(Reply {
                by: Text::short(answer.by()),
                approves: answer.approves(),
                comment: answer.comment().map(Text::lines),
                at: Time::new(answer.at(), now),
            });
        }
        Self {
            id: fate.ticket().to_owned(),
            tool: Text::short(fate.tool()),
            card: Text::short(fate.card()),
            principal: Field::principal(fate.principal()),
            reasons: Text::short(&reasons.join(", ")),
            created: Time::new(fate.created(), now),
            replies,
            state: fate.state().to_string(),
            tone,
            meaning,
        }
    }
}

pub(super) fn describe(state: FateState) -> (&'static str, &'static str) {
    match state {
        FateState::Pending => ("plain", "It is waiting for an answer."),
        FateState::Approved => ("good", "It is approved, and the call has not run yet."),
        FateState::Rejected => ("bad", "It was rejected, so the call did not run."),
        FateState::Expired => ("plain", "It expired, so the call did not run."),
        FateState::Void => ("plain", "It was withdrawn, and needs no answer."),
        FateState::RefusedWhenRedeemed => (
            "bad",
            "It was approved, but the call was then denied or asked about again, and did not run.",
        ),
        FateState::Running => ("good", "It was approved, and the call is running."),
        FateState::Ran => ("good", "It was approved, and the call ran."),
        FateState::Failed => ("bad", "It was approved, and the call failed, perhaps part-way."),
        FateState::NothingHappened => ("plain", "It was approved, but the call changed nothing."),
        _ => ("warn", "It was approved, and the call started, but its outcome is unknown."),
    }
}
