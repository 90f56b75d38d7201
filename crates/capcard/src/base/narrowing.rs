//! What a child session gives up of its parent's grant.

use compact_str::CompactString;

use super::tool_selection::ToolSelection;

#[derive(Debug, Clone, Default)]
pub(crate) struct Narrowing {
    pub(crate) tools: ToolSelection,
    pub(crate) read_only: bool,
    pub(crate) loops: Vec<CompactString>,
}
