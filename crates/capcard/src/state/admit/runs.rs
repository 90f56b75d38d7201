//! What an admission does with runs: finds an earlier one, or starts one.

use std::sync::Arc;

use super::{AdmitTransaction, CallInFlight};
use crate::audit::Record;
use crate::base::mark_id::MarkId;
use crate::base::reason;
use crate::base::time::Moment;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::{Otherwise, Tool};
use crate::checks::expr::add_exactly;
use crate::decide::{Charge, Judgement};
use crate::state::completion::KEYS_KEPT_FOR;
use crate::state::counter::{Clocks, Counter};
use crate::state::{Storage, ended_run, keys, read};
use crate::store::{
    Amount, HEAD, HandlerState, Reserved, Rows, RunRow, RunState, SessionRow, StoreError, Stored,
};

impl CallInFlight {
    fn run_under_its_key(&self, rows: &mut dyn Rows) -> Result<Option<RunRow>, StoreError> {
        let Some(key) = &self.idempotency_key else { return Ok(None) };
        // A key from before the card had all of its principal facts still counts.
        for principal in self.principal.and_fewer() {
            let open = keys::run(&self.policy.name, key, &principal);
            for group in [&open, &ended_run(&open)] {
                if let Some(run) = read(rows, group, HEAD)? {
                    return Ok(Some(run));
                }
            }
        }
        Ok(None)
    }

    fn repeats(&self, run: &RunRow) -> bool {
        self.call.is_valid() && run.call_digest == Some(self.call.digest())
    }

    fn repeat_record(&self, mut record: Box<Record>, earlier: &RunRow, now: Moment) -> Record {
        record.note = Some(format!("its idempotency key is that of the call {}", earlier.call));
        let repeated = Cause::deny(Check::Running, "repeated", self.call.span(&self.policy), "");
        let mut verdict = self.call.refusal(repeated, Vec::new());
        self.policy.name_files(&mut verdict);
        self.note_verdict(&mut record, &verdict, now);
        *record
    }

    /// The state of the call that this one repeats, if any, for a call that cannot be admitted.
    pub(crate) fn as_repeat(&self, storage: &Storage) -> Result<Option<RunState>, StoreError> {
        let record = storage.is_audited().then(|| self.record(storage, &[])).transpose()?;
        storage.transact(&mut [], |rows, changes| {
            let earlier = self.run_under_its_key(rows)?.filter(|run| self.repeats(run));
            if let Some((record, earlier)) = record.zip(earlier.as_ref()) {
                changes.push_record(self.repeat_record(record, earlier, storage.now()));
            }
            Ok(earlier.map(|run| run.state))
        })
    }
}

impl AdmitTransaction<'_> {
    /// The run that already has this idempotency key. A repeat is never denied, whatever the card
    /// now says, as that would hide that it ran.
    pub(super) fn earlier_run(
        &mut self,
        judgement: &mut Judgement,
    ) -> Result<Option<RunRow>, StoreError> {
        let CallInFlight { policy, call, .. } = self.in_flight;
        let earlier = self.in_flight.run_under_its_key(self.rows)?;
        match (earlier, call.tool(policy).filter(|_| call.is_valid())) {
            (Some(run), Some(_)) if self.in_flight.repeats(&run) => return Ok(Some(run)),
            (Some(_), Some(tool)) if judgement.is_not_denied() => {
                let message =
                    "This call's id belongs to another call. Make it again as a new call.";
                let cause =
                    Cause::deny(Check::Running, reason::BAD_ARGUMENTS, tool.name.span, message);
                *judgement =
                    Judgement::refusing(cause.detail("why", "the idempotency key is taken"));
            }
            _ => {}
        }
        Ok(None)
    }

    /// Reserves the budgets and stores the intent to run.
    pub(super) fn start<'c>(
        &mut self,
        tool: &Tool,
        charges: impl Iterator<Item = (&'c Charge, Option<Counter>)>,
        session: &mut SessionRow,
    ) -> Result<Option<Arc<RunRow>>, StoreError> {
        let CallInFlight { id, policy, call, idempotency_key, .. } = self.in_flight;
        let mut reserved = Vec::with_capacity(charges.size_hint().0);
        // A budget that only warns must not make a read hold back the calls on its lock.
        let mut has_effect = tool.writes || idempotency_key.is_some();
        for (charge, counter) in charges.filter(|(charge, _)| !charge.amount.is_zero()) {
            let (budget, amount) = (charge.budget(policy, tool)?.1, charge.amount);
            has_effect |= budget.refusal.otherwise != Otherwise::Warn;
            reserved.push(match counter {
                Some(counter) => {
                    let clocks = Clocks::read(self.storage, self.now);
                    counter.spend(amount, budget, charge.max, clocks, self.rows, self.changes)?
                }
                None => {
                    let spent = session.spent.entry(budget.session_key.clone()).or_default();
                    spent.0 = add_exactly(spent.0, amount)
                        .ok_or_else(|| StoreError::new("a counter overflows"))?;
                    Reserved::Session { budget: budget.session_key.clone(), amount: Amount(amount) }
                }
            });
        }
        *session.started.entry(tool.name().into()).or_default() += 1;
        // Before the handler starts, so that no crash can leave its output read and unmarked.
        if !tool.has_trusted_output {
            session.taint(tool.name());
        }
        let needs_settling = has_effect || !reserved.is_empty();
        if !needs_settling && self.spent.is_empty() {
            return Ok(None);
        }

        let run = Arc::new(RunRow {
            call: Arc::clone(id),
            key: idempotency_key.as_deref().map_or_else(|| Arc::clone(id), Arc::from),
            host_key: idempotency_key.is_some(),
            card: policy.name.as_str().into(),
            card_digest: Arc::clone(&policy.digest),
            session: self.in_flight.session.id.as_str().into(),
            session_life: session.life,
            tool: tool.name().into(),
            call_digest: idempotency_key.as_ref().map(|_| call.digest()),
            started: self.now,
            deadline: self.deadline(),
            state: RunState::Unknown,
            reserved,
            // On disk it waits for an operator, however long. Memory must stay bounded.
            expires: (!self.storage.store.blocks()).then(|| self.now.plus(KEYS_KEPT_FOR)),
            lock: self.lock_runs.filter(|_| has_effect).map(Into::into),
            handler: HandlerState::Awaited,
            tickets: std::mem::take(&mut self.spent),
            principal: self.in_flight.principal.clone(),
        });
        // Any other run only takes its outcome to its tickets' history.
        if needs_settling {
            let group = run.group();
            run.add_to_lock(&group, self.rows, self.changes)?;
            self.changes.push_head(group, Some(Arc::clone(&run).into_entry()));
        }
        Ok(Some(run))
    }

    /// Marks are stored with the intent, as taint is, so no other call can get in between.
    pub(super) fn mark(&mut self, marks: &[MarkId], session: &mut SessionRow) {
        for mark in marks {
            if session.mark(mark)
                && let Some(record) = &mut self.record
            {
                record.marks.push(mark.to_string());
            }
        }
    }

    pub(super) fn audit_repeat(&mut self, earlier: &RunRow) {
        let record =
            self.record.take().map(|it| self.in_flight.repeat_record(it, earlier, self.now));
        self.changes.records.extend(record);
    }
}
