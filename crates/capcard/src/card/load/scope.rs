//! What narrows or ends a session: `denied`, `loops`, `skills`, `halt` and `approvalTtl`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use globset::GlobSetBuilder;

use super::select::Selector;
use super::{Loader, values};
use crate::base::json::Number;
use crate::base::reason;
use crate::base::text::quoted;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::{Denied, Halt, Loop, Skill};
use crate::syntax::{Content, Edit, Node, Problem, Problems, Span};

pub(super) fn denied(card: &Node, has_other_files: bool, problems: &mut Problems) -> Denied {
    let mut patterns = card.texts("denied", problems).unwrap_or_default();
    let mut globs = GlobSetBuilder::new();
    patterns.retain(|pattern| {
        values::name_glob(pattern, "denied", problems).map(|it| globs.add(it)).is_some()
    });
    for pattern in &patterns {
        let Some(group) = pattern.value.strip_prefix('@') else { continue };
        let is_own = card.get("groups").is_some_and(|groups| groups.get(group).is_some());
        // The first release took `@writes` for a name, in a card of one file.
        if is_own || (has_other_files && matches!(group, "writes" | "reads")) {
            let message =
                format!("`denied` holds names and globs, not the group {}", quoted(&pattern.value));
            let help = "give the group a rule with `require: \"false\"`";
            problems.push(Problem::error("invalid-value", pattern.span, message).help(help));
        }
    }
    let globs = globs.build().unwrap_or_else(|_| {
        let message = "the patterns in `denied` are too many or too intricate";
        problems.push(Problem::error("too-large", card.key_span("denied"), message));
        Default::default()
    });
    Denied { patterns, globs }
}

impl Loader<'_, '_> {
    pub(super) fn loops(
        &mut self,
        card: &Node,
        selector: &mut Selector<'_>,
    ) -> BTreeMap<String, Loop> {
        let entries = card.entries("loops", self.problems).iter();
        let loops = entries.filter_map(|(name, node)| {
            if !node.is_object_of("a loop", &["tools", "readOnly"], self.problems) {
                return None;
            }
            let read_only = node.flag("readOnly", self.problems).unwrap_or(false);
            let tools = self.tool_list(node, selector).unwrap_or(ToolSelection::All);
            Some((name.value.clone(), Loop { span: name.span, tools, read_only }))
        });
        loops.collect()
    }

    pub(super) fn skills(
        &mut self,
        card: &Node,
        selector: &mut Selector<'_>,
    ) -> BTreeMap<String, Skill> {
        let entries = card.entries("skills", self.problems).iter();
        let skills = entries.filter_map(|(name, node)| {
            if !node.is_object_of("a skill", &["description", "tools"], self.problems) {
                return None;
            }
            node.must_have("a skill", "tools", self.problems);
            let description = node.text("description", self.problems).map(|text| text.value);
            let (description, tools) =
                (description.unwrap_or_default(), self.tool_list(node, selector)?);
            Some((name.value.clone(), Skill { span: name.span, description, tools }))
        });
        skills.collect()
    }
}

/// The `halt` of all files: their reasons joined, and the least of their counts.
pub(super) fn halt(cards: &[&Node], problems: &mut Problems) -> Halt {
    let written = cards.iter().find(|card| card.get("halt").is_some());
    let span = written.or(cards.first()).map_or(Span::TOP, |card| card.key_span("halt"));
    let mut halt = Halt { span, is_written: written.is_some(), on: Vec::new(), after_calls: None };
    let refusing: BTreeSet<_> = cards.iter().flat_map(|card| refusing_reasons(card)).collect();
    for card in cards {
        let is_valid = |node: &&Node| node.is_object_of("`halt`", &["on", "afterCalls"], problems);
        let Some(node) = card.get("halt").filter(is_valid) else { continue };
        for listed in node.texts("on", problems).unwrap_or_default() {
            if !refusing.contains(listed.value.as_str()) {
                let message =
                    format!("`halt.on` lists {}, but no refusal has it", quoted(&listed.value));
                let problem = Problem::error("unknown-name", listed.span, message);
                problems.push(problems.corrected(
                    problem,
                    &listed.value,
                    || refusing.iter().copied(),
                    Edit::set_text,
                ));
            }
            halt.on.push(listed);
        }
        let Some(count) = node.get("afterCalls") else { continue };
        match count.content {
            Content::Number(Number::Int(most @ 0..))
                if !halt.is_reached_by(most.unsigned_abs()) =>
            {
                (halt.after_calls, halt.span) = (Some(most.unsigned_abs()), card.key_span("halt"));
            }
            Content::Number(Number::Int(0..)) => {}
            _ => problems.push(count.mismatch("afterCalls", "a whole number of calls")),
        }
    }
    halt
}

/// The least `approvalTtl` of all files, and its place. The file with `tools` counts with its default.
pub(super) fn approval_ttl(cards: &[&Node], problems: &mut Problems) -> (Duration, Span) {
    const DEFAULT: Duration = Duration::from_hours(24);
    let each = cards.iter().filter_map(|card| {
        let default = card.get("tools").map(|_| DEFAULT);
        let length = values::duration(card, "approvalTtl", problems).or(default)?;
        Some((length, card.key_span("approvalTtl")))
    });
    each.min_by_key(|&(length, _)| length).unwrap_or((DEFAULT, Span::TOP))
}

/// The reasons that a refusal can have. They come from the tree, so a rule with an error counts.
fn refusing_reasons(card: &Node) -> BTreeSet<&str> {
    let tools = card.get("tools").map(Node::items).unwrap_or_default();
    let rules = tools.iter().chain([card]).filter_map(|owner| owner.get("rules"));
    let budgets = card.get("budgets").into_iter().flat_map(Node::members).map(|(_, node)| node);
    let own = (rules.flat_map(Node::items).chain(budgets))
        .filter(|node| !matches!(node.get("else").and_then(Node::as_str), Some("ask" | "warn")))
        .filter_map(|node| node.get("reason")?.as_str());
    let never = [reason::OK, reason::APPROVAL_REQUIRED];
    reason::BUILT_IN.iter().copied().filter(|code| !never.contains(code)).chain(own).collect()
}
