//! What became of a call, and what to tell the model about it.

use std::fmt;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Failure, HandlerError};
use crate::base::reason;
use crate::base::text::clip;
use crate::state::{CallInFlight, Effect};
use crate::{Ticket, Verdict};

/// What became of a call. Once its handler has started it is never `Denied`.
///
/// It serialises as `{outcome, verdict, for_model, ticket?, output?, reason?, failure?, error?}`.
/// Only `for_model` is fit for the model or its user: the rest may hold facts and a ticket's id.
#[derive(Debug, Clone)]
#[must_use = "the model is owed an answer"]
#[expect(clippy::exhaustive_enums, reason = "a host must handle every outcome")]
pub enum Outcome {
    /// It did not run.
    Denied(Verdict),
    /// It waits for a person.
    Pending(Ticket),
    /// The handler succeeded.
    Ran(Run),
    /// The handler returned an error.
    Failed(Run),
    /// It may or may not have taken effect: a time-out or a panic. Its budgets stay spent.
    Unknown(Run),
}

/// A call that was allowed, and how it ended.
#[derive(Clone)]
pub struct Run(pub(super) Box<RunDetails>);

#[derive(Clone)]
pub(super) struct RunDetails {
    pub(super) verdict: Verdict,
    pub(super) call: Arc<CallInFlight>,
    pub(super) output: Option<Value>,
    pub(super) error: Option<HandlerError>,
    pub(super) reason: Option<&'static str>,
}

pub(super) const DRY_RUN: &str = "dry_run";
pub(super) const REPEATED: &str = "repeated";

impl Run {
    /// The arguments as they were checked.
    pub fn arguments(&self) -> &Value {
        self.0.call.arguments()
    }

    /// The handler's output, unless there is none or it is withheld.
    pub fn output(&self) -> Option<&Value> {
        self.0.output.as_ref()
    }

    /// The handler's error, or why its output is withheld. It is for the host, not the model.
    pub fn error(&self) -> Option<&HandlerError> {
        self.0.error.as_ref()
    }

    /// Why it is not a plain success or failure:
    ///
    /// | Reason | Meaning |
    /// |---|---|
    /// | `bad_result` | The output is off its schema or too large, and is withheld |
    /// | `unavailable` | What `remember` took could not be stored, so the output is withheld |
    /// | `dry_run` | A write that was not run |
    /// | `repeated` | A call with this idempotency key had already started |
    /// | `timed_out`, `panicked`, `dropped` | Why the outcome is unknown |
    pub fn reason(&self) -> Option<&str> {
        self.0.reason
    }

    fn told(&self) -> String {
        let error = self.error().filter(|error| error.is_for_model);
        let text = error.map(|error| error.cause().to_string()).unwrap_or_default();
        if text.is_empty() { text } else { format!(" It said: {}", clip(&text, 64 * 1024)) }
    }
}

/// Shows no argument and no output.
impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Run");
        out.field("tool", &self.0.verdict.tool()).field("reason", &self.reason());
        out.field("error", &self.error()).finish_non_exhaustive()
    }
}

impl Outcome {
    pub(super) fn of(effect: Effect, ended: Box<RunDetails>) -> Self {
        let run = Run(ended);
        match effect {
            Effect::Ran => Self::Ran(run),
            Effect::Failed | Effect::NothingHappened => Self::Failed(run),
            Effect::Unknown => Self::Unknown(run),
        }
    }

    /// The verdict behind it.
    pub fn verdict(&self) -> &Verdict {
        match self {
            Self::Denied(verdict) => verdict,
            Self::Pending(ticket) => ticket.verdict(),
            Self::Ran(run) | Self::Failed(run) | Self::Unknown(run) => &run.0.verdict,
        }
    }

    /// How it ended, if it started.
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Ran(run) | Self::Failed(run) | Self::Unknown(run) => Some(run),
            Self::Denied(_) | Self::Pending(_) => None,
        }
    }

    /// Its ticket, if it waits for a person.
    pub fn ticket(&self) -> Option<&Ticket> {
        if let Self::Pending(ticket) = self { Some(ticket) } else { None }
    }

    /// `denied`, `pending`, `ran`, `failed` or `unknown`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Denied(_) => "denied",
            Self::Pending(_) => "pending",
            Self::Ran(_) => "ran",
            Self::Failed(_) => "failed",
            Self::Unknown(_) => "unknown",
        }
    }

    /// What a call that started and did not succeed did; `None` for any other call.
    pub fn failure(&self) -> Option<Failure> {
        match self {
            Self::Failed(run)
                if run.error().is_some_and(|it| it.effect == Effect::NothingHappened) =>
            {
                Some(Failure::NothingHappened)
            }
            Self::Failed(_) => Some(Failure::Failed),
            Self::Unknown(_) => Some(Failure::Unknown),
            Self::Denied(_) | Self::Pending(_) | Self::Ran(_) => None,
        }
    }

    /// Whether a provider's tool result should be marked as an error: whenever it did not run.
    pub fn is_error(&self) -> bool {
        !matches!(self, Self::Ran(_))
    }

    /// The text of the tool's result: its output, or what happened and what to do next. It holds
    /// no fact, no ticket id and no error text that the handler did not mark for the model.
    pub fn for_model(&self) -> String {
        match self {
            Self::Denied(verdict) => {
                format!("Refused ({}). {}", verdict.reason(), verdict.message())
            }
            Self::Pending(ticket) => format!(
                "Not run yet ({}). {} Tell the user that it is waiting for approval. The same \
                 call, unchanged, will run once it is approved.",
                ticket.verdict().reason(),
                ticket.verdict().message(),
            ),
            Self::Ran(run) => match (run.output(), run.reason()) {
                (Some(Value::String(text)), _) => text.clone(),
                (Some(output), _) => output.to_string(),
                (None, Some(DRY_RUN)) => "Accepted, but not run: this is a dry run.".into(),
                (None, Some(REPEATED)) => {
                    "This call has already run, and was not run again.".into()
                }
                (None, Some(why @ (reason::BAD_RESULT | reason::UNAVAILABLE))) => {
                    format!(
                        "The tool ran, but its output is withheld ({why}). Do not repeat the call."
                    )
                }
                (None, _) => "The tool ran.".into(),
            },
            Self::Failed(run) => format!("The tool failed.{}", run.told()),
            Self::Unknown(run) => format!(
                "The tool started, but whether it took effect is not known. Do not repeat the \
                 call; tell the user.{}",
                run.told()
            ),
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        out.serialize_entry("outcome", self.label())?;
        out.serialize_entry("verdict", self.verdict())?;
        out.serialize_entry("for_model", &self.for_model())?;
        if let Some(ticket) = self.ticket() {
            out.serialize_entry("ticket", ticket)?;
        }
        if let Some(output) = self.run().and_then(Run::output) {
            out.serialize_entry("output", output)?;
        }
        if let Some(reason) = self.run().and_then(Run::reason) {
            out.serialize_entry("reason", reason)?;
        }
        if let Some(failure) = self.failure() {
            out.serialize_entry("failure", &failure)?;
        }
        if let Some(error) = self.run().and_then(Run::error) {
            out.serialize_entry("error", &error.to_string())?;
        }
        out.end()
    }
}
