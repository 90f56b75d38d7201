//! Guards that settle a call and free its lock, however the task that holds them ends.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::audit::{Record, RecordKind};
use crate::state::{CallInFlight, Completion, Effect, HeldLock, Storage, micros};
use crate::store::RunRow;

/// A call whose intent is stored, and whose outcome is not.
pub(super) struct StartedCall {
    storage: Arc<Storage>,
    pub(super) in_flight: Arc<CallInFlight>,
    run: Option<RunRow>,
    /// When the permit was handed out. From then on the host could have acted on it.
    released: Option<Instant>,
    is_closed: bool,
}

impl StartedCall {
    pub(super) fn new(
        storage: Arc<Storage>,
        in_flight: Arc<CallInFlight>,
        run: Option<RunRow>,
    ) -> Self {
        Self { storage, in_flight, run, released: None, is_closed: false }
    }

    pub(super) fn release(&mut self) {
        self.released = Some(Instant::now());
    }

    /// From here on, storing the outcome is up to the caller.
    pub(super) fn completion(&mut self, effect: Effect, reason: Option<&str>) -> Completion {
        self.is_closed = true;
        let record = self.storage.is_audited().then(|| Record {
            kind: RecordKind::Outcome,
            reason: reason.map(str::to_owned),
            duration_micros: self.released.and_then(|since| micros(since.elapsed())),
            ..self.in_flight.bare_record(&self.storage)
        });
        Completion::new(Arc::clone(&self.in_flight.session), self.run.take(), effect, record)
    }
}

impl Drop for StartedCall {
    fn drop(&mut self) {
        if self.is_closed {
            return;
        }
        // Not released: the store took the intent after its caller had stopped waiting.
        let effect =
            if self.released.is_some() { Effect::Unknown } else { Effect::NothingHappened };
        let completion = self.completion(effect, Some("dropped"));
        if !completion.is_empty() {
            self.storage.write_later(move |storage| drop(completion.close(storage)));
        }
    }
}

/// A tool's `lock`. A sync handler runs on when its caller is dropped, and keeps it meanwhile.
pub(super) struct HandlerLock {
    pub(super) lock: Option<HeldLock>,
    /// The handler's token, when it started, and how long it may take.
    pub(super) handler: Option<(Weak<()>, Instant, Duration)>,
}

impl Drop for HandlerLock {
    fn drop(&mut self) {
        let (Some(lock), Some((marker, began, limit))) = (self.lock.take(), self.handler.take())
        else {
            return;
        };
        let is_at_work = move || marker.strong_count() > 0 && began.elapsed() < limit;
        if is_at_work() {
            let wait = move || {
                let _lock = lock;
                while is_at_work() {
                    std::thread::sleep(Duration::from_millis(2));
                }
            };
            blocking::unblock(wait).detach();
        }
    }
}
