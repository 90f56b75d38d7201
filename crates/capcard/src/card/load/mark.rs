//! Marks: read once, then checked against each tool that sets them.

use super::Loader;
use super::select::Selector;
use crate::base::json::Kinds;
use crate::base::mark_id::MarkId;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::Mark;
use crate::checks::expr::{Parsed, Site};
use crate::syntax::{Node, Text};

pub(super) struct ParsedMark {
    pub(super) name: Text,
    pub(super) tools: ToolSelection,
    when: Option<Parsed>,
}

impl Loader<'_, '_> {
    pub(super) fn marks(&mut self, card: &Node, selector: &mut Selector<'_>) -> Vec<ParsedMark> {
        let marks = card.entries("marks", self.problems).iter().filter_map(|(name, node)| {
            if !node.is_object_of("a mark", &["tools", "when"], self.problems) {
                return None;
            }
            node.must_have("a mark", "tools", self.problems);
            let when = self.parse(node, "when");
            Some(ParsedMark {
                name: name.clone(),
                tools: self.governed_tools(node, "mark", selector)?,
                when,
            })
        });
        marks.collect()
    }

    pub(super) fn compile_marks(&mut self, parsed: &[&ParsedMark], site: Site<'_>) -> Vec<Mark> {
        let card = self.names.card;
        let marks = parsed.iter().map_while(|ParsedMark { name, when, .. }| {
            if !self.spend(2 * size_of::<Mark>() + card.len() + name.value.len(), name.span) {
                return None;
            }
            let when =
                when.as_ref().and_then(|it| self.compile_shared(it, site, ("when", Kinds::BOOL)));
            let id = MarkId { card: card.into(), name: name.value.as_str().into() };
            Some(Mark { id, span: name.span, when })
        });
        marks.collect()
    }
}
