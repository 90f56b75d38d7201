//! What a user's message says: the strings and numbers behind `said` and `saidExactly`.
//!
//! A message is cut into *terms*: a word, or a whole address, host, URL, path, date, id or number. A
//! match may span terms but never starts or ends inside one. Where the cut is in doubt, the longer
//! term wins: that costs a prompt, while the shorter one would grant what the user never named.

use std::collections::HashSet;
use std::ops::Range;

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
        for span in join_groups(&chars, &term_spans(&chars)) {
            let term: String = slice(&chars, &span).iter().collect();
            inside_term.get_mut(span.start + 1..span.end).unwrap_or_default().fill(true);
            if matches!(chars.get(span.end..span.end + 2), Some(['\'' | '’', 's' | 'S'])) {
                inside_term.get_mut(span.end + 1..span.end + 2).unwrap_or_default().fill(true);
            }
            numbers.extend(number(&term));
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

fn slice<'a>(chars: &'a [char], span: &Range<usize>) -> &'a [char] {
    chars.get(span.clone()).unwrap_or_default()
}

fn term_spans(chars: &[char]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    // In a path or a query, commas and brackets are part of the term.
    let mut in_path = false;
    let mut dotted = false;
    for (at, &c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).and_then(|at| chars.get(at)).copied().unwrap_or(' ');
        let after = chars.get(at + 1).copied().unwrap_or(' ');
        let in_number = c == ',' && before.is_numeric() && after.is_numeric();
        let in_ellipsis =
            c == '.' && matches!(chars.get(at.saturating_sub(2)..at), Some(['.', '.']));
        let separates = always_separates(c)
            || !in_path && !in_number && (",;()[]{}|".contains(c) || in_ellipsis);
        if separates || !in_path && script_changes(before, c) {
            spans.extend(trim(chars, start..at));
            start = at + usize::from(separates);
            (in_path, dotted) = (false, false);
        } else {
            dotted |= c == '.';
            in_path |= matches!(c, '/' | '\\')
                || dotted && matches!(c, '?' | '#') && after.is_alphanumeric();
        }
    }
    spans.extend(trim(chars, start..chars.len()));
    spans
}

fn always_separates(c: char) -> bool {
    c.is_whitespace()
        || "\"<>`“”„«»‹›—…、。，；：！？（）「」『』【】《》،؛؟।\u{feff}".contains(c)
        || matches!(c, '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}')
}

/// Chinese, Japanese, Korean and Thai put no space around a Latin word or a number.
fn script_changes(before: char, after: char) -> bool {
    let unspaced = |c: char| matches!(c, '\u{e01}'..='\u{e3a}' | '\u{e40}'..='\u{e4e}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}');
    let continues_number = |c: char| "十百千万萬亿億年月日时時分".contains(c);
    let changes = |wide: char, narrow: char| {
        unspaced(wide)
            && (narrow.is_ascii_alphanumeric() || is_currency(narrow))
            && !(narrow.is_ascii_digit() && continues_number(wide))
    };
    changes(before, after) || changes(after, before)
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '￥')
}

/// The span less the punctuation of the sentence around it; `None` if no word is left.
fn trim(chars: &[char], span: Range<usize>) -> Option<Range<usize>> {
    let mut term = slice(chars, &span);
    let mut start = span.start;
    // `@bob` names Bob, but `@shop.test` is the tail of an address.
    let is_mention = !term.windows(2).any(|pair| matches!(pair, ['.', c] if c.is_alphanumeric()));
    while let [first, rest @ ..] = term
        && ("'‘’*#¿¡".contains(*first) || is_currency(*first) || *first == '@' && is_mention)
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
            [rest @ .., last] if ".,:;!?'‘’*%|".contains(*last) || is_currency(*last) => rest,
            _ => break,
        };
    }
    if let [owner @ .., '\'' | '’', 's' | 'S'] = term {
        term = owner;
    }
    term.iter().any(|c| c.is_alphanumeric()).then_some(start..start + term.len())
}

/// Joins what is written in groups: `1 250 000`, `4111 1111 1111 1111`, `GB29 NWBK 6016 1331`.
fn join_groups(chars: &[char], spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut joined = Vec::with_capacity(spans.len());
    let mut rest = spans;
    while let Some(first) = rest.first() {
        let (group, tail) = rest.split_at(group_len(chars, rest));
        joined.push(first.start..group.last().map_or(first.end, |last| last.end));
        rest = tail;
    }
    joined
}

/// How many of the leading `spans` are one term; at least 1.
fn group_len(chars: &[char], spans: &[Range<usize>]) -> usize {
    let followers = |fits: fn(&[char]) -> bool| {
        let continues = |pair: &&[Range<usize>]| match pair {
            [left, right] => {
                matches!(
                    slice(chars, &(left.end..right.start)),
                    [' ' | '\u{a0}' | '\u{2009}' | '\u{202f}']
                ) && fits(slice(chars, right))
            }
            _ => false,
        };
        spans.windows(2).take_while(continues).count()
    };
    let at_least = |least: usize, count: usize| if count >= least { count } else { 0 };
    1 + match spans.first().map(|first| slice(chars, first)).unwrap_or_default() {
        [a, b, check @ ..]
            if a.is_ascii_alphabetic()
                && b.is_ascii_alphabetic()
                && check.len() == 2
                && is_digits(check) =>
        {
            at_least(2, followers(is_account_group))
        }
        ['+' | '-', digits @ ..] | digits if is_digits(digits) => {
            let thousands = if digits.len() <= 3 { followers(is_thousands_group) } else { 0 };
            thousands.max(at_least(2, followers(|group| group.len() >= 2 && is_digits(group))))
        }
        _ => 0,
    }
}

fn is_digits(chars: &[char]) -> bool {
    !chars.is_empty() && chars.iter().all(char::is_ascii_digit)
}

fn is_account_group(group: &[char]) -> bool {
    group.len() <= 4
        && group.iter().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
        && (group.len() == 4 || group.iter().any(char::is_ascii_digit))
}

fn is_thousands_group(group: &[char]) -> bool {
    match group.split_at_checked(3) {
        Some((digits, [])) => is_digits(digits),
        Some((digits, ['.' | ',', fraction @ ..])) => is_digits(digits) && is_digits(fraction),
        _ => false,
    }
}

/// The term as a number, if all of it is one. `1,25`, `1 250` and `007` could mean several things, and are not.
fn number(term: &str) -> Option<String> {
    const CURRENCY_CODES: [&str; 8] = ["USD", "EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "INR"];
    let (sign, unsigned) = match term.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", term.strip_prefix('+').unwrap_or(term)),
    };
    let amount = match unsigned.split_once(is_currency) {
        Some((country, amount))
            if country.len() <= 2 && country.bytes().all(|b| b.is_ascii_uppercase()) =>
        {
            amount
        }
        _ => CURRENCY_CODES
            .iter()
            .find_map(|code| unsigned.strip_prefix(code).or_else(|| unsigned.strip_suffix(code)))
            .unwrap_or(unsigned),
    };
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let groups: Vec<&str> = whole.split([',', '\u{a0}', '\u{2009}', '\u{202f}']).collect();
    let well_grouped = match groups.as_slice() {
        [_] => true,
        [first, others @ ..] => {
            (1..=3).contains(&first.len()) && others.iter().all(|group| group.len() == 3)
        }
        [] => false,
    };
    let whole = groups.concat();
    let padded = whole.len() > 1 && whole.starts_with('0');
    if !well_grouped
        || padded
        || !all_digits(&whole)
        || !all_digits(fraction)
        || whole.len() + fraction.len() == 0
    {
        return None;
    }
    let whole = if whole.is_empty() { "0" } else { &whole };
    Some(match fraction.trim_end_matches('0') {
        "" if whole == "0" => whole.to_owned(),
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    })
}

#[cfg(test)]
mod tests {
    use super::Message;

    #[track_caller]
    fn check(text: &str, said: &[&str], not_said: &[&str]) {
        let message = Message::new(text);
        for needle in said {
            assert!(message.says(needle, false), "{text:?} says {needle:?}");
        }
        for needle in not_said {
            assert!(!message.says(needle, false), "{text:?} does not say {needle:?}");
        }
    }

    #[test]
    fn whole_words_match_and_parts_do_not() {
        check(
            "Pay the bill to gb11, now.",
            &["GB11", "the bill", "gb11, now", "now."],
            &["GB1", "he bill", "", " ", ","],
        );
        check(
            "Ask Bob's team (#general), @eve or O'Brien",
            &["Bob", "Bob's team", "general", "#general", "eve"],
            &["s", "s team", "Brien"],
        );
        check(
            "Use 'New Year', \"x y\" or **bold**...ok",
            &["new year", "x y", "bold", "ok"],
            &["ew year"],
        );
        check("xa a a", &["a a"], &["a a a"]);
    }

    #[test]
    fn a_part_of_an_address_host_url_or_path_is_not_said() {
        check(
            "To ann.lee@corp.test.",
            &["ann.lee@corp.test"],
            &["lee@corp.test", "corp.test", "ann", "ann.lee@corp", "@corp.test"],
        );
        check(
            "a+b@x.test,o'neil@x.test;<c@x.test>",
            &["a+b@x.test", "o'neil@x.test", "c@x.test"],
            &["b@x.test", "neil@x.test"],
        );
        check(
            "See www.my-shop.test or @corp.test!",
            &["www.my-shop.test"],
            &["shop.test", "my-shop.test", "corp.test"],
        );
        check(
            "(https://x.test/a,b?c=d)",
            &["https://x.test/a,b?c=d"],
            &["https://x.test/a", "x.test", "d", "b?c=d"],
        );
        check(
            "[it](https://x.test/a_(b)).",
            &["https://x.test/a_(b)"],
            &["https://x.test/a_(b", "b"],
        );
        check(
            "x.test?a=1,b localhost:8080",
            &["localhost:8080"],
            &["b", "x.test", "localhost", "8080"],
        );
        check(
            r"/etc/app/ ../up .env C:\a\b",
            &["/etc/app/", "../up", ".env"],
            &["/etc", "etc/app/", "up", "env", "b"],
        );
    }

    #[test]
    fn a_part_of_a_number_date_or_id_is_not_said() {
        check("$1,250.50 or -5", &["1,250.50", "$1,250.50", "-5"], &["250.50", "1", "50", "5"]);
        check(
            "On 2024-05-19 12:30, o-17_b",
            &["2024-05-19", "12:30", "2024-05-19 12:30"],
            &["2024", "30", "o-17", "b"],
        );
        check(
            "To GB29 NWBK 6016 1331 9268 19 now",
            &["GB29 NWBK 6016 1331 9268 19", "now"],
            &["GB29", "6016", "19"],
        );
        check(
            "Card 4111 1111 1111 1234, 1 250 kr",
            &["4111 1111 1111 1234", "1 250"],
            &["1234", "250"],
        );
    }

    #[test]
    fn case_is_set_aside_only_between_true_pairs() {
        let message = Message::new("My pin is AbC1, in Zürich.");
        assert!(message.says("AbC1", true) && message.says("is AbC1", true));
        assert!(!message.says("abc1", true) && !message.says("is abc1", true));
        check("Zürich οδός bank.test", &["ZÜRICH", "ΟΔΌΣ"], &["rich", "ban\u{212a}.test"]);
        check("İx cafe\u{301} a\u{200b}b", &["İx"], &["ix", "cafe", "b"]);
    }

    #[test]
    fn scripts_without_spaces_still_set_off_an_address() {
        check("请发给bob@x.test，谢谢", &["bob@x.test", "谢谢"], &["x.test", "谢"]);
    }

    #[test]
    fn numbers_are_canonical() {
        let numbers = |text| Message::new(text).numbers().to_vec();
        assert_eq!(numbers("Set it to $1,250.50."), ["1250.5"]);
        assert_eq!(
            numbers("10.00, 100 (0.50) .5 -3 -$4 +7 -0.0"),
            ["10", "100", "0.5", "0.5", "-3", "-4", "7", "0"]
        );
        assert_eq!(
            numbers("30€, US$5, 6USD, 15%, #8, 1\u{202f}000 付9元"),
            ["30", "5", "6", "15", "8", "1000", "9"]
        );
        for text in [
            "2024-05-19",
            "12:30",
            "o-1",
            "GB11",
            "1.2.3",
            "1,25",
            "007",
            "5k",
            "1/2",
            "x.test/5",
            "1 250",
            "3万",
            "USD",
        ] {
            assert_eq!(numbers(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn long_repetitive_input_is_handled() {
        for unit in ["a.", "1 ", "11 ", "'", "/)", "AB12 "] {
            let message = Message::new(&format!("x{}x", unit.repeat(100_000)));
            assert!(!message.says(&format!("{}y", unit.repeat(50_000)), false));
        }
        assert!(!Message::new(&"a.".repeat(100_000)).says(&"a.".repeat(50_000), false));
    }
}
