//! A transcript that shows a change to be wider.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::Verdict;
use crate::base::text::escape;

/// A transcript whose last call the new card treats more kindly than the old.
#[derive(Debug, Clone, Serialize)]
pub struct Witness {
    pub(super) events: Vec<Value>,
    pub(super) old: Verdict,
    pub(super) new: Verdict,
}

impl Witness {
    /// The events, as `capcard replay` takes them.
    pub fn events(&self) -> &[Value] {
        &self.events
    }

    /// What the old card says of the last call.
    pub fn old_verdict(&self) -> &Verdict {
        &self.old
    }

    /// What the new card says of it.
    pub fn new_verdict(&self) -> &Verdict {
        &self.new
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (old, new) = (&self.old, &self.new);
        write!(f, "  This gets {} ({}) from the old card,", old.decision(), old.reason())?;
        write!(f, " and {} ({}) from the new:", new.decision(), new.reason())?;
        self.events.iter().try_for_each(|event| write!(f, "\n    {}", escape(&event.to_string())))
    }
}
