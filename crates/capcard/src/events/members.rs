//! The members of a JSON object, each left as text until it is asked for.

use std::fmt;

use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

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
        let mut reader = serde_json::Deserializer::from_str(text);
        let members = reader.deserialize_map(Reader).and_then(|found| reader.end().map(|()| found));
        let mut members = members.map_err(|error| {
            let cause = error.to_string().replace("at line 1 column", "at column");
            EventError(format!("{what} is not valid JSON: {}", escape(&cause)))
        })?;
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

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Vec<(String, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(members)
    }
}
