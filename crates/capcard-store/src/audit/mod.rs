//! The hash-chained audit log: its lines, the file that holds them, and reading them back.

mod chain;
mod file;
mod lines;
mod log;
mod verify;

pub use chain::Head;
pub(crate) use chain::members;
pub use file::AuditFile;
pub(crate) use lines::{AuditTable, PAGE, is_sqlite};
pub use log::{AuditLog, Logged, Records};
pub use verify::{Damage, DamageKind, Verification};
