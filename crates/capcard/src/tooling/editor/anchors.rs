//! YAML's anchors and merges, for the outline of a broken text.

use std::collections::HashMap;

use crate::syntax::{Node, Text};

/// Aliases of aliases would otherwise grow without bound, in size and in depth.
const MOST_BYTES: usize = 16 << 20;
const DEEPEST: usize = 32;

#[derive(Default)]
pub(super) struct Anchors<'s> {
    values: HashMap<&'s str, Node>,
    copied: usize,
}

impl<'s> Anchors<'s> {
    pub(super) fn keep(&mut self, name: &'s str, node: &Node) {
        match fits(node, 0, &mut self.copied) {
            true => self.values.insert(name, node.clone()),
            false => self.values.remove(name),
        };
    }

    /// The value that `*name` stands for.
    pub(super) fn alias(&mut self, text: &str) -> Option<Node> {
        let node = self.values.get(text.strip_prefix('*')?)?;
        fits(node, 0, &mut self.copied).then(|| node.clone())
    }
}

/// Counts a copy of `node`, and says whether it may be made.
fn fits(node: &Node, depth: usize, copied: &mut usize) -> bool {
    *copied += size_of::<Node>() + node.as_str().map_or(0, str::len);
    *copied += node.members().iter().map(|(key, _)| key.value.len()).sum::<usize>();
    let mut inner = node.items().iter().chain(node.members().iter().map(|(_, it)| it));
    *copied < MOST_BYTES && depth < DEEPEST && inner.all(|it| fits(it, depth + 1, copied))
}

/// Puts the members that `<<` brings in its place, after the map's own, which therefore win.
pub(super) fn merged(members: Vec<(Text, Node)>) -> Vec<(Text, Node)> {
    let (merges, mut own): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|it| it.0.value == "<<");
    let maps = merges.iter().flat_map(|(_, it)| it.items().iter().chain([it]));
    own.extend(maps.flat_map(Node::members).cloned());
    own
}
