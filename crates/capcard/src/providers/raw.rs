//! Reads JSON one level at a time, so that what is wrong inside one call stays inside it.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::json::raw_members;

/// How far down a provider's message a call's arguments can start.
const LEVELS_TO_ARGUMENTS: usize = 5;

/// An object whose values are still text. It keeps repeated keys.
#[derive(Default)]
pub(super) struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    pub(super) fn of(raw: &'a RawValue) -> Option<Self> {
        raw_members(raw.get()).ok().map(Self)
    }

    /// The values of `key` that are not null. SDKs respell `finishReason` as `finish_reason`.
    pub(super) fn all(&self, key: &str) -> impl Iterator<Item = &'a RawValue> {
        fn letters(key: &str) -> impl Iterator<Item = u8> {
            key.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
        }
        let named = self.0.iter().filter(move |(name, _)| letters(name).eq(letters(key)));
        named.map(|&(_, value)| value).filter(|value| value.get() != "null")
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.all(key).next()
    }

    pub(super) fn object(&self, key: &str) -> Option<Self> {
        Self::of(self.get(key)?)
    }

    pub(super) fn string(&self, key: &str) -> Option<String> {
        string(self.get(key)?)
    }

    /// Whether `key` has this string, in any of its repeats.
    pub(super) fn has(&self, key: &str, text: &str) -> bool {
        self.all(key).filter_map(string).any(|value| value == text)
    }
}

pub(super) fn string(raw: &RawValue) -> Option<String> {
    serde_json::from_str(raw.get()).ok()
}

pub(super) fn items(raw: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(raw.get()).ok()
}

/// The value, with `{}` for each part that a [`Value`] cannot hold, such as one nested too deeply.
pub(super) fn lenient(raw: &RawValue) -> Value {
    lenient_within(raw, LEVELS_TO_ARGUMENTS)
}

fn lenient_within(raw: &RawValue, levels: usize) -> Value {
    let in_parts = || {
        let levels = levels.checked_sub(1)?;
        let part = |raw| lenient_within(raw, levels);
        match Members::of(raw) {
            Some(Members(all)) => Some(all.into_iter().map(|(key, it)| (key, part(it))).collect()),
            None => Some(items(raw)?.into_iter().map(part).collect()),
        }
    };
    serde_json::from_str(raw.get()).ok().or_else(in_parts).unwrap_or_else(|| json!({}))
}
