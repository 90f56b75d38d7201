//! Reads a term as a number, where it has only one likely reading.

use std::ops::Range;

use super::characters::{is_currency, is_letter, is_space, slice};
use super::vocabulary;

/// How a country writes numbers.
struct Notation {
    decimal_marks: &'static [char],
    thousands_mark: char,
}

const POINT: Notation = Notation { decimal_marks: &['.', '٫'], thousands_mark: ',' };
const COMMA: Notation = Notation { decimal_marks: &[','], thousands_mark: '.' };

/// Marks that set off thousands in either notation. An ordinary space may also part two numbers.
const THOUSANDS_MARKS: [char; 6] = ['\u{a0}', '\u{2009}', '\u{202f}', '\'', '’', '٬'];

/// A term that is digits and marks, with perhaps a sign and a currency.
struct Amount<'t> {
    is_negative: bool,
    figures: &'t str,
    currency_before: &'t str,
    currency_after: &'t str,
}

impl<'t> Amount<'t> {
    fn parse(term: &'t str) -> Option<Self> {
        let unsigned = term.strip_prefix(['-', '+']).unwrap_or(term);
        let start = match unsigned.starts_with("Rs.") {
            true => "Rs.".len(),
            false => unsigned.find(|c: char| c.is_ascii_digit() || c == '.')?,
        };
        let (currency_before, rest) = unsigned.split_at_checked(start)?;
        let (figures, currency_after) =
            rest.split_at_checked(rest.rfind(|c: char| c.is_ascii_digit())? + 1)?;
        // A country may come before the sign, as in `US$`.
        let is_sign = currency_before.strip_suffix(is_currency).is_some_and(|country| {
            country.len() <= 2 && country.bytes().all(|byte| byte.is_ascii_uppercase())
        });
        let is_figure =
            |c: char| c.is_ascii_digit() || ".,٫".contains(c) || THOUSANDS_MARKS.contains(&c);
        let is_amount = figures.chars().all(is_figure)
            && (matches!(currency_before, "" | "Rs" | "Rs." | "Rp")
                || is_sign
                || vocabulary::is_currency_code(currency_before))
            && (currency_after.is_empty() || vocabulary::is_currency_name(currency_after));
        let is_negative = term.starts_with('-');
        is_amount.then_some(Self { is_negative, figures, currency_before, currency_after })
    }

    fn has_currency(&self) -> bool {
        !self.currency_before.is_empty() || !self.currency_after.is_empty()
    }
}

/// Whether the term looks like a number, also if its value is in doubt.
pub(super) fn is_amount(term: &[char]) -> bool {
    term.iter().any(char::is_ascii_digit) && Amount::parse(&String::from_iter(term)).is_some()
}

/// Whether the term is a number with a currency in it.
pub(super) fn is_money(term: &[char]) -> bool {
    Amount::parse(&String::from_iter(term)).is_some_and(|amount| amount.has_currency())
}

/// The term at `span` as plain decimal text, with no redundant zeros. `text` is the plain form of
/// `written`.
pub(super) fn read(written: &[char], text: &[char], span: &Range<usize>) -> Option<String> {
    let term = slice(text, span);
    // The digits of one script all lie at one distance from their ASCII forms.
    let digits = slice(written, span).iter().zip(term).filter(|(_, c)| c.is_ascii_digit());
    let mut distances = digits.map(|(&written, &ascii)| u32::from(written) - u32::from(ascii));
    let distance = distances.next()?;
    if distances.any(|other| other != distance) {
        return None;
    }
    // Between ASCII digits, a full-width comma may as well end a clause.
    let term: String =
        term.iter().map(|&c| if c == '，' && distance > 0 { ',' } else { c }).collect();
    let amount = Amount::parse(&term)?;
    let (whole, fraction) = choose(&amount, text, span)?;
    let sign = if amount.is_negative { "-" } else { "" };
    Some(match fraction {
        "" if whole == "0" => whole,
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    })
}

/// The whole part and the fraction, in the one notation that fits.
fn choose<'t>(
    amount: &Amount<'t>,
    text: &[char],
    span: &Range<usize>,
) -> Option<(String, &'t str)> {
    let figures = amount.figures;
    let after = || neighbour(text.get(span.end..).unwrap_or_default().iter());
    // Without a currency or a unit, `1,25` may be a list and `10.100.100` a version.
    let is_quantity = || {
        let before = neighbour(slice(text, &(0..span.start)).iter().rev());
        let (before, after): (String, _) = (before.chars().rev().collect(), after());
        let is_money =
            |word: &str| word.contains(is_currency) || vocabulary::is_currency_name(word);
        amount.has_currency()
            || is_money(&before)
            || is_money(&after)
            || vocabulary::is_unit(&after)
    };
    match (POINT.read(figures, 3), COMMA.read(figures, 3)) {
        (Some(point), None) => Some(point),
        (Some(point), Some(comma)) if point == comma => Some(point),
        // `1.250` is in doubt. `1,250` is 1250, except before a currency such as `€`.
        (Some(point), Some(_)) => {
            let is_doubtful = figures.contains('.')
                || vocabulary::goes_with_decimal_comma(amount.currency_after)
                || vocabulary::goes_with_decimal_comma(&after());
            (!is_doubtful).then_some(point)
        }
        (None, Some(comma)) => {
            let has_both_marks = figures
                .split_once(',')
                .is_some_and(|(whole, _)| whole.contains(|c: char| !c.is_ascii_digit()));
            (has_both_marks || is_quantity()).then_some(comma)
        }
        // In India, the groups before the last have two digits: `1,25,000`.
        (None, None) => POINT.read(figures, 2).filter(|_| is_quantity()),
    }
}

/// The word, or else the one sign, that `text` starts with after at most one space.
fn neighbour<'t>(text: impl Iterator<Item = &'t char>) -> String {
    let mut text = text.copied().peekable();
    text.next_if(|c| is_space(*c));
    match text.next_if(|c| !is_letter(*c)) {
        Some(sign) => sign.into(),
        None => text.take(12).take_while(|c| is_letter(*c)).collect(),
    }
}

impl Notation {
    /// The whole part and the fraction, if the groups between the first and the last have `width`.
    fn read<'t>(&self, figures: &'t str, width: usize) -> Option<(String, &'t str)> {
        let (whole, fraction) = figures.split_once(self.decimal_marks).unwrap_or((figures, ""));
        let is_mark = |c: char| c == self.thousands_mark || THOUSANDS_MARKS.contains(&c);
        let groups: Vec<&str> = whole.split(is_mark).collect();
        let is_well_grouped = match groups.as_slice() {
            [first, middle @ .., last] => {
                (1..=width).contains(&first.len())
                    && middle.iter().all(|group| group.len() == width)
                    && last.len() == 3
            }
            _ => true,
        };
        let whole = groups.concat();
        // `007` is an id, or octal.
        let is_padded = whole.len() > 1 && whole.starts_with('0');
        let is_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let whole = if whole.is_empty() { "0".to_owned() } else { whole };
        (is_well_grouped && is_digits && !is_padded)
            .then(|| (whole, fraction.trim_end_matches('0')))
    }
}
