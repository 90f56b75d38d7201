//! Sets of the kinds of value.

use std::ops::{BitAnd, BitOr};

/// A set of the kinds of value that schemas and rules tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOL: Self = Self(2);
    pub(crate) const NUMBER: Self = Self(4);
    pub(crate) const STRING: Self = Self(8);
    pub(crate) const LIST: Self = Self(16);
    pub(crate) const MAP: Self = Self(32);
    pub(crate) const TIME: Self = Self(64);
    pub(crate) const DURATION: Self = Self(128);
    /// Any JSON value.
    pub(crate) const JSON: Self = Self(63);
    pub(crate) const ANY: Self = Self(255);

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// In words, such as "a number or a string".
    pub(crate) fn describe(self) -> String {
        const NAMES: [&str; 8] = [
            "null",
            "a boolean",
            "a number",
            "a string",
            "a list",
            "a map",
            "a timestamp",
            "a duration",
        ];
        match self {
            Self::NONE => "nothing".into(),
            Self::JSON => "any value".into(),
            _ => {
                let names = (0..).zip(NAMES).filter(|(bit, _)| self.0 >> bit & 1 == 1);
                names.map(|(_, name)| name).collect::<Vec<_>>().join(" or ")
            }
        }
    }
}

impl BitOr for Kinds {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
