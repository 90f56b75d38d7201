//! What an operator does: suspend tools, and look at and reset budgets.

mod counters;
mod suspend;

use std::fmt;
use std::sync::Arc;

pub use counters::{BudgetCounter, CounterQuery};
pub use suspend::Suspension;

use super::Storage;
use crate::audit::{AuditSink, Record, RecordKind};
use crate::base::text::quoted;
use crate::base::time::Moment;
use crate::store::{Store, StoreError};

/// Why an operation was not done. Nothing has changed, unless the store did not answer.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum OperationsError {
    /// The operator, the card or a tool has an empty name, or no tool was given.
    #[error("the name of the {0} is missing")]
    MissingName(&'static str),
    /// This tool is not suspended on that card.
    #[error("the tool {} is not suspended on this card", quoted(.0))]
    NotSuspended(String),
    /// No counter has this id.
    #[error("no counter has this id")]
    UnknownCounter,
    /// The store or the audit log did not answer.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The suspensions and the budget counters of every card in a store.
#[derive(Clone)]
pub struct Operations {
    storage: Arc<Storage>,
}

impl Operations {
    /// For a process that has no dispatcher.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::of(Arc::new(Storage::new(store)))
    }

    pub(crate) fn of(storage: Arc<Storage>) -> Self {
        Self { storage }
    }

    /// Sends the record of each change to `sink`, and still to the store if that keeps them.
    #[must_use]
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        Arc::make_mut(&mut self.storage).sink = Some(Arc::new(sink));
        self
    }
}

fn operator(by: &str) -> Result<String, OperationsError> {
    match by.trim() {
        "" => Err(OperationsError::MissingName("operator")),
        name => Ok(name.to_owned()),
    }
}

fn record(storage: &Storage, kind: RecordKind, card: &str, by: &str, now: Moment) -> Record {
    Record {
        time: now.to_string(),
        kind,
        card: card.to_owned(),
        approver: Some(by.to_owned()),
        dry_run: storage.is_dry_run,
        ..Record::default()
    }
}

impl fmt::Debug for Operations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operations").finish_non_exhaustive()
    }
}
