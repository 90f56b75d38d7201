//! What a recording needs of lookups and handlers.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::events::{RecordingEntry, is_recordable};
use crate::state::Effect;
use crate::{HandlerError, Limits};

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
            (Ok(Some(member)), Some(members)) if is_recordable(member, usize::MAX) => {
                members.insert(key.to_owned(), member.clone());
            }
            (_, members) => *members = None,
        }
    }
}

impl RecordingEntry {
    pub(super) fn end_with(&mut self, result: &Result<Value, HandlerError>, limits: &Limits) {
        match result {
            Ok(output) => self.result(output, limits),
            Err(error) if error.effect == Effect::NothingHappened => {
                self.nothing_happened(error.cause().to_string());
            }
            Err(error) => self.error(error.cause().to_string()),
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
