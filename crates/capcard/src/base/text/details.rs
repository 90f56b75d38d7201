//! Named values for an operator, in one allocation, since most refusals carry several.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Follows each name and each value.
const END: char = '\0';

/// A list of pairs, which is also how it is stored.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Details(String);

impl Details {
    pub(crate) fn push(&mut self, name: &str, value: &str) {
        fn without_end(text: &str) -> std::borrow::Cow<'_, str> {
            if text.bytes().any(|byte| byte == 0) { super::escape(text) } else { text.into() }
        }
        self.push_escaped(&without_end(name), |text| text.push_str(&without_end(value)));
    }

    /// For a name and a value that have been through [`escape`](super::escape).
    #[inline]
    pub(crate) fn push_escaped(&mut self, name: &str, write_value: impl FnOnce(&mut String)) {
        if self.0.capacity() == 0 {
            self.0 = String::with_capacity(160);
        }
        self.0.push_str(name);
        self.0.push(END);
        write_value(&mut self.0);
        self.0.push(END);
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.0.push_str(&other.0);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.0.split_terminator(END);
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}

impl fmt::Debug for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Details {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(out)
    }
}

impl<'de> Deserialize<'de> for Details {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut details = Self::default();
        for (name, value) in Vec::<(String, String)>::deserialize(input)? {
            details.push(&name, &value);
        }
        Ok(details)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_passes_for_another_pair() {
        let mut details = Details::default();
        details.push("a\0b", "");
        details.push("c", "\0d\0");
        let stored = serde_json::to_string(&details).unwrap();
        let details: Details = serde_json::from_str(&stored).unwrap();
        assert_eq!(Vec::from_iter(details.iter()), [(r"a\u0000b", ""), ("c", r"\u0000d\u0000")]);
    }
}
