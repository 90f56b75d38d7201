//! The members of a JSON object, each left as text until it is asked for.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::EventError;
use crate::Limits;
use crate::base::json;
use crate::base::text::{escape, listed, near_miss, quoted};

pub(super) struct Members<'a>(Vec<(String, &'a str)>);

impl<'a> Members<'a> {
    pub(super) fn parse(what: &str, text: &'a str) -> Result<Self, EventError> {
        if !text.trim_start().starts_with('{') {
            return Err(EventError(format!("{what} must be a JSON object")));
        }
        let members = json::raw_members(text).map_err(|error| {
            let cause = error.to_string().replace("at line 1 column", "at column");
            EventError(format!("{what} is not valid JSON: {}", escape(&cause)))
        })?;
        let mut members: Vec<_> = members.into_iter().map(|(key, raw)| (key, raw.get())).collect();
        members.sort_unstable();
        match members.array_windows().find(|[a, b]| a.0 == b.0) {
            Some([(key, _), _]) => Err(EventError(format!("the key {} is repeated", quoted(key)))),
            None => Ok(Self(members)),
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub(super) fn allow_only(&self, what: &str, known: &[&str]) -> Result<(), EventError> {
        let Some(key) = self.keys().find(|key| !known.contains(key)) else { return Ok(()) };
        let help = match near_miss(key, known.iter().copied()) {
            Some(likely) => format!("did you mean `{likely}`?"),
            None => format!("it takes {}", listed(known.iter().copied())),
        };
        Err(EventError(format!("{what} has no key {}; {help}", quoted(key))))
    }

    pub(super) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| name == key).map(|&(_, raw)| raw)
    }

    /// As [`Self::raw`], with `null` for absent.
    pub(super) fn given(&self, key: &str) -> Option<&'a str> {
        self.raw(key).filter(|&raw| raw != "null")
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<String>, EventError> {
        self.typed(key, "a string")
    }

    pub(super) fn typed<T: DeserializeOwned>(
        &self,
        key: &str,
        what: &str,
    ) -> Result<Option<T>, EventError> {
        let value = self.given(key).map(serde_json::from_str).transpose();
        value.map_err(|_| EventError(format!("`{key}` must be {what}")))
    }

    pub(super) fn word<T: Copy>(
        &self,
        key: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, EventError> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let meaning = words.iter().find(|(word, _)| *word == text).map(|&(_, it)| Some(it));
        meaning.ok_or_else(|| {
            let words = listed(words.iter().map(|&(word, _)| word));
            EventError(format!("`{key}` cannot be {}; the choices are {words}", quoted(&text)))
        })
    }

    pub(super) fn value(&self, key: &str) -> Result<Option<Value>, EventError> {
        let value = self.raw(key).map(|raw| json::parse(raw, Limits::HOST_DEPTH)).transpose();
        let value = value.map_err(|error| EventError(format!("`{key}` is not valid: {error}")))?;
        Ok(value.map(|json| json.to_value()))
    }
}
