//! The ways into the gate: a model's call, or an approved ticket.

mod admit;
mod record;
mod redeem;

use std::pin::pin;

use tracing::Instrument;

use self::admit::{Admissions, Request};
use self::record::{DecisionToRecord, Origin};
use super::Session;
use crate::dispatch::observation::{Observation, PendingObservation};
use crate::dispatch::{ErasedApprover, Outcome, Permit, telemetry};
use crate::{Call, Ticket, Verdict};

/// How often an approver is asked about one call whose asks keep changing.
const MOST_ROUNDS: usize = 8;

impl Session {
    /// Decides a call and, if it is allowed, runs its handler.
    ///
    /// Every failure on the way is an [`Outcome`], which the model should be told.
    pub async fn dispatch<'a>(&self, call: impl Into<Call<'a>>) -> Outcome {
        let permit =
            match self.authorize_with(call.into(), self.gate().registry.approver.as_ref()).await {
                Ok(permit) => permit,
                Err(outcome) => return outcome,
            };
        permit.run().await
    }

    /// Decides a call and, if it is allowed, spends what it needs and records the intent to run.
    ///
    /// # Errors
    /// The outcome of a call that is not to be run: denied, pending, already run under its
    /// idempotency key, or a write in a dry run.
    pub async fn authorize<'a>(&self, call: impl Into<Call<'a>>) -> Result<Permit, Outcome> {
        let approver = self.gate().registry.approver.as_ref();
        self.authorize_with(call.into(), approver).await.map(Permit::handed_to_host)
    }

    /// Runs the call of an approved ticket of this session, after checking it all again.
    /// A ticket that nobody has answered stays pending for as long as its call would ask.
    pub async fn redeem(&self, ticket: &str) -> Outcome {
        match self.admit_ticket(ticket).await {
            Ok(permit) => permit.run().await,
            Err(outcome) => outcome,
        }
    }

    /// As [`Self::redeem`], for a host that runs the call itself.
    pub async fn authorize_ticket(&self, ticket: &str) -> Result<Permit, Outcome> {
        self.admit_ticket(ticket).await.map(Permit::handed_to_host)
    }

    pub(crate) async fn admit_ticket(&self, ticket: &str) -> Result<Permit, Outcome> {
        let span = telemetry::span(self.id(), None);
        let mut admissions = Admissions::new(span.clone());
        let admitting = async {
            let request = self.redemption(ticket, false).await;
            let id = request.call.as_ref().ok().and_then(|call| call.id.as_deref());
            telemetry::provider_id(&admissions.span, id);
            let (mut admitted, to_record) = self.admit(&request, &mut admissions).await;
            if let Some(to_record) = to_record {
                let origin = Origin::Redemption { ticket, call: request.call.as_ref().ok() };
                self.record_decision(*to_record, origin, &mut admitted);
            }
            admitted
        };
        let mut admitted = Box::pin(admitting.instrument(span)).await;
        self.report_verdict(admissions, &mut admitted);
        admitted?.unless_dry_write().await
    }

    pub(crate) async fn authorize_with(
        &self,
        call: Call<'_>,
        approver: Option<&ErasedApprover>,
    ) -> Result<Permit, Outcome> {
        let span = telemetry::span(self.id(), call.id.as_deref());
        let mut admissions = Admissions::new(span.clone());
        let first = Request { call: Ok(call), redeeming: None, is_counted: false };
        let (mut admitted, mut to_record) =
            pin!(self.admit(&first, &mut admissions)).instrument(span.clone()).await;
        let mut was_asked = false;
        if let (Err(Outcome::Pending(ticket)), Some(approver)) = (&admitted, approver) {
            let asking =
                self.ask_until_decided(approver, ticket.clone(), to_record, &mut admissions);
            (admitted, to_record) = Box::pin(asking.instrument(span.clone())).await;
            was_asked = true;
        }
        if let (Some(to_record), Ok(call)) = (to_record, &first.call) {
            span.in_scope(|| {
                self.record_decision(*to_record, Origin::Call { call, was_asked }, &mut admitted)
            });
        }
        self.report_verdict(admissions, &mut admitted);
        match admitted {
            Ok(permit) if self.gate().storage.is_dry_run => {
                Box::pin(permit.unless_dry_write()).await
            }
            admitted => admitted,
        }
    }

    async fn ask_until_decided(
        &self,
        approver: &ErasedApprover,
        mut ticket: Ticket,
        mut to_record: Option<Box<DecisionToRecord>>,
        admissions: &mut Admissions,
    ) -> (Result<Permit, Outcome>, Option<Box<DecisionToRecord>>) {
        let (mut rounds, mut earlier) = (0, Vec::new());
        let admitted = loop {
            // The recording gets the call once, with its answer, and must not wait for that.
            earlier.extend(to_record.map(|to_record| to_record.looked_up));
            let request = self.ask(approver, ticket.clone()).await;
            let admitted;
            (admitted, to_record) = self.admit(&request, admissions).await;
            rounds += 1;
            match admitted {
                // The same ticket needs other people, and asking this one again would not bring them.
                Err(Outcome::Pending(next)) if next.id() != ticket.id() && rounds < MOST_ROUNDS => {
                    ticket = next
                }
                admitted => break admitted,
            }
        };
        if let Some(to_record) = &mut to_record {
            // A rejection looks nothing up, but a replay must get as far as the question.
            for looked_up in earlier.into_iter().rev() {
                to_record.looked_up.fall_back_on(looked_up);
            }
        }
        (admitted, to_record)
    }

    /// Tells the span, and the observers of a call that is not to run.
    fn report_verdict(&self, mut admissions: Admissions, admitted: &mut Result<Permit, Outcome>) {
        match admitted {
            Ok(permit) => {
                telemetry::decided(&admissions.span, &permit.verdict);
                permit.started.observation = self.observation(&mut admissions, &permit.verdict);
                permit.span = admissions.span;
            }
            Err(outcome) => {
                telemetry::decided(&admissions.span, outcome.verdict());
                telemetry::ended(&admissions.span, outcome);
                if let Some(mut pending) = self.observation(&mut admissions, outcome.verdict()) {
                    pending.observation.outcome = outcome.label();
                    pending.observation.run_reason = outcome.run().and_then(|run| run.0.reason);
                    pending.report();
                }
            }
        }
    }

    /// `None` if there is no observer. Its outcome is unknown until it is set.
    fn observation(
        &self,
        admissions: &mut Admissions,
        verdict: &Verdict,
    ) -> Option<Box<PendingObservation>> {
        let observation = Observation {
            in_flight: admissions.last.take()?,
            verdict: verdict.clone(),
            outcome: "unknown",
            run_reason: None,
            admitting: admissions.time,
            waits: admissions.waits,
            handling: None,
        };
        let observers = self.gate().registry.observers.clone()?;
        Some(Box::new(PendingObservation { observers, observation }))
    }
}
