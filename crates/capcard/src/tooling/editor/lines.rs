//! Places in a text as editors count them.

use serde::{Deserialize, Serialize};

/// A line and a count of UTF-16 units, both from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    line: u32,
    character: u32,
}

/// A text as the editor holds it, with any BOM and any line ends.
#[derive(Debug)]
pub struct Lines {
    text: String,
    starts: Vec<usize>,
}

impl Lines {
    /// Finds the lines of `text`.
    pub fn new(text: String) -> Self {
        let is_last = |at: usize, end: &str| end == "\n" || text.get(at + 1..at + 2) != Some("\n");
        let ends = text.match_indices(['\n', '\r']).filter(|&(at, end)| is_last(at, end));
        let starts = std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect();
        Self { text, starts }
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where a line starts, and its text without its end.
    fn line(&self, line: usize) -> (usize, &str) {
        let start_of = |line| self.starts.get(line).copied().unwrap_or(self.text.len());
        let text = self.text.get(start_of(line)..start_of(line.saturating_add(1)));
        (start_of(line), text.unwrap_or_default().trim_end_matches(['\n', '\r']))
    }

    /// The byte at `position`. One past the end of its line, or of the text, stands for that end.
    pub fn offset(&self, position: Position) -> usize {
        let (start, line) = self.line(position.line as usize);
        let mut units = 0;
        let passes = |&(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > position.character as usize
        };
        start + line.char_indices().find(passes).map_or(line.len(), |(at, _)| at)
    }

    pub(super) fn position_at(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset).saturating_sub(1);
        let before = self.text.get(self.line(line).0..offset).unwrap_or_default();
        let narrow = |count| u32::try_from(count).unwrap_or(u32::MAX);
        Position { line: narrow(line), character: narrow(before.encode_utf16().count()) }
    }

    /// The position of a line and a column as a diagnostic counts them: from 1, after any BOM.
    pub fn position(&self, (line, column): (usize, usize)) -> Position {
        let (start, whole) = self.line(line.saturating_sub(1));
        let text = if start == 0 { whole.trim_start_matches('\u{feff}') } else { whole };
        let at = text.char_indices().nth(column.saturating_sub(1));
        self.position_at(start + whole.len() - text.len() + at.map_or(text.len(), |(at, _)| at))
    }
}
