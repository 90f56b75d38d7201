//! Waits for a tool's `lock`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use event_listener::Event;
use futures_lite::FutureExt;

use super::{Storage, keys};
use crate::base::host_code::sleep;
use crate::store::{Lock, StoreError};

/// Wakes this process's waiters. A lock that another process frees is found by polling.
#[derive(Default)]
pub(crate) struct Locks {
    freed: [Arc<Event>; 32],
}

pub(crate) struct HeldLock {
    pub(crate) value: CompactString,
    lock: Option<Lock>,
    freed: Arc<Event>,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        self.lock = None;
        self.freed.notify(usize::MAX);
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
        let name: Arc<str> = keys::lock(card, &value).into();
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            let (listener, name) = (freed.listen(), Arc::clone(&name));
            let lock = storage.read(move |storage, _| storage.store.try_lock(&name)).await?;
            if lock.is_some() {
                return Ok(HeldLock { value, lock, freed: Arc::clone(freed) });
            }
            let left = storage.limits.lock_time.checked_sub(began.elapsed());
            let left = left.ok_or_else(|| StoreError::new("another call holds the `lock`"))?;
            listener.or(sleep(pause.min(left))).await;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }
}
