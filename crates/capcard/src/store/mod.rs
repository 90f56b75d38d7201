//! Where state lives: sessions, tickets, budget counters, locks and calls in flight.
//!
//! A [`Store`] is a small transactional key-value store that knows nothing of cards. Every rule
//! about tickets and budgets is in this crate, so all stores behave alike. [`MemoryStore`] is the
//! default; the `capcard-store` crate has SQLite and PostgreSQL.
//!
//! A row is named by a *group* and an *item*. The item `""` is the group's *head*: when a head is
//! deleted or pruned, the whole group goes with it. Names are printable ASCII, under 600 bytes.

mod ask;
mod changes;
mod memory;
mod operations;
pub(crate) mod page;
mod quorum;
mod row;
mod ticket_lists;

use std::any::Any;
use std::fmt;
use std::time::SystemTime;

pub(crate) use ask::StoredAsk;
pub use changes::{Change, Changes};
pub(crate) use memory::Committed;
pub use memory::MemoryStore;
pub(crate) use operations::{CounterLabel, SuspendedTool, SuspensionsRow};
pub(crate) use quorum::{ApproverRow, CredentialRow, Quorum, VoteRow};
pub use row::Entry;
pub(crate) use row::*;
pub(crate) use ticket_lists::*;

pub use crate::base::store_error::{StoreError, StoreErrorKind};

/// The item that stands for its group.
pub const HEAD: &str = "";

/// How the name of every group in an index starts. Only these are paged through often.
pub(crate) const INDEXES: &str = "i/";

/// What a transaction does: reads rows, and returns what to change.
pub type Work<'a> = &'a mut dyn FnMut(&mut dyn Rows) -> Result<Changes, StoreError>;

/// Storage shared by threads and, if it is durable, by processes.
///
/// Methods may block: a dispatcher calls them on a thread pool, under a time limit. Any error
/// denies the call with `unavailable`. Methods added later will have defaults.
pub trait Store: Send + Sync + 'static {
    /// The committed value of a row, expired or not.
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError>;

    /// The name and head of every group whose name starts with `prefix`.
    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError>;

    /// The first `limit` of [`Self::list`] whose names come after `after`, in the order of their
    /// bytes. The default reads the whole list, so replace it if many tickets may be open.
    fn list_page(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, StoreError> {
        Ok(page_of(self.list(prefix)?, after, limit))
    }

    /// Waits until no other transaction holds any of `groups`, runs `work` at most once, and
    /// applies its changes in order, all or none. `work` sees everything committed before it
    /// started, and may read and change rows in other groups too. `groups` is sorted.
    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError>;

    /// Takes a lock, unless anyone else holds it, in this process or another. It is held until
    /// the [`Lock`] is dropped or the process dies, and no longer.
    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError>;

    /// Deletes the rows whose [`Entry::expires`] is at or before `now`. It must not delete a row
    /// that a concurrent transaction renews.
    fn prune(&self, now: SystemTime) -> Result<(), StoreError>;

    /// For [`Dispatcher::health`](crate::Dispatcher::health): finds what would stop a call and
    /// not a transaction that only deletes a row, such as a missing right to write records.
    fn check_health(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// For [`Dispatcher::shutdown`](crate::Dispatcher::shutdown): finishes what the store does in
    /// the background, as the process may exit without dropping it.
    fn flush(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// The time that all users of the store share. It must not wait for I/O.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Whether methods may wait for I/O. If not, they are called directly.
    fn blocks(&self) -> bool {
        true
    }

    /// Whether [`Changes::records`] are kept. If not, transactions carry none.
    fn keeps_audit(&self) -> bool {
        false
    }

    /// A lasting secret for the audit log's digests, so that they compare across processes.
    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(None)
    }
}

fn page_of(
    mut heads: Vec<(String, Entry)>,
    after: Option<&str>,
    limit: usize,
) -> Vec<(String, Entry)> {
    heads.retain(|(group, _)| after.is_none_or(|after| group.as_str() > after));
    heads.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    heads.truncate(limit);
    heads
}

/// The rows as a transaction sees them.
pub trait Rows {
    /// The value of a row, expired or not.
    fn get(&mut self, group: &str, item: &str) -> Result<Option<Entry>, StoreError>;
}

/// A held lock. Dropping it frees the lock.
pub struct Lock {
    _guard: Box<dyn Any + Send + Sync>,
}

impl Lock {
    /// Wraps a value whose `Drop` frees the lock. That runs on any thread, also an async
    /// runtime's, so it must not wait for I/O.
    pub fn new(guard: impl Any + Send + Sync) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lock")
    }
}
