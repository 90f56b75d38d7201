//! Markdown in which a card's text stays text: all of it goes in code spans.

use crate::base::text::escape;

#[derive(Default)]
pub(super) struct Page(pub(super) String);

/// One entry of a list, and the entries below it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Item {
    text: String,
    below: Vec<String>,
}

impl Item {
    pub(super) fn with(text: impl Into<String>, below: Vec<String>) -> Self {
        Self { text: text.into(), below }
    }
}

impl<T: Into<String>> From<T> for Item {
    fn from(text: T) -> Self {
        Self::with(text, Vec::new())
    }
}

impl Page {
    /// Adds a heading or a paragraph.
    pub(super) fn block(&mut self, text: &str) {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        self.0.extend([gap, text, "\n"]);
    }

    /// Adds a list under a heading or a paragraph, or nothing if the list is empty.
    pub(super) fn list(&mut self, title: &str, items: impl IntoIterator<Item = impl Into<Item>>) {
        let mut lines = Vec::new();
        for Item { text, below } in items.into_iter().map(Into::into) {
            lines.push(format!("- {text}"));
            lines.extend(below.iter().map(|text| format!("  - {text}")));
        }
        if !lines.is_empty() {
            self.block(title);
            self.block(&lines.join("\n"));
        }
    }
}

/// A code span that holds exactly `text`, with its control and invisible characters as escapes.
pub(super) fn code(text: &str) -> String {
    if text.is_empty() {
        return "(empty)".into();
    }
    let text = escape(text);
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // A reader of Markdown drops one space from each end, unless there are only spaces.
    let is_padded = (text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']))
        && text.contains(|it| it != ' ');
    let pad = if is_padded { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub(super) fn codes(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let spans: Vec<_> = texts.into_iter().map(|text| code(text.as_ref())).collect();
    if spans.is_empty() { "none".into() } else { spans.join(", ") }
}

/// An expression as written. A code span has no line breaks, so one between tokens becomes a
/// space, and one that ends a comment ends the span.
pub(super) fn expression(text: &str) -> String {
    let (mut spans, mut shown, mut rest) = (Vec::new(), String::new(), text.trim());
    while let Some(first) = rest.chars().next() {
        let is_comment = rest.starts_with("//");
        let length = match first {
            '\'' | '"' => string_length(rest, first, shown.ends_with('r')),
            _ if is_comment => rest.find('\n').unwrap_or(rest.len()),
            _ if first.is_whitespace() => rest.len() - rest.trim_start().len(),
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        let is_break = first.is_whitespace() && piece.contains(char::is_control);
        shown.push_str(if is_break { " " } else { piece });
        rest = after;
        if is_comment && !rest.is_empty() {
            spans.push(code(std::mem::take(&mut shown).trim_end()));
            rest = rest.trim_start();
        }
    }
    spans.push(code(&shown));
    spans.join(" ↵ ")
}

/// The bytes of the string that `text` starts with, its quotes included.
fn string_length(text: &str, quote: char, is_raw: bool) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return at + 1;
        }
        if character == '\\' && !is_raw {
            characters.next();
        }
    }
    text.len()
}

/// Such as `1 tool` or `3 tools`.
pub(super) fn tool_count(count: usize) -> String {
    format!("{count} tool{}", if count == 1 { "" } else { "s" })
}
