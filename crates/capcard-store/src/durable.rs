//! What the SQLite and PostgreSQL stores have in common.

use std::fmt::Debug;

use capcard::store::Store;

use crate::AuditLog;

/// A store that outlives the process and keeps the audit log.
///
/// An `Arc<dyn DurableStore>` coerces to the `Arc<dyn Store>` that a dispatcher takes. Only this
/// crate implements it; a store of your own implements [`Store`].
pub trait DurableStore: Store + Debug + Sealed {
    /// A reader of the records that the store holds.
    fn audit_log(&self) -> AuditLog;

    /// What an operator should put right, such as a file that other users can read. Opening the
    /// store also logs these through `tracing`.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// No other crate can name this trait, so [`DurableStore`] can gain methods.
pub trait Sealed {}

#[cfg(not(all(feature = "sqlite", feature = "tls")))]
pub(crate) fn not_built(what: &str, feature: &str) -> capcard::store::StoreError {
    capcard::store::StoreError::new(format!(
        "this build has no {what}: turn on the `{feature}` feature"
    ))
}

/// Why a store that was opened with [`Options::read_only`](crate::Options::read_only) refuses a change.
pub(crate) const READ_ONLY: &str = "it was opened only to read";
