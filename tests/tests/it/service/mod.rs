//! What a service needs of a dispatcher.

mod contexts;
mod lifecycle;
mod observing;
#[cfg(unix)]
mod replicas;
#[cfg(unix)]
mod support;
mod tickets;
mod turns;
mod watching;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, SystemTime};

use capcard::store::{Entry, Lock, MemoryStore, Store, StoreError, StoreErrorKind, Work};

/// Holds handlers until a test lets them go, and counts those that have come.
#[derive(Clone, Default)]
struct Barrier(Arc<(Mutex<(usize, bool)>, Condvar)>);

impl Barrier {
    fn arrive_and_wait(&self) {
        self.change(|state| state.0 += 1);
        self.until(|state| state.1);
    }

    fn wait_for(&self, count: usize) {
        self.until(|state| state.0 >= count);
    }

    fn open(&self) {
        self.change(|state| state.1 = true);
    }

    fn change(&self, change: impl FnOnce(&mut (usize, bool))) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    fn until(&self, is_met: impl Fn(&(usize, bool)) -> bool) {
        let (state, patience) = (self.0.0.lock().unwrap(), Duration::from_mins(1));
        let waited = self.0.1.wait_timeout_while(state, patience, |state| !is_met(state));
        assert!(!waited.unwrap().1.timed_out());
    }
}

/// A store whose transactions can be turned off.
#[derive(Default)]
struct Switchable {
    rows: MemoryStore,
    is_down: AtomicBool,
}

impl Store for Switchable {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.rows.get(group, item)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.rows.list(prefix)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        if self.is_down.load(Ordering::SeqCst) {
            return Err(StoreError::of_kind(StoreErrorKind::Unreachable, "no route to db.test"));
        }
        self.rows.transact(groups, work)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.rows.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.rows.prune(now)
    }

    fn blocks(&self) -> bool {
        false
    }
}
