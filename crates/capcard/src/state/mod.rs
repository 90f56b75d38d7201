//! Steps 9 and 10, tickets, and every change to a [`Store`](crate::store::Store).
//!
//! A call is judged outside any transaction, and then admitted in one that holds its session and
//! its counters. If the session changed in between, the call is judged again.

mod admit;
pub(crate) mod approval;
mod conclude;
mod counter;
pub(crate) mod keys;
mod lock;
mod overlay;
mod record;
mod session;
mod settle;
mod storage;
mod tickets;

pub(crate) use admit::{Admission, AdmitOutcome, AdmitResult, CallInFlight, RecordingOrder};
pub(crate) use conclude::{ConclusionInput, RowsRead, conclude};
pub(crate) use lock::{Held, Locks};
pub(crate) use overlay::Overlay;
pub(crate) use record::micros;
pub(crate) use session::{SessionKey, Snapshot};
use settle::ended_run;
pub(crate) use settle::{Closing, Effect};
pub(crate) use storage::Storage;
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
