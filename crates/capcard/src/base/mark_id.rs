//! Names one of a card's `marks`.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// A mark belongs to the file that declares it, so no other file can set or read it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct MarkId {
    /// The `name` of that file.
    pub(crate) card: CompactString,
    pub(crate) name: CompactString,
}

impl fmt::Display for MarkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.card, self.name)
    }
}
