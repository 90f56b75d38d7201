//! The one loop that runs a decision and fetches what it lacks: its lock, lookups and the trace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::Session;
use crate::base::host_code::{catch_panic, with_timeout};
use crate::base::json::Json;
use crate::base::text::clip;
use crate::base::time::Moment;
use crate::card::policy::Tool;
use crate::decide::{self, DecisionInput, Locking, LookupResults, Need, NewlySeen, Phase};
use crate::dispatch::facts::PolicyWithFacts;
use crate::dispatch::observation::Waits;
use crate::dispatch::recording::LookedUp;
use crate::events::RecordingEntry;
use crate::state::{CallInFlight, HeldLock, keys};
use crate::store::{SessionRow, StoreError, Stored, TracePage};
use crate::{LookupContext, Unavailable};

/// Every attempt but the last fetches something, or finds that another call got in first.
pub(in crate::dispatch) const MOST_ATTEMPTS: usize = 10_000;

pub(in crate::dispatch) fn kept_changing() -> StoreError {
    StoreError::outside_store(Unavailable::Other, "the session or its facts kept changing")
}

/// The card, the facts and the state that one decision is made on.
pub(in crate::dispatch) struct Basis<'a> {
    pub(in crate::dispatch) loaded: &'a PolicyWithFacts,
    pub(in crate::dispatch) row: &'a SessionRow,
    /// It moves on whenever the decision has had to wait.
    pub(in crate::dispatch) now: Moment,
    pub(in crate::dispatch) uses_trace: bool,
    pub(in crate::dispatch) idempotency_key: Option<&'a str>,
}

/// What one decision has fetched so far.
#[derive(Default)]
pub(in crate::dispatch) struct Fetches {
    pub(in crate::dispatch) fetched: LookupResults,
    pub(in crate::dispatch) lock: Option<Arc<HeldLock>>,
    /// Measured only if there is an observer.
    pub(in crate::dispatch) waits: Waits,
    /// `None` unless there is a recording.
    pub(in crate::dispatch) looked_up: Option<LookedUp>,
}

impl Fetches {
    /// Forgets what was fetched, and frees the lock.
    pub(in crate::dispatch) fn clear(&mut self) {
        *self = Self { waits: self.waits, ..Self::default() };
    }
}

impl Session {
    /// Runs `attempt` until it lacks nothing. Its input is that of a call with no stated source.
    pub(in crate::dispatch) async fn evaluate<T>(
        &self,
        basis: &mut Basis<'_>,
        fetches: &mut Fetches,
        mut attempt: impl FnMut(DecisionInput<'_>) -> Result<T, Need>,
    ) -> Result<T, StoreError> {
        for _ in 0..MOST_ATTEMPTS {
            let attempted = catch_panic(|| {
                let locking = Locking::Holding(fetches.lock.as_ref().map(|it| it.value.as_str()));
                self.with_input(basis, &fetches.fetched, locking, &mut attempt)
            });
            let failed = |stopped| {
                StoreError::outside_store(Unavailable::Other, format!("the decision {stopped}"))
            };
            match attempted.map_err(failed)? {
                Ok(done) => return Ok(done),
                Err(Need::Lock(value)) => self.take_lock(value, basis, fetches).await?,
                // Boxed, so that a decision which needs neither has a small future.
                Err(Need::Lookup(need)) => Box::pin(self.look_up(need, basis, fetches)).await?,
                Err(Need::Trace) => Box::pin(self.load_trace(basis.row.trace_pages)).await?,
            }
            basis.now = self.gate().storage.try_now()?;
        }
        Err(kept_changing())
    }

    #[inline]
    pub(super) fn with_input<T>(
        &self,
        basis: &Basis<'_>,
        fetched: &LookupResults,
        locking: Locking<'_>,
        attempt: impl FnOnce(DecisionInput<'_>) -> T,
    ) -> T {
        let (gate, trace) = (self.gate(), basis.uses_trace.then(|| self.shared.trace.read()));
        attempt(DecisionInput {
            policy: &basis.loaded.policy,
            limits: &gate.storage.limits,
            root: gate.registry.root.as_deref(),
            session: basis.row,
            narrowing: self.narrowing(),
            facts: &basis.loaded.facts,
            lists: &basis.loaded.lists,
            fetched,
            phase: Phase::Enforcing,
            late_asks: &[],
            trace: trace.as_deref().filter(|trace| trace.pages >= basis.row.trace_pages),
            now: basis.now,
            source: None,
            locking,
            is_counted: false,
            explains: false,
        })
    }

    async fn take_lock(
        &self,
        value: CompactString,
        basis: &Basis<'_>,
        fetches: &mut Fetches,
    ) -> Result<(), StoreError> {
        let (gate, policy, waited) = (self.gate(), &basis.loaded.policy, self.stopwatch());
        // What was fetched without the lock may be out of date by the time it is held.
        fetches.clear();
        let taking = gate.locks.take(&gate.storage, &policy.name, value, basis.idempotency_key);
        let taken = taking.await;
        fetches.waits.lock += waited();
        let busy =
            || StoreError::outside_store(Unavailable::LockBusy, "another call holds the `lock`");
        fetches.lock = Some(Arc::new(taken?.ok_or_else(busy)?));
        Ok(())
    }

    async fn look_up(
        &self,
        need: decide::LookupNeed,
        basis: &Basis<'_>,
        fetches: &mut Fetches,
    ) -> Result<(), StoreError> {
        let (gate, policy, waited) = (self.gate(), &basis.loaded.policy, self.stopwatch());
        let missing = || StoreError::new("a lookup is missing");
        let fact = policy.facts.get(need.fact).ok_or_else(missing)?;
        let lookup = gate.registry.lookups.get(&fact.name.value).ok_or_else(missing)?;
        let context = LookupContext {
            session: Arc::clone(self.key()),
            principal: basis.row.principal.joined(&basis.loaded.lists.principal),
            loaded: basis.loaded.clone(),
            extensions: self.extensions.clone(),
        };
        let (limits, looking) =
            (&gate.storage.limits, async { lookup(need.key.clone(), context).await });
        let returned = match with_timeout(limits.lookup_time, looking).await {
            Ok(Ok(member)) => Ok(member),
            Ok(Err(error)) => {
                Err(format!("has a lookup that failed: {}", clip(&error.to_string(), 400)))
            }
            Err(stopped) => Err(format!("has a lookup that {stopped}")),
        };
        fetches.waits.lookups += waited();
        if gate.storage.recorder.is_some() {
            fetches.looked_up.get_or_insert_default().add(&fact.name.value, &need.key, &returned);
        }
        fetches.fetched.add(policy, need, returned, limits);
        Ok(())
    }

    /// Gives the time since now, or zero if no observer would be told.
    fn stopwatch(&self) -> impl Fn() -> Duration + use<> {
        let began = self.gate().registry.observers.as_ref().map(|_| Instant::now());
        move || began.map(|it| it.elapsed()).unwrap_or_default()
    }

    async fn load_trace(&self, pages: u64) -> Result<(), StoreError> {
        let from = self.shared.trace.read().pages;
        let key = Arc::clone(&self.shared.key);
        let loading = self.gate().storage.read(move |storage, rows| {
            let missing = || StoreError::new("a part of the session's history is missing");
            let page =
                |number| rows.get(&key.group, &keys::trace_page(number))?.ok_or_else(missing);
            let loaded: Result<Vec<_>, _> = (from..pages).map(page).collect();
            // The pages of a later session with this id are not this one's.
            storage.session(rows, &key, storage.now())?.map(|_| loaded).transpose()
        });
        let loaded = loading.await?;
        let mut trace = self.shared.trace.write();
        let Some(loaded) = loaded else {
            // The session has ended, so whatever is judged on this trace is refused.
            trace.pages = trace.pages.max(pages);
            return Ok(());
        };
        for (number, page) in (from..).zip(&loaded) {
            if number == trace.pages {
                trace.add(TracePage::of(page)?);
            }
        }
        Ok(())
    }

    pub(in crate::dispatch) async fn remember(
        &self,
        loaded: &PolicyWithFacts,
        in_flight: &CallInFlight,
        tool: &Tool,
        result: &Json<'_>,
        entry: Option<&mut RecordingEntry>,
    ) -> Result<NewlySeen, StoreError> {
        let (row, mut fetches) = (self.latest(), Fetches::default());
        let now = self.gate().storage.try_now()?;
        let mut basis = Basis { loaded, row: &row, now, uses_trace: true, idempotency_key: None };
        let remember = |input: DecisionInput<'_>| {
            decide::remember(&input, tool, &in_flight.call.arguments, result)
        };
        let newly_seen = self.evaluate(&mut basis, &mut fetches, remember).await?;
        if let Some(entry) = entry {
            entry.also_looked_up(fetches.looked_up.unwrap_or_default());
        }
        Ok(newly_seen)
    }
}
