//! Stores a call's outcome and frees its lock, however the task that holds the call ends.
//!
//! The lock is freed only once the store knows that the call is over, or for how long it may go on.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::observation::PendingObservation;
use super::overdue::OverdueTimer;
use super::sync_handler::SyncHandler;
use crate::audit::RecordKind;
use crate::base::log_target;
use crate::base::time::Moment;
use crate::base::timer::Watch;
use crate::state::{
    ActiveCall, CallInFlight, Completion, Effect, HeldLock, SessionSnapshot, Storage, micros,
};
use crate::store::{HandlerState, RunRow, StoreError};

/// A call whose intent is stored, and whose outcome is not.
pub(super) struct StartedCall {
    storage: Arc<Storage>,
    pub(super) in_flight: Arc<CallInFlight>,
    run: Option<Arc<RunRow>>,
    lock: Option<Arc<HeldLock>>,
    /// When the permit was handed out. From then on the host could have acted on it.
    released: Option<Instant>,
    pub(super) progress: Progress,
    pub(super) time_limit: Duration,
    watch: Option<Watch<Arc<RunRow>>>,
    pub(super) observation: Option<Box<PendingObservation>>,
    /// `None` once it is closed.
    active: Option<ActiveCall>,
}

/// How far the code that runs the call has got.
pub(super) enum Progress {
    /// The host holds the permit, and may be running the call itself.
    NotStarted,
    Async {
        since: Instant,
    },
    Sync(Weak<SyncHandler>),
    Returned,
}

impl StartedCall {
    pub(super) fn new(
        storage: Arc<Storage>,
        in_flight: Arc<CallInFlight>,
        run: Option<Arc<RunRow>>,
        lock: Option<Arc<HeldLock>>,
        active: ActiveCall,
    ) -> Self {
        let progress = Progress::NotStarted;
        let time_limit = storage.handler_time(in_flight.call.name.as_deref());
        Self {
            storage,
            in_flight,
            run,
            lock,
            released: None,
            progress,
            time_limit,
            watch: None,
            observation: None,
            active: Some(active),
        }
    }

    pub(super) fn release(&mut self) -> Instant {
        *self.released.insert(Instant::now())
    }

    pub(super) fn writes(&self) -> bool {
        self.in_flight.call.tool(&self.in_flight.policy).is_none_or(|tool| tool.writes)
    }

    /// Whether it is a write, or a read that took a budget, a key or an approval.
    pub(super) fn may_need_settling(&self) -> bool {
        self.run.is_some()
    }

    /// No time limit stops a sync handler, a task that is queued or blocked, or the host itself.
    pub(super) fn may_outlast_its_deadline(&mut self, timer: &Arc<OverdueTimer>) {
        if let (Some(run), Some(released), None) = (&self.run, self.released, &self.watch) {
            self.watch = Some(timer.watch(Arc::clone(run), released + self.time_limit / 2));
        }
    }

    /// From here on, the outcome is stored when the result is stored or dropped.
    pub(super) fn close(&mut self, effect: Effect, reason: Option<&'static str>) -> PendingOutcome {
        if let Some(PendingObservation { observation, .. }) = self.observation.as_deref_mut() {
            observation.outcome = match effect {
                Effect::NothingHappened => Effect::Failed.as_str(),
                effect => effect.as_str(),
            };
            observation.run_reason = reason;
            observation.handling = self.released.map(|since| since.elapsed());
        }
        let record = self.storage.is_audited().then(|| {
            let mut record = self.in_flight.bare_record(&self.storage);
            (record.kind, record.reason) = (RecordKind::Outcome, reason.map(str::to_owned));
            record.duration_micros = self.released.and_then(|since| micros(since.elapsed()));
            record
        });
        let session = Arc::clone(&self.in_flight.session);
        let mut ending = Box::new(Ending {
            completion: Completion::new(session, self.run.take(), effect, record),
            lock: self.lock.take(),
            still_running: None,
            may_run_for: None,
            observation: self.observation.take(),
            active: self.active.take(),
        });
        let time_left = |since: Instant| self.time_limit.saturating_sub(since.elapsed());
        match &self.progress {
            Progress::Sync(handler) => ending.still_running = handler.upgrade(),
            Progress::NotStarted if effect == Effect::Unknown && self.writes() => {
                ending.may_run_for = self.released.map(time_left);
            }
            &Progress::Async { since } if self.writes() => {
                ending.may_run_for = Some(time_left(since))
            }
            Progress::NotStarted | Progress::Async { .. } | Progress::Returned => {}
        }
        PendingOutcome { storage: Arc::clone(&self.storage), ending: Some(ending) }
    }
}

impl Drop for StartedCall {
    fn drop(&mut self) {
        if self.active.is_some() {
            // Not released: the store took the intent after its caller had stopped waiting.
            let effect =
                if self.released.is_some() { Effect::Unknown } else { Effect::NothingHappened };
            drop(self.close(effect, Some("dropped")));
        }
    }
}

/// An outcome on its way to the store. If it is dropped, it is stored in the background.
pub(super) struct PendingOutcome {
    storage: Arc<Storage>,
    ending: Option<Box<Ending>>,
}

struct Ending {
    completion: Completion,
    lock: Option<Arc<HeldLock>>,
    still_running: Option<Arc<SyncHandler>>,
    /// `Some` for a write whose answer nobody will hear.
    may_run_for: Option<Duration>,
    observation: Option<Box<PendingObservation>>,
    active: Option<ActiveCall>,
}

impl PendingOutcome {
    pub(super) fn completion(&mut self) -> Option<&mut Completion> {
        self.ending.as_mut().map(|ending| &mut ending.completion)
    }

    /// Returns the session if it changed.
    pub(super) async fn store(mut self) -> Result<Option<SessionSnapshot>, StoreError> {
        if self.ending.as_ref().is_none_or(|ending| ending.completion.is_empty()) {
            return Ok(None);
        }
        let storage = Arc::clone(&self.storage);
        storage
            .write(move |storage| self.ending.take().map_or(Ok(None), |mut it| it.store(storage)))
            .await
    }
}

impl Drop for PendingOutcome {
    fn drop(&mut self) {
        let Some(mut ending) = self.ending.take() else { return };
        if ending.completion.is_empty() {
            drop(ending.store(&self.storage));
        } else {
            self.storage.write_later(move |storage| {
                if let Err(error) = ending.store(storage) {
                    tracing::warn!(target: log_target::OUTCOMES, %error, "an outcome was not stored");
                }
            });
        }
    }
}

impl Ending {
    fn store(&mut self, storage: &Arc<Storage>) -> Result<Option<SessionSnapshot>, StoreError> {
        let (mut lock, may_run_for) = (self.lock.take(), self.may_run_for);
        let Self { completion, still_running, observation, active, .. } = self;
        // While this holds the handler, its return cannot be stored before this outcome is.
        if let Some(handler) = &still_running {
            handler.keep_until_it_returns(
                storage,
                completion.run.clone(),
                lock.take(),
                active.take(),
            );
            completion.handler = HandlerState::StillRunning;
        } else if let Some(time) = may_run_for {
            let until = Moment::from(storage.store.now()).plus(time);
            completion.handler = HandlerState::Dropped { until };
        }
        // If the store is not told for how long the lock is taken, this process keeps it that long.
        let mut fallback = LockKeptFor(may_run_for.and_then(|time| Some((lock.clone()?, time))));
        let stored = if completion.is_empty() {
            Ok(None)
        } else {
            storage.without_panic(|storage| completion.close(storage))
        };
        if stored.is_ok() {
            fallback.0 = None;
        }
        // A slow observer must not hold up the next call on the lock.
        drop((fallback, lock));
        if let Some(observation) = observation.take() {
            observation.report();
        }
        stored
    }
}

struct LockKeptFor(Option<(Arc<HeldLock>, Duration)>);

impl Drop for LockKeptFor {
    fn drop(&mut self) {
        if let Some((lock, time)) = self.0.take() {
            let keep = move || {
                std::thread::sleep(time);
                drop(lock);
            };
            // Not on the pool, which the store needs when it is back.
            drop(std::thread::Builder::new().spawn(keep));
        }
    }
}
