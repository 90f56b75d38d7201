//! Calls that have started and have no known outcome, and what they mean for the next call.

use compact_str::CompactString;

use super::{Storage, keys, read};
use crate::base::time::Moment;
use crate::store::{Changes, HEAD, HandlerState, LockRuns, Rows, RunRow, StoreError, Stored};

/// How many of a lock's unknown calls are read, from the newest. Any new one is then among them.
const MOST_READ: usize = 16;

impl RunRow {
    pub(super) fn group(&self) -> CompactString {
        keys::run(&self.card, &self.key, &self.principal)
    }

    /// The time to hold its deadline against. That is the store's, so that a clock that is ahead
    /// takes no running call for one that has stopped, unless the call itself began in the future.
    fn time(&self, storage: &Storage, now: Moment) -> Moment {
        let store_time = storage.store_time(now);
        if self.started > store_time { now } else { store_time }
    }

    /// Whether it would be unsafe to settle it on an operator's word alone.
    pub(super) fn may_be_running(&self, storage: &Storage, now: Moment) -> bool {
        let (store_time, now) = (storage.store_time(now), self.time(storage, now));
        match self.handler {
            // The first release marked the end of a wait by setting the deadline to the start.
            HandlerState::Awaited => self.started < self.deadline && now < self.deadline,
            HandlerState::StillRunning => true,
            HandlerState::Dropped { until } => now < self.deadline && store_time < until,
            HandlerState::Returned => false,
        }
    }

    /// Adds it to the runs of its lock, whose group the transaction holds.
    pub(super) fn add_to_lock(
        &self,
        own: &CompactString,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<(), StoreError> {
        let Some(group) = &self.lock else { return Ok(()) };
        let mut listed: LockRuns = read(rows, group, HEAD)?.unwrap_or_default();
        listed.runs.push(own.clone());
        listed.expires = listed.expires.max(self.expires);
        changes.push(group, HEAD, Some(listed.into_entry()));
        Ok(())
    }

    pub(super) fn remove_from_lock(
        &self,
        own: &str,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<(), StoreError> {
        let Some(group) = &self.lock else { return Ok(()) };
        let Some(listed) = rows.get(group, HEAD)? else { return Ok(()) };
        let LockRuns { runs, expires } = LockRuns::of(&listed)?;
        let runs: Vec<_> = runs.iter().filter(|run| *run != own).cloned().collect();
        let others = (!runs.is_empty()).then(|| LockRuns { runs, expires: *expires }.into_entry());
        changes.push(group, HEAD, others);
        Ok(())
    }

    /// Stores what has become of its handler, unless it has been settled or `change` gives `None`.
    pub(crate) fn update_handler(
        &self,
        storage: &Storage,
        change: impl FnOnce(HandlerState) -> Option<HandlerState>,
    ) -> Result<(), StoreError> {
        let group = self.group();
        storage.transact(&mut [&group], |rows, changes| {
            if let Some(run) = read::<Self>(rows, &group, HEAD)?.filter(|run| run.call == self.call)
                && let Some(handler) = change(run.handler)
            {
                changes.push(&group, HEAD, Some(Self { handler, ..run }.into_entry()));
            }
            Ok(())
        })
    }
}

/// The newest open runs of one value of a `lock`, the newest first.
#[derive(Default)]
pub(super) struct OpenRuns(Vec<RunRow>);

impl OpenRuns {
    #[inline]
    pub(super) fn load(rows: &mut dyn Rows, group: &str) -> Result<Self, StoreError> {
        let Some(listed) = rows.get(group, HEAD)? else { return Ok(Self::default()) };
        let mut runs = Vec::new();
        for run in LockRuns::of(&listed)?.runs.iter().rev() {
            // It may have been pruned, and its key used again under another lock.
            runs.extend(
                read::<RunRow>(rows, run, HEAD)?.filter(|it| it.lock.as_deref() == Some(group)),
            );
            if runs.len() == MOST_READ {
                break;
            }
        }
        Ok(Self(runs))
    }

    /// Whether no write that was dropped still holds the lock.
    pub(super) fn is_free(&self, storage: &Storage) -> bool {
        self.0.iter().all(|run| match run.handler {
            HandlerState::Dropped { until } => until <= storage.store.now().into(),
            HandlerState::Awaited | HandlerState::StillRunning | HandlerState::Returned => true,
        })
    }

    /// Whether the newest has this idempotency key.
    pub(super) fn newest_has_key(&self, key: &str) -> bool {
        self.0.first().is_some_and(|run| &*run.key == key)
    }

    /// The ids of all of them. For the holder of the lock, none can be on its way to an outcome.
    pub(super) fn calls(self) -> Vec<String> {
        self.0.into_iter().map(|run| run.call.to_string()).collect()
    }

    /// As [`Self::calls`], without the lock: a call that is still awaited is not yet unknown.
    pub(super) fn unknown_calls(mut self, storage: &Storage, now: Moment) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        self.0.retain(|run| {
            matches!(run.handler, HandlerState::Dropped { .. } | HandlerState::Returned)
                || run.deadline <= run.time(storage, now)
        });
        self.calls()
    }
}
