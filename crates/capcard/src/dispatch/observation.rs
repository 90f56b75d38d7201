//! What a host's metrics are told about each call.

use std::sync::Arc;
use std::time::Duration;

use crate::base::host_code::catch_panic;
use crate::base::log_target;
use crate::state::CallInFlight;
use crate::{Principal, Verdict};

pub(super) type Observer = Arc<dyn Fn(&Observation) + Send + Sync>;

/// How one call ended, and where its time went. It gives no argument and no output.
pub struct Observation {
    pub(super) in_flight: Arc<CallInFlight>,
    pub(super) verdict: Verdict,
    pub(super) outcome: &'static str,
    pub(super) run_reason: Option<&'static str>,
    /// From the call's arrival to its verdict, less any wait for an approver.
    pub(super) admitting: Duration,
    pub(super) waits: Waits,
    pub(super) handling: Option<Duration>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Waits {
    pub(super) lock: Duration,
    pub(super) lookups: Duration,
}

impl Observation {
    /// The card's name.
    pub fn card(&self) -> &str {
        &self.in_flight.policy.name
    }

    /// The tool, if the card has it. It is never a name that the model made up, so it is safe as a
    /// metric's label.
    pub fn tool(&self) -> Option<&str> {
        let policy = &self.in_flight.policy;
        policy.tool(self.verdict.tool()?).map(|tool| tool.name())
    }

    /// The call's id in the audit log.
    pub fn call(&self) -> &str {
        &self.in_flight.id
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.in_flight.session.id
    }

    /// For whom the session acts.
    pub fn principal(&self) -> &Principal {
        &self.in_flight.principal
    }

    /// The verdict.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// As [`Outcome::label`](crate::Outcome::label).
    pub fn outcome(&self) -> &'static str {
        self.outcome
    }

    /// As [`Run::reason`](crate::Run::reason). With `repeated`, the outcome is an earlier call's.
    pub fn run_reason(&self) -> Option<&'static str> {
        self.run_reason
    }

    /// The sum of the four times below. It leaves out any wait for an on-the-spot approver.
    pub fn elapsed(&self) -> Duration {
        self.admitting + self.handling.unwrap_or_default()
    }

    /// The time spent reaching the verdict and storing it, less the waits below.
    pub fn deciding(&self) -> Duration {
        self.admitting.saturating_sub(self.waits.lock + self.waits.lookups)
    }

    /// The time spent taking the tool's `lock`.
    pub fn waiting_for_lock(&self) -> Duration {
        self.waits.lock
    }

    /// The time that the decision spent in lookups.
    pub fn looking_up(&self) -> Duration {
        self.waits.lookups
    }

    /// The time from the verdict to the handler's end; `None` if the call was not let through.
    pub fn handling(&self) -> Option<Duration> {
        self.handling
    }
}

impl std::fmt::Debug for Observation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut out = f.debug_struct("Observation");
        out.field("tool", &self.tool()).field("outcome", &self.outcome);
        out.field("reason", &self.verdict.reason()).finish_non_exhaustive()
    }
}

/// An observation, with those who are to be told of it.
pub(super) struct PendingObservation {
    pub(super) observers: Arc<[Observer]>,
    pub(super) observation: Observation,
}

impl PendingObservation {
    pub(super) fn report(self) {
        for observer in self.observers.iter() {
            if catch_panic(|| observer(&self.observation)).is_err() {
                tracing::warn!(target: log_target::OUTCOMES, "an observer panicked");
            }
        }
    }
}
