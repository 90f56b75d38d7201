//! A way to mend a finding, as edits to the text of a card's files.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Edit, Remedy, Source, Sources, rewrite};

/// A way to mend a [`Diagnostic`](crate::Diagnostic).
///
/// It serialises as `{title, certain, edits}`.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Fix {
    title: String,
    #[serde(rename = "certain")]
    is_certain: bool,
    edits: Vec<TextEdit>,
}

/// Replaces a part of a file's text.
///
/// It serialises as `{file, line, column, endLine, endColumn, text}`.
#[derive(Debug, Clone)]
pub struct TextEdit {
    file: String,
    start: (usize, usize),
    end: (usize, usize),
    text: String,
    /// The file's number among the card's files.
    pub(crate) number: u16,
    /// The bytes that it replaces, in the text with no byte-order mark and with `\n` line ends.
    pub(crate) range: Range<usize>,
}

impl Fix {
    /// `None` if no text says just what `remedy` means, as when an alias shares the value.
    pub(crate) fn new(sources: &Sources, remedy: &Remedy) -> Option<Self> {
        let mut by_file = BTreeMap::<u16, Vec<&Edit>>::new();
        for edit in &remedy.edits {
            by_file.entry(edit.span().file).or_default().push(edit);
        }
        let mut edits = Vec::new();
        for (file, of_file) in by_file {
            let source = sources.iter().find(|source| source.file == file)?;
            let splices = rewrite::splices(source, &of_file)?;
            edits.extend(splices.into_iter().map(|it| TextEdit::new(source, it.range, it.text)));
        }
        let (title, is_certain) = (remedy.title.clone(), remedy.is_certain);
        (!edits.is_empty()).then_some(Self { title, is_certain, edits })
    }

    /// What it does, such as "remove the waiver".
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Whether it is the one right answer, rather than a suggestion. It may still grant more.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// The edits, in the order of the text. They do not overlap, and each one's place is in the
    /// text as it was before any of them.
    pub fn edits(&self) -> &[TextEdit] {
        &self.edits
    }
}

impl TextEdit {
    fn new(source: &Source, range: Range<usize>, text: String) -> Self {
        let place = |at| {
            let span = source.span(at..at);
            (span.line as usize, source.column(span))
        };
        let (start, end) = (place(range.start), place(range.end));
        Self { file: source.name.clone(), start, end, text, number: source.file, range }
    }

    /// The name of the file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line and the column where it starts, from 1. Columns count characters.
    pub fn start(&self) -> (usize, usize) {
        self.start
    }

    /// The line and the column just past what it replaces.
    pub fn end(&self) -> (usize, usize) {
        self.end
    }

    /// The new text, with `\n` line ends.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Serialize for TextEdit {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("TextEdit", 6)?;
        out.serialize_field("file", &self.file)?;
        out.serialize_field("line", &self.start.0)?;
        out.serialize_field("column", &self.start.1)?;
        out.serialize_field("endLine", &self.end.0)?;
        out.serialize_field("endColumn", &self.end.1)?;
        out.serialize_field("text", &self.text)?;
        out.end()
    }
}
