//! Model providers' shapes of calls, results and tool definitions. It is public as `wire`.

mod closed;
mod definitions;
mod dispatch_all;
mod patterns;
mod portable;
mod provider;
mod raw;
mod reply;
mod response;
mod skills;
mod strict;
mod turn;
mod warning;

pub use definitions::ToolsError;
pub use dispatch_all::TurnOptions;
pub use provider::{Format, Provider, UnknownProvider};
pub use reply::{Replies, Reply};
pub use turn::{ResponseError, ToolCall, Turn};
pub use warning::ToolWarning;
