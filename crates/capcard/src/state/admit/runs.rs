//! What an admission does with runs: finds an earlier one, or starts one.

use super::{AdmitTransaction, CallInFlight};
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Tool;
use crate::checks::expr::add_exactly;
use crate::decide::{Charge, Judgement};
use crate::state::completion::KEYS_KEPT_FOR;
use crate::state::counter::{Clocks, Counter};
use crate::state::{ended_run, keys, read};
use crate::store::{
    Amount, HEAD, HandlerState, Reserved, RunRow, RunState, SessionRow, StoreError, Stored,
};

impl AdmitTransaction<'_> {
    /// The run that already has this idempotency key. A repeat is never denied, whatever the card
    /// now says, as that would hide that it ran.
    pub(super) fn earlier_run(
        &mut self,
        judgement: &mut Judgement,
    ) -> Result<Option<RunRow>, StoreError> {
        let CallInFlight { policy, call, idempotency_key: Some(key), .. } = self.in_flight else {
            return Ok(None);
        };
        let open = keys::run(&policy.name, key);
        let earlier: Option<RunRow> = match read(self.rows, &open, HEAD)? {
            None => read(self.rows, &ended_run(&open), HEAD)?,
            found => found,
        };
        match (earlier, call.tool(policy).filter(|_| call.is_valid())) {
            (Some(run), Some(_)) if run.call_digest == Some(call.digest()) => return Ok(Some(run)),
            (Some(_), Some(tool)) if judgement.result.is_ok() => {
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
    ) -> Result<Option<RunRow>, StoreError> {
        let CallInFlight { id, policy, call, idempotency_key, .. } = self.in_flight;
        let mut reserved = Vec::new();
        for (charge, counter) in charges.filter(|(charge, _)| !charge.amount.is_zero()) {
            let (budget, amount) = (charge.budget(policy, tool)?.1, charge.amount);
            reserved.push(match counter {
                Some(counter) => {
                    let clocks = Clocks::read(self.storage, self.now);
                    counter.spend(amount, budget.window, clocks, self.rows, self.changes)?
                }
                None => {
                    let spent = session.spent.entry(budget.name.clone()).or_default();
                    spent.0 = add_exactly(spent.0, amount)
                        .ok_or_else(|| StoreError::new("a counter overflows"))?;
                    Reserved::Session { budget: budget.name.clone(), amount: Amount(amount) }
                }
            });
        }
        *session.started.entry(tool.name().into()).or_default() += 1;
        // Before the handler starts, so that no crash can leave its output read and unmarked.
        if !tool.has_trusted_output {
            session.taint(tool.name());
        }
        if !tool.writes && reserved.is_empty() && idempotency_key.is_none() {
            return Ok(None);
        }
        let limits = &self.storage.limits;
        let run = RunRow {
            call: id.clone(),
            key: idempotency_key.as_ref().unwrap_or(id).clone(),
            host_key: idempotency_key.is_some(),
            card: policy.name.clone(),
            card_digest: policy.digest.clone(),
            session: self.in_flight.session.id.clone(),
            session_life: session.life,
            tool: tool.name().to_owned(),
            call_digest: idempotency_key.as_ref().map(|_| call.digest()),
            started: self.now,
            deadline: self.now.plus(limits.handler_time),
            state: RunState::Unknown,
            reserved,
            // On disk it waits for an operator, however long. Memory must stay bounded.
            expires: (!self.storage.store.blocks()).then(|| self.now.plus(KEYS_KEPT_FOR)),
            lock: self.lock_runs.map(str::to_owned),
            handler: HandlerState::Awaited,
        };
        run.add_to_lock(self.rows, self.changes)?;
        self.changes.push(&run.group(), HEAD, Some(run.clone().into_entry()));
        Ok(Some(run))
    }

    pub(super) fn audit_repeat(&mut self, earlier: &RunRow) {
        let CallInFlight { policy, call, .. } = self.in_flight;
        if let Some(record) = &mut self.record {
            record.note = Some(format!("its idempotency key is that of the call {}", earlier.call));
        }
        let repeated = Cause::deny(Check::Running, "repeated", call.span(policy), "");
        self.audit(&call.refusal(repeated, Vec::new()));
    }
}
