//! What a language server needs to know of cards as they are typed. The protocol is in the command.

mod anchors;
mod complete;
mod cursor;
mod expression;
mod keys;
mod lines;
mod look_up;
mod outline;
mod scope;
mod workspace;

pub use complete::{Completion, CompletionKind};
pub use lines::{Lines, Position};
pub use workspace::{Workspace, real_path};
