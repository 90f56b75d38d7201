//! Writes characters and classes so that nothing in them is an operator.

use std::borrow::Cow;
use std::fmt::Write;

/// Ranges of code points, in order, with both ends included.
pub(super) type Ranges = &'static [(u32, u32)];

pub(super) const DIGITS: Ranges = &[(0x30, 0x39)];
pub(super) const WORD: Ranges = &[(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)];

const LAST: u32 = 0x10_FFFF;
const FIRST_SURROGATE: u32 = 0xD800;
const LAST_SURROGATE: u32 = 0xDFFF;
/// A string cannot hold surrogates, so the code points from here on stand for them.
const FIRST_STAND_IN: u32 = 0x1_0000;

/// `text` with each character past U+FFFF as the stand-ins for its two surrogates.
pub(super) fn as_utf16(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte < 0xF0) {
        return Cow::Borrowed(text);
    }
    let character = |unit| char::from_u32(unit).or_else(|| char::from_u32(stand_in(unit)));
    text.encode_utf16().map(u32::from).filter_map(character).collect()
}

fn stand_in(surrogate: u32) -> u32 {
    surrogate - FIRST_SURROGATE + FIRST_STAND_IN
}

/// The UTF-16 unit that a character from [`as_utf16`] is.
pub(super) fn unit(character: char) -> u32 {
    let code = u32::from(character);
    code.checked_sub(FIRST_STAND_IN).map_or(code, |offset| FIRST_SURROGATE + offset)
}

#[derive(Default)]
pub(super) struct Class {
    ranges: Vec<(u32, u32)>,
    /// Members that are already in Rust's syntax, such as `\p{Lu}`.
    named: String,
}

impl Class {
    pub(super) fn of(ranges: &[(u32, u32)]) -> Self {
        Self { ranges: ranges.to_vec(), named: String::new() }
    }

    pub(super) fn all_but(ranges: Ranges) -> Self {
        let starts = [0].into_iter().chain(ranges.iter().map(|range| range.1 + 1));
        let ends = ranges.iter().map(|range| range.0.saturating_sub(1)).chain([LAST]);
        let gaps = starts.zip(ends).skip(usize::from(matches!(ranges, [(0, _), ..])));
        Self { ranges: gaps.collect(), named: String::new() }
    }

    pub(super) fn named(named: String) -> Self {
        Self { ranges: Vec::new(), named }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.ranges.extend(other.ranges);
        self.named.push_str(&other.named);
    }

    /// With `reads_utf16`, surrogates are written as their stand-ins. Without, they match nothing.
    pub(super) fn text(&self, is_negated: bool, reads_utf16: bool) -> String {
        if let (&[(low, high)], "", false) = (&*self.ranges, &*self.named, is_negated)
            && let Some(only) = char::from_u32(low).filter(|_| low == high)
        {
            return escaped(only.into());
        }
        let mut members = self.named.clone();
        let mut add = |low: u32, high: u32| match high.checked_sub(low) {
            None => {}
            Some(0) => members.push_str(&escaped(low)),
            Some(_) => _ = write!(members, "{}-{}", escaped(low), escaped(high)),
        };
        let (before, after) = (FIRST_SURROGATE - 1, LAST_SURROGATE + 1);
        for &(low, high) in &self.ranges {
            add(low, high.min(before));
            add(low.max(after), high);
            if reads_utf16 && low < after && high > before {
                add(stand_in(low.max(FIRST_SURROGATE)), stand_in(high.min(LAST_SURROGATE)));
            }
        }
        // `regex_syntax` negates two ranges wrongly if only the surrogates are between them.
        let has = |code| self.ranges.iter().any(|&(low, high)| (low..=high).contains(&code));
        if has(before) && has(after) {
            add(before, after);
        }
        match (members.is_empty(), is_negated) {
            (true, true) => r"[\u{0}-\u{10ffff}]".into(),
            (true, false) => r"[^\u{0}-\u{10ffff}]".into(),
            (false, true) => format!("[^{members}]"),
            (false, false) => format!("[{members}]"),
        }
    }
}

fn escaped(code: u32) -> String {
    match char::from_u32(code) {
        Some(plain) if plain.is_ascii_alphanumeric() => plain.into(),
        _ => format!(r"\u{{{code:x}}}"),
    }
}

/// Whether Rust's syntax has `\p{property}`. It ignores case, and takes many other spellings.
pub(super) fn is_property(property: &str) -> bool {
    regex_syntax::parse(&format!(r"\p{{{property}}}")).is_ok()
}

/// Whether `name` is spelt as Unicode spells them: `Lu`, `Old_Italic`.
pub(super) fn is_capitalised(name: &str) -> bool {
    name.split('_').all(|word| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.chars().all(|c| c.is_ascii_alphabetic())
    })
}
