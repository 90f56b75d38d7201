//! The causes that share the reason `unavailable`.

use std::fmt;

use serde::{Serialize, Serializer};

/// Why a call was denied with the reason `unavailable`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unavailable {
    /// Another call held the tool's `lock` for longer than this one could wait.
    LockBusy,
    /// The store or the audit log failed, or did not answer in time.
    Store,
    /// The dispatcher is [shutting down](crate::Dispatcher::shutdown). Another replica can take it.
    ShuttingDown,
    /// An operator has suspended the tool.
    Suspended,
    /// An earlier call on its lock has no known outcome, and the tool's `afterUnknown` denies.
    UnknownCall,
    /// The on-the-spot approver failed, or did not answer in time.
    Approver,
    /// Something else in this process failed, such as the host's clock.
    Other,
}

impl Unavailable {
    /// Its name in snake case, such as `lock_busy`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::LockBusy => "lock_busy",
            Self::Store => "store",
            Self::ShuttingDown => "shutting_down",
            Self::Suspended => "suspended",
            Self::UnknownCall => "unknown_call",
            Self::Approver => "approver",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Unavailable {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}
