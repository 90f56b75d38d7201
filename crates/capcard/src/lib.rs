//! A permission gate between a language model and its tools.

pub mod audit;
mod call;
mod card;
mod decide;
mod event;
mod expr;
mod guard;
mod json;
mod limits;
mod load;
mod policy;
mod reach;
pub mod reason;
mod schema;
mod source;
mod state;
pub mod store;
pub mod text;
mod time;
mod trust;
mod verdict;

pub use call::Call;
pub use card::{Card, CardLoader};
pub use limits::Limits;
pub use policy::{Permission, Tool};
pub use reach::{CheckedPath, CheckedUrl};
pub use source::{CardError, Diagnostic, Severity};
pub use trust::Trust;
pub use verdict::{Cause, Check, Decision, Verdict};
