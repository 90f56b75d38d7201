//! A card, checked and compiled: everything that deciding needs, with the spans behind it.

mod file;
mod rule;
mod tool;

use std::collections::BTreeMap;

use std::sync::OnceLock;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::fast::RandomState;

use hashbrown::HashMap;

pub(crate) use file::{CardFile, Denied, Group};
pub(crate) use rule::{Approvers, Budget, Mark, Meter, Otherwise, Refusal, Rule, Test, WarnRule};
pub(crate) use tool::{AfterUnknown, Tainted, Uses};
pub use tool::{Permission, Tool};

use crate::base::json::same;
use crate::base::tool_selection::ToolSelection;

use crate::base::verdict::Verdict;
use crate::checks::schema::Schema;
use crate::events::Event;
use crate::syntax::{Diagnostic, Sources, Span, Text};

#[derive(Debug)]
#[repr(align(128))] // This keeps its `Arc`'s count off the cache lines that every thread reads.
pub(crate) struct Policy {
    pub(crate) sources: Sources,
    /// The file with `tools`, if any, then each layer in the order in which its checks run.
    pub(crate) files: Vec<CardFile>,
    /// That of the file with `tools`, or else of the one that was loaded.
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) instructions: Option<String>,
    /// A digest of the content. Comments, layout and key order do not change it.
    pub(crate) digest: std::sync::Arc<str>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tools_span: Span,
    pub(crate) positions: HashMap<CompactString, usize, RandomState>,
    /// One for each file that declares it.
    pub(crate) facts: Vec<Fact>,
    /// Those of all files, each once.
    pub(crate) principal: Vec<Text>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) loops: BTreeMap<String, Loop>,
    pub(crate) skills: BTreeMap<String, Skill>,
    pub(crate) halt: Halt,
    pub(crate) approval_ttl: Duration,
    pub(crate) approval_ttl_span: Span,

    pub(crate) examples: Vec<Example>,
    pub(crate) has_write_flags: bool,
    pub(crate) uses_said: bool,
    /// The lints that are errors, which are worked out on first use.
    pub(crate) lint_errors: OnceLock<Vec<Diagnostic>>,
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
            None => self.files.iter().find_map(|file| Some(file.denied.first_match(name)?.span)),
        }
    }

    /// The patterns of every file's `denied`.
    pub(crate) fn denied(&self) -> impl Iterator<Item = &Text> {
        self.files.iter().flat_map(|file| &file.denied.patterns)
    }

    /// The file that `span` is in. Definitions count as a part of the file with `tools`.
    pub(crate) fn file_of(&self, span: Span) -> Option<&CardFile> {
        self.files.iter().find(|file| file.name.span.file == span.file).or(self.files.first())
    }

    /// The other files' declarations of `fact`, which its value must fit too.
    pub(crate) fn namesakes<'p>(
        &'p self,
        fact: &'p Fact,
    ) -> impl Iterator<Item = (usize, &'p Fact)> {
        fact.namesakes.iter().filter_map(|&at| Some((at, self.facts.get(at)?)))
    }

    /// Gives a verdict the names of the files that its lines are in.
    #[inline]
    pub(crate) fn name_files(&self, verdict: &mut Verdict) {
        if self.sources.are_several() {
            verdict.name_files(|span| self.sources.name_of(span));
        }
    }
}

#[derive(Debug)]
pub(crate) struct Fact {
    pub(crate) name: Text,
    pub(crate) schema: Schema,
    pub(crate) is_read: bool,
    /// Where it is used in a way that a lookup by key cannot serve.
    pub(crate) read_whole_at: Option<Span>,
    /// The positions of its other declarations.
    pub(crate) namesakes: Vec<usize>,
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
    /// The `halt` key of the file whose `afterCalls` holds, or else the first that is written.
    pub(crate) span: Span,
    pub(crate) is_written: bool,
    pub(crate) on: Vec<Text>,
    pub(crate) after_calls: Option<u64>,
}

impl Halt {
    pub(crate) fn follows(&self, reason: &str) -> bool {
        self.on.iter().any(|listed| listed.value == reason)
    }

    /// The place that a session which ended for `reason` is told of.
    pub(crate) fn span_for(&self, reason: &str) -> Span {
        let listed = self.on.iter().find(|listed| listed.value == reason);
        listed.map(|it| it.span).filter(|it| it.file != self.span.file).unwrap_or(self.span)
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
