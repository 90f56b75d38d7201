//! What can go wrong for a host, and what a handler reports.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use crate::Trust;
use crate::base::host_code::catch_panic;
use crate::base::text::{escape, quoted};
use crate::state::Effect;
use crate::store::StoreError;

type Cause = Box<dyn Error + Send + Sync>;

/// What a call that did not succeed did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// It certainly changed nothing. Its budgets are given back, and it is safe to make again.
    NothingHappened,
    /// It failed, and may have done part of its work.
    Failed,
    /// It may or may not have taken effect. An operator settles it.
    Unknown,
}

pub(super) type Classifier =
    Box<dyn Fn(&(dyn Error + Send + Sync + 'static)) -> Option<Failure> + Send + Sync>;

/// How a handler, a lookup or an approver failed. Any error or message converts into one with `?`.
///
/// Its text stays with the host unless [`Self::tell_model`] says otherwise.
#[derive(Debug, Clone)]
pub struct HandlerError {
    pub(crate) effect: Effect,
    pub(crate) is_for_model: bool,
    /// Whether the handler said what happened, as one that only used `?` did not.
    is_classified: bool,
    cause: Arc<dyn Error + Send + Sync>,
}

impl HandlerError {
    fn new(effect: Effect, cause: Cause) -> Self {
        Self { effect, is_for_model: false, is_classified: true, cause: cause.into() }
    }

    /// It failed, and may have done part of its work. Its budgets stay spent.
    pub fn failed(cause: impl Into<Cause>) -> Self {
        Self::new(Effect::Failed, cause.into())
    }

    /// It certainly changed nothing. Its budgets are given back.
    pub fn nothing_happened(cause: impl Into<Cause>) -> Self {
        Self::new(Effect::NothingHappened, cause.into())
    }

    /// It cannot tell whether it worked, as when a reply is lost. An operator settles the call.
    pub fn unknown(cause: impl Into<Cause>) -> Self {
        Self::new(Effect::Unknown, cause.into())
    }

    /// Marks the text as fit for the model.
    #[must_use]
    pub fn tell_model(self) -> Self {
        Self { is_for_model: true, ..self }
    }

    /// What it says that the call did. For an error that came through `?` this is
    /// [`Failure::Failed`] until a dispatcher has [classified](crate::Builder::classify_errors) it.
    pub fn failure(&self) -> Failure {
        match self.effect {
            Effect::NothingHappened => Failure::NothingHappened,
            Effect::Unknown => Failure::Unknown,
            Effect::Failed | Effect::Ran => Failure::Failed,
        }
    }

    /// The error that it was made from.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// Works out what an error that came through `?` means.
    pub(super) fn classified(self, classifier: Option<&Classifier>, is_write: bool) -> Self {
        if self.is_classified {
            return self;
        }
        let classify = || {
            let by_host = classifier.and_then(|classify| classify(self.cause()));
            by_host.or_else(|| (is_write && is_time_out(self.cause())).then_some(Failure::Unknown))
        };
        let effect = match catch_panic(classify) {
            Ok(Some(Failure::NothingHappened)) => Effect::NothingHappened,
            Ok(Some(Failure::Failed) | None) => Effect::Failed,
            Ok(Some(Failure::Unknown)) | Err(_) => Effect::Unknown,
        };
        Self { effect, is_classified: true, ..self }
    }
}

/// Runtimes and clients each have their own type for a time-out, so it is known by its words.
fn is_time_out(error: &(dyn Error + 'static)) -> bool {
    const WORDS: [&str; 6] = [
        "timedout",
        "timeout",
        "deadlinehaselapsed",
        "deadlinehaspassed",
        "deadlineexceeded",
        "deadlineexpired",
    ];
    std::iter::successors(Some(error), |&error| error.source()).take(32).any(|error| {
        let (kind, text) =
            (error.downcast_ref().map(io::Error::kind), error.to_string().to_lowercase());
        let text = text.replace(|c: char| !c.is_ascii_alphabetic(), "");
        kind == Some(io::ErrorKind::TimedOut) || WORDS.iter().any(|word| text.contains(word))
    })
}

/// As [`HandlerError::failed`], unless the host's
/// [`classify_errors`](crate::Builder::classify_errors) says otherwise, or it is a write's time-out.
impl<E: Into<Cause>> From<E> for HandlerError {
    fn from(cause: E) -> Self {
        Self { is_classified: false, ..Self::failed(cause) }
    }
}

impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.cause.to_string()))
    }
}

/// Every way in which a card and its handlers, lookups, facts or root do not agree.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("the card and the host do not agree:\n- {}", .0.join("\n- "))]
pub struct BuildError(Vec<String>);

impl BuildError {
    pub(super) fn unless_empty(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    /// One line for each.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// As `Display`, so that `?` in `main` prints the list.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a session could not be opened or told something.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The store has no such session: it was never opened, was ended, or was idle too long.
    #[error("there is no session {}", quoted(.0))]
    Unknown(String),
    /// The session exists with this other trust.
    #[error("the session's trust is `{0}`, and cannot change")]
    OtherTrust(Trust),
    /// The session has another value for this principal fact.
    #[error("the session already acts for another {}, and its principal cannot change", quoted(.0))]
    OtherPrincipal(String),
    /// The card has no such loop.
    #[error("the card has no loop {}", quoted(.0))]
    UnknownLoop(String),
    /// The card has no such skill.
    #[error("the card has no skill {}", quoted(.0))]
    UnknownSkill(String),
    /// The card has no such tool.
    #[error("the card has no tool {}", quoted(.0))]
    UnknownTool(String),
    /// A document was reported to a session that would not be tainted by it.
    #[error("a `stated` session takes no document: state each call's source, or use `tracked`")]
    NotTracked,
    /// The facts are not an object of values.
    #[error("{0}")]
    BadFacts(String),
    /// A child session tried what could widen its parent.
    #[error("only the parent session can do this")]
    OnlyParent,
    /// The store did not answer. Do not show the model what it could not be told about.
    #[error(transparent)]
    Store(#[from] StoreError),
}
