//! The parts of a file that select tools: its rules, budgets and marks.

use std::collections::HashMap;

use super::Loader;
use super::budget::ParsedBudget;
use super::mark::ParsedMark;
use super::rule::ParsedRule;
use super::select::Selector;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::Budget;
use crate::syntax::Node;

pub(super) struct SharedParts {
    pub(super) rules: Vec<ParsedRule>,
    pub(super) budgets: Vec<ParsedBudget>,
    /// The position of its first budget among those of all files.
    pub(super) first_budget: usize,
    pub(super) marks: Vec<ParsedMark>,
}

/// The shared parts that apply to one tool, in their order.
#[derive(Default)]
pub(super) struct ToolParts<'s> {
    pub(super) rules: Vec<&'s ParsedRule>,
    pub(super) budgets: Vec<(usize, &'s ParsedBudget)>,
    pub(super) marks: Vec<&'s ParsedMark>,
}

/// Finds each tool's parts without a search, so that loading grows in line with the card.
pub(super) struct PartsByTool<'s> {
    named: HashMap<&'s str, ToolParts<'s>>,
    /// The budgets with no `tools`.
    for_all: Vec<(usize, &'s ParsedBudget)>,
}

impl Loader<'_, '_> {
    pub(super) fn shared_parts(
        &mut self,
        card: &Node,
        first_budget: usize,
        selector: &mut Selector<'_>,
    ) -> SharedParts {
        self.groups(card, selector);
        SharedParts {
            rules: self.rules(card, Some(selector)),
            budgets: self.budgets(card, selector),
            first_budget,
            marks: self.marks(card, selector),
        }
    }
}

fn names(selection: &ToolSelection) -> impl Iterator<Item = &str> {
    selection.listed().into_iter().flatten().map(String::as_str)
}

impl SharedParts {
    fn numbered_budgets(&self) -> impl Iterator<Item = (usize, &ParsedBudget)> {
        (self.first_budget..).zip(&self.budgets)
    }

    /// The budget at this position among those of all files.
    pub(super) fn budget_at(&self, position: usize) -> Option<&Budget> {
        Some(&self.budgets.get(position.checked_sub(self.first_budget)?)?.budget)
    }

    pub(super) fn by_tool(&self) -> PartsByTool<'_> {
        let mut named: HashMap<&str, ToolParts<'_>> = HashMap::new();
        for rule in &self.rules {
            for tool in rule.tools.iter().flat_map(names) {
                named.entry(tool).or_default().rules.push(rule);
            }
        }
        for (position, budget) in self.numbered_budgets() {
            for tool in names(&budget.tools) {
                named.entry(tool).or_default().budgets.push((position, budget));
            }
        }
        for mark in &self.marks {
            for tool in names(&mark.tools) {
                named.entry(tool).or_default().marks.push(mark);
            }
        }
        let for_all = self.numbered_budgets().filter(|(_, it)| it.tools.listed().is_none());
        PartsByTool { named, for_all: for_all.collect() }
    }

    /// The parts that apply to no tool.
    pub(super) fn unapplied(&self, has_granted_tools: bool) -> ToolParts<'_> {
        let is_empty =
            |tools: &ToolSelection| tools.listed().map_or(!has_granted_tools, |it| it.is_empty());
        ToolParts {
            rules: self.rules.iter().filter(|it| it.tools.as_ref().is_none_or(is_empty)).collect(),
            budgets: self.numbered_budgets().filter(|(_, it)| is_empty(&it.tools)).collect(),
            marks: self.marks.iter().filter(|it| is_empty(&it.tools)).collect(),
        }
    }
}

impl<'s> PartsByTool<'s> {
    pub(super) fn take(&mut self, tool: &str, is_granted: bool) -> ToolParts<'s> {
        let mut parts = self.named.remove(tool).unwrap_or_default();
        if is_granted {
            parts.budgets.extend(&self.for_all);
            parts.budgets.sort_unstable_by_key(|&(position, _)| position);
        }
        parts
    }
}
