//! Waits for a tool's `lock`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use event_listener::Event;
use futures_lite::FutureExt;

use super::open_runs::OpenRuns;
use super::{Storage, keys};
use crate::base::host_code::sleep;
use crate::store::{Lock, Rows, StoreError};

/// Wakes this process's waiters. A lock that another process frees is found by polling.
#[derive(Default)]
pub(crate) struct Locks {
    freed: [Arc<Event>; 32],
}

pub(crate) struct HeldLock {
    pub(crate) value: CompactString,
    /// The earlier calls on it whose outcome was unknown when it was taken. They are read before
    /// any fact, since one that is settled later may have changed a fact after that was fetched.
    pub(super) unknown_calls: Vec<String>,
    lock: Option<Lock>,
    freed: Arc<Event>,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        if self.lock.take().is_some() {
            self.freed.notify(usize::MAX);
        }
    }
}

impl Locks {
    pub(crate) async fn take(
        &self,
        storage: &Arc<Storage>,
        card: &str,
        value: CompactString,
    ) -> Result<HeldLock, StoreError> {
        let [first, ..] = &self.freed;
        let stripe =
            value.bytes().fold(0_usize, |sum, b| sum.wrapping_mul(31).wrapping_add(b.into()));
        let freed = self.freed.get(stripe % self.freed.len()).unwrap_or(first);
        let names = Arc::new((keys::lock(card, &value), keys::lock_runs(card, &value)));
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        let mut held =
            HeldLock { value, unknown_calls: Vec::new(), lock: None, freed: Arc::clone(freed) };
        loop {
            let (listener, names, lock) = (freed.listen(), Arc::clone(&names), held.lock.take());
            let trying = storage
                .read(move |storage, rows| try_take(storage, rows, &names.0, &names.1, lock));
            let unknown_calls;
            (held.lock, unknown_calls) = trying.await?;
            if let Some(unknown_calls) = unknown_calls {
                held.unknown_calls = unknown_calls;
                return Ok(held);
            }
            let left = storage.limits.lock_time.checked_sub(began.elapsed());
            let left = left.ok_or_else(|| StoreError::new("another call holds the `lock`"))?;
            listener.or(sleep(pause.min(left))).await;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }
}

/// The store's lock if it is held, and the unknown calls if no dropped write holds it either.
fn try_take(
    storage: &Storage,
    rows: &mut dyn Rows,
    name: &str,
    runs_group: &str,
    held: Option<Lock>,
) -> Result<(Option<Lock>, Option<Vec<String>>), StoreError> {
    let lock = if held.is_some() { held } else { storage.store.try_lock(name)? };
    if lock.is_none() {
        return Ok((None, None));
    }
    let open = OpenRuns::load(rows, runs_group)?;
    let unknown_calls = match storage.is_dry_run {
        // Its locks are its own, so a real call may be running.
        true => Some(open.unknown_calls(storage.now())),
        false => open.is_free(storage).then(|| open.calls()),
    };
    Ok((lock, unknown_calls))
}
