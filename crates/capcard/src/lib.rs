//! A permission gate between a language model and its tools.

pub mod audit;
mod expr;
mod json;
mod limits;
mod reach;
pub mod reason;
mod schema;
mod source;
pub mod store;
pub mod text;
mod time;
mod verdict;

pub use limits::Limits;
pub use reach::{CheckedPath, CheckedUrl};
pub use source::{CardError, Diagnostic, Severity};
pub use verdict::{Cause, Check, Decision, Verdict};
