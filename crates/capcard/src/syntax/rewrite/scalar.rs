//! Writes a value on one line, in a style of quoting.

use serde_json::Value;

use super::splice::Splice;
use crate::base::text::escape;
use crate::syntax::{Source, Text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotes {
    Bare,
    Single,
    Double,
}

impl Quotes {
    pub(super) fn of(written: &str) -> Self {
        match written.chars().next() {
            Some('"') => Self::Double,
            Some('\'') => Self::Single,
            _ => Self::Bare,
        }
    }

    /// This style, then those that can say more.
    pub(super) fn and_stronger(self) -> impl Iterator<Item = Self> {
        [Self::Bare, Self::Single, Self::Double].into_iter().skip_while(move |&it| it != self)
    }

    fn escaped(self, text: &str) -> String {
        match self {
            Self::Bare => text.to_owned(),
            Self::Single => text.replace('\'', "''"),
            Self::Double => {
                let json = Value::from(text).to_string();
                escape(json.get(1..json.len() - 1).unwrap_or_default()).into_owned()
            }
        }
    }

    pub(super) fn string(self, text: &str) -> String {
        // A hidden character is written as an escape, which only double quotes have.
        let style = if escape(text) == text { self } else { Self::Double };
        let quote = match style {
            Self::Bare => "",
            Self::Single => "'",
            Self::Double => "\"",
        };
        format!("{quote}{}{quote}", style.escaped(text))
    }

    pub(super) fn key(self, key: &str) -> String {
        let is_word = !key.is_empty() && key.chars().all(char::is_alphabetic);
        if is_word && self == Self::Single { key.to_owned() } else { self.string(key) }
    }

    pub(super) fn value(self, value: &Value) -> String {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|it| self.value(it))).join(", "))
            }
            Value::Object(members) => {
                let members = members.iter().map(|(key, value)| self.member(key, value));
                format!("{{{}}}", Vec::from_iter(members).join(", "))
            }
            _ => value.to_string(),
        }
    }

    pub(super) fn member(self, key: &str, value: &Value) -> String {
        format!("{}: {}", self.key(key), self.value(value))
    }
}

/// Rewrites only the part of a string that differs, so that its folds and escapes stay.
pub(super) fn changed_part(source: &Source, old: &Text, new: &str) -> Option<Splice> {
    let same = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let start: usize = old.value.chars().zip(new.chars()).map_while(same).sum();
    let (old_rest, new_rest) = (old.value.get(start..)?, new.get(start..)?);
    let kept: usize = old_rest.chars().rev().zip(new_rest.chars().rev()).map_while(same).sum();
    // White space has no place of its own, so the part starts and ends at what can be seen.
    let before = old.value.get(..start)?.trim_end();
    let start = before.char_indices().next_back().map_or(start, |(at, _)| at);
    let after = old.value.get(old.value.len() - kept..)?.trim_start();
    let kept = after.chars().next().map_or(kept, |first| after.len() - first.len_utf8());
    let place = source.align(old).span(start..old.value.len() - kept);
    let part = new.get(start..new.len() - kept)?;
    let quotes = Quotes::of(source.slice(old.span));
    let is_writable = quotes == Quotes::Double || escape(part) == part;
    (is_writable && place != old.span).then(|| Splice::new(place.range(), quotes.escaped(part)))
}
