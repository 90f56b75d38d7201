//! What a user's message says: the strings and numbers behind `said` and `saidExactly`.
//!
//! A message is cut into *terms*: a word, or a whole address, host, URL, path, date, id or number. A
//! match may span terms but never starts or ends inside one. Where the cut is in doubt, the longer
//! term wins: that costs a prompt, while the shorter one would grant what the user never named.

mod characters;
mod groups;
mod numbers;
mod scripts;
mod terms;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::collections::HashSet;

use characters::{plain, slice};

/// One user message, prepared for matching.
#[derive(Debug)]
pub(crate) struct Message {
    chars: Vec<char>,
    /// For each position up to and including the end: whether it lies inside a term.
    inside_term: Vec<bool>,
    terms: HashSet<String>,
    folded_terms: HashSet<String>,
    numbers: Vec<String>,
}

impl Message {
    pub(crate) fn new(text: &str) -> Self {
        let chars: Vec<char> = text.chars().collect();
        let mut inside_term = vec![false; chars.len() + 1];
        let (mut terms, mut folded_terms, mut numbers) =
            (HashSet::new(), HashSet::new(), Vec::new());
        // The plain form has the same positions. It guides the cut, but strings match as written.
        let text: Vec<char> = chars.iter().copied().map(plain).collect();
        for span in groups::join(&text, &terms::spans(&text)) {
            let term: String = slice(&chars, &span).iter().collect();
            inside_term.get_mut(span.start + 1..span.end).unwrap_or_default().fill(true);
            if matches!(chars.get(span.end..span.end + 2), Some(['\'' | '’', 's' | 'S'])) {
                inside_term.get_mut(span.end + 1..span.end + 2).unwrap_or_default().fill(true);
            }
            numbers.extend(numbers::read(&chars, &text, &span));
            // Digits mean the same in every script, but an address with other digits is another.
            if !term.is_ascii() && !term.contains(char::is_alphabetic) {
                folded_terms.insert(slice(&text, &span).iter().collect());
            }
            folded_terms.insert(term.chars().map(fold).collect());
            terms.insert(term);
        }
        Self { chars, inside_term, terms, folded_terms, numbers }
    }

    /// Whether the message holds `needle` as whole terms. Linear in the two lengths.
    pub(crate) fn says(&self, needle: &str, exact_case: bool) -> bool {
        if !needle.chars().any(char::is_alphanumeric) {
            return false;
        }
        let key = |c: char| if exact_case { c } else { fold(c) };
        let terms = if exact_case { &self.terms } else { &self.folded_terms };
        let needle: String = needle.chars().map(key).collect();
        if terms.contains(&needle) {
            return true;
        }
        // A plain word cannot span terms, so `words(text).all(w, said(w))` never scans the message.
        if needle.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return false;
        }
        let needle: Vec<char> = needle.chars().collect();
        let is_edge = |at: usize| self.inside_term.get(at) == Some(&false);
        match_ends(self.chars.iter().copied().map(key), &needle)
            .any(|end| is_edge(end - needle.len()) && is_edge(end))
    }

    /// Each number in the message, as plain decimal text with no redundant zeros.
    pub(crate) fn numbers(&self) -> &[String] {
        &self.numbers
    }
}

/// The end of every match, overlapping ones too, which `str::match_indices` skips (Knuth-Morris-Pratt).
fn match_ends(text: impl Iterator<Item = char>, needle: &[char]) -> impl Iterator<Item = usize> {
    let advance = move |borders: &[usize], mut matched: usize, c: char| {
        while matched > 0 && needle.get(matched) != Some(&c) {
            matched = borders.get(matched - 1).copied().unwrap_or(0);
        }
        matched + usize::from(needle.get(matched) == Some(&c))
    };
    let mut borders = vec![0];
    for &c in needle.iter().skip(1) {
        borders.push(advance(&borders, borders.last().copied().unwrap_or(0), c));
    }
    let mut matched = 0;
    text.enumerate().filter_map(move |(at, c)| {
        matched = advance(&borders, matched, c);
        (matched == needle.len()).then_some(at + 1)
    })
}

/// Lower case, only where it maps back: the Kelvin sign must not pass for a `k`.
fn fold(c: char) -> char {
    match c {
        _ if c.is_ascii() => c.to_ascii_lowercase(),
        'ς' => 'σ',
        _ => c.to_lowercase().next().filter(|lower| lower.to_uppercase().eq([c])).unwrap_or(c),
    }
}
