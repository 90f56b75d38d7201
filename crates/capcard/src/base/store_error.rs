//! The failure that stores and audit sinks share.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use serde::Serialize;

use crate::base::text::escape;
use crate::base::unavailable::Unavailable;

type Cause = Box<dyn Error + Send + Sync>;

/// What kind of thing went wrong with a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// It could not be reached, or the connection was lost.
    Unreachable,
    /// It did not answer in time. What was asked of it may yet be done.
    TimedOut,
    /// It refused the credentials or the operation, or is read-only.
    Refused,
    /// What it holds cannot be read: it is damaged, or of another version.
    Unreadable,
    /// An audit sink did not take a record.
    AuditSink,
    /// Anything else.
    Other,
}

/// A store or an audit sink could not do what was asked. Its source is the error that it wraps.
#[derive(Debug, Clone)]
pub struct StoreError(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    kind: StoreErrorKind,
    /// What a call that it stops is told.
    unavailable: Unavailable,
    cause: Arc<dyn Error + Send + Sync>,
}

impl StoreError {
    /// Wraps an error or a message. It goes to the audit log, so it must hold no stored value.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::of_kind(StoreErrorKind::Other, cause)
    }

    /// As [`Self::new`], for a failure whose kind is known.
    pub fn of_kind(kind: StoreErrorKind, cause: impl Into<Cause>) -> Self {
        Self(Arc::new(Inner { kind, unavailable: Unavailable::Store, cause: cause.into().into() }))
    }

    /// Stops a call as a failure of the store does, for a cause that is not the store's.
    pub(crate) fn outside_store(unavailable: Unavailable, why: impl Into<Cause>) -> Self {
        Self(Arc::new(Inner { kind: StoreErrorKind::Other, unavailable, cause: why.into().into() }))
    }

    pub(crate) fn of_sink(self) -> Self {
        let (kind, cause) = (StoreErrorKind::AuditSink, Arc::clone(&self.0.cause));
        Self(Arc::new(Inner { kind, unavailable: Unavailable::Store, cause }))
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.0.kind
    }

    pub(crate) fn unavailable(&self) -> Unavailable {
        self.0.unavailable
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape(&self.0.cause.to_string()))
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.0.cause)
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;

        let kind = match error.kind() {
            Io::TimedOut => StoreErrorKind::TimedOut,
            Io::PermissionDenied | Io::ReadOnlyFilesystem => StoreErrorKind::Refused,
            Io::ConnectionRefused
            | Io::ConnectionReset
            | Io::ConnectionAborted
            | Io::HostUnreachable
            | Io::NetworkUnreachable
            | Io::BrokenPipe => StoreErrorKind::Unreachable,
            _ => StoreErrorKind::Other,
        };
        Self::of_kind(kind, error)
    }
}
