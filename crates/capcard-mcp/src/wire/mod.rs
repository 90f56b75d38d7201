//! JSON-RPC over a pair of byte streams, for both sides of the proxy.
//!
//! rmcp's own line transport keeps the last of two equal keys, ignores a cut-off line and has no
//! batches. A gate must see a call as it was written and answer every request, so it is framed here.

mod envelope;
mod lines;
mod outbox;
pub(crate) mod pipe;
mod skim;
mod text;

pub(crate) use capcard::internal::mend;
pub(crate) use envelope::{Envelope, Frame, Unreadable};
pub(crate) use lines::{Line, Lines};
pub(crate) use outbox::Outbox;
#[cfg(feature = "http-server")]
pub(crate) use outbox::Queued;
pub(crate) use text::{Members, compact};

/// The longest message: a 16 MiB result, its copy as text, and room for escapes.
pub(crate) const MESSAGE_BYTES: usize = 40 << 20;
