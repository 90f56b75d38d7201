//! What would mend a problem, as changes to a card's values. Nothing here knows how they are written.

use serde_json::Value;

use super::Span;

#[derive(Debug, Clone)]
pub(crate) struct Remedy {
    /// What it does, such as "write `*.pem`".
    pub(crate) title: String,
    pub(crate) edits: Vec<Edit>,
    /// Whether it is the one right answer. Even then it is applied only if it grants nothing more.
    pub(crate) is_certain: bool,
}

/// Each span is that of a node or a key in the card's tree.
#[derive(Debug, Clone)]
pub(crate) enum Edit {
    /// Replaces a whole value, such as an expression's string.
    Set {
        value: Span,
        to: Value,
    },
    RenameKey {
        key: Span,
        to: String,
    },
    /// Removes the member with this key or this value, or this item of a list.
    Remove(Span),
    AddMember {
        object: Span,
        key: String,
        value: Value,
    },
    /// Adds items to a list, after this one.
    AddItems {
        after: Span,
        items: Vec<Value>,
    },
}

impl Edit {
    pub(crate) fn span(&self) -> Span {
        match *self {
            Self::Set { value: span, .. }
            | Self::RenameKey { key: span, .. }
            | Self::Remove(span)
            | Self::AddMember { object: span, .. }
            | Self::AddItems { after: span, .. } => span,
        }
    }
}

impl Edit {
    pub(crate) fn set_text(value: Span, to: &str) -> Self {
        Self::Set { value, to: to.into() }
    }

    pub(crate) fn rename(key: Span, to: &str) -> Self {
        Self::RenameKey { key, to: to.into() }
    }
}
