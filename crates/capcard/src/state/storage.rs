//! A store, an audit sink and a clock, used under time limits.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::activity::Activity;
use crate::audit::{AuditSink, Record};
use crate::base::host_code::{Stopped, catch_panic, with_timeout};
use crate::base::log_target;
use crate::base::random::random_bytes;
use crate::base::time::Moment;
use crate::base::timer::LONGEST_WAIT;
use crate::events::Recorder;
use crate::store::{Changes, Committed, Rows, Store, StoreError, StoreErrorKind};
use crate::{Limits, Unavailable};

pub(crate) type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

const PRUNE_EVERY: Duration = Duration::from_mins(1);

#[derive(Clone)]
#[repr(align(128))] // Keeps its `Arc`'s counter off the cache lines that every thread reads.
pub(crate) struct Storage {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) sink: Option<Arc<dyn AuditSink>>,
    pub(crate) recorder: Option<Arc<Recorder>>,
    pub(crate) clock: Option<Clock>,
    pub(crate) limits: Limits,
    /// The tools that have a time limit of their own.
    pub(crate) handler_times: BTreeMap<String, Duration>,
    pub(crate) is_dry_run: bool,
    /// `Some` in a replay. Its clock jumps about, so nothing is forgotten by it.
    pub(crate) transcript: Option<Arc<Mutex<Stated>>>,
    digest_key: OnceLock<[u8; 32]>,
    pruned_at: Arc<AtomicI64>,
    pub(crate) activity: Arc<Activity>,
}

/// What a transcript says in place of the world.
#[derive(Debug, Default)]
pub(crate) struct Stated {
    /// `None` until a `clock` event.
    pub(crate) time: Option<Moment>,
    /// Those of the event that is being played.
    pub(crate) unknown_calls: Vec<String>,
}

fn did_not_answer(stopped: Stopped) -> StoreError {
    let kind = match stopped {
        Stopped::TimedOut => StoreErrorKind::TimedOut,
        Stopped::Panicked => StoreErrorKind::Other,
    };
    StoreError::of_kind(kind, format!("the store or the audit log {stopped}"))
}

#[cold]
fn warn_of(error: &StoreError) {
    if error.unavailable() == Unavailable::Store {
        tracing::warn!(target: log_target::STORE, kind = ?error.kind(), %error, "the store or the audit log failed");
    }
}

impl Storage {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            sink: None,
            recorder: None,
            clock: None,
            limits: Limits::default(),
            handler_times: BTreeMap::new(),
            is_dry_run: false,
            transcript: None,
            digest_key: OnceLock::new(),
            pruned_at: Arc::new(AtomicI64::new(0)),
            activity: Arc::default(),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Moment {
        match &self.clock {
            Some(clock) => clock().into(),
            None => self.transcript_time().unwrap_or_else(|| self.store.now().into()),
        }
    }

    pub(super) fn transcript_time(&self) -> Option<Moment> {
        self.transcript.as_ref()?.lock().time
    }

    /// The store's time, given that this dispatcher's is `now`.
    pub(crate) fn store_time(&self, now: Moment) -> Moment {
        let has_own_clock = self.clock.is_some() || self.transcript_time().is_some();
        if has_own_clock { self.store.now().into() } else { now }
    }

    /// Only what has expired by this time may be deleted, so that a clock that is ahead deletes
    /// nothing that is live for the store's other users.
    pub(crate) fn deletion_time(&self, now: Moment) -> Moment {
        now.min(self.store_time(now))
    }

    /// As [`Self::now`], for use outside [`Self::read`] and [`Self::write`], which catch a panic.
    pub(crate) fn try_now(&self) -> Result<Moment, StoreError> {
        catch_panic(|| self.now()).map_err(|stopped| {
            StoreError::outside_store(Unavailable::Other, format!("the clock {stopped}"))
        })
    }

    /// How long the handler of `tool` may take.
    pub(crate) fn handler_time(&self, tool: Option<&str>) -> Duration {
        let own = tool.and_then(|tool| self.handler_times.get(tool));
        own.copied().unwrap_or(self.limits.handler_time).min(LONGEST_WAIT)
    }

    pub(crate) fn is_audited(&self) -> bool {
        self.sink.is_some() || self.store.keeps_audit()
    }

    fn writes_block(&self) -> bool {
        self.store.blocks() || self.sink.as_ref().is_some_and(|sink| sink.blocks())
    }

    /// Reads outside a transaction.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &mut dyn Rows) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(self.store.blocks(), |storage| work(storage, &mut Committed(&*storage.store)))
            .await
    }

    /// Runs `work`, which may [`Self::transact`]. If this times out, `work` may yet finish.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(self.writes_block(), work).await
    }

    /// Turns a panic of the store or a sink into an error, for a caller that has more to do.
    pub(crate) fn without_panic<T>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        catch_panic(|| work(self)).map_err(did_not_answer)?
    }

    /// As [`Self::write`], for a `Drop`, which cannot wait.
    pub(crate) fn write_later(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let storage = Arc::clone(self);
        let counted = self.activity.start_background_write();
        let work = move || {
            _ = catch_panic(|| work(&storage));
            drop(counted);
        };
        if self.writes_block() { blocking::unblock(work).detach() } else { work() }
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        blocks: bool,
        work: impl FnOnce(&Arc<Self>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let done = if blocks {
            let storage = Arc::clone(self);
            let on_pool = blocking::unblock(move || work(&storage));
            // Boxed, so that work which needs no pool has a small future.
            Box::pin(with_timeout(self.limits.store_time, on_pool)).await
        } else {
            catch_panic(|| work(self))
        };
        done.map_err(did_not_answer).and_then(|done| done).inspect_err(warn_of)
    }

    /// One transaction. Its records reach the sink before it commits, so that a sink that fails
    /// undoes it.
    pub(crate) fn transact<T>(
        &self,
        groups: &mut [&str],
        work: impl FnOnce(&mut dyn Rows, &mut Changes) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        groups.sort_unstable();
        let (mut work, mut done) = (Some(work), None);
        self.store.transact(groups, &mut |rows| {
            let work = work.take().ok_or_else(|| StoreError::new("a transaction ran twice"))?;
            let mut changes = Changes::default();
            done = Some(work(rows, &mut changes)?);
            if let Some(sink) = &self.sink {
                let recorded = changes.records.iter().try_for_each(|record| sink.record(record));
                recorded.map_err(StoreError::of_sink)?;
            }
            if !self.store.keeps_audit() {
                changes.records.clear();
            }
            Ok(changes)
        })?;
        done.ok_or_else(|| StoreError::new("a transaction did not run"))
    }

    /// Records a refusal that no transaction could take, wherever that is still possible.
    pub(crate) async fn record_if_able(
        self: &Arc<Self>,
        record: impl FnOnce(&Self) -> Record + Send + 'static,
    ) {
        if !self.is_audited() {
            return;
        }
        let Ok(record) = catch_panic(|| record(self)) else { return };
        if self.store.keeps_audit() {
            let records = vec![record.clone()];
            // The store may be what is slow, so the caller does not wait for it again.
            self.write_later(move |storage| {
                let mut changes = Some(Changes { rows: Vec::new(), records });
                let _ =
                    storage.store.transact(&[], &mut |_| Ok(changes.take().unwrap_or_default()));
            });
        }
        if let Some(sink) = self.sink.clone() {
            let _ = self
                .run(sink.blocks(), move |_| sink.record(&record).map_err(StoreError::of_sink))
                .await;
        }
    }

    /// The store's key comes first, as replicas share it.
    pub(super) fn digest_key(&self) -> Result<&[u8; 32], StoreError> {
        if let Some(key) = self.digest_key.get() {
            return Ok(key);
        }
        let key = match (self.store.digest_key()?, &self.sink) {
            (None, Some(sink)) => sink.digest_key()?,
            (key, _) => key,
        };
        let key = key.map_or_else(random_bytes, Ok)?;
        Ok(self.digest_key.get_or_init(|| key))
    }

    /// Forgets what has expired, if that has not been done lately.
    pub(crate) fn prune_if_due(&self, now: Moment) {
        let last = self.pruned_at.load(Ordering::Relaxed);
        let is_due = u128::from(now.micros().abs_diff(last)) >= PRUNE_EVERY.as_micros();
        let claim = || self.pruned_at.swap(now.micros(), Ordering::Relaxed) == last;
        if self.transcript.is_some() || !is_due || !claim() {
            return;
        }
        let (store, now) = (Arc::clone(&self.store), self.deletion_time(now));
        let prune = move || {
            if let Ok(Err(error)) = catch_panic(|| store.prune(now.into())) {
                tracing::warn!(target: log_target::STORE, %error, "expired state could not be pruned");
            }
        };
        if self.store.blocks() { blocking::unblock(prune).detach() } else { prune() }
    }
}
