//! The kinds of character that bear on where a term ends, from Unicode's data.

use std::ops::Range;

use icu_properties::props::{
    BinaryProperty, DefaultIgnorableCodePoint, EmojiModifier, EnumeratedProperty,
    ExtendedPictographic, GeneralCategory, GeneralCategoryGroup, LineBreak, NumericType,
    QuotationMark, RegionalIndicator, Script, TerminalPunctuation,
};

pub(super) fn slice<'a>(text: &'a [char], span: &Range<usize>) -> &'a [char] {
    text.get(span.clone()).unwrap_or_default()
}

/// The character at `at`, or a space past the end.
pub(super) fn char_at(text: &[char], at: usize) -> char {
    text.get(at).copied().unwrap_or(' ')
}

/// The character before `at`, or a space at the start.
pub(super) fn char_before(text: &[char], at: usize) -> char {
    at.checked_sub(1).map_or(' ', |at| char_at(text, at))
}

/// The ASCII for a digit of any script or for a full-width form; any other character as it is.
pub(super) fn plain(c: char) -> char {
    let ascii = match c {
        _ if c.is_ascii() => None,
        // Unlike their ASCII forms, these end a URL.
        '，' | '；' | '：' | '！' | '？' | '（' | '）' => None,
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0),
        '−' | '﹣' => Some('-'),
        _ => digit_value(c).and_then(|value| char::from_digit(value, 10)),
    };
    ascii.unwrap_or(c)
}

/// Unicode keeps each script's digits in a run of ten that starts at zero.
fn digit_value(c: char) -> Option<u32> {
    let is_digit = |c: &char| GeneralCategory::for_char(*c) == GeneralCategory::DecimalNumber;
    ('\0'..=c).rev().take_while(is_digit).zip((0..10).cycle()).last().map(|(_, value)| value)
}

pub(super) fn is_digits(text: &[char]) -> bool {
    !text.is_empty() && text.iter().all(char::is_ascii_digit)
}

/// A letter, or a mark on one.
pub(super) fn is_letter(c: char) -> bool {
    c.is_alphabetic()
        || !c.is_ascii() && GeneralCategoryGroup::Mark.contains(GeneralCategory::for_char(c))
}

/// A letter of a script that puts no space around a Latin word or a number, such as Chinese,
/// Japanese, Korean or Thai.
pub(super) fn is_unspaced(c: char) -> bool {
    use LineBreak as Break;
    !c.is_ascii()
        && is_letter(c)
        && matches!(
            Break::for_char(c),
            Break::Ideographic
                | Break::ConditionalJapaneseStarter
                | Break::Nonstarter
                | Break::H2
                | Break::H3
                | Break::ComplexContext
        )
}

pub(super) fn is_han(c: char) -> bool {
    Script::for_char(c) == Script::Han
}

pub(super) fn is_hiragana(c: char) -> bool {
    Script::for_char(c) == Script::Hiragana
}

/// A character that stands for a number, such as `5`, `½`, `三` or `万`.
pub(super) fn is_numeral(c: char) -> bool {
    NumericType::for_char(c) != NumericType::None
}

/// The sign of a whole unit of money.
pub(super) fn is_currency(c: char) -> bool {
    c == '$'
        || !c.is_ascii()
            && !is_minor_unit(c)
            && GeneralCategory::for_char(c) == GeneralCategory::CurrencySymbol
}

/// The sign of a cent, a mill or a pfennig. It stays in its term, since `50¢` is not 50.
pub(super) fn is_minor_unit(c: char) -> bool {
    matches!(c, '¢' | '￠' | '₥' | '₰')
}

/// A space that may stand between the groups of one number.
pub(super) fn is_space(c: char) -> bool {
    c == ' ' || !c.is_ascii() && GeneralCategory::for_char(c) == GeneralCategory::SpaceSeparator
}

/// A mark that is not shown, such as those that mail clients put around an address. The
/// right-to-left override is not among them, since the user saw what follows it backwards.
pub(super) fn is_invisible(c: char) -> bool {
    !c.is_ascii() && c != '\u{202e}' && DefaultIgnorableCodePoint::for_char(c)
}

pub(super) fn is_opener(c: char) -> bool {
    matches!(c, '(' | '[' | '{')
        || !c.is_ascii() && GeneralCategory::for_char(c) == GeneralCategory::OpenPunctuation
}

pub(super) fn is_closer(c: char) -> bool {
    matches!(c, ')' | ']' | '}')
        || !c.is_ascii() && GeneralCategory::for_char(c) == GeneralCategory::ClosePunctuation
}

/// A quote, a bracket or the end of a clause, outside ASCII. An apostrophe may be part of a name.
pub(super) fn is_sentence_mark(c: char) -> bool {
    !c.is_ascii()
        && !matches!(c, '‘' | '’')
        && (matches!(c, '—' | '…' | '・' | '•')
            || TerminalPunctuation::for_char(c)
            || QuotationMark::for_char(c)
            || is_opener(c)
            || is_closer(c))
}

/// A full stop, a comma or the like, in any script.
pub(super) fn ends_clause(c: char) -> bool {
    TerminalPunctuation::for_char(c)
}

/// An emoji or a dingbat.
pub(super) fn is_picture(c: char) -> bool {
    !c.is_ascii()
        && (matches!(c, '\u{2600}'..='\u{27bf}')
            || ExtendedPictographic::for_char(c)
            || EmojiModifier::for_char(c)
            || RegionalIndicator::for_char(c))
}
