//! What a session puts in each entry of a recording.

use serde_json::{Map, Value};

use super::Session;
use crate::base::time::Moment;
use crate::events::{Place, RecordingEntry, TextEvent};

impl Session {
    pub(super) fn record_text(&self, event: TextEvent, text: &str) {
        let storage = &self.gate().storage;
        if let Some(recorder) = &storage.recorder
            && let Ok(now) = storage.try_now()
        {
            self.recording_entry(recorder.reserve(), now).text(event, text);
        }
    }

    pub(in crate::dispatch) fn recording_entry(&self, place: Place, at: Moment) -> RecordingEntry {
        RecordingEntry::new(place, at, self.id(), &self.latest())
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
