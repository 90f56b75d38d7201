//! A card's text, the tree parsed from it, and messages that point into it.

mod allowance;
mod diagnostic;
mod edit;
mod fix;
mod json;
mod problem;
mod read;
mod render;
mod rewrite;
mod sources;
mod tree;
mod within;
mod yaml;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use allowance::Allowance;
pub use diagnostic::{CardError, Diagnostic, Location};
pub(crate) use edit::{Edit, Remedy};
pub use fix::{Fix, TextEdit};
pub use problem::Severity;
pub(crate) use problem::{Problem, Problems};
pub(crate) use sources::Sources;
pub(crate) use tree::{Content, Node, Text};
pub(crate) use within::Alignment;

pub(crate) use crate::base::span::Span;

#[derive(Debug)]
pub(crate) struct Source {
    /// What messages call the card.
    pub(crate) name: String,
    /// The file it was read from, if any.
    pub(crate) path: Option<PathBuf>,
    pub(crate) text: String,
    /// Its number among the card's files.
    pub(crate) file: u16,
    line_starts: Vec<u32>,
}

/// The card size limit keeps every offset within 32 bits.
fn narrow(offset: usize) -> u32 {
    u32::try_from(offset).unwrap_or(u32::MAX)
}

impl Source {
    pub(crate) fn new(name: String, path: Option<PathBuf>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let after_breaks = text.match_indices('\n').map(|(at, _)| narrow(at + 1));
        let line_starts = std::iter::once(0).chain(after_breaks).collect();
        Self { name, path, text, file: 0, line_starts }
    }

    pub(crate) fn numbered(self, file: u16) -> Self {
        Self { file, ..self }
    }

    /// Stands for this file as a whole.
    pub(crate) fn top(&self) -> Span {
        Span { file: self.file, ..Span::TOP }
    }

    /// Parses the text. What is wrong with it goes to `problems`.
    pub(crate) fn tree(&self, problems: &mut Problems) -> Option<Node> {
        if self.is_yaml() { yaml::parse(self, problems) } else { json::parse(self, problems) }
    }

    /// Each value takes far more memory than the two bytes that can write it.
    fn most_values(&self) -> usize {
        (self.text.len() / 12).max(2_000_000)
    }

    fn too_many_values(&self, span: Span) -> Problem {
        let message = format!("the card holds more than {} values", self.most_values());
        Problem::error("too-large", span, message)
    }

    pub(crate) fn is_yaml(&self) -> bool {
        let file = self.path.as_deref().unwrap_or_else(|| Path::new(&self.name));
        match file.extension().and_then(|end| end.to_str()).map(str::to_lowercase).as_deref() {
            Some("yaml" | "yml") => true,
            Some("json" | "jsonc") => false,
            _ => !self.text.trim_start().starts_with(['{', '[', '/']),
        }
    }

    pub(crate) fn span(&self, range: Range<usize>) -> Span {
        let start = narrow(self.text.floor_char_boundary(range.start));
        let end = narrow(self.text.ceil_char_boundary(range.end)).max(start);
        let line = narrow(self.line_starts.partition_point(|&at| at <= start));
        Span { file: self.file, start, end, line }
    }

    pub(crate) fn slice(&self, span: Span) -> &str {
        self.text.get(span.range()).unwrap_or_default()
    }

    /// The bytes of a line, without its line break.
    fn line(&self, line: u32) -> Range<usize> {
        let start_of = |line: u32| self.line_starts.get(line as usize).map(|&at| at as usize);
        let start = start_of(line.saturating_sub(1)).unwrap_or(0);
        start..start_of(line).map_or(self.text.len(), |next| next.saturating_sub(1))
    }

    /// The text of a line, counted from 1.
    pub(crate) fn line_text(&self, line: u32) -> &str {
        self.text.get(self.line(line)).unwrap_or_default()
    }

    /// The column where `span` starts, in characters from 1.
    pub(crate) fn column(&self, span: Span) -> usize {
        let before = self.text.get(self.line(span.line).start..span.range().start);
        1 + before.map_or(0, |text| text.chars().count())
    }
}
