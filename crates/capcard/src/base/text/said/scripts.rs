//! Cuts a run of text where its script changes, for scripts that put no space around a Latin word
//! or a number. An address, a host or a file name may itself mix scripts, and is not cut.

use std::ops::Range;

use super::characters::{
    char_at, char_before, is_currency, is_digits, is_han, is_numeral, is_unspaced, slice,
};
use super::vocabulary;

/// The parts of `run`. Nothing from `path` on is cut.
pub(super) fn split(text: &[char], run: Range<usize>, path: Option<usize>) -> Vec<Range<usize>> {
    let cuts = (run.start + 1..path.unwrap_or(run.end)).filter(|&at| changes_at(text, at));
    let mut parts: Vec<Range<usize>> = Vec::new();
    // An address takes in the parts before it, except for this many.
    let mut settled = 0;
    let (mut start, mut previous, mut in_address) = (run.start, slice(text, &(0..0)), false);
    for end in cuts.chain([run.end]) {
        let piece = slice(text, &(start..end));
        in_address = is_address(piece) && !is_rate(previous, piece)
            || in_address && !ends_address(previous, piece);
        if in_address {
            start = parts.get(settled).map_or(start, |first| first.start);
            parts.truncate(settled);
        }
        parts.push(start..end);
        if !in_address && end < run.end && vocabulary::introduces(piece) {
            settled = parts.len();
        }
        (start, previous) = (end, piece);
    }
    parts
}

fn changes_at(text: &[char], at: usize) -> bool {
    let is_spaced = |c: char| (c.is_alphanumeric() || is_currency(c)) && !is_unspaced(c);
    let is_date_unit = |c: char| "年月日时時分".contains(c);
    let (before, after) = (char_before(text, at), char_at(text, at));
    let (head, tail) = text.split_at_checked(at).unwrap_or_default();
    if is_unspaced(after) && is_spaced(before) {
        // One letter between digits is part of the number, as in `3块5`.
        let continues_number = is_numeral(after)
            || is_date_unit(after)
            || char_at(text, at + 1).is_ascii_digit()
            || vocabulary::starts_with_unspaced_multiplier(tail);
        !(before.is_ascii_digit() && continues_number)
    } else if is_unspaced(before) && is_spaced(after) {
        let earlier = char_before(text, at - 1);
        let begins_number = is_numeral(before)
            || earlier.is_ascii_digit()
            || is_numeral(earlier) && (is_date_unit(before) || "块塊点點".contains(before))
            || vocabulary::ends_with_unspaced_multiplier(head)
            || vocabulary::ends_with_unspaced_minus(head);
        !(after.is_ascii_digit() && begins_number)
    } else {
        false
    }
}

/// Whether it has a sign that joins the parts of an address, a host, a path or a file name.
fn is_address(piece: &[char]) -> bool {
    piece.iter().any(|c| matches!(c, '/' | '\\' | '_'))
        || piece.array_windows().any(|&[a, b]| a == '.' && b.is_alphabetic() || b == '@')
}

/// A price such as `500元/月` is not a path.
fn is_rate(amount: &[char], piece: &[char]) -> bool {
    is_digits(amount) && matches!(piece, [_, '/', per @ ..] if per.iter().all(|c| is_unspaced(*c)))
}

/// Whether the sentence goes on at `next`. No top-level domain mixes scripts, but a file may be
/// called `a.txt备份`.
fn ends_address(last: &[char], next: &[char]) -> bool {
    let Some(&first) = next.first().filter(|c| is_unspaced(**c)) else { return false };
    last.contains(&'@')
        || last.starts_with(&['w', 'w', 'w', '.'])
        || !is_han(first)
        || "的里吧".contains(first)
        || vocabulary::introduces(next)
}
