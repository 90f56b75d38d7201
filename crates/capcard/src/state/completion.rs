//! The transaction that ends a call: gives back or keeps its budgets, and records the outcome.

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::counter::give_back;
use super::{SessionKey, SessionSnapshot, Storage, keys, read};
use crate::audit::Record;
use crate::base::time::Moment;
use crate::store::{
    Changes, HEAD, HandlerState, ProgressRow, Remembered, Reserved, Rows, RunRow, RunState, Stage,
    StoreError, Stored, TracePage,
};

/// How long a host's idempotency key is remembered after its call ends.
pub(super) const KEYS_KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// Where a run moves when it ends under a host's key, so that listing the open ones stays cheap.
/// Every change to it holds the open run's group.
pub(super) fn ended_run(open: &str) -> CompactString {
    open.replacen(keys::RUNS, "k/", 1).into()
}

/// What a call did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Ran,
    Failed,
    NothingHappened,
    Unknown,
}

impl Effect {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::Failed => "failed",
            Self::NothingHappened => "nothing_happened",
            Self::Unknown => "unknown",
        }
    }
}

/// How a call ended, on its way to the store.
pub(crate) struct Completion {
    pub(crate) session: Arc<SessionKey>,
    pub(crate) run: Option<Arc<RunRow>>,
    pub(crate) effect: Effect,
    /// It is stored only if the effect is unknown.
    pub(crate) handler: HandlerState,
    pub(crate) seen: Vec<(CompactString, Vec<Remembered>)>,
    /// The reason that ends the session.
    pub(crate) halt: Option<&'static str>,
    pub(crate) record: Option<Box<Record>>,
    /// Whether it is an error if somebody else has settled the call.
    pub(crate) must_be_first: bool,
}

impl Completion {
    pub(crate) fn new(
        session: Arc<SessionKey>,
        run: Option<Arc<RunRow>>,
        effect: Effect,
        record: Option<Box<Record>>,
    ) -> Self {
        Self {
            session,
            run,
            effect,
            handler: HandlerState::Returned,
            record,
            seen: Vec::new(),
            halt: None,
            must_be_first: false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.run.is_none() && self.record.is_none() && !self.changes_session()
    }

    fn changes_session(&self) -> bool {
        !self.seen.is_empty() || self.halt.is_some()
    }

    fn given_back(&self) -> &[Reserved] {
        let run = self.run.as_ref().filter(|_| self.effect == Effect::NothingHappened);
        run.map_or(&[], |run| &run.reserved)
    }

    /// Returns the session if it changed.
    pub(crate) fn close(
        &mut self,
        storage: &Storage,
    ) -> Result<Option<SessionSnapshot>, StoreError> {
        let (mut record, seen) = (self.record.take(), std::mem::take(&mut self.seen));
        let (key, given_back) = (&*self.session, self.given_back());
        let run_group = self.run.as_deref().map(RunRow::group);
        let lock_group = self.run.as_ref().and_then(|run| run.lock.as_deref());
        let mut groups: SmallVec<[&str; 4]> =
            run_group.as_deref().into_iter().chain(lock_group).collect();
        let mut holds_session = self.changes_session() || !seen.is_empty();
        for reserved in given_back {
            match reserved {
                Reserved::Counter { group, .. } => groups.push(group),
                Reserved::Session { .. } => holds_session = true,
            }
        }
        groups.extend(holds_session.then_some(key.group.as_str()));
        storage.transact(&mut groups, |rows, changes| {
            let now = storage.now();
            let is_first = self.close_run(storage, run_group.as_deref(), now, rows, changes)?;
            if self.must_be_first && !is_first {
                return Err(StoreError::new("the call has just been settled"));
            }
            self.note_outcome(rows, changes)?;
            let current = if holds_session { storage.session(rows, key, now)? } else { None };
            let mut session = current.as_deref().cloned();
            for reserved in given_back.iter().filter(|_| is_first) {
                match reserved {
                    Reserved::Counter { group, life, spend, amount } => {
                        give_back(rows, group, *life, *spend, amount.0, changes)?;
                    }
                    Reserved::Session { budget, amount } => {
                        if let Some(spent) =
                            session.as_mut().and_then(|it| it.spent.get_mut(budget))
                        {
                            spent.lessen(amount.0);
                        }
                    }
                }
            }
            let saved = session.map(|mut session| {
                if let Some(reason) = self.halt {
                    session.halt(reason);
                }
                if !seen.is_empty()
                    && !storage.add_page(&key.group, &mut session, TracePage::Seen(seen), changes)
                    && let Some(record) = &mut record
                {
                    record.note = Some("remember failed: the session's memory is full".into());
                }
                storage.save_session(&key.group, session, now, changes)
            });
            if let Some(mut record) = record {
                (record.time, record.outcome) =
                    (now.to_text(), Some(self.effect.as_str().to_owned()));
                changes.push_record(*record);
            }
            Ok(saved)
        })
    }

    /// Whether the run was still open, so that its budgets are given back only once.
    fn close_run(
        &self,
        storage: &Storage,
        group: Option<&str>,
        now: Moment,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<bool, StoreError> {
        let (Some(group), Some(ours)) = (group, &self.run) else { return Ok(false) };
        let stored = rows.get(group, HEAD)?;
        let run = stored.as_ref().map(RunRow::of).transpose()?;
        let Some(run) = run.filter(|run| run.call == ours.call) else { return Ok(false) };
        let ended = match self.effect {
            Effect::Unknown => {
                // The handler's time began when it started, which a host may have put off.
                let deadline = match self.handler {
                    HandlerState::Dropped { until } => {
                        run.deadline.max(until).max(now.plus(until.since(storage.store_time(now))))
                    }
                    _ => run.deadline,
                };
                let run = RunRow { deadline, handler: self.handler, ..run.clone() };
                changes.push(group, HEAD, Some(run.into_entry()));
                return Ok(true);
            }
            Effect::Ran => Some(RunState::Ran),
            Effect::Failed => Some(RunState::Failed),
            Effect::NothingHappened => None,
        };
        run.remove_from_lock(group, rows, changes)?;
        if let Some(state) = ended.filter(|_| run.host_key) {
            let expires = Some(now.plus(KEYS_KEPT_FOR));
            let run = RunRow {
                state,
                expires,
                reserved: Vec::new(),
                lock: None,
                handler: HandlerState::default(),
                tickets: Vec::new(),
                ..run.clone()
            };
            changes.push(&ended_run(group), HEAD, Some(run.into_entry()));
        }
        changes.push(group, HEAD, None);
        Ok(true)
    }

    /// Gives the outcome to the tickets that the call spent, unless they have a known one. Once a
    /// ticket is spent, only transactions that hold its run's group change its fate.
    fn note_outcome(&self, rows: &mut dyn Rows, changes: &mut Changes) -> Result<(), StoreError> {
        for group in self.run.iter().flat_map(|run| &run.tickets).map(|id| keys::fate(id)) {
            let is_open =
                |it: &ProgressRow| matches!(it.stage, Stage::Running { .. } | Stage::Unknown);
            if let Some(progress) = read(rows, &group, keys::PROGRESS)?.filter(is_open) {
                let stage = match self.effect {
                    Effect::Ran => Stage::Ran,
                    Effect::Failed => Stage::Failed,
                    Effect::NothingHappened => Stage::NothingHappened,
                    Effect::Unknown => Stage::Unknown,
                };
                changes.push(
                    &group,
                    keys::PROGRESS,
                    Some(ProgressRow { stage, ..progress }.into_entry()),
                );
            }
        }
        Ok(())
    }
}
