//! Text that a model, a user or a card wrote.

use std::fmt;

use capcard::Principal;
use capcard::internal::clip;
use capcard::text::escape;
use serde_json::Value;

/// How much of a value a summary shows.
const SHORT_BYTES: usize = 160;

/// Text whose control, direction and invisible characters are written out. Templates then escape
/// it as they do any other value.
#[derive(Clone)]
pub(crate) struct Text(String);

impl Text {
    /// Line breaks are written out too, so that a value cannot pass for two.
    pub(crate) fn line(text: &str) -> Self {
        Self(escape(text).into_owned())
    }

    pub(crate) fn short(text: &str) -> Self {
        Self::line(&clip(text, SHORT_BYTES))
    }

    /// For a place that has a border of its own.
    pub(crate) fn lines(text: &str) -> Self {
        Self(text.split('\n').map(escape).collect::<Vec<_>>().join("\n"))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it needs a box that scrolls.
    pub(crate) fn is_long(&self) -> bool {
        self.0.len() > 400 || self.0.lines().count() > 8
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A value with its label.
pub(crate) struct Field {
    pub(crate) label: Text,
    pub(crate) value: Text,
}

impl Field {
    pub(crate) fn short((label, value): (&str, &str)) -> Self {
        Self { label: Text::short(label), value: Text::short(value) }
    }

    pub(crate) fn whole((label, value): (&str, &str)) -> Self {
        Self { label: Text::line(label), value: Text::lines(value) }
    }

    /// Whether [`Self::short`] leaves some of the value out.
    pub(crate) fn is_cut((_, value): &(&str, &str)) -> bool {
        value.len() > SHORT_BYTES
    }

    /// A string is shown bare, and anything else as JSON.
    pub(crate) fn argument(name: &str, value: &Value) -> Self {
        match value {
            Value::String(text) if !text.trim().is_empty() => Self::whole((name, text)),
            other => Self::whole((name, &format!("{other:#}"))),
        }
    }

    pub(crate) fn principal(principal: &Principal) -> Vec<Self> {
        principal.iter().map(Self::short).collect()
    }
}
