//! Writes one entry of a recording, in the format that [`Event`](super::Event) reads.
//!
//! Sessions and processes interleave, so each entry starts with its own `clock` and `session`.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::{NamedAnswer, Place};
use crate::base::json::Json;
use crate::base::narrowing::Narrowing;
use crate::base::text::escape;
use crate::base::time::Moment;
use crate::store::SessionRow;
use crate::{Call, Limits, Trust, Verdict};

/// Whether an event can hold it, even as a member of a fact.
pub(crate) fn is_recordable(value: &Value, bytes: usize) -> bool {
    Json::borrow(value, Limits::HOST_DEPTH - 2, bytes).is_ok()
}

/// The events that are only a text.
#[derive(Clone, Copy)]
pub(crate) enum TextEvent {
    User,
    Document,
    Skill,
}

/// One entry of the recording. It is written when it is dropped.
pub(crate) struct RecordingEntry {
    place: Place,
    at: Moment,
    /// The `session` events' contents. The last one takes the facts.
    openings: Vec<Value>,
    pub(crate) facts: Map<String, Value>,
    /// The last event's members, as JSON text.
    members: Vec<(&'static str, String)>,
}

fn answer_word(is_rejected: bool) -> &'static str {
    if is_rejected { "reject" } else { "approve" }
}

impl RecordingEntry {
    pub(crate) fn new(place: Place, at: Moment, id: &str, session: &SessionRow) -> Self {
        // With its life, so that a later session of the same id starts clean in a replay too.
        let id = format!("{id}#{:x}", session.life);
        let trust = if session.tracked { Trust::Tracked } else { Trust::Stated }.to_string();
        let on_loop = |name| json!({"id": id, "trust": trust, "loop": name});
        let mut openings: Vec<_> = session.loops.iter().map(on_loop).collect();
        if openings.is_empty() {
            openings.push(json!({"id": id, "trust": trust}));
        }
        Self { place, at, openings, facts: Map::new(), members: Vec::new() }
    }

    fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.members.push((key, value.into().to_string()));
    }

    pub(crate) fn text(&mut self, event: TextEvent, text: &str) {
        let key = match event {
            TextEvent::User => "user",
            TextEvent::Document => "document",
            TextEvent::Skill => "skill",
        };
        self.add(key, text);
    }

    pub(crate) fn call(&mut self, call: &Call<'_>) {
        let text = call.to_text();
        // Anything else goes in a string, which keeps what is wrong with it.
        let is_plain = text.starts_with('{')
            && !text.contains(char::is_control)
            && serde_json::from_str::<IgnoredAny>(&text).is_ok();
        if is_plain {
            self.members.push(("call", text));
        } else {
            self.add("call", text);
        }
        if let Some(source) = &call.source {
            self.add("source", &**source);
        }
    }

    /// What a person says if the call asks.
    pub(crate) fn answer_on_the_spot(&mut self, is_rejected: bool) {
        self.add("answer", answer_word(is_rejected));
    }

    pub(crate) fn answer_ticket(&mut self, ticket: &str, is_rejected: bool) {
        self.add(answer_word(is_rejected), ticket);
    }

    /// The ticket that was approved before the call was made.
    pub(crate) fn approved(&mut self, ticket: &str) {
        self.add("approved", ticket);
    }

    pub(crate) fn votes(&mut self, votes: &[NamedAnswer]) {
        self.add("votes", json!(votes));
    }

    pub(crate) fn unknown_calls(&mut self, calls: Vec<String>) {
        self.add("unknownCalls", calls);
    }

    pub(crate) fn redeem(&mut self, ticket: &str) {
        self.add("redeem", ticket);
    }

    /// Names the ticket that the event gets.
    pub(crate) fn label(&mut self, ticket: &str) {
        self.add("as", ticket);
    }

    pub(crate) fn child(&mut self, Narrowing { tools, read_only, loops }: &Narrowing) {
        let tools = tools.listed().map(BTreeSet::from_iter);
        self.add("child", json!({"tools": tools, "readOnly": read_only, "loops": loops}));
    }

    pub(crate) fn expect(&mut self, verdict: &Verdict) {
        let (decision, reason) = (verdict.decision(), verdict.reason());
        self.add(
            "expect",
            match verdict.warning_reasons() {
                warnings if warnings.is_empty() => json!({"decision": decision, "reason": reason}),
                warnings => json!({"decision": decision, "reason": reason, "warnings": warnings}),
            },
        );
    }

    pub(crate) fn result(&mut self, output: &Value, limits: &Limits) {
        if is_recordable(output, limits.result_bytes) {
            self.members.push(("result", output.to_string()));
        } else {
            self.add("note", "its result is too large to record");
        }
    }

    pub(crate) fn error(&mut self, message: String) {
        self.add("error", message);
    }

    pub(crate) fn nothing_happened(&mut self, message: String) {
        self.add("error", json!({"message": message, "nothing_happened": true}));
    }
}

impl Drop for RecordingEntry {
    fn drop(&mut self) {
        let facts = std::mem::take(&mut self.facts);
        if let Some(Value::Object(last)) = self.openings.last_mut().filter(|_| !facts.is_empty()) {
            last.insert("facts".into(), facts.into());
        }
        let mut line = |event: String| _ = writeln!(self.place.lines, "{}", escape(&event));
        line(format!(r#"{{"clock":"{}"}}"#, self.at));
        for opening in &self.openings {
            line(format!(r#"{{"session":{opening}}}"#));
        }
        let members = self.members.iter().map(|(key, value)| format!(r#""{key}":{value}"#));
        line(format!("{{{}}}", members.collect::<Vec<_>>().join(",")));
    }
}
