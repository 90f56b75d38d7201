//! What a server says of itself.

use std::collections::HashSet;

use serde_json::Value;

use super::error::RequestError;
use crate::log;
use crate::wire::MESSAGE_BYTES;

const MOST_PAGES: usize = 10_000;
/// How many pages in a row may add nothing, as when a server filters each page after making it.
const MOST_IDLE_PAGES: usize = 20;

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

/// The pages of one `tools/list`, so far.
#[derive(Default)]
pub(super) struct Pages {
    tools: Vec<Value>,
    names: HashSet<String>,
    cursors: HashSet<String>,
    bytes: usize,
    idle_pages: usize,
}

impl Pages {
    /// Adds the tools that no earlier page had, and returns the cursor to ask for next.
    pub(super) fn add(&mut self, page: &str) -> Result<Option<String>, RequestError> {
        self.bytes += page.len();
        let mut page: Value = serde_json::from_str(page).unwrap_or_default();
        let mut found = match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(found)) => found,
            // This is how Go writes an empty list.
            Some(Value::Null) => Vec::new(),
            _ => return Err(RequestError::Lost("its answer has no list of `tools`".into())),
        };
        let name = |tool: &Value| tool.get("name").unwrap_or(tool).to_string();
        found.retain(|tool| !self.names.contains(&name(tool)));
        self.names.extend(found.iter().map(name));
        self.idle_pages = if found.is_empty() { self.idle_pages + 1 } else { 0 };
        self.tools.append(&mut found);

        let Some(next) = page.get("nextCursor").and_then(Value::as_str) else { return Ok(None) };
        if !self.cursors.insert(next.to_owned()) || self.idle_pages >= MOST_IDLE_PAGES {
            log::note("the server's list of tools never ends, and was read until it had no more");
            return Ok(None);
        }
        if self.cursors.len() >= MOST_PAGES || self.bytes > MESSAGE_BYTES {
            return Err(RequestError::Lost("its pages do not end".into()));
        }
        Ok(Some(next.to_owned()))
    }

    pub(super) fn into_tools(self) -> Vec<Value> {
        self.tools
    }
}
