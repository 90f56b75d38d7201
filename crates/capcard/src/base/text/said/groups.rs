//! Joins the terms that are one value: `1 250 000`, `GB29 NWBK 6016 1331`, `+1 (555) 010-4567`,
//! `4 million`.

use std::ops::Range;

use super::characters::{
    char_at, char_before, ends_clause, is_currency, is_digits, is_minor_unit, is_opener, is_space,
    slice,
};
use super::{numbers, vocabulary};

pub(super) fn join(text: &[char], spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut joined = Vec::with_capacity(spans.len());
    let mut rest = spans;
    while let Some(first) = rest.first() {
        let grouped = digit_groups(text, rest).max(phone_groups(text, rest));
        let mut followers = grouped.max(range_end(text, rest));
        let mut is_multiplied = false;
        while let Some(tail @ [left, right, ..]) = rest.get(followers..) {
            if let Some(count) = to_multiplier(text, tail, is_multiplied) {
                is_multiplied = true;
                followers += count;
            } else if completes(text, left, right, is_multiplied) {
                followers += 1;
            } else {
                break;
            }
        }
        joined.push(first.start..rest.get(followers).map_or(first.end, |last| last.end));
        rest = rest.get(followers + 1..).unwrap_or_default();
    }
    joined
}

fn gap<'t>(text: &'t [char], left: &Range<usize>, right: &Range<usize>) -> &'t [char] {
    slice(text, &(left.end..right.start))
}

fn is_one_space(gap: &[char]) -> bool {
    matches!(gap, [c] if is_space(*c))
}

/// How many of the terms after the first fit, each with the gap before it.
fn followers(
    text: &[char],
    spans: &[Range<usize>],
    fits: impl Fn(&[char], &[char]) -> bool,
) -> usize {
    let pairs = spans.array_windows();
    pairs.take_while(|[left, right]| fits(gap(text, left, right), slice(text, right))).count()
}

/// How many terms after the first are more groups of a number, a card or an account.
fn digit_groups(text: &[char], spans: &[Range<usize>]) -> usize {
    let groups = |fits: fn(&[char]) -> bool| {
        followers(text, spans, |gap, group| is_one_space(gap) && fits(group))
    };
    let at_least = |least: usize, count: usize| if count >= least { count } else { 0 };
    match spans.first().map(|first| slice(text, first)).unwrap_or_default() {
        [a, b, check @ ..]
            if a.is_ascii_alphabetic()
                && b.is_ascii_alphabetic()
                && check.len() == 2
                && is_digits(check) =>
        {
            at_least(2, groups(is_account_group))
        }
        ['+' | '-', digits @ ..] | digits if is_digits(digits) => {
            let thousands = if digits.len() <= 3 { groups(is_thousands_group) } else { 0 };
            thousands.max(at_least(2, groups(|group| group.len() >= 2 && is_digits(group))))
        }
        // The first group may carry the currency, as in `US$1 250`.
        first @ [.., last] if last.is_ascii_digit() && numbers::is_money(first) => {
            groups(is_thousands_group)
        }
        _ => 0,
    }
}

fn is_account_group(group: &[char]) -> bool {
    group.len() <= 4
        && group.iter().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
        && (group.len() == 4 || group.iter().any(char::is_ascii_digit))
}

fn is_thousands_group(group: &[char]) -> bool {
    match group.split_at_checked(3) {
        // A fraction or a unit may follow the last group, as in `1 250,50` or `1 250kr`.
        Some((digits, [] | ['.' | ',', '0'..='9', ..])) => is_digits(digits),
        Some((digits, unit)) => is_digits(digits) && unit.iter().all(|c| c.is_alphabetic()),
        None => false,
    }
}

/// How many terms after the first are the rest of a telephone number. One starts with `+`, has its
/// area code in brackets, or is written as `555 010-4567`.
fn phone_groups(text: &[char], spans: &[Range<usize>]) -> usize {
    let is_area_code = |span: &Range<usize>| {
        matches!(char_before(text, span.start), '(' | '（')
            && matches!(char_at(text, span.end), ')' | '）')
            && (2..=5).contains(&span.len())
            && is_digits(slice(text, span))
    };
    let is_local_number = |span: &Range<usize>| matches!(slice(text, span), [_, _, _, '-', line @ ..] if line.len() == 4 && is_digits(line));
    let [first, second, ..] = spans else { return 0 };
    let least = match slice(text, first) {
        ['+', code @ ..] if is_digits(code) => 1,
        _ if is_area_code(first) => 1,
        code if is_digits(code) && code.len() == 3 && is_local_number(second) => 1,
        code if is_digits(code) && code.len() <= 3 && is_area_code(second) => 2,
        _ => return 0,
    };
    let count = followers(text, spans, |gap, group| {
        (1..=3).contains(&gap.len())
            && gap.iter().all(|&c| is_space(c) || "()（）-".contains(c))
            && matches!(group, ['0'..='9' | '(', ..])
            && group.iter().all(|&c| c.is_ascii_digit() || "-.()".contains(c))
    });
    if count >= least { count } else { 0 }
}

/// How many terms after the first lead to the multiplier of a range, as in `4 to 5 million`.
fn range_end(text: &[char], spans: &[Range<usize>]) -> usize {
    let [low, next, ..] = spans else { return 0 };
    if !numbers::is_amount(slice(text, low)) {
        return 0;
    }
    let is_dash = gap(text, low, next).iter().any(|c| "-–—~〜".contains(*c));
    let is_word =
        is_one_space(gap(text, low, next)) && vocabulary::is_range_word(slice(text, next));
    let high = if is_word { 2 } else { usize::from(is_dash) };
    spans.get(high..).and_then(|rest| to_multiplier(text, rest, false)).map_or(0, |_| high)
}

/// How many terms after the first, which ends an amount, it takes to reach a word that multiplies
/// it. Brackets, quotes and a currency may come between, as in `4 (in US$ million)`.
fn to_multiplier(text: &[char], spans: &[Range<usize>], in_amount: bool) -> Option<usize> {
    let first = spans.first()?;
    let amount = slice(text, first);
    if !(in_amount || numbers::is_amount(amount)) {
        return None;
    }
    let mut is_money = is_currency(char_before(text, first.start)) || numbers::is_money(amount);
    for (count, [left, right]) in (1..=3).zip(spans.array_windows()) {
        let gap = match (slice(text, left), gap(text, left, right)) {
            (['R', 's'], ['.', gap @ ..]) | (_, ['.', '.', '.', gap @ ..] | gap) => gap,
        };
        if gap.iter().any(|&c| ends_clause(c) || c == '%') {
            return None;
        }
        let (term, has_sign) = (slice(text, right), is_currency(char_at(text, right.end)));
        let word = without_prefix(term);
        if vocabulary::is_multiplier(word, is_money || has_sign || word.len() < term.len()) {
            return Some(count);
        }
        let is_currency = has_sign && is_country(term)
            || term.len() <= 8 && vocabulary::is_currency_name(&String::from_iter(term));
        let opens_note = matches!(term, ['i' | 'e', 'n']) && gap.iter().any(|c| is_opener(*c));
        if !(is_currency || opens_note) {
            return None;
        }
        is_money |= is_currency;
    }
    None
}

/// Whether it may stand before the sign of a currency, as in `US$`.
fn is_country(letters: &[char]) -> bool {
    letters.len() <= 3 && letters.iter().all(char::is_ascii_uppercase)
}

/// The word in `€m`, `US$million` or `_million_`.
fn without_prefix(term: &[char]) -> &[char] {
    let sign = term.iter().take(4).position(|c| is_currency(*c));
    let mut word = match sign.and_then(|at| term.split_at_checked(at)) {
        Some((country, [_, word @ ..])) if is_country(country) => word,
        _ => term,
    };
    while let ['_' | '~', rest @ ..] = word {
        word = rest;
    }
    word
}

/// Whether `right` is the rest of a value: `4 1/2`, `3만 5000`, `2 lakh 500`, `report (1).pdf`.
fn completes(text: &[char], left: &Range<usize>, right: &Range<usize>, in_amount: bool) -> bool {
    if !is_one_space(gap(text, left, right)) {
        return false;
    }
    let left = slice(text, left);
    let ends_in_digit = left.last().is_some_and(char::is_ascii_digit);
    match slice(text, right) {
        ['0'..='9', ..] if matches!(left, [sign] if is_minor_unit(*sign)) => true,
        ['¼'..='¾' | '⅐'..='⅞', ..] | ['1'..='9', '/' | '⁄', '1'..='9'] if is_digits(left) => {
            true
        }
        ['0'..='9', ..] => {
            in_amount && !ends_in_digit || vocabulary::ends_with_unspaced_multiplier(left)
        }
        ['(', rest @ ..] => rest.array_windows().any(|pair| *pair == [')', '.']),
        _ => false,
    }
}
