//! Finds a part of a string's value in the text, past quotes, escapes and folded lines.

use std::ops::Range;

use super::{Source, Span, Text};

/// Where the characters of one string's value are written.
pub(crate) struct Alignment<'s> {
    source: &'s Source,
    whole: Span,
    form: Form,
}

enum Form {
    /// The value is written as it is, after this many bytes.
    Verbatim(usize),
    /// For each visible character, its place in the value and in what is written.
    Paired(Vec<(Range<usize>, Range<usize>)>),
}

impl Source {
    pub(crate) fn align(&self, text: &Text) -> Alignment<'_> {
        let written = self.slice(text.span);
        let quote = usize::from(written.starts_with(['"', '\'']));
        let form = match written.get(quote..) {
            Some(inside) if inside.starts_with(&text.value) => Form::Verbatim(quote),
            _ => Form::Paired(pair_off(written, &text.value).unwrap_or_default()),
        };
        Alignment { source: self, whole: text.span, form }
    }

    #[cfg(test)]
    pub(crate) fn within(&self, text: &Text, part: Range<usize>) -> Span {
        self.align(text).span(part)
    }
}

impl Alignment<'_> {
    /// The span of a part of the value; the whole string's if escapes hide where it is.
    pub(crate) fn span(&self, part: Range<usize>) -> Span {
        let found = match &self.form {
            Form::Verbatim(quote) => Some(quote + part.start..quote + part.end),
            Form::Paired(pairs) => written_at(pairs, part),
        };
        let start = self.whole.range().start;
        found.map_or(self.whole, |found| self.source.span(start + found.start..start + found.end))
    }
}

fn written_at(pairs: &[(Range<usize>, Range<usize>)], part: Range<usize>) -> Option<Range<usize>> {
    pairs.last().filter(|(last, _)| part.end <= last.end)?;
    let before = |at| pairs.partition_point(|(value, _)| value.start < at);
    let end = pairs.get(before(part.end).checked_sub(1)?)?.1.end;
    let start = pairs.get(before(part.start)).map_or(end, |(_, written)| written.start);
    Some(start.min(end)..end)
}

/// Pairs off the visible characters of the value with those written, for as long as they agree.
fn pair_off(written: &str, value: &str) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let (mut rest, escape) = match written.chars().next()? {
        '"' => (written.get(1..)?, Some('\\')),
        '\'' => (written.get(1..)?, Some('\'')),
        '|' | '>' => (written.split_once('\n')?.1, None),
        _ => (written, None),
    };
    let visible = value.char_indices().filter(|(_, c)| !c.is_whitespace());
    let pairs = visible.map_while(|(at, c)| {
        rest = rest.trim_start();
        while let Some(after) = rest.strip_prefix('\\').filter(|_| escape == Some('\\'))
            && let Some(after) = after.strip_prefix(['n', 'r', 't', '\n'])
        {
            rest = after.trim_start();
        }
        let start = written.len() - rest.len();
        rest = escape.and_then(|sign| rest.strip_prefix(sign)).unwrap_or(rest).strip_prefix(c)?;
        Some((at..at + c.len_utf8(), start..written.len() - rest.len()))
    });
    Some(pairs.collect())
}
