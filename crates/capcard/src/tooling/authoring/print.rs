//! Builds a card's tree, and prints it as JSON for a person to edit.

use crate::base::text::escape;
use crate::syntax::{Content, Node, Span, Text};

const WIDTH: usize = 100;

pub(super) fn node(content: Content) -> Node {
    Node { span: Span::TOP, content }
}

pub(super) fn string(text: &str) -> Node {
    node(Content::String(text.to_owned()))
}

pub(super) fn member(key: &str, value: Node) -> (Text, Node) {
    (Text { value: key.to_owned(), span: Span::TOP }, value)
}

/// An object of the members that have a value.
pub(super) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Option<Node>)>) -> Node {
    let given = members.into_iter().filter_map(|(key, value)| Some(member(key, value?)));
    node(Content::Map(given.collect()))
}

/// Strict JSON with keys in their order, and each value on one line if it fits.
pub(super) fn pretty(node: &Node) -> String {
    let mut out = String::new();
    write(node, Some((0, 0)), &mut out);
    out
}

/// Strict JSON on one line, however long.
pub(super) fn one_line(node: &Node) -> String {
    let mut out = String::new();
    write(node, None, &mut out);
    out
}

/// Writes `node` given its indent and column, or on one line.
fn write(node: &Node, at: Option<(usize, usize)>, out: &mut String) {
    let (open, close) = match node.content {
        Content::List(_) => ('[', ']'),
        Content::Map(_) => ('{', '}'),
        _ => return out.push_str(&escape(&node.to_json().canonical())),
    };
    let fits = |column: usize| room_after(node, WIDTH.saturating_sub(column)).is_some();
    let is_empty = node.items().is_empty() && node.members().is_empty();
    let indent = at.filter(|&(_, column)| !is_empty && !fits(column)).map(|(indent, _)| indent);
    let new_line = |out: &mut String, indent: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n(' ', indent));
    };
    out.push(open);
    for (index, (key, value)) in children(node).enumerate() {
        match (index, indent) {
            (0, None) => {}
            (_, None) => out.push_str(", "),
            (_, Some(indent)) => {
                if index > 0 {
                    out.push(',');
                }
                new_line(out, indent + 2);
            }
        }
        if let Some(key) = key {
            write(&string(key), None, out);
            out.push_str(": ");
        }
        let label = key.map_or(0, |key| key.len() + 4);
        write(value, indent.map(|indent| (indent + 2, indent + 3 + label)), out);
    }
    if let Some(indent) = indent {
        new_line(out, indent);
    }
    out.push(close);
}

fn children(node: &Node) -> impl Iterator<Item = (Option<&str>, &Node)> {
    let members = node.members().iter().map(|(key, value)| (Some(key.value.as_str()), value));
    node.items().iter().map(|item| (None, item)).chain(members)
}

/// About how much of `room` is left once `node` is written on one line.
fn room_after(node: &Node, room: usize) -> Option<usize> {
    let own = match &node.content {
        Content::List(_) | Content::Map(_) => 0,
        Content::String(text) => text.len() + 2,
        _ => node.to_json().canonical().len(),
    };
    children(node).try_fold(room.checked_sub(own)?, |room, (key, value)| {
        room_after(value, room.checked_sub(2 + key.map_or(0, |key| key.len() + 4))?)
    })
}
