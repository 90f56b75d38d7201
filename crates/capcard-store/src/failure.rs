//! Errors that say where they happened, and keep their kind and their cause.

use std::error::Error;
use std::{fmt, io};

use capcard::store::{StoreError, StoreErrorKind};

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug)]
struct Explained {
    message: String,
    cause: Cause,
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Explained {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}

/// An error that reads as `message`, and whose sources lead to `cause`.
pub(crate) fn caused_by(
    kind: StoreErrorKind,
    message: impl Into<String>,
    cause: impl Into<Cause>,
) -> StoreError {
    StoreError::of_kind(kind, Explained { message: message.into(), cause: cause.into() })
}

/// The same failure in other words.
pub(crate) fn reworded(message: String, cause: StoreError) -> StoreError {
    caused_by(cause.kind(), message, cause)
}

/// As [`reworded`], for a failure of a file, which is out of reach if it is missing.
pub(crate) fn of_file(message: String, cause: StoreError) -> StoreError {
    use io::ErrorKind as Io;

    let system = cause.source().and_then(|source| source.downcast_ref::<io::Error>());
    let kind = match system.map(io::Error::kind) {
        Some(Io::NotFound | Io::NotADirectory | Io::StaleNetworkFileHandle) => {
            StoreErrorKind::Unreachable
        }
        Some(Io::InvalidData) => StoreErrorKind::Unreadable,
        Some(Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge) => StoreErrorKind::Refused,
        _ => cause.kind(),
    };
    caused_by(kind, message, cause)
}

pub(crate) fn unreadable(message: impl Into<String>) -> StoreError {
    StoreError::of_kind(StoreErrorKind::Unreadable, message.into())
}

pub(crate) fn refused(message: impl Into<String>) -> StoreError {
    StoreError::of_kind(StoreErrorKind::Refused, message.into())
}

/// A file does not hold what it should.
pub(crate) fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
