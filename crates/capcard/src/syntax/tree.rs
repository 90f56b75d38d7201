//! A card as data with spans, whichever syntax it was written in.

use std::collections::hash_map::{Entry, HashMap};

use super::{Problem, Problems, Span};
use crate::base::json::{self, Json, Number, Object};
use crate::base::text::quoted;

/// Deeper cards could exhaust the stack of the code that walks them.
pub(super) const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) span: Span,
    pub(crate) content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Node>),
    /// In the order written, with no key repeated.
    Map(Vec<(Text, Node)>),
}

/// A string and where it was written.
#[derive(Debug, Clone)]
pub(crate) struct Text {
    pub(crate) value: String,
    pub(crate) span: Span,
}

impl Content {
    pub(super) fn list(mut items: Vec<Node>) -> Self {
        items.shrink_to_fit();
        Self::List(items)
    }

    /// A map of `members`, reporting and dropping each repeated key.
    pub(crate) fn map(mut members: Vec<(Text, Node)>, problems: &mut Problems) -> Self {
        let mut first_seen = HashMap::new();
        // Spans cannot tell repeats apart: YAML aliases share theirs.
        members.retain(|(key, _)| {
            let first = match first_seen.entry(key.value.clone()) {
                Entry::Occupied(first) => *first.get(),
                Entry::Vacant(slot) => {
                    slot.insert(key.span);
                    return true;
                }
            };
            let message = format!("the key {} is repeated", quoted(&key.value));
            problems.push(
                Problem::error("repeated-key", key.span, message)
                    .also(first, "first given here")
                    .help("merge the two, or remove one"),
            );
            false
        });
        members.shrink_to_fit();
        Self::Map(members)
    }
}

impl Node {
    pub(crate) fn members(&self) -> &[(Text, Node)] {
        if let Content::Map(members) = &self.content { members } else { &[] }
    }

    pub(crate) fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.members().iter().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Content::String(text) = &self.content { Some(text) } else { None }
    }

    /// The node at a JSON pointer, or the deepest one on the way to it.
    pub(crate) fn nearest(&self, pointer: &str) -> &Node {
        let mut node = self;
        for step in json::pointer::unescape(pointer) {
            let item = || node.items().get(step.parse::<usize>().ok()?);
            match node.get(&step).or_else(item) {
                Some(next) => node = next,
                None => break,
            }
        }
        node
    }

    pub(crate) fn to_json(&self) -> Json<'_> {
        match &self.content {
            Content::Null => Json::Null,
            Content::Bool(flag) => Json::Bool(*flag),
            Content::Number(number) => Json::Number(*number),
            Content::String(text) => Json::String(text.into()),
            Content::List(items) => Json::Array(items.iter().map(Self::to_json).collect()),
            Content::Map(members) => {
                let members =
                    members.iter().map(|(key, node)| ((&key.value).into(), node.to_json()));
                Json::Object(Object::new(members.collect()))
            }
        }
    }

    /// The value in a few words, for a message.
    pub(crate) fn describe(&self) -> String {
        match &self.content {
            Content::List(_) => "a list".into(),
            Content::Map(_) => "an object".into(),
            _ => quoted(&self.to_json().canonical()),
        }
    }
}
