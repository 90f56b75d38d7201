//! What a child session gives up of its parent's grant.

use std::collections::HashSet;

use compact_str::CompactString;

#[derive(Debug, Clone, Default)]
pub(crate) struct Narrowing {
    pub(crate) tools: Option<HashSet<String>>,
    pub(crate) read_only: bool,
    pub(crate) loops: Vec<CompactString>,
}
