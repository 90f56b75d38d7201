//! Takes a call through the gate once, to a permit or to why there is none.

use std::sync::Arc;
use std::time::Instant;

use tracing::Span;

use super::Session;
use super::gather::{Gathered, MOST_ATTEMPTS, unsettled};
use super::preview::unavailable;
use super::transcribe::Take;
use crate::decide::{Judgement, Locking, Need, Prepared, Scene, judge};
use crate::dispatch::context::Checked;
use crate::dispatch::facts::Bound;
use crate::dispatch::outcome::{Ended, REPEATED};
use crate::dispatch::running::{Hold, Running};
use crate::dispatch::{Context, Outcome, Permit};
use crate::policy::Policy;
use crate::state::{Admission, Admitted, Books, Effect, Entered, Passage, keys};
use crate::store::{RunState, SessionRow, StoreError};
use crate::time::Moment;
use crate::verdict::{Cause, Check};
use crate::{Call, CheckedPath, Ticket, Verdict, reason};

pub(super) type Passed = Result<Permit, Outcome>;

/// What the host wants let through.
pub(super) struct Request<'a> {
    /// The call, or the tool's name if it is known and why there is no call.
    pub(super) call: Result<Call<'a>, (Option<String>, Cause)>,
    pub(super) redeeming: Option<String>,
    pub(super) is_counted: bool,
}

impl Session {
    fn passage(&self, policy: &Arc<Policy>, request: &Request<'_>, began: Instant) -> Arc<Passage> {
        let call = request.call.as_ref().ok();
        let prepared = match (keys::random_id(), &request.call) {
            (Ok(id), Ok(call)) => {
                (id, Prepared::new(policy, call, &self.gate().books.limits).into_owned())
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
        Arc::new(Passage {
            id: prepared.0,
            call: prepared.1,
            policy: Arc::clone(policy),
            session: Arc::clone(&self.shared.key),
            source: call.and_then(|call| call.source.as_deref().map(str::to_owned)),
            idempotency_key: call.and_then(|call| call.idempotency_key.clone()),
            redeeming: request.redeeming.clone(),
            is_counted: request.is_counted,
            began,
        })
    }

    /// Also returns what a recording needs, if there is one and the call was decided.
    pub(super) async fn pass(&self, request: &Request<'_>) -> (Passed, Option<Box<Take>>) {
        let policy = Arc::clone(&self.bound().policy);
        let mut passage = self.passage(&policy, request, Instant::now());
        match self.admit(request, &mut passage).await {
            Ok(passed) => passed,
            Err(error) => (Err(self.refuse_unavailable(passage, &error).await), None),
        }
    }

    async fn admit(
        &self,
        request: &Request<'_>,
        passage: &mut Arc<Passage>,
    ) -> Result<(Passed, Option<Box<Take>>), StoreError> {
        let mut gathered = Gathered::default();
        for _ in 0..MOST_ATTEMPTS {
            // A call that waited for its lock is decided on the card and the facts of now.
            let (bound, basis) = (Arc::clone(&self.bound()), self.latest());
            if !Arc::ptr_eq(&bound.policy, &passage.policy) {
                *passage = self.passage(&bound.policy, request, passage.began);
                gathered = Gathered::default();
            }
            let now = self.gate().books.try_now()?;
            let found = match self.judge(passage, (&bound, &basis), &gathered, now) {
                Ok(found) => found,
                Err(need) => {
                    self.meet(need, (&bound, &basis), &mut gathered).await?;
                    continue;
                }
            };
            let admission = Admission { passage: Arc::clone(passage), basis, found };
            let (Entered { admitted, session, turn }, running) =
                self.gate().books.write(|books| enter(admission, books)).await?;
            // No transcript can end a session or repeat a key, and neither call changes anything.
            let is_recorded =
                session.is_some() && !matches!(admitted, Admitted::Stale | Admitted::Repeated(_));
            let take = turn.filter(|_| is_recorded).map(|turn| {
                let looked_up = std::mem::take(&mut gathered.looked_up);
                Box::new(Take { turn, bound: Arc::clone(&bound), looked_up })
            });
            self.learn(session);
            let passed = match (admitted, running) {
                (Admitted::Allowed(verdict, intent), Some(running)) => {
                    Ok(self.permit(running, verdict, bound, gathered, intent.paths))
                }
                (Admitted::Stale | Admitted::Allowed(..), _) => continue,
                (Admitted::Denied(verdict), _) => Err(Outcome::Denied(verdict)),
                (Admitted::Pending(verdict, ticket), _) => {
                    Err(Outcome::Pending(Ticket::asked(*ticket, verdict)))
                }
                (Admitted::Repeated(state), _) => Err(repeated(passage, state)),
            };
            return Ok((passed, take));
        }
        Err(unsettled())
    }

    fn permit(
        &self,
        mut running: Running,
        verdict: Verdict,
        bound: Arc<Bound>,
        gathered: Gathered,
        paths: Vec<CheckedPath>,
    ) -> Permit {
        running.release();
        let context = Context(Arc::new(Checked {
            passage: Arc::clone(&running.passage),
            arguments: Arc::new(running.passage.call.arguments.to_value()),
            bound,
            fetched: gathered.fetched,
            root: self.gate().wiring.root.clone(),
            paths,
        }));
        let (hold, session) = (Hold { lock: gathered.lock, handler: None }, self.clone());
        Permit { running, hold, session, verdict, context, span: Span::none(), draft: None }
    }

    fn judge(
        &self,
        passage: &Passage,
        (bound, row): (&Bound, &SessionRow),
        gathered: &Gathered,
        now: Moment,
    ) -> Result<Judgement, Need> {
        let trace = self.trace(passage.call.uses_trace(&bound.policy), row);
        let scene = Scene {
            fetched: &gathered.fetched,
            trace: trace.as_deref(),
            source: passage.source.as_deref(),
            locking: Locking::Holding(gathered.lock.as_ref().map(|held| held.value.as_str())),
            is_counted: passage.is_counted,
            ..self.scene(bound, row, now)
        };
        judge(&scene, &passage.call)
    }

    async fn refuse_unavailable(&self, passage: Arc<Passage>, error: &StoreError) -> Outcome {
        let verdict = unavailable(&passage.policy, &passage.call, error);
        let (recorded, note) = (verdict.clone(), Some(error.to_string()));
        let record = move |books: &Books| {
            let record = passage.decided(passage.bare_record(books), &recorded, books.now());
            crate::audit::Record { note, ..record }
        };
        self.gate().books.record_if_able(record).await;
        Outcome::Denied(verdict)
    }
}

/// The guard is made here, so that an intent that nobody is waiting for any more is undone.
fn enter(
    admission: Admission,
    books: &Arc<Books>,
) -> Result<(Entered, Option<Running>), StoreError> {
    books.prune_if_due(books.now());
    let passage = Arc::clone(&admission.passage);
    let mut entered = admission.admit(books)?;
    let running = match &mut entered.admitted {
        Admitted::Allowed(_, intent) => {
            Some(Running::new(Arc::clone(books), passage, intent.run.take()))
        }
        _ => None,
    };
    Ok((entered, running))
}

/// The outcome of the call that had this one's idempotency key, less its output.
fn repeated(passage: &Passage, state: RunState) -> Outcome {
    let effect = match state {
        RunState::Ran => Effect::Ran,
        RunState::Failed => Effect::Failed,
        RunState::Unknown => Effect::Unknown,
    };
    let verdict = passage.call.verdict(&passage.policy, Vec::new());
    let (arguments, reason) = (Arc::new(passage.call.arguments.to_value()), Some(REPEATED));
    Outcome::of(effect, Ended { verdict, arguments, output: None, error: None, reason })
}
