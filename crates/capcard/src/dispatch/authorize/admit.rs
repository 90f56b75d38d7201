//! Decides a call once, and gives its permit or the outcome that says why there is none.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tracing::Span;

use super::record::DecisionToRecord;
use crate::Session;
use crate::base::text::clip;
use crate::base::time::Moment;
use crate::base::verdict::Cause;
use crate::decide::{DecisionInput, Judgement, PreparedCall, judge};
use crate::dispatch::context::CheckedCall;
use crate::dispatch::facts::PolicyWithFacts;
use crate::dispatch::observation::Waits;
use crate::dispatch::outcome::{REPEATED, RunDetails};
use crate::dispatch::session::{Basis, Fetches, MOST_ATTEMPTS, kept_changing, unavailable};
use crate::dispatch::started::StartedCall;
use crate::dispatch::{Context, Outcome, Permit};
use crate::state::{
    Admission, AdmitOutcome, AdmitResult, CallInFlight, Effect, SessionSnapshot, Storage,
};
use crate::store::{RunState, StoreError};
use crate::{Call, CheckedPath, Principal, Ticket, Unavailable, Verdict};

type Admitted = Result<Permit, Outcome>;

/// A call, or a redemption, that the host asks to run.
pub(super) struct Request<'a> {
    /// The call, or the tool's name if it is known and why there is no call.
    pub(super) call: Result<Call<'a>, (Option<String>, Box<Cause>)>,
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
        id: Arc<str>,
        loaded: &PolicyWithFacts,
        principal: Principal,
        request: &Request<'_>,
        began: Option<Instant>,
    ) -> Arc<CallInFlight> {
        let PolicyWithFacts { policy, lists, .. } = loaded;
        let call = request.call.as_ref().ok();
        let prepared = match &request.call {
            Ok(call) => PreparedCall::new(policy, lists, call, &self.gate().storage.limits),
            Err((tool, cause)) => PreparedCall::refused(tool.as_deref(), Cause::clone(cause)),
        };
        Arc::new(CallInFlight {
            id,
            call: prepared.into_owned(),
            arguments: OnceLock::new(),
            policy: Arc::clone(policy),
            lists: Arc::clone(lists),
            principal,
            session: Arc::clone(self.key()),
            source: call.and_then(|call| call.source.as_deref().map(Into::into)),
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
        let (gate, loaded, row) = (self.gate(), Arc::clone(&self.loaded()), self.latest());
        let principal = row.principal.joined(&loaded.lists.principal);
        let began =
            (gate.registry.observers.is_some() || gate.storage.is_audited()).then(Instant::now);
        let mut in_flight = self.in_flight(self.next_call_id(), &loaded, principal, request, began);
        admissions.span.record("capcard.call", &*in_flight.id);
        let mut fetches = Fetches { waits: admissions.waits, ..Fetches::default() };
        let admitted = self.try_admit(request, (loaded, row), &mut in_flight, &mut fetches).await;
        admissions.waits = fetches.waits;
        // A refusal does not hold the lock while it is recorded.
        drop(fetches);
        let admitted = match admitted {
            Ok(admitted) => admitted,
            Err(error) => (Err(Box::pin(self.refuse_unavailable(&in_flight, error)).await), None),
        };
        if self.gate().registry.observers.is_some() {
            admissions.time += began.map(|it| it.elapsed()).unwrap_or_default();
            admissions.last = Some(in_flight);
        }
        admitted
    }

    async fn try_admit(
        &self,
        request: &Request<'_>,
        first: (Arc<PolicyWithFacts>, SessionSnapshot),
        in_flight: &mut Arc<CallInFlight>,
        fetches: &mut Fetches,
    ) -> Result<(Admitted, Option<Box<DecisionToRecord>>), StoreError> {
        self.gate().storage.activity.check_open()?;
        let (mut first, mut late_asks) = (Some(first), Vec::new());
        for _ in 0..MOST_ATTEMPTS {
            let (loaded, row) =
                first.take().unwrap_or_else(|| (Arc::clone(&self.loaded()), self.latest()));
            let principal = row.principal.joined(&loaded.lists.principal);
            let is_same_card = Arc::ptr_eq(&loaded.policy, &in_flight.policy)
                && Arc::ptr_eq(&loaded.lists, &in_flight.lists);
            if !is_same_card || principal != in_flight.principal {
                let (id, began) = (Arc::clone(&in_flight.id), in_flight.began);
                *in_flight = self.in_flight(id, &loaded, principal, request, began);
                fetches.clear();
                late_asks.clear();
            }
            let CallInFlight { call, source, is_counted, .. } = &**in_flight;
            let (now, uses_trace) =
                (self.gate().storage.try_now()?, call.uses_trace(&loaded.policy));
            let idempotency_key = in_flight.idempotency_key.as_deref();
            let (source, is_counted) = (source.as_deref(), *is_counted);
            // Boxed, as it is large, and may move to the store's thread.
            let mut admission = Box::new(Admission {
                in_flight: Arc::clone(in_flight),
                basis: row,
                judgement: Judgement::default(),
                lock: None,
            });
            let Admission { basis: row, judgement, .. } = &mut *admission;
            let mut basis = Basis { loaded: &loaded, row, now, uses_trace, idempotency_key };
            let attempt = |input: DecisionInput<'_>| {
                judge(
                    &DecisionInput { source, is_counted, late_asks: &late_asks, ..input },
                    call,
                    &mut judgement.found,
                )
            };
            judgement.result = Some(self.evaluate(&mut basis, fetches, attempt).await?);
            let now = basis.now;
            // A call that waited for its lock is decided on the card and the facts of now.
            if !Arc::ptr_eq(&loaded, &self.loaded()) {
                continue;
            }
            admission.lock.clone_from(&fetches.lock);
            let (AdmitResult { outcome, session, order }, started) =
                self.gate().storage.write(move |storage| enter(admission, storage, now)).await?;
            // No transcript can end a session or repeat a key, and neither call changes anything.
            let is_recorded = session.is_some()
                && !matches!(
                    outcome,
                    AdmitOutcome::Stale | AdmitOutcome::LateAsks(_) | AdmitOutcome::Repeated(_)
                );
            let to_record = order.filter(|_| is_recorded).map(|order| {
                let looked_up = fetches.looked_up.take().unwrap_or_default();
                Box::new(DecisionToRecord { order: *order, loaded: Arc::clone(&loaded), looked_up })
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
        mut started: Box<StartedCall>,
        verdict: Verdict,
        loaded: Arc<PolicyWithFacts>,
        fetches: &mut Fetches,
        paths: Vec<CheckedPath>,
    ) -> Permit {
        let allowed_at = started.release();
        let context = Context(Arc::new(CheckedCall {
            in_flight: Arc::clone(&started.in_flight),
            loaded,
            fetched: std::mem::take(&mut fetches.fetched),
            root: self.gate().registry.root.clone(),
            paths,
            extensions: self.extensions.clone(),
            time_limit: started.time_limit,
            allowed_at,
            handler_started_at: OnceLock::new(),
        }));
        Permit {
            started,
            session: self.clone(),
            verdict,
            context,
            span: Span::none(),
            entry: None,
            has_waited: false,
        }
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
            let mut record = in_flight.bare_record(storage);
            in_flight.note_verdict(&mut record, &recorded, storage.now());
            crate::audit::Record { note, ..*record }
        };
        self.gate().storage.record_if_able(record).await;
        Outcome::Denied(verdict)
    }
}

/// The guard is made here, so that an intent that nobody is waiting for any more is undone.
fn enter(
    mut admission: Box<Admission>,
    storage: &Arc<Storage>,
    now: Moment,
) -> Result<(AdmitResult, Option<Box<StartedCall>>), StoreError> {
    let active = storage.activity.start_call()?;
    storage.prune_if_due(now);
    let mut result = admission.admit(storage)?;
    let Admission { in_flight, lock, .. } = *admission;
    let started = match &mut result.outcome {
        AdmitOutcome::Allowed(_, intent) => Some(Box::new(StartedCall::new(
            Arc::clone(storage),
            in_flight,
            intent.run.take(),
            lock,
            active,
        ))),
        _ => None,
    };
    Ok((result, started))
}

/// The outcome of the call that had this one's idempotency key, less its output. Its verdict is
/// that call's, and comes with no permit.
fn repeated(in_flight: &Arc<CallInFlight>, state: RunState) -> Outcome {
    let effect = match state {
        RunState::Ran => Effect::Ran,
        RunState::Failed => Effect::Failed,
        RunState::Unknown => Effect::Unknown,
    };
    let mut verdict =
        Verdict::allowing(in_flight.call.name.clone(), in_flight.call.span(&in_flight.policy));
    in_flight.policy.name_files(&mut verdict);
    let (call, reason) = (Arc::clone(in_flight), Some(REPEATED));
    Outcome::of(effect, Box::new(RunDetails { verdict, call, output: None, error: None, reason }))
}
