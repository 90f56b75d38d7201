//! Steps 9 and 10, tickets, and every change to a [`Store`](crate::store::Store).
//!
//! A call is judged outside any transaction, and then admitted in one that holds its session and
//! its counters. If the session changed in between, the call is judged again.

mod activity;
mod admit;
pub(crate) mod approval;
mod completion;
mod conclude;
mod counter;
mod dry_run;
mod history;
mod index;
pub(crate) mod keys;
mod lock;
mod notices;
mod open_runs;
pub(crate) mod operations;
mod record;
mod session;
mod storage;
mod suspensions;
mod tickets;

pub(crate) use activity::ActiveCall;
pub(crate) use admit::{Admission, AdmitOutcome, AdmitResult, CallInFlight, RecordingOrder};
use completion::ended_run;
pub(crate) use completion::{Completion, Effect};
pub(crate) use conclude::{ConclusionInput, RowsRead, conclude};
pub(crate) use dry_run::DryRunStore;
pub use history::without_approval;
pub(crate) use lock::{HeldLock, Locks};
pub use notices::{Notice, NoticeSender};
pub(crate) use record::micros;
pub(crate) use session::{SessionKey, SessionSnapshot};
pub(crate) use storage::{Stated, Storage};
pub(crate) use suspensions::Suspensions;
pub(crate) use tickets::{StoredTicket, ticket_refusal};

use crate::store::{Rows, StoreError, Stored};

/// A copy of a row.
pub(crate) fn read<R: Stored + Clone>(
    rows: &mut dyn Rows,
    group: &str,
    item: &str,
) -> Result<Option<R>, StoreError> {
    rows.get(group, item)?.map(|entry| R::of(&entry).cloned()).transpose()
}
