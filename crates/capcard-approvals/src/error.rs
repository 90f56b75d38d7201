//! Why an option of the page was refused.

/// An option of [`ApprovalsPage`](crate::ApprovalsPage) that cannot work.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct PageError(pub(crate) &'static str);
