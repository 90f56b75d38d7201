//! Model providers' shapes of calls, results and tool definitions.
//!
//! One step of an agent loop: show the model [`Session::tools`](crate::Session::tools), read its
//! response as a [`Turn`], and send back what
//! [`Session::dispatch_all`](crate::Session::dispatch_all) answers.
//!
//! ```
//! use capcard::wire::{Provider, Turn};
//! use capcard::{Card, Dispatcher, Trust};
//!
//! # capcard::block_on(async {
//! let card = Card::parse(r#"{"name": "notes", "tools": [{"name": "search"}]}"#)?;
//! let gate = Dispatcher::builder(card).build_without_handlers()?;
//! let chat = gate.session("chat-1", Trust::Tracked).open().await?;
//! assert_eq!(chat.tools(Provider::Anthropic).await?[0]["name"], "search");
//!
//! let response = r#"{"role": "assistant", "stop_reason": "tool_use", "content": [
//!     {"type": "tool_use", "id": "toolu_1", "name": "erase", "input": {}}]}"#;
//! let turn = Turn::read(Provider::Anthropic, response)?;
//! let messages = chat.dispatch_all(&turn).await.messages();
//! assert_eq!(messages[0]["content"][0]["is_error"], true);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

mod closed;
mod definitions;
mod provider;
mod raw;
mod reply;
mod response;
mod skills;
mod strict;
mod turn;

pub use definitions::ToolsError;
pub use provider::{Format, Provider, UnknownProvider};
pub use reply::{Replies, Reply};
pub use turn::{ResponseError, ToolCall, Turn};
