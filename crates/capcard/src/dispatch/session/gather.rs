//! Fetches what a decision asks for: its lock, lookups and the session's trace.

use std::sync::{Arc, PoisonError, RwLockReadGuard};

use super::Session;
use super::transcribe::{LookedUp, RecordingEntry};
use crate::base::host_code::with_timeout;
use crate::base::json::Json;
use crate::base::text::clip;
use crate::base::time::Moment;
use crate::card::policy::Tool;
use crate::checks::expr::Trace;
use crate::decide::{self, DecisionInput, Fetched, Locking, Memories, Need};
use crate::dispatch::facts::PolicyWithFacts;
use crate::state::{CallInFlight, Held, keys};
use crate::store::{SessionRow, StoreError, Stored, TracePage};

/// Every attempt but the last fetches something, or finds that another call got in first.
pub(super) const MOST_ATTEMPTS: usize = 10_000;

pub(super) fn unsettled() -> StoreError {
    StoreError::new("the session or its facts kept changing")
}

/// What one decision has fetched so far.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) fetched: Fetched,
    pub(super) lock: Option<Held>,
    /// Empty unless there is a recording.
    pub(super) looked_up: LookedUp,
}

impl Session {
    /// The scene of a preview with nothing fetched.
    pub(super) fn input<'a>(
        &'a self,
        bound: &'a PolicyWithFacts,
        row: &'a SessionRow,
        now: Moment,
    ) -> DecisionInput<'a> {
        let gate = self.gate();
        DecisionInput {
            policy: &bound.policy,
            limits: &gate.storage.limits,
            root: gate.wiring.root.as_deref(),
            session: row,
            narrowing: self.narrowing(),
            facts: &bound.facts,
            fetched: Fetched::NOTHING,
            trace: None,
            now,
            source: None,
            locking: Locking::Preview,
            is_counted: false,
            explains: false,
        }
    }

    /// The trace, if it is wanted and holds every page of `row`.
    pub(super) fn trace(
        &self,
        is_wanted: bool,
        row: &SessionRow,
    ) -> Option<RwLockReadGuard<'_, Trace>> {
        let read = || self.shared.trace.read().unwrap_or_else(PoisonError::into_inner);
        is_wanted.then(read).filter(|trace| trace.pages >= row.trace_pages)
    }

    pub(super) async fn fetch_missing(
        &self,
        need: Need,
        (bound, row): (&PolicyWithFacts, &SessionRow),
        gathered: &mut Gathered,
    ) -> Result<(), StoreError> {
        let gate = self.gate();
        match need {
            Need::Lock(value) => {
                // What was fetched without the lock may be out of date by the time it is held.
                *gathered = Gathered::default();
                gathered.lock =
                    Some(gate.locks.take(&gate.storage, &bound.policy.name, value).await?);
            }
            Need::Lookup(position, key) => {
                let fact = bound.policy.facts.get(position);
                let found =
                    fact.and_then(|it| Some((it, gate.wiring.lookups.get(&it.name.value)?)));
                let (fact, lookup) = found.ok_or_else(|| StoreError::new("a lookup is missing"))?;
                let limits = &gate.storage.limits;
                let returned =
                    match with_timeout(limits.lookup_time, async { lookup(key.clone()).await })
                        .await
                    {
                        Ok(Ok(member)) => Ok(member),
                        Ok(Err(error)) => Err(format!(
                            "has a lookup that failed: {}",
                            clip(&error.to_string(), 400)
                        )),
                        Err(stopped) => Err(format!("has a lookup that {stopped}")),
                    };
                if gate.storage.recorder.is_some() {
                    gathered.looked_up.add(&fact.name.value, &key, &returned);
                }
                gathered.fetched.add((position, fact), key, returned, limits);
            }
            Need::Trace => self.load_trace(row.trace_pages).await?,
        }
        Ok(())
    }

    async fn load_trace(&self, pages: u64) -> Result<(), StoreError> {
        let from = self.shared.trace.read().unwrap_or_else(PoisonError::into_inner).pages;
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
        let mut trace = self.shared.trace.write().unwrap_or_else(PoisonError::into_inner);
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
        bound: &PolicyWithFacts,
        in_flight: &CallInFlight,
        tool: &Tool,
        result: &Json<'_>,
        draft: Option<&mut RecordingEntry>,
    ) -> Result<Memories, StoreError> {
        let (row, mut gathered) = (self.latest(), Gathered::default());
        for _ in 0..MOST_ATTEMPTS {
            let need = {
                let (trace, fetched) = (self.trace(true, &row), &gathered.fetched);
                let input = self.input(bound, &row, self.gate().storage.try_now()?);
                let input = DecisionInput { trace: trace.as_deref(), fetched, ..input };
                match decide::remember(&input, tool, &in_flight.call.arguments, result) {
                    Ok(memories) => {
                        if let Some(draft) = draft {
                            draft.also_looked_up(std::mem::take(&mut gathered.looked_up));
                        }
                        return Ok(memories);
                    }
                    Err(need) => need,
                }
            };
            self.fetch_missing(need, (bound, &row), &mut gathered).await?;
        }
        Err(unsettled())
    }
}
