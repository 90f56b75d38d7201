//! Translates JavaScript's syntax: ECMA-262 with the `u` flag, or else without it (its Annex B).

use std::borrow::Cow;

use super::class::{self, Class, DIGITS, Ranges, WORD, is_capitalised, is_property};
use super::reader::Reader;

const LINE_ENDS: Ranges = &[(0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029)];
#[rustfmt::skip]
const SPACE: Ranges = &[
    (0x09, 0x0D), (0x20, 0x20), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A),
    (0x2028, 0x2029), (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF),
];

pub(super) struct Translation {
    /// In Rust's syntax.
    pub(super) text: String,
    /// It is for text that has been through [`class::as_utf16`].
    pub(super) reads_utf16: bool,
    /// The first escaped letter that stands only for itself.
    pub(super) plain_letter: Option<char>,
}

/// `None` if JavaScript refuses it, or if it has look-around or a back-reference.
pub(super) fn translate(pattern: &str, may_read_utf16: bool) -> Option<Translation> {
    in_mode(pattern, true, false).or_else(|| in_mode(pattern, false, may_read_utf16))
}

fn in_mode(pattern: &str, is_unicode: bool, reads_utf16: bool) -> Option<Translation> {
    let pattern = if reads_utf16 { class::as_utf16(pattern) } else { Cow::Borrowed(pattern) };
    let mut translator = Translator {
        reader: Reader(&pattern),
        is_unicode,
        reads_utf16,
        groups: 0,
        has_names: false,
        lowest_reference: u32::MAX,
        plain_letter: None,
        has_escaped_k: false,
    };
    let text = translator.pattern()?;
    // Without the flag, `\1` and `\k` are back-references only if there is such a group.
    let refers_back = translator.lowest_reference <= translator.groups
        || (translator.has_escaped_k && translator.has_names);
    (!refers_back).then_some(Translation {
        text,
        reads_utf16,
        plain_letter: translator.plain_letter,
    })
}

struct Translator<'a> {
    reader: Reader<'a>,
    is_unicode: bool,
    reads_utf16: bool,
    /// How many groups capture.
    groups: u32,
    has_names: bool,
    lowest_reference: u32,
    plain_letter: Option<char>,
    has_escaped_k: bool,
}

enum Member {
    Character(u32),
    Class(Class),
}

impl From<Member> for Class {
    fn from(member: Member) -> Self {
        match member {
            Member::Character(code) => Self::of(&[(code, code)]),
            Member::Class(class) => class,
        }
    }
}

impl Translator<'_> {
    fn pattern(&mut self) -> Option<String> {
        let (mut text, mut depth, mut can_repeat) = (String::new(), 0_usize, false);
        while let Some(next) = self.reader.next() {
            if let Some(repeat) = self.repeat(next) {
                if !std::mem::take(&mut can_repeat) {
                    return None;
                }
                text.push_str(&repeat);
                continue;
            }
            let boundary = self.reader.next_if(|c| next == '\\' && "bB".contains(c));
            can_repeat = boundary.is_none() && !"(|^$".contains(next);
            match next {
                _ if let Some(letter) = boundary => text.push_str(&format!(r"(?-u:\{letter})")),
                '|' | '^' | '$' => text.push(next),
                '(' => {
                    depth += 1;
                    text.push_str(self.open()?);
                }
                ')' => {
                    depth = depth.checked_sub(1)?;
                    text.push(')');
                }
                '{' | '}' | ']' if self.is_unicode => return None,
                '.' => text.push_str(&Class::of(LINE_ENDS).text(true, false)),
                '[' => text.push_str(&self.bracketed()?),
                _ => text.push_str(
                    &Class::from(self.member(next, false)?).text(false, self.reads_utf16),
                ),
            }
        }
        (depth == 0).then_some(text)
    }

    /// Counts in the wrong order are left for Rust's parser to refuse.
    fn repeat(&mut self, first: char) -> Option<String> {
        let repeat = match first {
            '*' | '+' | '?' => first.into(),
            '{' => match self.reader.counts(|it| it.number(10, 1, usize::MAX))? {
                (least, Some(most)) => format!("{{{least},{most}}}"),
                (least, None) => format!("{{{least},}}"),
            },
            _ => return None,
        };
        // Laziness has no bearing on whether a text matches.
        self.reader.skip("?");
        Some(repeat)
    }

    /// Any other `(?` is then refused as a repeat of nothing.
    fn open(&mut self) -> Option<&'static str> {
        if self.reader.skip("?:") {
            return Some("(?:");
        }
        if self.reader.skip("?<") {
            let name = self.reader.until(">")?;
            let is_name = name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
            if !is_name {
                return None;
            }
            self.has_names = true;
        }
        self.groups += 1;
        Some("(")
    }

    fn bracketed(&mut self) -> Option<String> {
        let is_negated = self.reader.skip("^");
        let mut class = Class::default();
        let member =
            |this: &mut Self| this.reader.next().and_then(|first| this.member(first, true));
        while !self.reader.skip("]") {
            let low = member(self)?;
            if !self.reader.skip_range_dash() {
                class.add(low.into());
                continue;
            }
            match (low, member(self)?) {
                (Member::Character(low), Member::Character(high)) => {
                    class.add((low <= high).then(|| Class::of(&[(low, high)]))?);
                }
                _ if self.is_unicode => return None,
                (low, high) => {
                    for member in [low, Member::Character('-'.into()), high] {
                        class.add(member.into());
                    }
                }
            }
        }
        Some(class.text(is_negated, self.reads_utf16))
    }

    fn member(&mut self, first: char, is_in_class: bool) -> Option<Member> {
        if first != '\\' {
            return Some(Member::Character(self.code(first)));
        }
        let is_class = |c| "dDsSwW".contains(c) || (self.is_unicode && "pP".contains(c));
        let Some(letter) = self.reader.next_if(is_class) else {
            return self.escaped_character(is_in_class).map(Member::Character);
        };
        let ranges = match letter.to_ascii_lowercase() {
            'd' => DIGITS,
            's' => SPACE,
            'w' => WORD,
            _ => return self.property(letter).map(Member::Class),
        };
        let is_negated = letter.is_ascii_uppercase();
        Some(Member::Class(if is_negated { Class::all_but(ranges) } else { Class::of(ranges) }))
    }

    fn code(&self, character: char) -> u32 {
        if self.reads_utf16 { class::unit(character) } else { character.into() }
    }

    fn property(&mut self, letter: char) -> Option<Class> {
        let written = self.reader.skip("{").then(|| self.reader.until("}"))??;
        let (key, value) = written.split_once('=').unwrap_or(("", written));
        let is_spelt = (is_capitalised(value) && !value.starts_with("Is"))
            || matches!(value, "cntrl" | "digit" | "punct" | "space");
        let is_known = match (key, value) {
            ("" | "gc" | "General_Category", "Cs" | "Surrogate") => {
                return Some(if letter == 'p' { Class::default() } else { Class::all_but(&[]) });
            }
            // A script needs its key.
            ("", _) => !is_property(&format!("sc={value}")),
            ("gc" | "General_Category" | "sc" | "Script" | "scx" | "Script_Extensions", _) => true,
            _ => false,
        };
        (is_spelt && is_known && is_property(written))
            .then(|| Class::named(format!(r"\{letter}{{{written}}}")))
    }

    fn escaped_character(&mut self, is_in_class: bool) -> Option<u32> {
        if let Some(code) = self.in_either_mode(is_in_class) {
            return Some(code);
        }
        if self.is_unicode {
            let is_sign = |c| r"^$\.*+?()[]{}|/".contains(c) || (is_in_class && c == '-');
            return self.reader.next_if(is_sign).map(u32::from);
        }
        if !is_in_class
            && !self.reader.0.starts_with('0')
            && let Some(number) = { self.reader }.number(10, 1, usize::MAX)
        {
            self.lowest_reference = self.lowest_reference.min(number);
        }
        let most_digits = if self.reader.0.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        if let Some(code) = self.reader.number(8, 1, most_digits) {
            return Some(code);
        }
        if self.reader.0.starts_with('c') {
            // The backslash stands for itself, and the `c` is read next.
            return Some('\\'.into());
        }
        let plain = self.reader.next()?;
        self.has_escaped_k |= plain == 'k';
        self.plain_letter = self.plain_letter.or(plain.is_ascii_alphabetic().then_some(plain));
        Some(self.code(plain))
    }

    fn in_either_mode(&mut self, is_in_class: bool) -> Option<u32> {
        let (is_unicode, reads_utf16) = (self.is_unicode, self.reads_utf16);
        let is_control = |c: char| {
            c.is_ascii_alphabetic()
                || (is_in_class && !is_unicode && (c.is_ascii_digit() || c == '_'))
        };
        self.reader.attempt(|reader| match reader.next()? {
            '0' if !reader.0.starts_with(|c: char| c.is_ascii_digit()) => Some(0),
            'b' => Some(0x08),
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'c' => reader.next_if(is_control).map(|letter| u32::from(letter) % 32),
            'x' => reader.number(16, 2, 2),
            'u' if is_unicode && reader.0.starts_with('{') => reader.code_in_braces(),
            'u' if reads_utf16 => reader.number(16, 4, 4),
            'u' => reader.attempt(surrogate_pair).or_else(|| reader.number(16, 4, 4)),
            _ => None,
        })
    }
}

/// The rest of `\uD83D\uDE00`.
fn surrogate_pair(reader: &mut Reader<'_>) -> Option<u32> {
    let unit = |reader: &mut Reader<'_>| u16::try_from(reader.number(16, 4, 4)?).ok();
    let units = [unit(reader)?, reader.skip(r"\u").then(|| unit(reader))??];
    char::decode_utf16(units).next()?.ok().filter(|it| it.len_utf16() == 2).map(u32::from)
}
