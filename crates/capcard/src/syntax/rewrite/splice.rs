//! A change to a range of text.

use std::ops::Range;

#[derive(Debug, Clone)]
pub(in crate::syntax) struct Splice {
    pub(in crate::syntax) range: Range<usize>,
    pub(in crate::syntax) text: String,
}

impl Splice {
    pub(super) fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::new(at..at, text)
    }
}

/// In order, with those that touch made one. `None` if two rewrite the same text.
pub(super) fn joined(mut splices: Vec<Splice>) -> Option<Vec<Splice>> {
    splices.sort_by_key(|it| (it.range.start, it.range.end));
    let mut all = Vec::<Splice>::new();
    for next in splices {
        match all.last_mut() {
            Some(last) if next.range.start <= last.range.end => {
                let are_deletions = last.text.is_empty() && next.text.is_empty();
                if next.range.start < last.range.end && !are_deletions {
                    return None;
                }
                last.range.end = last.range.end.max(next.range.end);
                last.text += &next.text;
            }
            _ => all.push(next),
        }
    }
    Some(all)
}

pub(super) fn applied(text: &str, splices: &[Splice]) -> Option<String> {
    let (mut out, mut at) = (String::new(), 0);
    for splice in splices {
        out += text.get(at..splice.range.start)?;
        out += &splice.text;
        at = splice.range.end;
    }
    Some(out + text.get(at..)?)
}
