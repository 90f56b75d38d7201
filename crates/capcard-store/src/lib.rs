//! Durable state and a hash-chained audit log for capcard.
//!
//! [`open`] takes the path of a SQLite file or a PostgreSQL URL. What it returns is a dispatcher's
//! store, and also holds that dispatcher's audit log.
//!
//! ```no_run
//! # fn main() -> Result<(), capcard::store::StoreError> {
//! let store = capcard_store::open("desk.db")?;
//! let for_the_builder: std::sync::Arc<dyn capcard::store::Store> = store.clone();
//! assert!(store.audit_log().verify(None)?.is_intact());
//! # Ok(()) }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` (default) | SQLite, for the processes of one machine |
//! | `postgres` | PostgreSQL, for many machines |
//! | `tls` | Encrypted connections to PostgreSQL |

#![cfg_attr(
    not(feature = "sqlite"),
    allow(dead_code, unused_imports, reason = "some helpers serve only the stores")
)]

mod audit;
mod bytes;
mod durable;
mod failure;
mod location;
mod open;
mod options;
#[cfg(feature = "postgres")]
mod postgres;
mod private;
mod recording;
#[cfg(feature = "sqlite")]
mod sqlite;
mod version;
mod wait;

pub use audit::{AuditFile, AuditLog, Damage, DamageKind, Head, Logged, Records, Verification};
pub use durable::DurableStore;
#[doc(hidden)]
pub use location::sqlite_file;
pub use open::open;
pub use options::Options;
pub use recording::RecordingFile;
#[cfg(feature = "sqlite")]
pub use sqlite::{Restored, backup, restore};
