//! The outside of a JSON-RPC message. What is inside stays text, exactly as it was written.

use rmcp::model::RequestId;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::skim::{Outline, Skimmer};

/// What one line holds.
#[derive(Debug)]
pub(crate) enum Frame<'a> {
    Blank,
    One(&'a [u8]),
    Batch(Vec<&'a [u8]>),
}

impl<'a> Frame<'a> {
    pub(crate) fn of(line: &'a [u8]) -> Self {
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii();
        if line.is_empty() {
            return Self::Blank;
        }
        if line.starts_with(b"[")
            && let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(line)
            && !items.is_empty()
        {
            return Self::Batch(items.iter().map(|item| item.get().as_bytes()).collect());
        }
        Self::One(line)
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Envelope<'a> {
    jsonrpc: String,
    /// A null id is refused rather than read as absent, which would leave a request unanswered.
    #[serde(default, deserialize_with = "present")]
    pub(crate) id: Option<RequestId>,
    pub(crate) method: Option<String>,
    #[serde(borrow)]
    pub(crate) params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) error: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<RequestId>, D::Error> {
    RequestId::deserialize(reader).map(Some)
}

/// Text that is not a JSON-RPC message.
#[derive(Debug)]
pub(crate) struct Unreadable {
    pub(crate) outline: Outline,
    pub(crate) is_json: bool,
}

impl<'a> Envelope<'a> {
    pub(crate) fn parse(text: &'a [u8]) -> Result<Self, Unreadable> {
        match serde_json::from_slice::<Self>(text) {
            // serde would also fill the struct from a list.
            Ok(envelope) if text.starts_with(b"{") && envelope.is_sound() => Ok(envelope),
            _ => {
                let mut skimmer = Skimmer::default();
                skimmer.feed(text);
                let is_json = serde_json::from_slice::<&RawValue>(text).is_ok();
                Err(Unreadable { outline: skimmer.finish(), is_json })
            }
        }
    }

    fn is_sound(&self) -> bool {
        let parts = [self.method.is_some(), self.result.is_some(), self.error.is_some()];
        self.jsonrpc == "2.0" && parts.into_iter().filter(|&part| part).count() == 1
    }
}
