//! How a session learns where an instruction came from.

use std::fmt;

/// What the host knows about the source of each call. There is no default: choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trust {
    /// The host states each call's source, and is believed. A guarded tool needs `user`.
    Stated,
    /// The session is tainted, for good, once the model has seen a document or untrusted output.
    Tracked,
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stated => "stated",
            Self::Tracked => "tracked",
        })
    }
}
