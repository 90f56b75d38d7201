//! The failure that stores and audit sinks share.

use std::error::Error;
use std::sync::Arc;

use crate::base::text::escape;

/// A store or an audit sink could not do what was asked.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", escape(&.0.to_string()))]
pub struct StoreError(Arc<dyn Error + Send + Sync>);

impl StoreError {
    /// Wraps an error or a message. It goes to the audit log, so it must hold no stored value.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into().into())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
