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
    pub(super) started: Box<StartedCall>,
    pub(super) session: Session,
    pub(super) verdict: Verdict,
    pub(super) context: Context,
    pub(super) span: Span,
    /// Its lines of the recording, which wait for its result.
    pub(super) entry: Option<Box<RecordingEntry>>,
    /// Whether its handler may start later than it was made, as a host or a queue has had it.
    pub(super) has_waited: bool,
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
        let gate = self.session.gate();
        self.started.may_outlast_its_deadline(&gate.overdue);
        if gate.registry.spawner.is_some() && self.started.may_need_settling() {
            return Box::pin(self.run_as_task()).await;
        }
        self.run_in_place().await
    }

    async fn run_as_task(mut self) -> Outcome {
        let (gate, mut dropped) = (Arc::clone(self.session.gate()), self.ended(Some("dropped")));
        dropped.error = Some(HandlerError::unknown("the handler's task was dropped"));
        self.has_waited = true;
        let (sender, outcome) = async_channel::bounded(1);
        let task = Box::pin(async move { drop(sender.try_send(self.run_in_place().await)) });
        // A spawner that panics drops the task, which closes the channel.
        let _ = catch_panic(|| gate.registry.spawner.as_ref().map(|spawn| spawn(task)));
        outcome.recv().await.unwrap_or_else(|_| Outcome::of(Effect::Unknown, dropped))
    }

    async fn run_in_place(&mut self) -> Outcome {
        let ending = match self.run_handler().await {
            Ok(Ok(Some(output))) => self.take_result(Ok(output)).await,
            Ok(Ok(None)) => self.withheld("it is not JSON"),
            Ok(Err(error)) => self.take_result(Err(error)).await,
            Err(stopped) => {
                let reason = if stopped == Stopped::TimedOut { "timed_out" } else { "panicked" };
                self.unknown(reason, format!("the handler {stopped}"))
            }
        };
        self.finish(ending).await
    }

    async fn run_handler(&mut self) -> Result<Result<Option<Value>, HandlerError>, Stopped> {
        let Self { started, session, context, span, has_waited, .. } = self;
        let Some(handler) = session.gate().registry.handler(context.tool()) else {
            return Ok(Err(HandlerError::nothing_happened("the dispatcher has no handler for it")));
        };
        let since = match has_waited {
            true => *context.0.handler_started_at.get_or_init(Instant::now),
            false => context.0.allowed_at,
        };
        let marker: AliveMarker = if handler.is_sync {
            let running = Arc::new(SyncHandler::default());
            started.progress = Progress::Sync(Arc::downgrade(&running));
            Some(running)
        } else {
            started.progress = Progress::Async { since };
            None
        };
        let work = async { (handler.run)(context.clone(), marker).await }.instrument(span.clone());
        let ended = with_timeout(started.time_limit, work).await;
        if !matches!(ended, Err(Stopped::TimedOut)) {
            started.progress = Progress::Returned;
        }
        ended
    }

    /// Says how the call ended, for a host that ran it itself. The output is held against the
    /// tool's `result` and `remember`, as a handler's is.
    pub async fn report(mut self, result: Result<Value, HandlerError>) -> Outcome {
        let ending = self.take_result(result).await;
        self.finish(ending).await
    }

    async fn take_result(&mut self, result: Result<Value, HandlerError>) -> RunEnd {
        self.started.progress = Progress::Returned;
        let (gate, in_flight) = (self.session.gate(), &*self.started.in_flight);
        let classifier = gate.registry.classifier.as_ref();
        let result = result.map_err(|error| error.classified(classifier, self.started.writes()));
        if let Some(entry) = &mut self.entry {
            entry.end_with(&result, &gate.storage.limits);
        }
        let mut end = RunEnd { effect: Effect::Ran, details: self.ended(None), newly_seen: None };
        let output = match result {
            Ok(output) => output,
            Err(error) => {
                (end.effect, end.details.error) = (error.effect, Some(error));
                return end;
            }
        };
        let Some(tool) = in_flight.call.tool(&in_flight.policy) else { return end };
        let checked = match checked_output(tool, &output, &gate.storage.limits) {
            Ok(checked) => checked,
            Err(why) => return self.withheld(&why),
        };
        if !tool.remember.is_empty() {
            let (loaded, entry) = (&self.context.0.loaded, self.entry.as_deref_mut());
            match Box::pin(self.session.remember(loaded, in_flight, tool, &checked, entry)).await {
                Ok(newly_seen) => end.newly_seen = Some(newly_seen),
                Err(error) => {
                    (end.details.reason, end.details.error) =
                        (Some(reason::UNAVAILABLE), Some(error.into()));
                    return end;
                }
            }
        }
        drop(checked);
        end.details.output = Some(output);
        end
    }

    /// Ends the call as one that ran, with no output.
    pub(crate) async fn skip(mut self, reason: Option<&'static str>) -> Outcome {
        let details = self.ended(reason);
        self.finish(RunEnd { effect: Effect::Ran, details, newly_seen: None }).await
    }

    /// For a host that may run the call itself, for however long that takes.
    pub(super) fn handed_to_host(mut self) -> Self {
        self.started.may_outlast_its_deadline(&self.session.gate().overdue);
        self.has_waited = true;
        self
    }

    /// A dry run's writes go no further.
    pub(super) async fn unless_dry_write(self) -> Result<Self, Outcome> {
        if self.session.gate().storage.is_dry_run && self.started.writes() {
            return Err(self.skip(Some(DRY_RUN)).await);
        }
        Ok(self)
    }

    pub(super) fn unknown(&self, reason: &'static str, why: String) -> RunEnd {
        let mut details = self.ended(Some(reason));
        details.error = Some(HandlerError::unknown(why));
        RunEnd { effect: Effect::Unknown, details, newly_seen: None }
    }

    pub(super) fn withheld(&self, why: &str) -> RunEnd {
        let mut details = self.ended(Some(reason::BAD_RESULT));
        details.error = Some(HandlerError::failed(format!("the output is withheld: {why}")));
        RunEnd { effect: Effect::Ran, details, newly_seen: None }
    }

    fn ended(&self, reason: Option<&'static str>) -> Box<RunDetails> {
        let (verdict, call) = (self.verdict.clone(), Arc::clone(&self.started.in_flight));
        Box::new(RunDetails { verdict, call, output: None, error: None, reason })
    }

    pub(super) async fn finish(&mut self, end: RunEnd) -> Outcome {
        let RunEnd { effect, mut details, newly_seen } = end;
        let NewlySeen { fresh, failures } = newly_seen.unwrap_or_default();
        let (mut pending, must_remember) =
            (self.started.close(effect, details.reason), !fresh.is_empty());
        if let Some(completion) = pending.completion() {
            let halt = &self.started.in_flight.policy.halt;
            completion.halt =
                details.reason.filter(|&it| it == reason::BAD_RESULT && halt.follows(it));
            completion.seen = fresh;
            if let Some(record) = &mut completion.record
                && !failures.is_empty()
            {
                record.note = Some(failures.join("; "));
            }
        }
        // A shutdown waits only until the outcome is stored, so the recording gets the call first.
        self.entry = None;
        match pending.store().await {
            Ok(session) => self.session.cache_row(session),
            // A rule may refuse what the session has seen, so it must not be seen unrecorded.
            Err(error) if must_remember => {
                (details.output, details.reason) = (None, Some(reason::UNAVAILABLE));
                details.error = Some(error.into());
            }
            Err(error) => {
                tracing::warn!(target: log_target::OUTCOMES, parent: &self.span, %error, "an outcome was not stored")
            }
        }
        let outcome = Outcome::of(effect, details);
        telemetry::ended(&self.span, &outcome);
        outcome
    }
}

/// How a run ended, before that is stored.
pub(super) struct RunEnd {
    effect: Effect,
    details: Box<RunDetails>,
    newly_seen: Option<NewlySeen>,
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
