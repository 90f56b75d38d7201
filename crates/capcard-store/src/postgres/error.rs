//! What went wrong with PostgreSQL, and of which kind it is.

use std::error::Error as _;
use std::io;

use capcard::store::{StoreError, StoreErrorKind};
use tokio_postgres::Error;

use crate::failure::{caused_by, refused, unreadable};

#[derive(Clone)]
pub(super) enum PgError {
    /// The deadline passed.
    TimedOut,
    /// The transaction's own work failed.
    Work(StoreError),
    Other(StoreError),
}

impl PgError {
    pub(super) fn unreachable(message: &str) -> Self {
        Self::Other(StoreError::of_kind(StoreErrorKind::Unreachable, message))
    }

    pub(super) fn unreadable(message: &str) -> Self {
        Self::Other(unreadable(message))
    }

    pub(super) fn refused(message: &str) -> Self {
        Self::Other(refused(message))
    }
}

impl From<Error> for PgError {
    fn from(error: Error) -> Self {
        Self::Other(store_error(kind_of(&error), describe(&error), error))
    }
}

impl From<StoreError> for PgError {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}

/// Keeps the driver's error as the source, unless it has a part that may quote a row.
pub(super) fn store_error(kind: StoreErrorKind, message: String, error: Error) -> StoreError {
    let may_quote =
        error.as_db_error().is_some_and(|it| it.detail().or(it.hint()).or(it.where_()).is_some());
    if may_quote { StoreError::of_kind(kind, message) } else { caused_by(kind, message, error) }
}

pub(super) fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        // The error's detail is left out, since it may quote a row.
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub(super) fn kind_of(error: &Error) -> StoreErrorKind {
    if let Some(code) = error.code() {
        return kind_of_code(code.code());
    }
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind) {
        Some(io::ErrorKind::TimedOut) => StoreErrorKind::TimedOut,
        Some(_) => StoreErrorKind::Unreachable,
        None if error.is_closed() => StoreErrorKind::Unreachable,
        // The driver tells a column of the wrong type only by its message.
        None if error.to_string().starts_with("error deserializing") => StoreErrorKind::Unreadable,
        None => StoreErrorKind::Other,
    }
}

/// The first two characters of a SQLSTATE code are its class.
fn kind_of_code(code: &str) -> StoreErrorKind {
    match (code.get(..2).unwrap_or_default(), code) {
        // A statement, the wait for a lock, or a whole transaction took too long.
        (_, "57014" | "55P03" | "25P03" | "25P04") => StoreErrorKind::TimedOut,
        // The connection failed, or the server is stopping or starting.
        ("08" | "57", _) => StoreErrorKind::Unreachable,
        // A constraint, the login, the database's or schema's name, a full disk or too many
        // clients, a trigger; a read-only server, or a missing right.
        ("23" | "28" | "3D" | "3F" | "53" | "P0", _) | (_, "25006" | "42501") => {
            StoreErrorKind::Refused
        }
        // A table or a column is missing, or the data or an index is corrupt.
        (_, "42P01" | "42703" | "XX001" | "XX002") => StoreErrorKind::Unreadable,
        _ => StoreErrorKind::Other,
    }
}
