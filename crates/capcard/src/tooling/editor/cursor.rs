//! Finds the key or the value that a cursor is in.

use std::path::Path;

use super::expression::is_word;
use super::outline::outline;
use crate::syntax::{Content, Node, Source, Span};

/// Stands for the cursor while the text is read, so that an empty place has something in it.
/// Unicode sets it aside for such use.
const MARK: char = '\u{fdd0}';

pub(super) struct Cursor {
    /// The keys and the positions in lists that lead to the value, or to the object of the key.
    path: Vec<String>,
    pub(super) is_key: bool,
    /// The other keys of that object.
    pub(super) siblings: Vec<String>,
    /// The text of the key or the value up to the cursor, without its quotes and escapes.
    pub(super) before: String,
    pub(super) after: String,
    pub(super) quote: Option<char>,
    pub(super) is_json: bool,
    /// Whether only indentation and dashes come before it on its line.
    pub(super) starts_line: bool,
}

impl Cursor {
    /// `None` in a comment.
    pub(super) fn find(file: &Path, text: &str, offset: usize) -> Option<Self> {
        let (before, after) = text.split_at_checked(offset)?;
        let marked = format!("{}{MARK}{}", before.replace(MARK, "?"), after.replace(MARK, "?"));
        let source = Source::new(String::new(), Some(file.to_owned()), &marked);
        Self::under(&outline(&source), &source, &mut Vec::new())
    }

    fn under(node: &Node, source: &Source, path: &mut Vec<String>) -> Option<Self> {
        if let Content::String(text) = &node.content {
            return Self::within(text, node.span, source, path);
        }
        let keys = || node.members().iter().map(|(key, _)| key);
        if let Some(found) = keys().find_map(|it| Self::within(&it.value, it.span, source, path)) {
            let siblings = keys().map(|key| key.value.clone()).collect();
            return Some(Self { is_key: true, siblings, ..found });
        }
        let members = node.members().iter().map(|(key, node)| (key.value.clone(), node));
        let items = node.items().iter().enumerate().map(|(at, node)| (at.to_string(), node));
        members.chain(items).find_map(|(step, inner)| {
            path.push(step);
            let found = Self::under(inner, source, path);
            path.pop();
            found
        })
    }

    fn within(text: &str, span: Span, source: &Source, path: &[String]) -> Option<Self> {
        let (before, after) = text.split_once(MARK)?;
        let mut head = source.line_text(span.line).chars().take(source.column(span) - 1);
        Some(Self {
            starts_line: head.all(|c| matches!(c, ' ' | '-')),
            path: path.to_vec(),
            is_key: false,
            siblings: Vec::new(),
            before: before.to_owned(),
            after: after.to_owned(),
            quote: source.slice(span).chars().next().filter(|c| matches!(c, '"' | '\'')),
            is_json: !source.is_yaml(),
        })
    }

    pub(super) fn path(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    pub(super) fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// The name on either side of the cursor, if that is in a pattern's `${facts.NAME}`.
    pub(super) fn placeholder(&self) -> Option<[&str; 2]> {
        let (_, typed) = self.before.rsplit_once("${facts.")?;
        let rest = self.after.split(|c| !is_word(c)).next()?;
        typed.chars().all(is_word).then_some([typed, rest])
    }

    /// What the value stands for, by its place on the card.
    pub(super) fn role(&self) -> Role {
        match *self.path() {
            ["tests", _, "events", _, "arguments"] if self.is_key || self.starts_line => {
                Role::Argument
            }
            _ if self.is_key => Role::Other,
            ["let", _]
            | ["rules", _, "require" | "when"]
            | ["budgets", _, "of" | "per" | "max"]
            | ["marks", _, "when"]
            | ["approvers", _, "notBy"]
            | ["tools", _, "lock"]
            | ["tools", _, "tainted", "require"]
            | ["tools", _, "remember" | "show", _]
            | ["tools", _, "rules", _, "require" | "when"] => Role::Expression,
            ["rules" | "budgets" | "marks" | "loops" | "skills", _, "tools", _] => Role::Selector,
            ["denied", _]
            | ["groups", _, "tools" | "except", _]
            | ["tests", _, "events", _, "tool" | "name"]
            | ["tests", _, "events", _, "call", "tool" | "name"] => Role::Tool,
            ["tools", _, "name"] => Role::Definition,
            ["halt", "on", _]
            | ["tests", _, "events", _, "expect", "reason"]
            | ["tests", _, "events", _, "expect", "warnings", _] => Role::Reason,
            ["rules" | "budgets", _, "reason"] | ["tools", _, "rules", _, "reason"] => {
                Role::OwnReason
            }
            ["rules" | "budgets" | "tools", _, "approvers"]
            | ["tools", _, "rules", _, "approvers"] => Role::Approvers,
            ["rules", _, "argument"]
            | ["groups", _, "hasArgs", _]
            | ["tools", _, "paths" | "urls" | "log", _]
            | ["tools", _, "rules", _, "argument"] => Role::Argument,
            ["principal" | "handlerFacts", _] => Role::Fact,
            ["pathAllow" | "pathDeny" | "hostAllow", _] => Role::Pattern,
            ["extends" | "definitions", ..] => Role::File,
            _ => Role::Other,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Expression,
    /// A tool's name, a glob or a group.
    Selector,
    /// A tool's name or a glob.
    Tool,
    /// The name in a tool's own entry.
    Definition,
    Reason,
    /// A reason that may not be a built-in one.
    OwnReason,
    Approvers,
    Argument,
    Fact,
    /// Of paths or hosts.
    Pattern,
    File,
    Other,
}
