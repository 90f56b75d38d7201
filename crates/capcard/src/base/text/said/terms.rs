//! Cuts a message at spaces and punctuation.

use std::ops::Range;

use super::characters::{
    char_at, char_before, is_closer, is_currency, is_digits, is_invisible, is_letter,
    is_minor_unit, is_opener, is_picture, is_sentence_mark, is_unspaced, slice,
};
use super::{scripts, vocabulary};

/// The most characters in a label, or between brackets that are part of a name.
const LONGEST_LABEL: usize = 32;
const LONGEST_BRACKETS: usize = 64;

/// Where the terms of `text` are, in order.
pub(super) fn spans(text: &[char]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let (end, path) = run_from(text, start);
        if start < end {
            let parts = scripts::split(text, start..end, path);
            spans.extend(parts.into_iter().filter_map(|part| trim(text, part)));
        }
        start = end + 1;
    }
    spans
}

/// Where the next separator is, and where a path or a query begins before it.
fn run_from(text: &[char], start: usize) -> (usize, Option<usize>) {
    let (mut at, mut path, mut is_dotted) = (start, None, false);
    while let Some(&c) = text.get(at) {
        if is_opener(c)
            && let Some(closer) = closer_within_name(text, at)
        {
            at = closer + 1;
            continue;
        }
        if separates(text, at, path.is_some()) || c == ':' && ends_label(text, start..at) {
            break;
        }
        is_dotted |= c == '.';
        let opens_query =
            is_dotted && matches!(c, '?' | '#') && char_at(text, at + 1).is_alphanumeric();
        if matches!(c, '/' | '\\') || opens_query {
            path.get_or_insert(at);
        }
        at += 1;
    }
    (at, path)
}

/// In a path or a query, commas and brackets are part of the term.
fn separates(text: &[char], at: usize, in_path: bool) -> bool {
    let (before, after) = (char_before(text, at), char_at(text, at + 1));
    match char_at(text, at) {
        c if c.is_alphanumeric() => false,
        '"' | '<' | '>' | '`' => true,
        ',' | '，' | '：' | '،' if before.is_ascii_digit() && after.is_ascii_digit() => false,
        // `,5` may be a half.
        ',' if before.is_whitespace() && after.is_ascii_digit() => false,
        // Browsers take these for the dots of a host.
        '。' | '｡' if before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric() => false,
        ',' | ';' | '(' | ')' | '[' | ']' | '{' | '}' | '|' => !in_path,
        '.' => !in_path && before == '.' && char_before(text, at - 1) == '.',
        c if is_picture(c) => {
            let next = at + 1 + usize::from(is_invisible(after));
            !(name_continues(text, next) || in_path && char_at(text, next).is_alphanumeric())
        }
        c => c.is_whitespace() || is_sentence_mark(c),
    }
}

/// Whether a sign such as `.` or `/` is at `at`, with more of a name after it.
fn name_continues(text: &[char], at: usize) -> bool {
    let next = char_at(text, at + 1);
    "._-/\\@".contains(char_at(text, at)) && (next.is_alphanumeric() || is_opener(next))
}

/// Where the bracket at `at` closes, if it is part of a name, as in `report(1).pdf` or `[id]/a`.
fn closer_within_name(text: &[char], at: usize) -> Option<usize> {
    let (mut closer, mut depth) = (at, 1);
    while depth > 0 {
        closer += 1;
        let c = *text.get(closer)?;
        depth += i32::from(is_opener(c)) - i32::from(is_closer(c));
        if depth > 2 || c.is_control() || closer - at > LONGEST_BRACKETS {
            return None;
        }
    }
    let inside = slice(text, &(at + 1..closer));
    let has = |signs: &str| inside.iter().any(|c| signs.contains(*c));
    let is_spaced = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let (before, after) = (char_before(text, at), char_at(text, closer + 1));
    let is_part = if name_continues(text, closer + 1) {
        // An address in brackets stands alone, also where the next sentence lacks its space.
        !has(" .@/") || before.is_alphanumeric() && !has("@/") || after == '/' && !has(" ")
    } else if is_spaced(after) {
        char_at(text, closer).is_ascii() && !has(" .@/")
    } else {
        is_spaced(before) && is_digits(inside)
    };
    is_part.then_some(closer)
}

/// Whether `span`, which a colon follows, is a label as in `Email:bob@x.test`. Any other word may
/// be a scheme, a host before its port or a user before a password.
fn ends_label(text: &[char], span: Range<usize>) -> bool {
    let mut label = slice(text, &span);
    if label.len() > LONGEST_LABEL {
        return false;
    }
    while let [first, rest @ ..] = label
        && ("*'‘".contains(*first) || is_invisible(*first))
    {
        label = rest;
    }
    let value = text.get(span.end + 1..).unwrap_or_default();
    let is_word = label.iter().all(|&c| is_letter(c) || c == '-');
    if label.is_empty() || !is_word || matches!(value, [':', ..] | ['/', '/', ..]) {
        return false;
    }
    let is_url = || matches!(&*vocabulary::first_word(value), "http" | "https");
    let last_word = label.rsplit(|c| is_unspaced(*c)).next().unwrap_or_default();
    vocabulary::is_label(last_word)
        || vocabulary::ends_with_unspaced_label(label)
        // A scheme is in ASCII, and in lower case.
        || !char_at(last_word, 0).is_ascii_lowercase() && is_url()
}

/// The span less the punctuation of the sentence around it; `None` if no word is left.
fn trim(text: &[char], span: Range<usize>) -> Option<Range<usize>> {
    let mut term = slice(text, &span);
    let mut start = span.start;
    // `@bob` names Bob, but `@shop.test` is the tail of an address.
    let is_mention = !term.windows(2).any(|pair| matches!(pair, ['.', c] if c.is_alphanumeric()));
    while let [first, rest @ ..] = term
        && ("'‘’*#¿¡".contains(*first)
            || is_invisible(*first)
            // The sign of `$HOME` is part of the name.
            || is_currency(*first) && !char_at(rest, 0).is_alphabetic()
            || *first == '@' && is_mention)
    {
        (term, start) = (rest, start + 1);
    }
    let mut open_brackets = term.iter().filter(|c| matches!(c, '(' | '[' | '{')).count();
    let mut closing_brackets = term.iter().filter(|c| matches!(c, ')' | ']' | '}')).count();
    loop {
        term = match term {
            [rest @ .., ')' | ']' | '}'] if closing_brackets > open_brackets => {
                closing_brackets -= 1;
                rest
            }
            [rest @ .., '(' | '[' | '{'] => {
                open_brackets -= 1;
                rest
            }
            [rest @ .., last] if ".,:;!?'‘’*%٪|".contains(*last) => rest,
            [rest @ .., last] if is_currency(*last) || is_invisible(*last) => rest,
            _ => break,
        };
    }
    if let [owner @ .., '\'' | '’', 's' | 'S'] = term {
        term = owner;
    }
    term.iter()
        .any(|&c| c.is_alphanumeric() || is_minor_unit(c))
        .then_some(start..start + term.len())
}
