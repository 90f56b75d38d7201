//! What each file of a card keeps to itself.

use std::sync::Arc;

use globset::GlobSet;

use crate::checks::expr::Expression;
use crate::checks::resources::Lists;
use crate::syntax::Text;

/// The file with `tools`, or a layer. Its rules, budgets and marks are on the tools that they select.
#[derive(Debug)]
pub(crate) struct CardFile {
    pub(crate) name: Text,
    pub(crate) description: Option<String>,
    pub(crate) is_layer: bool,
    /// Whether the host named it as a base, so that the card cannot drop it.
    pub(crate) is_imposed: bool,
    pub(crate) denied: Denied,
    pub(crate) lists: Arc<Lists>,
    pub(crate) principal: Vec<Text>,
    /// The facts that it declares for handlers to read.
    pub(crate) handler_facts: Vec<Text>,
    pub(crate) groups: Vec<Group>,
    /// The names of its marks.
    pub(crate) marks: Vec<Text>,
    pub(crate) waivers: Vec<Text>,
    pub(crate) unused_lets: Vec<Text>,
    /// The names of its `approvers` that nothing names.
    pub(crate) unused_approvers: Vec<Text>,
    /// In a layer: the entries of its `tools` lists that select nothing on this card.
    pub(crate) empty_selectors: Vec<Text>,
    /// The expressions that apply to no tool, checked with no arguments in view.
    pub(crate) unapplied: Vec<Expression>,
}

/// One of a file's `groups`.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) name: Text,
    /// The names of its tools, in the card's order.
    pub(crate) tools: Vec<String>,
    pub(crate) is_used: bool,
}

/// The `denied` list.
#[derive(Debug, Default)]
pub(crate) struct Denied {
    pub(crate) patterns: Vec<Text>,
    pub(crate) globs: GlobSet,
}

impl Denied {
    pub(crate) fn first_match(&self, name: &str) -> Option<&Text> {
        if self.patterns.is_empty() {
            return None;
        }
        self.patterns.get(*self.globs.matches(name).first()?)
    }
}
