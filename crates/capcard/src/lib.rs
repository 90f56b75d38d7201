//! A permission gate between a language model and its tools.
//!
//! A [`Card`] says which calls may run. A [`Dispatcher`] pairs it with your handlers, and a
//! [`Session`] takes each call of one conversation to an [`Outcome`].
//!
//! ```
//! use capcard::{Card, Dispatcher, Trust, block_on};
//!
//! let card = Card::parse(r#"{"name": "clock", "denied": ["shell"], "tools": [{"name": "time"}]}"#)?;
//! let gate = Dispatcher::builder(card).handler("time", || Ok("noon")).build()?;
//! let chat = block_on(gate.session("chat-1", Trust::Tracked).open())?;
//!
//! assert_eq!(block_on(chat.dispatch(r#"{"name": "time"}"#)).for_model(), "noon");
//! assert_eq!(block_on(chat.dispatch(r#"{"name": "shell"}"#)).verdict().reason(), "denied");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Get a verdict and run nothing | [`Session::check`] |
//! | Run calls yourself | [`Session::authorize`] |
//! | Answer what waits for a person | [`Approvals`], [`Builder::approver`] |
//! | Talk to a model provider | [`wire`] |
//! | Keep state and records | [`store`], [`audit`] |
//! | Check a card or an edit | [`lint`], [`diff`], [`authoring`], [`replay`] |
//!
//! The futures need no particular runtime, and [`block_on`] runs them with none.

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
mod narrowing;
mod policy;
mod reach;
pub mod reason;
pub mod replay;
mod schema;
mod source;
mod state;
pub mod store;
mod store_error;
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
