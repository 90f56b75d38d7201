//! Why serving could not start or go on.

use std::fmt;

use capcard::SessionError;
use capcard::text::escape;

/// A session could not be opened, a server could not be started or reached, or the client stopped
/// reading. The message holds no header value and no URL.
#[derive(Clone, thiserror::Error)]
#[error("{}", escape(.0))]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        Self(error.to_string())
    }
}

/// As `Display`, so that `?` in `main` prints the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
