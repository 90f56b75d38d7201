//! One entry of a recording, and the lookups that go into it.
//!
//! Sessions and processes interleave, so each entry starts with its own `clock` and `session`.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::base::json::Json;
use crate::base::text::escape;
use crate::base::time::Moment;
use crate::events::Place;
use crate::state::Effect;
use crate::{Call, HandlerError, Limits};

/// What lookups returned, by fact: the members that were found, or `None` if one failed.
#[derive(Default)]
pub(super) struct LookedUp(BTreeMap<String, Option<Map<String, Value>>>);

impl LookedUp {
    pub(super) fn fall_back_on(&mut self, earlier: Self) {
        for (fact, members) in earlier.0 {
            self.0.entry(fact).or_insert(members);
        }
    }

    pub(super) fn add(&mut self, fact: &str, key: &str, returned: &Result<Option<Value>, String>) {
        let members = self.0.entry(fact.to_owned()).or_insert_with(|| Some(Map::new()));
        match (returned, members) {
            (Ok(None), _) | (_, None) => {}
            (Ok(Some(member)), Some(members)) if is_readable(member, usize::MAX) => {
                members.insert(key.to_owned(), member.clone());
            }
            (_, members) => *members = None,
        }
    }
}

/// Whether an event can hold it, even as a member of a fact.
fn is_readable(value: &Value, bytes: usize) -> bool {
    Json::borrow(value, Limits::HOST_DEPTH - 2, bytes).is_ok()
}

/// One entry of the recording. It is written when it is dropped.
pub(super) struct RecordingEntry {
    place: Place,
    at: Moment,
    /// The `session` events' contents. The last one takes the facts.
    openings: Vec<Value>,
    pub(super) facts: Map<String, Value>,
    /// The last event's members, as JSON text.
    members: Vec<(&'static str, String)>,
}

impl RecordingEntry {
    pub(super) fn new(place: Place, at: Moment, openings: Vec<Value>) -> Self {
        Self { place, at, openings, facts: Map::new(), members: Vec::new() }
    }

    pub(super) fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.members.push((key, value.into().to_string()));
    }

    pub(super) fn add_call(&mut self, call: &Call<'_>) {
        let text = call.to_text();
        // Anything else goes in a string, which keeps what is wrong with it.
        let is_plain = text.starts_with('{')
            && !text.contains(char::is_control)
            && serde_json::from_str::<IgnoredAny>(&text).is_ok();
        if is_plain {
            self.members.push(("call", text))
        } else {
            self.add("call", text)
        }
        call.source.iter().for_each(|source| self.add("source", &**source));
    }

    pub(super) fn end_with(&mut self, result: &Result<Value, HandlerError>, limits: &Limits) {
        match result {
            Ok(output) if is_readable(output, limits.result_bytes) => {
                self.members.push(("result", output.to_string()));
            }
            Ok(_) => self.add("note", "its result is too large to record"),
            Err(error) if error.effect == Effect::NothingHappened => {
                let message = error.cause().to_string();
                self.add("error", json!({"message": message, "nothing_happened": true}));
            }
            Err(error) => self.add("error", error.cause().to_string()),
        }
    }

    /// Adds to the facts. What the decision itself read stands.
    pub(super) fn also_looked_up(&mut self, looked_up: LookedUp) {
        for (fact, members) in looked_up.0 {
            match (self.facts.entry(fact).or_insert(Value::Null), members) {
                (_, None) => {}
                (Value::Object(known), Some(members)) => {
                    for (key, member) in members {
                        known.entry(key).or_insert(member);
                    }
                }
                (unknown, Some(members)) => *unknown = members.into(),
            }
        }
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
        self.openings.iter().for_each(|opening| line(format!(r#"{{"session":{opening}}}"#)));
        let members = self.members.iter().map(|(key, value)| format!(r#""{key}":{value}"#));
        line(format!("{{{}}}", members.collect::<Vec<_>>().join(",")));
    }
}
