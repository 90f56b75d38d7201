//! Tells the store, before a call's deadline, that the call may run on past it.
//!
//! Past its deadline, a call whose process has died can be settled. One that is still at work must
//! not look the same, or settling it would free its idempotency key and pay twice.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Instant;

use futures_timer::Delay;
use parking_lot::Mutex;

use crate::base::host_code::sleep;
use crate::state::Storage;
use crate::store::{HandlerState, RunRow};

/// Marks each call that has taken half of the handler's time, whether or not any task is polling.
///
/// The calls share one timer, since setting a timer costs more than the rest of a dispatch.
pub(super) struct OverdueTimer {
    storage: Arc<Storage>,
    watched: Mutex<Watched>,
}

#[derive(Default)]
struct Watched {
    next_number: u64,
    /// By when each is due, and then by its number.
    runs: BTreeMap<(Instant, u64), Arc<RunRow>>,
    /// When the timer that is set, or being set, fires. That is no later than the first is due.
    set_for: Option<Instant>,
    /// Counts the times that it has been set.
    generation: u64,
    delay: Option<Delay>,
}

/// Dropping it ends the watch on one call.
pub(super) struct Watch {
    timer: Arc<OverdueTimer>,
    key: (Instant, u64),
}

impl OverdueTimer {
    pub(super) fn new(storage: Arc<Storage>) -> Arc<Self> {
        Arc::new(Self { storage, watched: Mutex::default() })
    }

    pub(super) fn watch(self: &Arc<Self>, run: Arc<RunRow>, due: Instant) -> Watch {
        let mut watched = self.watched.lock();
        let key = (due, watched.next_number);
        watched.next_number += 1;
        watched.runs.insert(key, run);
        if watched.set_for.is_none_or(|fires| due < fires) {
            watched.set_for = Some(due);
            drop(watched);
            self.mark_and_set();
        }
        Watch { timer: Arc::clone(self), key }
    }

    /// Marks the calls that are due, and sets the timer for the next.
    fn mark_and_set(self: &Arc<Self>) {
        loop {
            let (mut watched, mut due, now) = (self.watched.lock(), Vec::new(), Instant::now());
            while let Some(first) = watched.runs.first_entry().filter(|it| it.key().0 <= now) {
                due.push(first.remove());
            }
            watched.set_for = watched.runs.keys().next().map(|&(due, _)| due);
            watched.generation += 1;
            let (next, generation) = (watched.set_for.map(|due| due - now), watched.generation);
            // Polling may call the waker at once, and that takes this lock.
            drop(watched);
            for run in due {
                self.mark(run);
            }
            let Some(mut delay) = next.map(sleep) else { return };
            let waker = Waker::from(Arc::new(Fired(Arc::downgrade(self))));
            if Pin::new(&mut delay).poll(&mut Context::from_waker(&waker)).is_pending() {
                let mut watched = self.watched.lock();
                if watched.generation == generation {
                    watched.delay = Some(delay);
                }
                return;
            }
        }
    }

    fn mark(&self, run: Arc<RunRow>) {
        self.storage.write_later(move |storage| {
            let mark =
                |state| (state == HandlerState::Awaited).then_some(HandlerState::StillRunning);
            // If the store is down, the time-out's own transaction tries again.
            let _ = run.update_handler(storage, mark);
        });
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.timer.watched.lock().runs.remove(&self.key);
    }
}

struct Fired(Weak<OverdueTimer>);

impl Wake for Fired {
    fn wake(self: Arc<Self>) {
        if let Some(timer) = self.0.upgrade() {
            timer.mark_and_set();
        }
    }
}
