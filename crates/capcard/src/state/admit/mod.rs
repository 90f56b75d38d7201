//! The one transaction that counts a call, spends its ticket, reserves its budgets and records it.

mod runs;
mod tickets;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use compact_str::CompactString;
use serde_json::Value;
use smallvec::SmallVec;

use super::conclude::RareRows;
use super::suspensions::is_outage;
use super::tickets::list_for_call;
use super::{
    ConclusionInput, HeldLock, RowsRead, SessionKey, SessionSnapshot, Storage, StoredTicket,
    conclude, ended_run, keys,
};
use crate::audit::Record;
use crate::base::time::Moment;
use crate::base::verdict::{ApproversAt, Decision, Verdict};
use crate::card::policy::Policy;
use crate::checks::resources::FilledLists;
use crate::decide::{Judgement, PreparedCall, ended, halted};
use crate::events::{NamedAnswer, Place};
use crate::store::{Changes, Rows, RunRow, RunState, SessionRow, StoreError};
use crate::{CheckedPath, Principal};

/// One call on its way through the gate.
pub(crate) struct CallInFlight {
    /// Unique; its audit records share it.
    pub(crate) id: Arc<str>,
    pub(crate) policy: Arc<Policy>,
    /// The card's lists as the call was prepared with them.
    pub(crate) lists: Arc<FilledLists>,
    pub(crate) session: Arc<SessionKey>,
    /// The session's, with any fact that this call is the first to bring.
    pub(crate) principal: Principal,
    pub(crate) call: PreparedCall<'static>,
    /// Its arguments as hosts get them, once one has asked.
    pub(crate) arguments: OnceLock<Value>,
    pub(crate) source: Option<CompactString>,
    pub(crate) idempotency_key: Option<String>,
    /// The provider's id of the call, which decides nothing.
    pub(crate) provider_id: Option<String>,
    /// The ticket that the host is redeeming, which makes this no new call.
    pub(crate) redeeming: Option<String>,
    /// Whether a person was asked on the spot, so that `afterCalls` has let it through already.
    pub(crate) is_counted: bool,
    /// `None` unless a record or an observer is told how long it took.
    pub(crate) began: Option<Instant>,
}

impl CallInFlight {
    pub(crate) fn arguments(&self) -> &Value {
        self.arguments.get_or_init(|| self.call.arguments.to_value())
    }
}

/// A judged call, and the session as it was judged.
pub(crate) struct Admission {
    pub(crate) in_flight: Arc<CallInFlight>,
    pub(crate) basis: SessionSnapshot,
    pub(crate) judgement: Judgement,
    pub(crate) lock: Option<Arc<HeldLock>>,
}

pub(crate) enum AdmitOutcome {
    /// The session has changed: judge the call again.
    Stale,
    /// The store's checks raised asks whose terms are not known: judge the call again with these.
    LateAsks(Vec<ApproversAt>),
    Denied(Verdict),
    Pending(Verdict, Box<StoredTicket>),
    /// A call has already started under this idempotency key.
    Repeated(RunState),
    Allowed(Verdict, Intent),
}

/// The stored intent to run a call.
#[derive(Debug)]
pub(crate) struct Intent {
    /// `None` for a read that took nothing and spent no ticket, which leaves nothing to settle.
    pub(crate) run: Option<Arc<RunRow>>,
    pub(crate) paths: Vec<CheckedPath>,
}

/// What the transaction did.
pub(crate) struct AdmitResult {
    pub(crate) outcome: AdmitOutcome,
    /// The session as it now is, unless it has ended.
    pub(crate) session: Option<SessionSnapshot>,
    /// `Some` if there is a recording.
    pub(crate) order: Option<Box<RecordingOrder>>,
}

/// What a recording needs to know of the transaction.
pub(crate) struct RecordingOrder {
    pub(crate) place: Place,
    pub(crate) at: Moment,
    pub(crate) cited: Option<CitedTicket>,
    pub(crate) unknown_calls: Vec<String>,
}

/// The ticket whose answer or expiry the verdict rests on.
pub(crate) struct CitedTicket {
    pub(crate) ticket: String,
    pub(crate) is_rejected: bool,
    /// The approvals that a replay needs to meet its quorum.
    pub(crate) votes: Vec<NamedAnswer>,
}

impl Storage {
    /// A dry run's reads really run, so they must not see a real approval.
    pub(crate) fn as_seen_by<T>(
        &self,
        policy: &Policy,
        call: &PreparedCall<'_>,
        rows: &mut dyn Rows,
        work: impl FnOnce(&mut dyn Rows) -> T,
    ) -> T {
        let is_dry_read = self.is_dry_run && call.tool(policy).is_some_and(|it| !it.writes);
        if is_dry_read { work(&mut super::dry_run::WithoutRealApprovals(rows)) } else { work(rows) }
    }
}

impl Admission {
    pub(crate) fn admit(&mut self, storage: &Storage) -> Result<AdmitResult, StoreError> {
        let Self { in_flight, basis, judgement, lock } = self;
        let CallInFlight { policy, call, session, .. } = &**in_flight;
        let mut others: SmallVec<[CompactString; 2]> = SmallVec::new();
        if let Some(key) = &in_flight.idempotency_key {
            let open = keys::run(&policy.name, key, &in_flight.principal);
            others.extend([ended_run(&open), open]);
        }
        for charge in &judgement.found.charges {
            if let (Some(tool), Some(per)) = (call.tool(policy), &charge.key) {
                others.push(keys::counter(charge.budget(policy, tool)?.1, per));
            }
        }
        // The checks name a lock only once it is held.
        let lock_runs = judgement.found.lock.as_ref().and(lock.as_ref()).map(|it| it.runs.as_str());
        let mut groups: SmallVec<[&str; 4]> = SmallVec::new();
        for group in others.iter().map(CompactString::as_str).chain(lock_runs) {
            groups.push(group);
        }
        groups.push(&session.group);
        let record =
            storage.is_audited().then(|| in_flight.record(storage, &judgement.found.paths));
        let record = record.transpose()?;
        storage.transact(&mut groups, |rows, changes| {
            storage.as_seen_by(policy, call, rows, |rows| {
                let now = storage.now();
                let mut transaction = AdmitTransaction {
                    in_flight,
                    storage,
                    rows,
                    changes,
                    now,
                    record,
                    cited: None,
                    spent: Vec::new(),
                    unknown_calls: Vec::new(),
                    lock_runs,
                };
                let (outcome, session) = transaction.enter(basis, judgement, lock.as_deref())?;
                // Taken inside the transaction, so that rivals are recorded in the order they were decided.
                let place = storage.recorder.as_ref().map(|recorder| recorder.reserve());
                let AdmitTransaction { cited, unknown_calls, .. } = transaction;
                let order = place.map(|place| {
                    Box::new(RecordingOrder {
                        place,
                        at: now,
                        cited: cited.map(|it| *it),
                        unknown_calls,
                    })
                });
                Ok(AdmitResult { outcome, session, order })
            })
        })
    }
}

impl CallInFlight {
    /// Whether a verdict on the session as `basis` had it might differ now.
    fn is_stale(&self, basis: &SessionRow, current: &SessionRow) -> bool {
        let Self { policy, call, is_counted, .. } = self;
        let uses = call.tool(policy).map(|tool| tool.uses).unwrap_or_default();
        let is_over = |session| halted(policy, session, *is_counted).is_some();
        current.version != basis.version
            || is_over(current) != is_over(basis)
            // Checks that pass are bound to their values only in a session that has tickets.
            || current.tickets_until != basis.tickets_until
            || (uses.called && current.started != basis.started)
            || (uses.trace() && current.trace_pages != basis.trace_pages)
    }
}

struct AdmitTransaction<'a> {
    in_flight: &'a CallInFlight,
    storage: &'a Storage,
    rows: &'a mut dyn Rows,
    changes: &'a mut Changes,
    now: Moment,
    record: Option<Box<Record>>,
    cited: Option<Box<CitedTicket>>,
    /// The approved tickets that the call runs on.
    spent: Vec<String>,
    unknown_calls: Vec<String>,
    /// The group that lists the open runs of the call's lock.
    lock_runs: Option<&'a str>,
}

impl AdmitTransaction<'_> {
    fn enter(
        &mut self,
        basis: &SessionRow,
        judgement: &mut Judgement,
        lock: Option<&HeldLock>,
    ) -> Result<(AdmitOutcome, Option<SessionSnapshot>), StoreError> {
        let CallInFlight { policy, call, session: key, principal, .. } = self.in_flight;
        let current = self.storage.session(self.rows, key, self.now)?;
        match &current {
            Some(session) if self.in_flight.is_stale(basis, session) => {
                return Ok((AdmitOutcome::Stale, current));
            }
            Some(_) => {}
            None => *judgement = Judgement::refusing(ended()),
        }
        if let Some(earlier) = self.earlier_run(judgement)? {
            self.audit_repeat(&earlier);
            return Ok((AdmitOutcome::Repeated(earlier.state), current));
        }
        let Some(current) = current else {
            let verdict = call.refusal(ended(), Vec::new());
            self.audit(&verdict);
            return Ok((AdmitOutcome::Denied(verdict), None));
        };
        let redeemed = self.redeemed(judgement)?;
        let (source, group) = (self.in_flight.source.as_deref(), &key.group);
        let (storage, session, now) = (self.storage, &*current, self.now);
        let input =
            ConclusionInput { storage, policy, call, source, group, session, principal, now, lock };
        let (Judgement { result, found }, mut read) = (judgement, RowsRead::default());
        let result = result.take().ok_or_else(|| StoreError::new("a call was not judged"))?;
        let verdict = conclude(&input, result, found, self.rows, &mut read)?;
        if !found.late_asks().is_empty() {
            return Ok((AdmitOutcome::LateAsks(found.late_asks().to_vec()), Some(current)));
        }
        let RowsRead { counters, rare } = read;
        let RareRows { mut tickets, tickets_of_others, unknown_calls } =
            rare.map(|it| *it).unwrap_or_default();
        self.unknown_calls = unknown_calls;
        let mut session = SessionRow::clone(&current);
        session.add_principal(principal);
        if self.in_flight.redeeming.is_none() {
            session.calls = session.calls.saturating_add(1);
            session.out_of_calls |= policy.halt.is_reached_by(session.calls);
        }
        let had_tickets = !tickets.is_empty();
        self.close_tickets(&verdict, &mut tickets, redeemed);
        let outcome = match (verdict.decision(), call.tool(policy)) {
            (Decision::Allow, Some(tool)) => {
                let run = self.start(tool, found.charges.iter().zip(counters), &mut session)?;
                self.mark(&found.marks, &mut session);
                AdmitOutcome::Allowed(
                    verdict.clone(),
                    Intent { run, paths: std::mem::take(&mut found.paths) },
                )
            }
            (Decision::NeedsApproval, Some(_)) => {
                let ticket = self.ticket(&verdict, found, &mut tickets, &mut session)?;
                AdmitOutcome::Pending(verdict.clone(), Box::new(ticket))
            }
            _ => {
                if policy.halt.follows(verdict.reason()) && !is_outage(&verdict) {
                    session.halt(verdict.reason());
                }
                AdmitOutcome::Denied(verdict.clone())
            }
        };
        if had_tickets || !tickets.is_empty() {
            tickets.extend(tickets_of_others);
            list_for_call(group, &call.digest(), &tickets, self.changes);
        }
        self.audit(&verdict);
        Ok((outcome, Some(self.storage.save_session(group, session, self.now, self.changes))))
    }

    /// When the dispatcher stops waiting for a handler that starts now.
    fn deadline(&self) -> Moment {
        let limit = self.storage.handler_time(self.in_flight.call.name.as_deref());
        self.now.max(self.storage.store_time(self.now)).plus(limit)
    }

    fn audit(&mut self, verdict: &Verdict) {
        if let Some(mut record) = self.record.take() {
            self.in_flight.note_verdict(&mut record, verdict, self.now);
            self.changes.push_record(*record);
        }
    }
}
