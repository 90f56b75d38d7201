//! Says what happened in a session as events, for a recording.
//!
//! Sessions and processes interleave, so each entry starts with its own `clock` and `session`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::sync::{Arc, PoisonError};

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::Session;
use super::pass::Passed;
use crate::base::json::Json;
use crate::base::reason;
use crate::base::text::escape;
use crate::base::time::Moment;
use crate::dispatch::facts::PolicyWithFacts;
use crate::events::Place;
use crate::state::{Effect, RecordingOrder};
use crate::{Call, Check, HandlerError, Limits, Outcome, Verdict};

/// What lookups returned, by fact: the members that were found, or `None` if one failed.
#[derive(Default)]
pub(super) struct LookedUp(BTreeMap<String, Option<Map<String, Value>>>);

impl LookedUp {
    pub(super) fn fall_back_on(&mut self, earlier: Self) {
        earlier.0.into_iter().for_each(|(fact, members)| _ = self.0.entry(fact).or_insert(members));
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

/// A decision, as far as a recording needs it.
pub(super) struct DecisionToRecord {
    pub(super) turn: RecordingOrder,
    pub(super) bound: Arc<PolicyWithFacts>,
    pub(super) looked_up: LookedUp,
}

/// What the host asked for.
pub(super) enum Origin<'a> {
    Call { call: &'a Call<'a>, was_asked: bool },
    Redemption { ticket: &'a str, call: Option<&'a Call<'a>> },
}

/// One entry of the recording. It is written when it is dropped.
pub(in crate::dispatch) struct RecordingEntry {
    place: Place,
    at: Moment,
    /// The `session` events' contents. The last one takes the facts.
    openings: Vec<Value>,
    facts: Map<String, Value>,
    /// The last event's members, as JSON text.
    members: Vec<(&'static str, String)>,
}

impl RecordingEntry {
    fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.members.push((key, value.into().to_string()));
    }

    fn add_call(&mut self, call: &Call<'_>) {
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

    pub(in crate::dispatch) fn end_with(
        &mut self,
        result: &Result<Value, HandlerError>,
        limits: &Limits,
    ) {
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
                    members.into_iter().for_each(|(key, it)| _ = known.entry(key).or_insert(it));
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

impl Session {
    /// Records a `user`, `document` or `skill` event.
    pub(super) fn transcribe_text(&self, kind: &'static str, text: &str) {
        let storage = &self.gate().storage;
        if let Some(recorder) = &storage.recorder
            && let Ok(now) = storage.try_now()
        {
            self.draft(recorder.reserve(), now).add(kind, text);
        }
    }

    /// Records a decision: at once, or if the call is to run, when its permit is used up.
    pub(super) fn transcribe(
        &self,
        take: DecisionToRecord,
        origin: Origin<'_>,
        passed: &mut Passed,
    ) {
        let DecisionToRecord { turn: RecordingOrder { place, at, cited }, bound, looked_up } = take;
        let (verdict, issued) = match &*passed {
            Ok(permit) => (&permit.verdict, None),
            Err(Outcome::Pending(ticket)) => (ticket.verdict(), Some(ticket.id())),
            Err(outcome) => (outcome.verdict(), None),
        };
        let is_poll = matches!(origin, Origin::Redemption { ticket, .. } if issued == Some(ticket));
        if is_poll || is_beyond_events(verdict) {
            return;
        }
        let mut draft = self.draft(place, at);
        draft.facts = self.facts_as_given();
        draft.also_looked_up(looked_up);
        let answer = |is_rejected| if is_rejected { "reject" } else { "approve" };
        // An answer event is not counted as a call.
        let counts_calls = bound.policy.halt.is_reached_by(u64::MAX);
        match (origin, cited) {
            (Origin::Call { call, was_asked }, Some(cited))
                if was_asked || (counts_calls && issued.is_none()) =>
            {
                draft.add_call(call);
                draft.add("answer", answer(cited.is_rejected));
                // A later call may be refused for this answer.
                if was_asked && issued.is_none() {
                    draft.add("as", cited.ticket);
                }
            }
            (_, Some(cited)) => draft.add(answer(cited.is_rejected), cited.ticket),
            (Origin::Redemption { ticket, call: Some(_) }, None) if counts_calls => {
                draft.add("redeem", ticket)
            }
            (Origin::Call { call, .. } | Origin::Redemption { call: Some(call), .. }, None) => {
                draft.add_call(call);
            }
            (Origin::Redemption { call: None, .. }, None) => draft.add("approve", ""),
        }
        if let Some(child) = &self.narrowing {
            let tools = child.tools.as_ref().map(BTreeSet::from_iter);
            draft.add(
                "child",
                json!({"tools": tools, "readOnly": child.read_only, "loops": child.loops}),
            );
        }
        issued.into_iter().for_each(|ticket| draft.add("as", ticket));
        draft.add("expect", json!({"decision": verdict.decision(), "reason": verdict.reason()}));
        if let Ok(permit) = passed {
            permit.draft = Some(Box::new(draft));
        }
    }

    fn draft(&self, place: Place, at: Moment) -> RecordingEntry {
        let (row, key) = (self.latest(), &self.shared.key);
        // With its life, so that a later session of the same id starts clean in a replay too.
        let (id, trust) = (format!("{}#{:x}", key.id, key.life), row.trust().to_string());
        let on_loop = |name| json!({"id": id, "trust": trust, "loop": name});
        let mut openings: Vec<_> = row.loops.iter().map(on_loop).collect();
        if openings.is_empty() {
            openings.push(json!({"id": id, "trust": trust}));
        }
        RecordingEntry { place, at, openings, facts: Map::new(), members: Vec::new() }
    }

    /// Whole, since another card may declare more of them. A lookup is `null` until it is read, so
    /// that a card which needs it is told `fact_unavailable`, and not that nothing was found.
    fn facts_as_given(&self) -> Map<String, Value> {
        let wiring = &self.gate().wiring;
        let given = self.shared.given.lock().unwrap_or_else(PoisonError::into_inner);
        let values =
            wiring.facts.iter().chain(&*given).map(|(name, it)| (name.clone(), it.to_value()));
        values.chain(wiring.lookups.keys().map(|name| (name.clone(), Value::Null))).collect()
    }
}

/// Whether it was refused for what no event can say: an idempotency key that is taken, or an
/// approver that failed. A replay would let such a call through.
fn is_beyond_events(verdict: &Verdict) -> bool {
    let is_running = verdict.causes().first().is_some_and(|cause| cause.check == Check::Running);
    is_running || verdict.reason() == reason::UNAVAILABLE
}
