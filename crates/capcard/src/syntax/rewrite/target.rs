//! Finds the one place that an edit is for, and says what the tree is meant to become.

use std::ptr;

use serde_json::{Map, Value};

use crate::syntax::{Content, Edit, Node, Text};

/// A member of an object, or an item of a list.
#[derive(Clone, Copy)]
pub(super) struct Entry<'t> {
    pub(super) key: Option<&'t Text>,
    pub(super) value: &'t Node,
}

pub(super) struct Target<'t> {
    pub(super) edit: &'t Edit,
    /// What holds `entry`. The top of the tree stands for its own holder.
    pub(super) holder: &'t Node,
    pub(super) entry: Entry<'t>,
}

pub(super) fn entries(node: &Node) -> impl DoubleEndedIterator<Item = Entry<'_>> {
    let members = node.members().iter().map(|(key, value)| Entry { key: Some(key), value });
    node.items().iter().map(|value| Entry { key: None, value }).chain(members)
}

impl<'t> Target<'t> {
    /// An alias shares its anchor's spans. Only the first place is meant, so an edit that shows in
    /// both is refused.
    pub(super) fn find(tree: &'t Node, edit: &'t Edit) -> Option<Self> {
        Self::within(tree, Entry { key: None, value: tree }, edit)
    }

    fn within(holder: &'t Node, entry: Entry<'t>, edit: &'t Edit) -> Option<Self> {
        // A block with one entry may have that entry's span, so the inside comes first.
        if let Some(found) = entries(entry.value).find_map(|it| Self::within(entry.value, it, edit))
        {
            return Some(found);
        }
        let is_key = entry.key.is_some_and(|key| key.span == edit.span());
        let is_value = entry.value.span == edit.span();
        let is_it = match edit {
            Edit::Set { .. } => is_value,
            Edit::RenameKey { .. } => is_key,
            Edit::Remove(_) => is_key || is_value,
            Edit::AddMember { key, .. } => {
                is_value
                    && matches!(entry.value.content, Content::Map(_))
                    && entry.value.get(key).is_none()
            }
            Edit::AddItems { .. } => is_value && entry.key.is_none(),
        };
        is_it.then_some(Self { edit, holder, entry })
    }

    pub(super) fn is_at(&self, node: &Node) -> bool {
        ptr::eq(self.entry.value, node)
    }
}

pub(super) fn is_removed(node: &Node, targets: &[Target<'_>]) -> bool {
    targets.iter().any(|it| it.is_at(node) && matches!(it.edit, Edit::Remove(_)))
}

pub(super) fn edited(node: &Node, targets: &[Target<'_>]) -> Value {
    let (mut items, mut members) = (Vec::new(), Map::new());
    for Entry { key, value } in entries(node).filter(|it| !is_removed(it.value, targets)) {
        let (mut key, mut added) = (key.map(|key| &key.value), Vec::new());
        for target in targets.iter().filter(|it| it.is_at(value)) {
            match target.edit {
                Edit::RenameKey { to, .. } => key = Some(to),
                Edit::AddItems { items, .. } => added.extend(items.iter().cloned()),
                _ => {}
            }
        }
        match key {
            Some(key) => _ = members.insert(key.clone(), edited(value, targets)),
            None => items.extend([edited(value, targets)].into_iter().chain(added)),
        }
    }
    for target in targets.iter().filter(|it| it.is_at(node)) {
        match target.edit {
            Edit::Set { to, .. } => return to.clone(),
            Edit::AddMember { key, value, .. } => _ = members.insert(key.clone(), value.clone()),
            _ => {}
        }
    }
    match node.content {
        Content::List(_) => items.into(),
        Content::Map(_) => members.into(),
        _ => node.to_json().to_value(),
    }
}
