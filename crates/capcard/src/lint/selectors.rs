//! The entries of layers' `tools` lists that select nothing on this card.

use std::collections::HashSet;

use super::context::LintContext;
use crate::base::text::near_miss;
use crate::card::policy::Tool;
use crate::syntax::{Content, Node, Span};

/// An entry that selects nothing.
pub(super) struct EmptyEntry<'a> {
    pub(super) text: &'a str,
    pub(super) span: Span,
    /// Whether it is the first of a list in which no entry selects anything.
    pub(super) starts_empty_list: bool,
    /// The tool that it nearly names.
    pub(super) meant: Option<&'a Tool>,
}

/// The strings in the list under `key`.
pub(super) fn strings<'n>(object: &'n Node, key: &str) -> Vec<(&'n str, Span)> {
    let items = object.get(key).into_iter().flat_map(Node::items);
    items
        .filter_map(|item| match &item.content {
            Content::String(text) => Some((text.as_str(), item.span)),
            _ => None,
        })
        .collect()
}

/// How many entries are held against the tools' names, so that the work does not grow with their product.
const MOST_COMPARED: usize = 200;

impl LintContext<'_> {
    /// Those of every layer's rules, budgets and marks; none if there are no tools to select.
    pub(super) fn empty_entries(&self) -> Vec<EmptyEntry<'_>> {
        let empty: HashSet<_> =
            self.policy.files.iter().flat_map(|it| &it.empty_selectors).map(|it| it.span).collect();
        let mut found = Vec::new();
        if empty.is_empty() || self.tools_file().is_none() {
            return found;
        }
        for tree in self.trees() {
            let named = ["budgets", "marks"]
                .into_iter()
                .filter_map(|key| tree.get(key))
                .flat_map(Node::members);
            let rules = tree.get("rules").into_iter().flat_map(Node::items);
            for check in rules.chain(named.map(|(_, node)| node)) {
                let entries = strings(check, "tools");
                let is_idle = entries.iter().all(|(_, span)| empty.contains(span));
                for (at, &(text, span)) in
                    entries.iter().enumerate().filter(|(_, it)| empty.contains(&it.1))
                {
                    let meant =
                        (found.len() < MOST_COMPARED).then(|| self.nearly_named(text)).flatten();
                    let meant =
                        meant.filter(|tool| entries.iter().all(|(it, _)| *it != tool.name()));
                    found.push(EmptyEntry {
                        text,
                        span,
                        starts_empty_list: is_idle && at == 0,
                        meant,
                    });
                }
            }
        }
        found
    }

    fn nearly_named(&self, entry: &str) -> Option<&Tool> {
        if entry.starts_with('@') || self.policy.denied_at(entry).is_some() {
            return None;
        }
        let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        let mut tools = self.granted.iter().map(|it| it.tool);
        if let Some(start) = entry.strip_suffix('*') {
            let start = start.to_lowercase().replace('-', "_");
            return tools.find(|it| it.name().to_lowercase().replace('-', "_").starts_with(&start));
        }
        let is_prefixed = |tool: &&Tool| {
            tool.name()
                .strip_suffix(entry)
                .is_some_and(|it| it.ends_with("__") || it.ends_with('.'))
        };
        let near = near_miss(entry, tools.clone().map(Tool::name)).filter(|name| {
            let (a, b) = (plain(entry), plain(name));
            // `get_label` is no slip for `set_label`.
            a.chars().next() == b.chars().next() && strsim::osa_distance(&a, &b) <= 1
        });
        near.and_then(|name| self.policy.tool(name)).or_else(|| tools.find(is_prefixed))
    }
}
