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
//! | Run in a service | [`Builder::observe`], [`Dispatcher::health`], [`Dispatcher::shutdown`], [`CardWatcher`] |
//! | Unit-test a handler or a lookup | [`testing`] |
//! | Check a card or an edit | [`lint`], [`diff`], [`authoring`], [`replay`] |
//!
//! The futures need no particular runtime, and [`block_on`] runs them with none.

mod analysis;
pub mod audit;
mod base;
mod card;
mod checks;
mod decide;
mod dispatch;
mod events;
#[doc(hidden)]
pub mod internal;
pub mod lint;
mod providers;
pub mod replay;
mod state;
pub mod store;
mod syntax;
mod tooling;

pub use base::call::Call;
pub use base::limits::Limits;
pub use base::principal::Principal;
pub use base::trust::Trust;
pub use base::unavailable::Unavailable;
pub use base::verdict::{Cause, Check, Decision, Verdict};
pub use base::{reason, text};
pub use card::policy::{Permission, Tool};
pub use card::{Card, CardLoader};
pub use checks::resources::{CheckedPath, CheckedUrl};
pub use dispatch::{
    Approver, BuildError, Builder, CardWatcher, ChildBuilder, Context, Dispatcher, Explanation,
    Failure, Handler, HandlerError, Health, Lookup, LookupContext, Observation, Outcome, Permit,
    Reload, ReloadError, Run, Session, SessionBuilder, SessionError, SessionStatus, ShutdownError,
    block_on,
};
pub use state::approval::{
    Answer, AnswerRefusal, ApprovalError, Approvals, ApproverRegistry, OpenCall, Recovery,
    RecoveryError, RegisteredApprover, RegistryError, Requirement, Settlement, Ticket, TicketState,
    Vote,
};
pub use state::approval::{Fate, FateState, PastAnswer, TicketQuery};
pub use state::operations::{BudgetCounter, CounterQuery, Operations, OperationsError, Suspension};
pub use store::page::Page;
pub use syntax::{CardError, Diagnostic, Fix, Location, Severity, TextEdit};
pub use tooling::{authoring, diff};

/// Contexts for the unit tests of handlers and lookups.
///
/// Nothing here makes a [`Permit`], or reaches a handler that a dispatcher holds.
///
/// ```
/// use capcard::testing::ContextBuilder;
/// use capcard::{Call, Card};
/// use serde_json::json;
///
/// let card = Card::parse("name: notes\ntools: [{name: search, args: [query]}]")?;
/// let call = Call::new("search", json!({"query": "tax"})).idempotency_key("k-1");
/// let cx = ContextBuilder::new(&card).extension(7_u32).for_call(call)?;
/// assert_eq!((cx.idempotency_key(), cx.extension::<u32>()), ("k-1", Some(&7)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod testing {
    pub use crate::dispatch::testing::{ContextBuilder, ContextError};
}

/// Model providers' shapes of calls, results and tool definitions.
///
/// One step of an agent loop: show the model [`Session::tools`](crate::Session::tools), read its
/// response as a [`Turn`](wire::Turn), and send back what
/// [`Session::dispatch_all`](crate::Session::dispatch_all) answers.
///
/// ```
/// use capcard::wire::{Provider, Turn};
/// use capcard::{Card, Dispatcher, Trust};
///
/// # capcard::block_on(async {
/// let card = Card::parse(r#"{"name": "notes", "tools": [{"name": "search"}]}"#)?;
/// let gate = Dispatcher::builder(card).build_without_handlers()?;
/// let chat = gate.session("chat-1", Trust::Tracked).open().await?;
/// assert_eq!(chat.tools(Provider::Anthropic).await?[0]["name"], "search");
///
/// let response = r#"{"role": "assistant", "stop_reason": "tool_use", "content": [
///     {"type": "tool_use", "id": "toolu_1", "name": "erase", "input": {}}]}"#;
/// let turn = Turn::read(Provider::Anthropic, response)?;
/// let messages = chat.dispatch_all(&turn).await.messages();
/// assert_eq!(messages[0]["content"][0]["is_error"], true);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub mod wire {
    pub use crate::providers::{
        Format, Provider, Replies, Reply, ResponseError, ToolCall, ToolWarning, ToolsError, Turn,
        TurnOptions, UnknownProvider,
    };
}
