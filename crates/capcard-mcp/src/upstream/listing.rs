//! What a server says of itself.

use serde_json::Value;

/// A server's tools and instructions, from [`Upstream::list`](crate::Upstream::list).
#[derive(Debug, Clone)]
pub struct Listing {
    pub(super) tools: Vec<Value>,
    pub(super) instructions: Option<String>,
}

impl Listing {
    /// The tool definitions of every page, in order.
    pub fn tools(&self) -> &[Value] {
        &self.tools
    }

    /// What the server would have a client tell its model, unless that is blank.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }
}
