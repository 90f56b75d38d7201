//! What narrows or ends a session: `denied`, `loops`, `skills` and `halt`.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobSetBuilder};

use super::Loader;
use crate::base::json::Number;
use crate::base::reason;
use crate::base::text::quoted;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::{Denied, Halt, Loop, Skill};
use crate::syntax::{Content, Node, Problem, Problems};

const LONGEST_PATTERN: usize = 256;

pub(super) fn denied(card: &Node, problems: &mut Problems) -> Denied {
    let mut patterns = card.texts("denied", problems).unwrap_or_default();
    let mut globs = GlobSetBuilder::new();
    patterns.retain(|pattern| {
        let glob = match pattern.value.len() {
            0 => Err("it is empty".to_owned()),
            1..=LONGEST_PATTERN => {
                (GlobBuilder::new(&pattern.value).backslash_escape(true).build())
                    .map_err(|error| error.kind().to_string())
            }
            _ => Err(format!("it is longer than {LONGEST_PATTERN} bytes")),
        };
        match glob {
            Ok(glob) => {
                globs.add(glob);
                true
            }
            Err(why) => {
                let message = format!("{} in `denied` is not valid: {why}", quoted(&pattern.value));
                problems.push(Problem::error("invalid-value", pattern.span, message));
                false
            }
        }
    });
    let globs = globs.build().unwrap_or_else(|_| {
        let message = "the patterns in `denied` are too many or too intricate";
        problems.push(Problem::error("too-large", card.key_span("denied"), message));
        Default::default()
    });
    Denied { patterns, globs }
}

impl Loader<'_, '_> {
    pub(super) fn loops(&mut self, card: &Node) -> BTreeMap<String, Loop> {
        let entries = card.entries("loops", self.problems).iter();
        let loops = entries.filter_map(|(name, node)| {
            if !node.is_object_of("a loop", &["tools", "readOnly"], self.problems) {
                return None;
            }
            let read_only = node.flag("readOnly", self.problems).unwrap_or(false);
            let tools = self.tool_list(node).unwrap_or(ToolSelection::All);
            Some((name.value.clone(), Loop { span: name.span, tools, read_only }))
        });
        loops.collect()
    }

    pub(super) fn skills(&mut self, card: &Node) -> BTreeMap<String, Skill> {
        let entries = card.entries("skills", self.problems).iter();
        let skills = entries.filter_map(|(name, node)| {
            if !node.is_object_of("a skill", &["description", "tools"], self.problems) {
                return None;
            }
            node.must_have("a skill", "tools", self.problems);
            let description = node.text("description", self.problems).map(|text| text.value);
            let (description, tools) = (description.unwrap_or_default(), self.tool_list(node)?);
            Some((name.value.clone(), Skill { span: name.span, description, tools }))
        });
        skills.collect()
    }
}

pub(super) fn halt(card: &Node, problems: &mut Problems) -> Halt {
    let (span, is_written) = (card.key_span("halt"), card.get("halt").is_some());
    let mut halt = Halt { span, is_written, on: Vec::new(), after_calls: None };
    let is_valid = |node: &&Node| node.is_object_of("`halt`", &["on", "afterCalls"], problems);
    let Some(node) = card.get("halt").filter(is_valid) else { return halt };
    halt.on = node.texts("on", problems).unwrap_or_default();
    let refusing = refusing_reasons(card);
    for listed in halt.on.iter().filter(|listed| !refusing.contains(listed.value.as_str())) {
        let message = format!("`halt.on` lists {}, but no refusal has it", quoted(&listed.value));
        let problem = Problem::error("unknown-name", listed.span, message);
        problems.push(problems.advised(problem, &listed.value, || refusing.iter().copied()));
    }
    if let Some(count) = node.get("afterCalls") {
        match count.content {
            Content::Number(Number::Int(n @ 0..)) => halt.after_calls = Some(n.unsigned_abs()),
            _ => problems.push(count.mismatch("afterCalls", "a whole number of calls")),
        }
    }
    halt
}

/// The reasons that a refusal can have. They come from the tree, so a rule with an error counts.
fn refusing_reasons(card: &Node) -> BTreeSet<&str> {
    let tools = card.get("tools").map(Node::items).unwrap_or_default();
    let rules = tools.iter().chain([card]).filter_map(|owner| owner.get("rules"));
    let budgets = card.get("budgets").into_iter().flat_map(Node::members).map(|(_, node)| node);
    let own = (rules.flat_map(Node::items).chain(budgets))
        .filter(|node| node.get("else").and_then(Node::as_str) != Some("ask"))
        .filter_map(|node| node.get("reason")?.as_str());
    let never = [reason::OK, reason::APPROVAL_REQUIRED];
    reason::BUILT_IN.iter().copied().filter(|code| !never.contains(code)).chain(own).collect()
}
