//! A place in a card's text.

use std::ops::Range;

/// A range of bytes in a card, and the line it starts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    /// Which of the card's files it is in. The one that was loaded is 0.
    pub(crate) file: u16,
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) line: u32,
}

impl Span {
    /// Stands for the card as a whole.
    pub(crate) const TOP: Self = Self { file: 0, start: 0, end: 0, line: 1 };

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}
