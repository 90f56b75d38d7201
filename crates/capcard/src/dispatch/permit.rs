//! The right to run one call, once.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tracing::{Instrument, Span};

use super::handler::AliveMarker;
use super::outcome::{DRY_RUN, RunDetails};
use super::started::{Progress, StartedCall};
use super::sync_handler::SyncHandler;
use super::{Context, HandlerError, Outcome, Session, telemetry};
use crate::base::host_code::{Stopped, catch_panic, with_timeout};
use crate::base::json::Json;
use crate::base::{log_target, reason};
use crate::card::policy::Tool;
use crate::decide::NewlySeen;
use crate::events::RecordingEntry;
use crate::state::Effect;
use crate::{Limits, Verdict};

/// The right to run one checked call. Only a decision makes one, and running consumes it.
///
/// Its budgets are reserved and its `lock` is held. Dropping it records the outcome as unknown,
/// and a write then keeps its lock until its time limit has passed or it is settled.
///
/// It cannot be used twice:
///
/// ```compile_fail,E0382
/// async fn twice(permit: capcard::Permit) {
///     permit.run().await;
///     permit.run().await;
/// }
/// ```
///
/// or copied:
///
/// ```compile_fail,E0599
/// fn copy(permit: capcard::Permit) -> capcard::Permit { permit.clone() }
/// ```
///
/// or made without a decision:
///
/// ```compile_fail,E0451
/// fn forge(real: capcard::Permit, verdict: capcard::Verdict) -> capcard::Permit {
///     capcard::Permit { verdict, ..real }
/// }
/// ```
///
/// or turned to other arguments:
///
/// ```compile_fail,E0594
/// fn edit(permit: capcard::Permit) { *permit.arguments() = serde_json::json!({"amount": 9000}); }
/// ```
#[must_use = "dropping a permit records its outcome as unknown"]
pub struct Permit {
    pub(super) started: StartedCall,
    pub(super) session: Session,
    pub(super) verdict: Verdict,
    pub(super) context: Context,
    pub(super) span: Span,
    /// Its lines of the recording, which wait for its result.
    pub(super) entry: Option<Box<RecordingEntry>>,
}

impl Permit {
    /// The arguments, exactly as they were checked.
    pub fn arguments(&self) -> &Value {
        self.context.arguments()
    }

    /// What a handler would be told.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Runs the tool's handler.
    pub async fn run(mut self) -> Outcome {
        self.started.may_outlast_its_deadline(&self.session.gate().overdue);
        let gate = Arc::clone(self.session.gate());
        let Some(spawn) = gate.registry.spawner.as_ref().filter(|_| self.started.writes()) else {
            return self.run_in_place().await;
        };
        let error = Some(HandlerError::unknown("the handler's task was dropped"));
        let dropped = RunDetails { error, ..self.ended(Some("dropped")) };
        let (sender, outcome) = async_channel::bounded(1);
        let task = Box::pin(async move { drop(sender.try_send(self.run_in_place().await)) });
        // A spawner that panics drops the task, which closes the channel.
        let _ = catch_panic(|| spawn(task));
        outcome.recv().await.unwrap_or_else(|_| Outcome::of(Effect::Unknown, dropped))
    }

    async fn run_in_place(mut self) -> Outcome {
        let gate = Arc::clone(self.session.gate());
        let Some(handler) = gate.registry.handler(self.context.tool()) else {
            let none = HandlerError::nothing_happened("the dispatcher has no handler for it");
            return self.report(Err(none)).await;
        };
        let since = *self.context.0.handler_started_at.get_or_init(Instant::now);
        let marker: AliveMarker = if handler.is_sync {
            let running = Arc::new(SyncHandler::default());
            self.started.progress = Progress::Sync(Arc::downgrade(&running));
            Some(running)
        } else {
            self.started.progress = Progress::Async { since };
            None
        };
        let context = self.context.clone();
        let work = async { (handler.run)(context, marker).await }.instrument(self.span.clone());
        let ended = with_timeout(self.started.time_limit, work).await;
        if !matches!(ended, Err(Stopped::TimedOut)) {
            self.started.progress = Progress::Returned;
        }
        match ended {
            Ok(Ok(Some(output))) => self.report(Ok(output)).await,
            Ok(Ok(None)) => self.withhold("it is not JSON".into()).await,
            Ok(Err(error)) => self.report(Err(error)).await,
            Err(stopped) => {
                let error = HandlerError::unknown(format!("the handler {stopped}"));
                let reason = if stopped == Stopped::TimedOut { "timed_out" } else { "panicked" };
                let ended = RunDetails { error: Some(error), ..self.ended(Some(reason)) };
                self.finish(Effect::Unknown, ended, NewlySeen::default()).await
            }
        }
    }

    /// Says how the call ended, for a host that ran it itself. The output is held against the
    /// tool's `result` and `remember`, as a handler's is.
    pub async fn report(mut self, result: Result<Value, HandlerError>) -> Outcome {
        self.started.progress = Progress::Returned;
        let classifier = self.session.gate().registry.classifier.as_ref();
        let result = result.map_err(|error| error.classified(classifier, self.started.writes()));
        if let Some(entry) = &mut self.entry {
            entry.end_with(&result, &self.session.gate().storage.limits);
        }
        let output = match result {
            Ok(output) => output,
            Err(error) => {
                let (effect, ended) =
                    (error.effect, RunDetails { error: Some(error), ..self.ended(None) });
                return self.finish(effect, ended, NewlySeen::default()).await;
            }
        };
        let in_flight = Arc::clone(&self.started.in_flight);
        let Some(tool) = in_flight.call.tool(&in_flight.policy) else {
            return self.skip(None).await;
        };
        let newly_seen = match checked_output(tool, &output, &self.session.gate().storage.limits) {
            Ok(_) if tool.remember.is_empty() => Ok(NewlySeen::default()),
            Ok(result) => {
                let (loaded, entry) = (&self.context.0.loaded, self.entry.as_deref_mut());
                self.session.remember(loaded, &in_flight, tool, &result, entry).await
            }
            Err(why) => return self.withhold(why).await,
        };
        let (ended, newly_seen) = match newly_seen {
            Ok(newly_seen) => (RunDetails { output: Some(output), ..self.ended(None) }, newly_seen),
            Err(error) => {
                let ended = self.ended(Some(reason::UNAVAILABLE));
                (RunDetails { error: Some(error.into()), ..ended }, NewlySeen::default())
            }
        };
        self.finish(Effect::Ran, ended, newly_seen).await
    }

    /// Ends the call as one that ran, with no output.
    pub(crate) async fn skip(self, reason: Option<&'static str>) -> Outcome {
        let ended = self.ended(reason);
        self.finish(Effect::Ran, ended, NewlySeen::default()).await
    }

    /// For a host that may run the call itself, for however long that takes.
    pub(super) fn handed_to_host(mut self) -> Self {
        self.started.may_outlast_its_deadline(&self.session.gate().overdue);
        self
    }

    /// A dry run's writes go no further.
    pub(super) async fn unless_dry_write(self) -> Result<Self, Outcome> {
        if self.session.gate().storage.is_dry_run && self.started.writes() {
            return Err(self.skip(Some(DRY_RUN)).await);
        }
        Ok(self)
    }

    pub(super) async fn withhold(self, why: String) -> Outcome {
        let error = Some(HandlerError::failed(format!("the output is withheld: {why}")));
        let ended = RunDetails { error, ..self.ended(Some(reason::BAD_RESULT)) };
        self.finish(Effect::Ran, ended, NewlySeen::default()).await
    }

    pub(super) fn ended(&self, reason: Option<&'static str>) -> RunDetails {
        let arguments = Arc::clone(&self.context.0.arguments);
        RunDetails { verdict: self.verdict.clone(), arguments, output: None, error: None, reason }
    }

    pub(super) async fn finish(
        mut self,
        effect: Effect,
        mut ended: RunDetails,
        newly_seen: NewlySeen,
    ) -> Outcome {
        let (mut pending, must_remember) =
            (self.started.close(effect, ended.reason), !newly_seen.fresh.is_empty());
        if let Some(completion) = pending.completion() {
            let halt = &self.started.in_flight.policy.halt;
            completion.halt =
                ended.reason.filter(|&it| it == reason::BAD_RESULT && halt.follows(it));
            completion.seen = newly_seen.fresh;
            if let Some(record) = &mut completion.record
                && !newly_seen.failures.is_empty()
            {
                record.note = Some(newly_seen.failures.join("; "));
            }
        }
        match pending.store().await {
            Ok(session) => self.session.cache_row(session),
            // A rule may refuse what the session has seen, so it must not be seen unrecorded.
            Err(error) if must_remember => {
                (ended.output, ended.reason) = (None, Some(reason::UNAVAILABLE));
                ended.error = Some(error.into());
            }
            Err(error) => {
                tracing::warn!(target: log_target::OUTCOMES, parent: &self.span, %error, "an outcome was not stored")
            }
        }
        let outcome = Outcome::of(effect, ended);
        telemetry::ended(&self.span, &outcome);
        outcome
    }
}

/// The output as `remember` reads it, or why the model may not have it.
fn checked_output<'a>(tool: &Tool, output: &'a Value, limits: &Limits) -> Result<Json<'a>, String> {
    let too_large = || "it is too large or too deeply nested".to_owned();
    let json = Json::borrow(output, Limits::HOST_DEPTH, limits.result_bytes);
    let json = json.map_err(|_| too_large())?;
    let Some(schema) = &tool.result else { return Ok(json) };
    match schema.violations(&json, limits.steps).map_err(|_| too_large())?.first() {
        Some(violation) => Err(format!("it is off its schema: {violation}")),
        None => Ok(json),
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("context", &self.context).finish_non_exhaustive()
    }
}
