//! Splits a result's `content` into blocks while the result is read, to pass over long texts once.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use crate::wire::Members;

/// A result whose `content` is missing, null or a list of objects. Any other does not parse.
#[derive(Default)]
pub(super) struct SplitResult {
    pub(super) blocks: Option<Vec<Members>>,
    pub(super) others: Members,
}

impl<'de> Deserialize<'de> for SplitResult {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for SplitResult {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "content" {
                self.blocks = map.next_value()?;
            } else {
                self.others.insert(key, map.next_value()?);
            }
        }
        Ok(self)
    }
}
