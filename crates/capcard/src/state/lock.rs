//! Waits for a tool's `lock`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use event_listener::Event;
use futures_lite::FutureExt;

use super::open_runs::OpenRuns;
use super::{Storage, keys};
use crate::base::timer::sleep;
use crate::store::{Lock, Rows, StoreError};

/// Wakes this process's waiters. A lock that another process frees is found by polling.
#[derive(Default)]
pub(crate) struct Locks {
    freed: [Arc<Event>; 32],
}

pub(crate) struct HeldLock {
    pub(crate) value: CompactString,
    /// The group of its open runs.
    pub(super) runs: CompactString,
    /// The earlier calls on it whose outcome was unknown when it was taken. They are read before
    /// any fact, since one that is settled later may have changed a fact after that was fetched.
    pub(super) unknown_calls: Vec<String>,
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
    /// `None` if another call holds it for too long, or is a dropped write with this `key`.
    pub(crate) async fn take(
        &self,
        storage: &Arc<Storage>,
        card: &str,
        value: CompactString,
        key: Option<&str>,
    ) -> Result<Option<HeldLock>, StoreError> {
        let [first, ..] = &self.freed;
        let stripe =
            value.bytes().fold(0_usize, |sum, b| sum.wrapping_mul(31).wrapping_add(b.into()));
        let freed = self.freed.get(stripe % self.freed.len()).unwrap_or(first);
        let (name, runs) = (keys::lock(card, &value), keys::lock_runs(card, &value));
        let wanted = Wanted { name, runs, key: key.map(str::to_owned) };
        let (mut wanted, mut attempt) = wanted.try_once(storage, None).await?;
        if let Attempt::Wait(kept) = attempt {
            // Boxed, so that a lock which is free has a small future.
            (wanted, attempt) = Box::pin(wanted.wait(storage, freed, kept)).await?;
        }
        let Attempt::Taken(lock, unknown_calls) = attempt else { return Ok(None) };
        Ok(Some(HeldLock {
            value,
            runs: wanted.runs,
            unknown_calls,
            lock: Some(lock),
            freed: Arc::clone(freed),
        }))
    }
}

struct Wanted {
    name: CompactString,
    /// The group of the lock's open runs.
    runs: CompactString,
    key: Option<String>,
}

enum Attempt {
    /// With the calls on it whose outcome is unknown.
    Taken(Lock, Vec<String>),
    /// With the store's lock, if only a dropped write is in the way.
    Wait(Option<Lock>),
    IsRepeat,
}

impl Wanted {
    async fn try_once(
        self,
        storage: &Arc<Storage>,
        kept: Option<Lock>,
    ) -> Result<(Self, Attempt), StoreError> {
        storage
            .read(move |storage, rows| self.try_take(storage, rows, kept).map(|it| (self, it)))
            .await
    }

    /// Gives [`Attempt::Wait`] once the time is up.
    async fn wait(
        mut self,
        storage: &Arc<Storage>,
        freed: &Event,
        mut kept: Option<Lock>,
    ) -> Result<(Self, Attempt), StoreError> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            storage.activity.check_open()?;
            let listener = freed.listen();
            (self, kept) = match self.try_once(storage, kept).await? {
                (wanted, Attempt::Wait(kept)) => (wanted, kept),
                ended => return Ok(ended),
            };
            let Some(left) = storage.limits.lock_time.checked_sub(began.elapsed()) else {
                return Ok((self, Attempt::Wait(None)));
            };
            listener.or(sleep(pause.min(left))).await;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }

    fn try_take(
        &self,
        storage: &Storage,
        rows: &mut dyn Rows,
        kept: Option<Lock>,
    ) -> Result<Attempt, StoreError> {
        let lock = if kept.is_some() { kept } else { storage.store.try_lock(&self.name)? };
        let Some(lock) = lock else { return Ok(Attempt::Wait(None)) };
        let open = OpenRuns::load(rows, &self.runs)?;
        Ok(if storage.is_dry_run {
            // Its locks are its own, so a real call may be running.
            Attempt::Taken(lock, open.unknown_calls(storage, storage.now()))
        } else if open.is_free(storage) {
            Attempt::Taken(lock, open.calls())
        } else if self.key.as_deref().is_some_and(|key| open.newest_has_key(key)) {
            Attempt::IsRepeat
        } else {
            Attempt::Wait(Some(lock))
        })
    }
}
