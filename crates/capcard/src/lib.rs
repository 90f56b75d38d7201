//! A permission gate between a language model and its tools.

mod analysis;
mod approval;
pub mod audit;
pub mod authoring;
mod call;
mod card;
mod decide;
pub mod diff;
mod dispatch;
mod event;
mod expr;
mod guard;
mod json;
mod limits;
pub mod lint;
mod load;
mod policy;
mod reach;
pub mod reason;
pub mod replay;
mod schema;
mod source;
mod state;
pub mod store;
pub mod text;
mod time;
mod trust;
mod verdict;
pub mod wire;

pub use approval::{
    Answer, ApprovalError, Approvals, OpenCall, Recovery, RecoveryError, Settlement, Ticket,
    TicketState,
};
pub use call::Call;
pub use card::{Card, CardLoader};
pub use dispatch::{
    Approver, BuildError, Builder, ChildBuilder, Context, Dispatcher, Explanation, Handler,
    HandlerError, Lookup, Outcome, Permit, Run, Session, SessionBuilder, SessionError,
    SessionStatus, block_on,
};
pub use limits::Limits;
pub use policy::{Permission, Tool};
pub use reach::{CheckedPath, CheckedUrl};
pub use source::{CardError, Diagnostic, Severity};
pub use trust::Trust;
pub use verdict::{Cause, Check, Decision, Verdict};
