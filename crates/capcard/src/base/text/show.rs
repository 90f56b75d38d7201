//! Shows untrusted text without letting it act on a terminal or forge a line of a log.

use std::borrow::Cow;
use std::fmt::Write as _;

/// Writes control, direction and invisible characters as JSON escapes, so that text from a model
/// or a user stays text in a terminal or a log. Compact JSON keeps its meaning.
///
/// ```
/// assert_eq!(capcard::text::escape("a\n\u{1b}[2J\u{202e}"), r"a\n\u001b[2J\u202e");
/// ```
pub fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            _ if is_hidden(c) => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(shown, "\\u{unit:04x}");
                }
            }
            _ => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

pub(super) fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// At most `limit` bytes of `text`, with an ellipsis if any were left out.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", text.split_at(text.floor_char_boundary(limit)).0))
}

/// Adds `text`, clipped and escaped.
#[inline]
pub(crate) fn write_short(text: &str, limit: usize, out: &mut String) {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        out.push_str(text);
    } else {
        out.push_str(&escape(&clip(text, limit)));
    }
}

/// `text` in backticks, escaped and cut to a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", escape(&clip(text, 120)))
}

/// The first few of `names`, quoted, for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 32;
    let mut names = names.into_iter();
    let mut list = names.by_ref().take(SHOWN).map(quoted).collect::<Vec<_>>().join(", ");
    if names.next().is_some() {
        list.push_str(", …");
    }
    list
}

/// The candidate that `word` is most likely a misspelling of.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = plain(&clip(word, 64));
    let allowed = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .take(2_000)
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed + 4)
        .map(|candidate| (strsim::osa_distance(&word, &plain(candidate)), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}
