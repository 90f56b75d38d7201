//! A file's text as it is stored, which edits change without touching its encoding or line ends.

use crate::TextEdit;
use crate::base::text::decode;

#[derive(Clone)]
pub(super) struct StoredText {
    encoding: Encoding,
    /// With any byte-order mark.
    pub(super) text: String,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl StoredText {
    /// `None` unless writing it back gives the same bytes.
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let text = decode(bytes).ok()?;
        let encodings = [Encoding::Utf8, Encoding::Utf16Le, Encoding::Utf16Be].into_iter();
        let mut forms = encodings.flat_map(|encoding| {
            ["", "\u{feff}"].map(|mark| Self { encoding, text: format!("{mark}{text}") })
        });
        forms.find(|form| form.bytes() == bytes)
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 => self.text.clone().into_bytes(),
            Encoding::Utf16Le => self.text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => self.text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    /// A new line ends as the one before it does.
    pub(super) fn apply(&mut self, edit: &TextEdit) -> Option<()> {
        let range = self.offset(edit.range.start)?..self.offset(edit.range.end)?;
        let breaks = ['\r', '\n'];
        let next = self.text.get(range.start..)?.find(breaks).map(|at| range.start + at);
        let line_end = match next.or_else(|| self.text.trim_end_matches('\n').rfind(breaks)) {
            Some(at) if self.text.get(at..)?.starts_with("\r\n") => "\r\n",
            Some(at) if self.text.get(at..)?.starts_with('\r') => "\r",
            Some(at) if self.text.get(..at)?.ends_with('\r') => "\r\n",
            _ => "\n",
        };
        self.text.replace_range(range, &edit.text().replace('\n', line_end));
        Some(())
    }

    /// From an offset in the text as a card is read, with no mark and with `\n` line ends.
    fn offset(&self, mut left: usize) -> Option<usize> {
        let mut rest = self.text.trim_start_matches('\u{feff}').as_bytes();
        while left > 0 {
            rest = rest.get(if rest.starts_with(b"\r\n") { 2 } else { 1 }..)?;
            left -= 1;
        }
        Some(self.text.len() - rest.len()).filter(|&at| self.text.is_char_boundary(at))
    }
}
