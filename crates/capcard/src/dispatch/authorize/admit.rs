//! Decides a call once, and gives its permit or the outcome that says why there is none.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tracing::Span;

use super::record::DecisionToRecord;
use crate::Session;
use crate::base::random::random_id;
use crate::base::text::clip;
use crate::base::verdict::{Cause, Check};
use crate::decide::{DecisionInput, Findings, Judgement, PreparedCall, judge};
use crate::dispatch::context::CheckedCall;
use crate::dispatch::facts::PolicyWithFacts;
use crate::dispatch::observation::Waits;
use crate::dispatch::outcome::{REPEATED, RunDetails};
use crate::dispatch::session::{Basis, Fetches, MOST_ATTEMPTS, kept_changing, unavailable};
use crate::dispatch::started::StartedCall;
use crate::dispatch::{Context, Outcome, Permit};
use crate::state::{Admission, AdmitOutcome, AdmitResult, CallInFlight, Effect, Storage};
use crate::store::{RunState, StoreError};
use crate::{Call, CheckedPath, Principal, Ticket, Unavailable, Verdict};

type Admitted = Result<Permit, Outcome>;

/// A call, or a redemption, that the host asks to run.
pub(super) struct Request<'a> {
    /// The call, or the tool's name if it is known and why there is no call.
    pub(super) call: Result<Call<'a>, (Option<String>, Cause)>,
    pub(super) redeeming: Option<String>,
    pub(super) is_counted: bool,
}

/// What the admissions of one call have cost so far, for its span and its observers.
pub(super) struct Admissions {
    pub(super) span: Span,
    /// The latest attempt's call. It and the times are kept only if there is an observer.
    pub(super) last: Option<Arc<CallInFlight>>,
    pub(super) time: Duration,
    pub(super) waits: Waits,
}

impl Admissions {
    pub(super) fn new(span: Span) -> Self {
        Self { span, last: None, time: Duration::ZERO, waits: Waits::default() }
    }
}

impl Session {
    fn in_flight(
        &self,
        id: Result<String, StoreError>,
        loaded: &PolicyWithFacts,
        principal: Principal,
        request: &Request<'_>,
        began: Instant,
    ) -> Arc<CallInFlight> {
        let PolicyWithFacts { policy, lists, .. } = loaded;
        let call = request.call.as_ref().ok();
        let (id, prepared) = match (id, &request.call) {
            (Ok(id), Ok(call)) => {
                (id, PreparedCall::new(policy, lists, call, &self.gate().storage.limits))
            }
            (Ok(id), Err((tool, cause))) => {
                (id, PreparedCall::refused(tool.as_deref(), cause.clone()))
            }
            (Err(error), _) => {
                let (span, message) =
                    (policy.tools_span, "The call could not be checked just now.");
                let cause = Cause::unavailable(Unavailable::Other, Check::Running, span, message)
                    .detail("why", error.to_string());
                (String::new(), PreparedCall::refused(None, cause))
            }
        };
        Arc::new(CallInFlight {
            id,
            call: prepared.into_owned(),
            policy: Arc::clone(policy),
            lists: Arc::clone(lists),
            principal,
            session: Arc::clone(self.key()),
            source: call.and_then(|call| call.source.as_deref().map(str::to_owned)),
            idempotency_key: call.and_then(|call| call.idempotency_key.clone()),
            provider_id: call.and_then(|call| call.id.as_deref()).map(|id| clip(id, 256).into()),
            redeeming: request.redeeming.clone(),
            is_counted: request.is_counted,
            began,
        })
    }

    /// Also returns what a recording needs, if there is one and the call was decided.
    pub(super) async fn admit(
        &self,
        request: &Request<'_>,
        admissions: &mut Admissions,
    ) -> (Admitted, Option<Box<DecisionToRecord>>) {
        let loaded = Arc::clone(&self.loaded());
        let principal = self.latest().principal.joined(&loaded.lists.principal);
        let mut in_flight =
            self.in_flight(random_id(), &loaded, principal, request, Instant::now());
        admissions.span.record("capcard.call", in_flight.id.as_str());
        let mut fetches = Fetches { waits: admissions.waits, ..Fetches::default() };
        let admitted = self.try_admit(request, &mut in_flight, &mut fetches).await;
        admissions.waits = fetches.waits;
        // A refusal does not hold the lock while it is recorded.
        drop(fetches);
        let admitted = match admitted {
            Ok(admitted) => admitted,
            Err(error) => (Err(self.refuse_unavailable(&in_flight, error).await), None),
        };
        if self.gate().registry.observers.is_some() {
            admissions.time += in_flight.began.elapsed();
            admissions.last = Some(in_flight);
        }
        admitted
    }

    async fn try_admit(
        &self,
        request: &Request<'_>,
        in_flight: &mut Arc<CallInFlight>,
        fetches: &mut Fetches,
    ) -> Result<(Admitted, Option<Box<DecisionToRecord>>), StoreError> {
        self.gate().storage.activity.check_open()?;
        let mut late_asks = Vec::new();
        for _ in 0..MOST_ATTEMPTS {
            let (loaded, row) = (Arc::clone(&self.loaded()), self.latest());
            let principal = row.principal.joined(&loaded.lists.principal);
            let is_same_card = Arc::ptr_eq(&loaded.policy, &in_flight.policy)
                && Arc::ptr_eq(&loaded.lists, &in_flight.lists);
            if !is_same_card || principal != in_flight.principal {
                // The span has the id already. One that could not be made is tried for again.
                let id = Some(in_flight.id.clone())
                    .filter(|id| !id.is_empty())
                    .map_or_else(random_id, Ok);
                let began = in_flight.began;
                *in_flight = self.in_flight(id, &loaded, principal, request, began);
                fetches.clear();
                late_asks.clear();
            }
            let CallInFlight { call, source, is_counted, .. } = &**in_flight;
            let (now, uses_trace) =
                (self.gate().storage.try_now()?, call.uses_trace(&loaded.policy));
            let idempotency_key = in_flight.idempotency_key.as_deref();
            let mut basis = Basis { loaded: &loaded, row: &row, now, uses_trace, idempotency_key };
            let (source, is_counted) = (source.as_deref(), *is_counted);
            let mut found = Findings::default();
            let attempt = |input: DecisionInput<'_>| {
                judge(
                    &DecisionInput { source, is_counted, late_asks: &late_asks, ..input },
                    call,
                    &mut found,
                )
            };
            let result = self.evaluate(&mut basis, fetches, attempt).await?;
            let judgement = Judgement { result, found };
            // A call that waited for its lock is decided on the card and the facts of now.
            if !Arc::ptr_eq(&loaded, &self.loaded()) {
                continue;
            }
            let lock = fetches.lock.clone();
            let admission =
                Admission { in_flight: Arc::clone(in_flight), basis: row, judgement, lock };
            let (AdmitResult { outcome, session, order }, started) =
                self.gate().storage.write(|storage| enter(admission, storage)).await?;
            // No transcript can end a session or repeat a key, and neither call changes anything.
            let is_recorded = session.is_some()
                && !matches!(
                    outcome,
                    AdmitOutcome::Stale | AdmitOutcome::LateAsks(_) | AdmitOutcome::Repeated(_)
                );
            let to_record = order.filter(|_| is_recorded).map(|order| {
                let looked_up = fetches.looked_up.take().unwrap_or_default();
                Box::new(DecisionToRecord { order, loaded: Arc::clone(&loaded), looked_up })
            });
            self.cache_row(session);
            let admitted = match (outcome, started) {
                (AdmitOutcome::Allowed(verdict, intent), Some(started)) => {
                    Ok(self.permit(started, verdict, loaded, fetches, intent.paths))
                }
                (AdmitOutcome::Stale | AdmitOutcome::Allowed(..), _) => continue,
                (AdmitOutcome::LateAsks(raised), _) => {
                    late_asks.extend(raised);
                    continue;
                }
                (AdmitOutcome::Denied(verdict), _) => Err(Outcome::Denied(verdict)),
                (AdmitOutcome::Pending(verdict, ticket), _) => {
                    Err(Outcome::Pending(Ticket::asked(*ticket, verdict)))
                }
                (AdmitOutcome::Repeated(state), _) => Err(repeated(in_flight, state)),
            };
            return Ok((admitted, to_record));
        }
        Err(kept_changing())
    }

    fn permit(
        &self,
        mut started: StartedCall,
        verdict: Verdict,
        loaded: Arc<PolicyWithFacts>,
        fetches: &mut Fetches,
        paths: Vec<CheckedPath>,
    ) -> Permit {
        let allowed_at = started.release();
        let context = Context(Arc::new(CheckedCall {
            in_flight: Arc::clone(&started.in_flight),
            arguments: Arc::new(started.in_flight.call.arguments.to_value()),
            loaded,
            fetched: std::mem::take(&mut fetches.fetched),
            root: self.gate().registry.root.clone(),
            paths,
            extensions: self.extensions.clone(),
            time_limit: started.time_limit,
            allowed_at,
            handler_started_at: OnceLock::new(),
        }));
        Permit { started, session: self.clone(), verdict, context, span: Span::none(), entry: None }
    }

    async fn refuse_unavailable(
        &self,
        in_flight: &Arc<CallInFlight>,
        mut error: StoreError,
    ) -> Outcome {
        // This very call may have run, or hold the lock, and a refusal would say that it did not run.
        let is_store_up =
            matches!(error.unavailable(), Unavailable::LockBusy | Unavailable::ShuttingDown);
        if is_store_up && in_flight.idempotency_key.is_some() {
            let call = Arc::clone(in_flight);
            match self.gate().storage.write(move |storage| call.as_repeat(storage)).await {
                Ok(Some(earlier)) => return repeated(in_flight, earlier),
                Ok(None) => {}
                Err(worse) => error = worse,
            }
        }
        let verdict = unavailable(&in_flight.policy, &in_flight.call, &error);
        let in_flight = Arc::clone(in_flight);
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
) -> Result<(AdmitResult, Option<StartedCall>), StoreError> {
    let active = storage.activity.start_call()?;
    storage.prune_if_due(storage.now());
    let (in_flight, lock) = (Arc::clone(&admission.in_flight), admission.lock.clone());
    let mut result = admission.admit(storage)?;
    let started = match &mut result.outcome {
        AdmitOutcome::Allowed(_, intent) => {
            Some(StartedCall::new(Arc::clone(storage), in_flight, intent.run.take(), lock, active))
        }
        _ => None,
    };
    Ok((result, started))
}

/// The outcome of the call that had this one's idempotency key, less its output. Its verdict is
/// that call's, and comes with no permit.
fn repeated(in_flight: &CallInFlight, state: RunState) -> Outcome {
    let effect = match state {
        RunState::Ran => Effect::Ran,
        RunState::Failed => Effect::Failed,
        RunState::Unknown => Effect::Unknown,
    };
    let mut verdict =
        Verdict::allowing(in_flight.call.name.clone(), in_flight.call.span(&in_flight.policy));
    in_flight.policy.name_files(&mut verdict);
    let (arguments, reason) = (Arc::new(in_flight.call.arguments.to_value()), Some(REPEATED));
    Outcome::of(effect, RunDetails { verdict, arguments, output: None, error: None, reason })
}
