//! A card, checked and compiled: everything that deciding needs, with the spans behind it.

mod rule;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use globset::GlobSet;
use hashbrown::HashMap;

pub(crate) use rule::{Budget, Meter, Otherwise, Refusal, Rule, Test};
pub(crate) use tool::{AfterUnknown, Tainted, Uses};
pub use tool::{Permission, Tool};

use crate::base::json::same;
use crate::base::tool_selection::ToolSelection;
use crate::checks::resources::Lists;
use crate::checks::schema::Schema;
use crate::events::Event;
use crate::syntax::{Source, Span, Text};

#[derive(Debug)]
#[repr(align(128))] // This keeps its `Arc`'s count off the cache lines that every thread reads.
pub(crate) struct Policy {
    pub(crate) source: Arc<Source>,
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) instructions: Option<String>,
    /// A digest of the content. Comments, layout and key order do not change it.
    pub(crate) digest: String,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tools_span: Span,
    pub(crate) positions: HashMap<CompactString, usize, RandomState>,
    pub(crate) denied: Denied,
    pub(crate) lists: Arc<Lists>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) unused_lets: Vec<Text>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) loops: BTreeMap<String, Loop>,
    pub(crate) skills: BTreeMap<String, Skill>,
    pub(crate) halt: Halt,
    pub(crate) approval_ttl: Duration,
    pub(crate) approval_ttl_span: Span,
    pub(crate) waivers: Vec<Text>,
    pub(crate) examples: Vec<Example>,
    pub(crate) has_write_flags: bool,
    pub(crate) uses_said: bool,
}

impl Policy {
    #[inline]
    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        // With few tools, comparing the names is quicker than hashing one.
        if self.tools.len() <= 8 {
            return self.tools.iter().find(|tool| same(tool.name(), name));
        }
        self.tools.get(*self.positions.get(name)?)
    }

    pub(crate) fn granted_tool(&self, name: &str) -> Option<&Tool> {
        self.tool(name).filter(|tool| tool.is_granted())
    }

    pub(crate) fn granted_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.is_granted())
    }

    /// Where the card denies this name. A name that is neither granted nor denied is unknown.
    pub(crate) fn denied_at(&self, name: &str) -> Option<Span> {
        match self.tool(name) {
            Some(tool) => (!tool.is_granted()).then_some(tool.permission_span),
            None => self.denied.first_match(name).map(|pattern| pattern.span),
        }
    }
}

/// The `denied` list.
#[derive(Debug, Default)]
pub(crate) struct Denied {
    pub(crate) patterns: Vec<Text>,
    pub(crate) globs: GlobSet,
}

impl Denied {
    pub(crate) fn first_match(&self, name: &str) -> Option<&Text> {
        self.patterns.get(*self.globs.matches(name).first()?)
    }
}

#[derive(Debug)]
pub(crate) struct Fact {
    pub(crate) name: Text,
    pub(crate) schema: Schema,
    pub(crate) is_read: bool,
    /// Where it is used in a way that a lookup by key cannot serve.
    pub(crate) read_whole_at: Option<Span>,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(crate) span: Span,
    pub(crate) tools: ToolSelection,
    pub(crate) read_only: bool,
}

#[derive(Debug)]
pub(crate) struct Skill {
    pub(crate) span: Span,
    pub(crate) description: String,
    pub(crate) tools: ToolSelection,
}

#[derive(Debug)]
pub(crate) struct Halt {
    pub(crate) span: Span,
    pub(crate) is_written: bool,
    pub(crate) on: Vec<Text>,
    pub(crate) after_calls: Option<u64>,
}

impl Halt {
    pub(crate) fn follows(&self, reason: &str) -> bool {
        self.on.iter().any(|listed| listed.value == reason)
    }

    pub(crate) fn is_reached_by(&self, calls: u64) -> bool {
        self.after_calls.is_some_and(|most| calls >= most)
    }
}

/// One of the card's `tests`.
#[derive(Debug)]
pub(crate) struct Example {
    pub(crate) name: Text,
    pub(crate) events: Vec<(Span, Event)>,
}
