//! Takes a call through the gate once, to a permit or to why there is none.

use std::sync::Arc;
use std::time::Instant;

use tracing::Span;

use super::record::DecisionToRecord;
use crate::Session;
use crate::base::random::random_id;
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Policy;
use crate::decide::{DecisionInput, Prepared, judge};
use crate::dispatch::context::Checked;
use crate::dispatch::facts::PolicyWithFacts;
use crate::dispatch::outcome::{Ended, REPEATED};
use crate::dispatch::running::{Hold, Running};
use crate::dispatch::session::{Basis, Fetches, MOST_ATTEMPTS, kept_changing, unavailable};
use crate::dispatch::{Context, Outcome, Permit};
use crate::state::{Admission, AdmitOutcome, AdmitResult, CallInFlight, Effect, Storage};
use crate::store::{RunState, StoreError};
use crate::{Call, CheckedPath, Ticket, Verdict};

type Passed = Result<Permit, Outcome>;

/// What the host wants let through.
pub(super) struct Request<'a> {
    /// The call, or the tool's name if it is known and why there is no call.
    pub(super) call: Result<Call<'a>, (Option<String>, Cause)>,
    pub(super) redeeming: Option<String>,
    pub(super) is_counted: bool,
}

impl Session {
    fn in_flight(
        &self,
        policy: &Arc<Policy>,
        request: &Request<'_>,
        began: Instant,
    ) -> Arc<CallInFlight> {
        let call = request.call.as_ref().ok();
        let prepared = match (random_id(), &request.call) {
            (Ok(id), Ok(call)) => {
                (id, Prepared::new(policy, call, &self.gate().storage.limits).into_owned())
            }
            (Ok(id), Err((tool, cause))) => (id, Prepared::refused(tool.as_deref(), cause.clone())),
            (Err(error), _) => {
                let cause = Cause::deny(
                    Check::Running,
                    reason::UNAVAILABLE,
                    policy.tools_span,
                    error.to_string(),
                );
                (String::new(), Prepared::refused(None, cause))
            }
        };
        Arc::new(CallInFlight {
            id: prepared.0,
            call: prepared.1,
            policy: Arc::clone(policy),
            session: Arc::clone(self.key()),
            source: call.and_then(|call| call.source.as_deref().map(str::to_owned)),
            idempotency_key: call.and_then(|call| call.idempotency_key.clone()),
            redeeming: request.redeeming.clone(),
            is_counted: request.is_counted,
            began,
        })
    }

    /// Also returns what a recording needs, if there is one and the call was decided.
    pub(super) async fn admit(
        &self,
        request: &Request<'_>,
    ) -> (Passed, Option<Box<DecisionToRecord>>) {
        let policy = Arc::clone(&self.bound().policy);
        let mut in_flight = self.in_flight(&policy, request, Instant::now());
        match self.try_admit(request, &mut in_flight).await {
            Ok(passed) => passed,
            Err(error) => (Err(self.refuse_unavailable(in_flight, &error).await), None),
        }
    }

    async fn try_admit(
        &self,
        request: &Request<'_>,
        in_flight: &mut Arc<CallInFlight>,
    ) -> Result<(Passed, Option<Box<DecisionToRecord>>), StoreError> {
        let mut fetches = Fetches::default();
        for _ in 0..MOST_ATTEMPTS {
            let (bound, row) = (Arc::clone(&self.bound()), self.latest());
            if !Arc::ptr_eq(&bound.policy, &in_flight.policy) {
                *in_flight = self.in_flight(&bound.policy, request, in_flight.began);
                fetches = Fetches::default();
            }
            let CallInFlight { call, source, is_counted, .. } = &**in_flight;
            let (now, uses_trace) =
                (self.gate().storage.try_now()?, call.uses_trace(&bound.policy));
            let mut basis = Basis { bound: &bound, row: &row, now, uses_trace };
            let (source, is_counted) = (source.as_deref(), *is_counted);
            let attempt = |input: DecisionInput<'_>| {
                judge(&DecisionInput { source, is_counted, ..input }, call)
            };
            let judgement = self.evaluate(&mut basis, &mut fetches, attempt).await?;
            // A call that waited for its lock is decided on the card and the facts of now.
            if !Arc::ptr_eq(&bound, &self.bound()) {
                continue;
            }
            let admission = Admission { in_flight: Arc::clone(in_flight), basis: row, judgement };
            let (AdmitResult { admitted, session, turn }, running) =
                self.gate().storage.write(|storage| enter(admission, storage)).await?;
            // No transcript can end a session or repeat a key, and neither call changes anything.
            let is_recorded = session.is_some()
                && !matches!(admitted, AdmitOutcome::Stale | AdmitOutcome::Repeated(_));
            let take = turn.filter(|_| is_recorded).map(|turn| {
                let looked_up = std::mem::take(&mut fetches.looked_up);
                Box::new(DecisionToRecord { turn, bound: Arc::clone(&bound), looked_up })
            });
            self.cache_row(session);
            let passed = match (admitted, running) {
                (AdmitOutcome::Allowed(verdict, intent), Some(running)) => {
                    Ok(self.permit(running, verdict, bound, fetches, intent.paths))
                }
                (AdmitOutcome::Stale | AdmitOutcome::Allowed(..), _) => continue,
                (AdmitOutcome::Denied(verdict), _) => Err(Outcome::Denied(verdict)),
                (AdmitOutcome::Pending(verdict, ticket), _) => {
                    Err(Outcome::Pending(Ticket::asked(*ticket, verdict)))
                }
                (AdmitOutcome::Repeated(state), _) => Err(repeated(in_flight, state)),
            };
            return Ok((passed, take));
        }
        Err(kept_changing())
    }

    fn permit(
        &self,
        mut running: Running,
        verdict: Verdict,
        bound: Arc<PolicyWithFacts>,
        fetches: Fetches,
        paths: Vec<CheckedPath>,
    ) -> Permit {
        running.release();
        let context = Context(Arc::new(Checked {
            in_flight: Arc::clone(&running.in_flight),
            arguments: Arc::new(running.in_flight.call.arguments.to_value()),
            bound,
            fetched: fetches.fetched,
            root: self.gate().wiring.root.clone(),
            paths,
        }));
        let (hold, session) = (Hold { lock: fetches.lock, handler: None }, self.clone());
        Permit { running, hold, session, verdict, context, span: Span::none(), draft: None }
    }

    async fn refuse_unavailable(
        &self,
        in_flight: Arc<CallInFlight>,
        error: &StoreError,
    ) -> Outcome {
        let verdict = unavailable(&in_flight.policy, &in_flight.call, error);
        let (recorded, note) = (verdict.clone(), Some(error.to_string()));
        let record = move |storage: &Storage| {
            let record =
                in_flight.decided(in_flight.bare_record(storage), &recorded, storage.now());
            crate::audit::Record { note, ..record }
        };
        self.gate().storage.record_if_able(record).await;
        Outcome::Denied(verdict)
    }
}

/// The guard is made here, so that an intent that nobody is waiting for any more is undone.
fn enter(
    admission: Admission,
    storage: &Arc<Storage>,
) -> Result<(AdmitResult, Option<Running>), StoreError> {
    storage.prune_if_due(storage.now());
    let in_flight = Arc::clone(&admission.in_flight);
    let mut entered = admission.admit(storage)?;
    let running = match &mut entered.admitted {
        AdmitOutcome::Allowed(_, intent) => {
            Some(Running::new(Arc::clone(storage), in_flight, intent.run.take()))
        }
        _ => None,
    };
    Ok((entered, running))
}

/// The outcome of the call that had this one's idempotency key, less its output. Its verdict is
/// that call's, and comes with no permit.
fn repeated(in_flight: &CallInFlight, state: RunState) -> Outcome {
    let effect = match state {
        RunState::Ran => Effect::Ran,
        RunState::Failed => Effect::Failed,
        RunState::Unknown => Effect::Unknown,
    };
    let verdict =
        Verdict::allowing(in_flight.call.name.clone(), in_flight.call.span(&in_flight.policy));
    let (arguments, reason) = (Arc::new(in_flight.call.arguments.to_value()), Some(REPEATED));
    Outcome::of(effect, Ended { verdict, arguments, output: None, error: None, reason })
}
