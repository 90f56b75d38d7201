//! The one transaction that counts a call, spends its ticket, reserves its budgets and records it.

mod runs;
mod tickets;

use std::sync::Arc;
use std::time::Instant;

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
    /// Random; its audit records share it.
    pub(crate) id: String,
    pub(crate) policy: Arc<Policy>,
    /// The card's lists as the call was prepared with them.
    pub(crate) lists: Arc<FilledLists>,
    pub(crate) session: Arc<SessionKey>,
    /// The session's, with any fact that this call is the first to bring.
    pub(crate) principal: Principal,
    pub(crate) call: PreparedCall<'static>,
    pub(crate) source: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    /// The provider's id of the call, which decides nothing.
    pub(crate) provider_id: Option<String>,
    /// The ticket that the host is redeeming, which makes this no new call.
    pub(crate) redeeming: Option<String>,
    /// Whether a person was asked on the spot, so that `afterCalls` has let it through already.
    pub(crate) is_counted: bool,
    pub(crate) began: Instant,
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
    Allowed(Verdict, Box<Intent>),
}

/// The stored intent to run a call.
#[derive(Debug)]
pub(crate) struct Intent {
    /// `None` for a read that took nothing and spent no ticket, which leaves nothing to settle.
    pub(crate) run: Option<RunRow>,
    pub(crate) paths: Vec<CheckedPath>,
}

/// What the transaction did.
pub(crate) struct AdmitResult {
    pub(crate) outcome: AdmitOutcome,
    /// The session as it now is, unless it has ended.
    pub(crate) session: Option<SessionSnapshot>,
    /// `Some` if there is a recording.
    pub(crate) order: Option<RecordingOrder>,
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
    pub(crate) fn admit(self, storage: &Storage) -> Result<AdmitResult, StoreError> {
        let in_flight = Arc::clone(&self.in_flight);
        let CallInFlight { policy, call, session, .. } = &*in_flight;
        let mut others: SmallVec<[String; 2]> = SmallVec::new();
        if let Some(key) = &in_flight.idempotency_key {
            let open = keys::run(&policy.name, key, &in_flight.principal);
            others.extend([ended_run(&open), open]);
        }
        for charge in &self.judgement.found.charges {
            if let (Some(tool), Some(per)) = (call.tool(policy), &charge.key) {
                others.push(keys::counter(charge.budget(policy, tool)?.1, per));
            }
        }
        let lock_runs =
            self.judgement.found.lock.as_ref().map(|it| keys::lock_runs(&policy.name, it));
        let mut groups: SmallVec<[&str; 4]> =
            others.iter().chain(&lock_runs).map(String::as_str).collect();
        groups.push(&session.group);
        let record =
            storage.is_audited().then(|| in_flight.record(storage, &self.judgement.found.paths));
        let record = record.transpose()?;
        storage.transact(&mut groups, |rows, changes| {
            storage.as_seen_by(policy, call, rows, |rows| {
                let now = storage.now();
                let mut transaction = AdmitTransaction {
                    in_flight: &in_flight,
                    storage,
                    rows,
                    changes,
                    now,
                    record,
                    cited: None,
                    spent: Vec::new(),
                    unknown_calls: Vec::new(),
                    lock_runs: lock_runs.as_deref(),
                };
                let (outcome, session) = transaction.enter(self)?;
                // Taken inside the transaction, so that rivals are recorded in the order they were decided.
                let place = storage.recorder.as_ref().map(|recorder| recorder.reserve());
                let AdmitTransaction { cited, unknown_calls, .. } = transaction;
                let order =
                    place.map(|place| RecordingOrder { place, at: now, cited, unknown_calls });
                Ok(AdmitResult { outcome, session, order })
            })
        })
    }

    fn is_stale(&self, current: &SessionRow) -> bool {
        let CallInFlight { policy, call, is_counted, .. } = &*self.in_flight;
        let uses = call.tool(policy).map(|tool| tool.uses).unwrap_or_default();
        let is_over = |session| halted(policy, session, *is_counted).is_some();
        current.version != self.basis.version
            || is_over(current) != is_over(&self.basis)
            // Checks that pass are bound to their values only in a session that has tickets.
            || current.tickets_until != self.basis.tickets_until
            || (uses.called && current.started != self.basis.started)
            || (uses.trace() && current.trace_pages != self.basis.trace_pages)
    }
}

struct AdmitTransaction<'a> {
    in_flight: &'a CallInFlight,
    storage: &'a Storage,
    rows: &'a mut dyn Rows,
    changes: &'a mut Changes,
    now: Moment,
    record: Option<Record>,
    cited: Option<CitedTicket>,
    /// The approved tickets that the call runs on.
    spent: Vec<String>,
    unknown_calls: Vec<String>,
    /// The group that lists the open runs of the call's lock.
    lock_runs: Option<&'a str>,
}

impl AdmitTransaction<'_> {
    fn enter(
        &mut self,
        admission: Admission,
    ) -> Result<(AdmitOutcome, Option<SessionSnapshot>), StoreError> {
        let CallInFlight { policy, call, session: key, principal, .. } = self.in_flight;
        let current = self.storage.session(self.rows, key, self.now)?;
        let mut judgement = match &current {
            Some(session) if admission.is_stale(session) => {
                return Ok((AdmitOutcome::Stale, current));
            }
            Some(_) => admission.judgement,
            None => Judgement::refusing(ended()),
        };
        if let Some(earlier) = self.earlier_run(&mut judgement)? {
            self.audit_repeat(&earlier);
            return Ok((AdmitOutcome::Repeated(earlier.state), current));
        }
        let Some(current) = current else {
            let verdict = call.refusal(ended(), Vec::new());
            self.audit(&verdict);
            return Ok((AdmitOutcome::Denied(verdict), None));
        };
        let redeemed = self.redeemed(&mut judgement)?;
        let (source, group) = (self.in_flight.source.as_deref(), &key.group);
        let (storage, session, now, lock) =
            (self.storage, &*current, self.now, admission.lock.as_deref());
        let input =
            ConclusionInput { storage, policy, call, source, group, session, principal, now, lock };
        let (Judgement { result, mut found }, mut read) = (judgement, RowsRead::default());
        let verdict = conclude(&input, result, &mut found, self.rows, &mut read)?;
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
                AdmitOutcome::Allowed(verdict.clone(), Box::new(Intent { run, paths: found.paths }))
            }
            (Decision::NeedsApproval, Some(_)) => {
                let ticket = self.ticket(&verdict, &found, &mut tickets, &mut session)?;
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
        let record = self.record.take();
        self.changes.records.extend(record.map(|it| self.in_flight.decided(it, verdict, self.now)));
    }
}
