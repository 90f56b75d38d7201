//! What a session puts in each entry of a recording.

use serde_json::{Map, Value, json};

use super::Session;
use crate::base::time::Moment;
use crate::dispatch::recording::RecordingEntry;
use crate::events::Place;

impl Session {
    /// Records a `user`, `document` or `skill` event.
    pub(super) fn record_text(&self, kind: &'static str, text: &str) {
        let storage = &self.gate().storage;
        if let Some(recorder) = &storage.recorder
            && let Ok(now) = storage.try_now()
        {
            self.recording_entry(recorder.reserve(), now).add(kind, text);
        }
    }

    pub(in crate::dispatch) fn recording_entry(&self, place: Place, at: Moment) -> RecordingEntry {
        let (row, key) = (self.latest(), &self.shared.key);
        // With its life, so that a later session of the same id starts clean in a replay too.
        let (id, trust) = (format!("{}#{:x}", key.id, key.life), row.trust().to_string());
        let on_loop = |name| json!({"id": id, "trust": trust, "loop": name});
        let mut openings: Vec<_> = row.loops.iter().map(on_loop).collect();
        if openings.is_empty() {
            openings.push(json!({"id": id, "trust": trust}));
        }
        RecordingEntry::new(place, at, openings)
    }

    /// Whole, since another card may declare more of them. A lookup is `null` until it is read, so
    /// that a card which needs it is told `fact_unavailable`, and not that nothing was found.
    pub(in crate::dispatch) fn facts_as_given(&self) -> Map<String, Value> {
        let registry = &self.gate().registry;
        let given = self.shared.given.lock();
        let values =
            registry.facts.iter().chain(&*given).map(|(name, it)| (name.clone(), it.to_value()));
        values.chain(registry.lookups.keys().map(|name| (name.clone(), Value::Null))).collect()
    }
}
