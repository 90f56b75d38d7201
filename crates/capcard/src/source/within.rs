//! Finds a part of a string's value in the text, past quotes, escapes and folded lines.

use std::ops::Range;

use super::{Source, Span, Text};

impl Source {
    /// The span of a part of a string's value; the whole string's if escapes hide where it is.
    pub(crate) fn within(&self, text: &Text, part: Range<usize>) -> Span {
        let written = self.slice(text.span);
        let found =
            verbatim(written, &text.value, &part).or_else(|| aligned(written, &text.value, &part));
        let start = text.span.range().start;
        found.map_or(text.span, |found| self.span(start + found.start..start + found.end))
    }
}

fn verbatim(written: &str, value: &str, part: &Range<usize>) -> Option<Range<usize>> {
    let quote = usize::from(written.starts_with(['"', '\'']));
    let lead = value.get(..part.end)?;
    written.get(quote..)?.starts_with(lead).then(|| quote + part.start..quote + part.end)
}

/// Pairs off the visible characters of the value with those written.
fn aligned(written: &str, value: &str, part: &Range<usize>) -> Option<Range<usize>> {
    let (mut rest, escape) = match written.chars().next()? {
        '"' => (written.get(1..)?, Some('\\')),
        '\'' => (written.get(1..)?, Some('\'')),
        '|' | '>' => (written.split_once('\n')?.1, None),
        _ => (written, None),
    };
    let mut start = None;
    for (at, c) in value.get(..part.end)?.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        rest = rest.trim_start();
        if at >= part.start {
            start.get_or_insert(written.len() - rest.len());
        }
        rest =
            escape.and_then(|escape| rest.strip_prefix(escape)).unwrap_or(rest).strip_prefix(c)?;
    }
    let end = written.len() - rest.len();
    Some(start.unwrap_or(end)..end)
}
