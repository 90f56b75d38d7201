//! The hash-chained audit log: its lines, the file that holds them, reading them back, and
//! archiving and trimming them.

mod archive;
mod chain;
mod file;
mod lines;
mod log;
mod replace;
mod trim;
mod verify;

pub use chain::Head;
pub(crate) use chain::members;
pub use file::AuditFile;
pub(crate) use lines::{AuditTable, PAGE, is_sqlite};
pub use log::{AuditLog, Logged, Records};
pub use verify::{Damage, DamageKind, Verification};
