//! What the SQLite and PostgreSQL stores have in common.

use std::fmt::Debug;

use capcard::store::{Store, StoreError};

use crate::AuditLog;

/// A store that outlives the process and keeps the audit log.
///
/// An `Arc<dyn DurableStore>` coerces to the `Arc<dyn Store>` that a dispatcher takes. Only this
/// crate implements it; a store of your own implements [`Store`].
pub trait DurableStore: Store + Debug + Sealed {
    /// A reader of the records that the store holds.
    fn audit_log(&self) -> AuditLog;
}

/// No other crate can name this trait, so [`DurableStore`] can gain methods.
pub trait Sealed {}

#[cfg(not(all(feature = "sqlite", feature = "tls")))]
pub(crate) fn not_built(what: &str, feature: &str) -> StoreError {
    StoreError::new(format!("this build has no {what}: turn on the `{feature}` feature"))
}

pub(crate) fn accept_version(found: i32, ours: i32) -> Result<(), StoreError> {
    if found == ours {
        return Ok(());
    }
    let origin = if found > ours { "from a newer capcard" } else { "which no capcard wrote" };
    Err(StoreError::new(format!("its schema is version {found}, {origin}; this one reads {ours}")))
}
