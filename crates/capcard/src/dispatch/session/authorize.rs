//! Takes a call through the gate, to a permit or to why there is none.

use std::sync::Arc;
use std::time::Instant;

use tracing::{Instrument, Span};

use super::Session;
use super::gather::{Gathered, MOST_ATTEMPTS, unsettled};
use super::preview::unavailable;
use crate::decide::{Judgement, Locking, Need, Prepared, Scene, judge};
use crate::dispatch::context::Checked;
use crate::dispatch::facts::Bound;
use crate::dispatch::outcome::{Ended, REPEATED};
use crate::dispatch::running::{Hold, Running};
use crate::dispatch::{Context, ErasedApprover, Outcome, Permit, telemetry};
use crate::guard::within;
use crate::policy::Policy;
use crate::state::{
    Admission, Admitted, Books, Effect, Passage, StoredTicket, keys, ticket_refusal,
};
use crate::store::{RunState, SessionRow, StoreError};
use crate::verdict::{Cause, Check};
use crate::{ApprovalError, Approvals, Call, Ticket, reason};

/// How often an approver is asked about one call whose asks keep changing.
const MOST_ROUNDS: usize = 8;

/// What the host wants let through.
struct Request<'a> {
    /// The call, or the tool's name if it is known and why there is no call.
    call: Result<Call<'a>, (Option<String>, Cause)>,
    redeeming: Option<String>,
    is_counted: bool,
}

impl Session {
    /// Decides a call and, if it is allowed, runs its handler.
    ///
    /// Every failure on the way is an [`Outcome`], which the model should be told.
    pub async fn dispatch<'a>(&self, call: impl Into<Call<'a>>) -> Outcome {
        run(self.authorize(call).await).await
    }

    /// Decides a call and, if it is allowed, spends what it needs and records the intent to run.
    ///
    /// # Errors
    /// The outcome of a call that is not to be run: denied, pending, already run under its
    /// idempotency key, or a write in a dry run.
    pub async fn authorize<'a>(&self, call: impl Into<Call<'a>>) -> Result<Permit, Outcome> {
        self.authorize_with(call.into(), self.gate().wiring.approver.as_ref()).await
    }

    /// Runs the call of an approved ticket of this session, after checking it all again.
    /// A ticket that nobody has answered stays pending.
    pub async fn redeem(&self, ticket: &str) -> Outcome {
        run(self.authorize_ticket(ticket).await).await
    }

    /// As [`Self::redeem`], for a host that runs the call itself.
    pub async fn authorize_ticket(&self, ticket: &str) -> Result<Permit, Outcome> {
        let span = telemetry::span(None);
        let passing = async { self.pass(&self.redemption(ticket, false).await).await };
        finish(&span, Box::pin(passing.instrument(span.clone())).await).await
    }

    pub(crate) async fn authorize_with(
        &self,
        call: Call<'_>,
        approver: Option<&ErasedApprover>,
    ) -> Result<Permit, Outcome> {
        let span = telemetry::span(call.id.as_deref());
        let passing = async {
            let mut request = Request { call: Ok(call), redeeming: None, is_counted: false };
            for _ in 0..MOST_ROUNDS {
                request = match (self.pass(&request).await, approver) {
                    (Err(Outcome::Pending(ticket)), Some(approver)) => {
                        self.ask(approver, ticket).await
                    }
                    (passed, _) => return passed,
                };
            }
            self.pass(&request).await
        };
        finish(&span, Box::pin(passing.instrument(span.clone())).await).await
    }

    /// Asks with no lock held, since a person takes their time.
    async fn ask(&self, approver: &ErasedApprover, ticket: Ticket) -> Request<'static> {
        let books = &self.gate().books;
        let approvals = Approvals::of_card(Arc::clone(books), ticket.card());
        let asking = async { approver(ticket.clone()).await };
        let why = match within(books.limits.approver_time, asking).await {
            Ok(Ok(answer)) => match approvals.answer(ticket.id(), answer).await {
                Err(ApprovalError::Store(error)) => error.to_string(),
                _ => return self.redemption(ticket.id(), true).await,
            },
            Ok(Err(error)) => format!("the approver failed: {error}"),
            Err(stopped) => format!("the approver {stopped}"),
        };
        // If this fails too, the ticket is left pending, and grants nothing.
        let _ = approvals.void(ticket.id()).await;
        let message = "Nobody could be asked to approve this call, so it did not run.";
        let cause =
            Cause::deny(Check::Approval, reason::UNAVAILABLE, ticket.verdict().span(), message);
        let call = Err((Some(ticket.tool().to_owned()), cause.detail("why", why)));
        Request { call, redeeming: Some(ticket.id().to_owned()), is_counted: true }
    }

    async fn redemption(&self, id: &str, is_counted: bool) -> Request<'static> {
        let (key, wanted) = (Arc::clone(&self.shared.key), id.to_owned());
        let span = self.bound().policy.approval_ttl_span;
        let reading = self.gate().books.read(move |books, rows| {
            let unknown = || ticket_refusal(reason::UNKNOWN_APPROVAL, span);
            let is_ours = |it: &StoredTicket| {
                it.row.session_life == key.life && it.session_group() == key.group
            };
            let Some(ticket) = StoredTicket::load(rows, &wanted)?.filter(is_ours) else {
                return Ok(Err((None, unknown())));
            };
            let now = books.now();
            let refusal = ticket.refusal(now);
            let StoredTicket { row, body, .. } = ticket.with_body(rows, now)?;
            let Some(body) = body.filter(|_| refusal.is_none()) else {
                return Ok(Err((Some(row.tool), refusal.unwrap_or_else(unknown))));
            };
            let mut call = Call::new(row.tool, body.arguments.into());
            (call.source, call.idempotency_key) =
                (row.source.map(Into::into), body.idempotency_key);
            Ok(Ok(call))
        });
        let call = reading.await.unwrap_or_else(|error| {
            let message = "The approval could not be read just now. Try again later.";
            let cause = Cause::deny(Check::Approval, reason::UNAVAILABLE, span, message);
            Err((None, cause.detail("why", error.to_string())))
        });
        Request { call, redeeming: Some(id.to_owned()), is_counted }
    }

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

    async fn pass(&self, request: &Request<'_>) -> Result<Permit, Outcome> {
        let policy = Arc::clone(&self.bound().policy);
        let mut passage = self.passage(&policy, request, Instant::now());
        match self.admit(request, &mut passage).await {
            Ok(passed) => passed,
            Err(error) => Err(self.refuse_unavailable(passage, &error).await),
        }
    }

    async fn admit(
        &self,
        request: &Request<'_>,
        passage: &mut Arc<Passage>,
    ) -> Result<Result<Permit, Outcome>, StoreError> {
        let mut gathered = Gathered::default();
        for _ in 0..MOST_ATTEMPTS {
            // A call that waited for its lock is decided on the card and the facts of now.
            let (bound, basis) = (Arc::clone(&self.bound()), self.latest());
            if !Arc::ptr_eq(&bound.policy, &passage.policy) {
                *passage = self.passage(&bound.policy, request, passage.began);
                gathered = Gathered::default();
            }
            let found = match self.judge(passage, &bound, &basis, &gathered) {
                Ok(found) => found,
                Err(need) => {
                    self.meet(need, (&bound, &basis), &mut gathered).await?;
                    continue;
                }
            };
            let admission = Admission { passage: Arc::clone(passage), basis, found };
            let (admitted, running, row) =
                self.gate().books.write(|books| enter(admission, books)).await?;
            self.learn(row);
            let arguments = || Arc::new(passage.call.arguments.to_value());
            return Ok(match (admitted, running) {
                (Admitted::Allowed(verdict, intent), Some(mut running)) => {
                    running.release();
                    let checked = Checked {
                        passage: Arc::clone(passage),
                        arguments: arguments(),
                        bound,
                        fetched: gathered.fetched,
                        root: self.gate().wiring.root.clone(),
                        paths: intent.paths,
                    };
                    let hold = Hold { lock: gathered.lock, handler: None };
                    let (session, context) = (self.clone(), Context(Arc::new(checked)));
                    Ok(Permit { running, hold, session, verdict, context, span: Span::none() })
                }
                (Admitted::Stale | Admitted::Allowed(..), _) => continue,
                (Admitted::Denied(verdict), _) => Err(Outcome::Denied(verdict)),
                (Admitted::Pending(verdict, ticket), _) => {
                    Err(Outcome::Pending(Ticket::asked(*ticket, verdict)))
                }
                (Admitted::Repeated(state), _) => {
                    let verdict = passage.call.verdict(&passage.policy, Vec::new());
                    let (arguments, reason) = (arguments(), Some(REPEATED));
                    let ended = Ended { verdict, arguments, output: None, error: None, reason };
                    Err(Outcome::of(effect_of(state), ended))
                }
            });
        }
        Err(unsettled())
    }

    fn judge(
        &self,
        passage: &Passage,
        bound: &Bound,
        row: &SessionRow,
        gathered: &Gathered,
    ) -> Result<Judgement, Need> {
        let trace = self.trace(passage.call.uses_trace(&bound.policy), row);
        let scene = Scene {
            fetched: &gathered.fetched,
            trace: trace.as_deref(),
            source: passage.source.as_deref(),
            locking: Locking::Holding(gathered.lock.as_ref().map(|held| held.value.as_str())),
            is_counted: passage.is_counted,
            ..self.scene(bound, row, self.gate().books.now())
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

type Entered = (Admitted, Option<Running>, Option<crate::state::Snapshot>);

/// The guard is made here, so that an intent that nobody is waiting for any more is undone.
fn enter(admission: Admission, books: &Arc<Books>) -> Result<Entered, StoreError> {
    books.prune_if_due(books.now());
    let passage = Arc::clone(&admission.passage);
    let (mut admitted, row) = admission.admit(books)?;
    let running = match &mut admitted {
        Admitted::Allowed(_, intent) => {
            Some(Running::new(Arc::clone(books), passage, intent.run.take()))
        }
        _ => None,
    };
    Ok((admitted, running, row))
}

fn effect_of(state: RunState) -> Effect {
    match state {
        RunState::Ran => Effect::Ran,
        RunState::Failed => Effect::Failed,
        RunState::Unknown => Effect::Unknown,
    }
}

async fn finish(span: &Span, passed: Result<Permit, Outcome>) -> Result<Permit, Outcome> {
    match passed {
        Ok(permit) => {
            telemetry::decided(span, &permit.verdict);
            Box::pin(Permit { span: span.clone(), ..permit }.unless_dry_write()).await
        }
        Err(outcome) => {
            telemetry::decided(span, outcome.verdict());
            telemetry::ended(span, &outcome);
            Err(outcome)
        }
    }
}

async fn run(passed: Result<Permit, Outcome>) -> Outcome {
    match passed {
        Ok(permit) => Box::pin(permit.run()).await,
        Err(outcome) => outcome,
    }
}
