//! Parses JSON text strictly: no repeated keys, and bounded depth.
//!
//! Going through a serde visitor took as long as the rest of a decision, so the structure is read
//! here. serde_json still decodes escapes and words syntax errors, and the tests hold this to it.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use smallvec::SmallVec;

use super::{Json, Member, Number, Object};
use crate::base::text::quoted;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("it is nested too deeply")]
    TooDeep,
    #[error("a number in it is out of range")]
    NumberOutOfRange,
    #[error("it is cut off")]
    CutOff,
    /// Names a position or a key, never a value.
    #[error("{0}")]
    Malformed(String),
}

/// With some of serde_json's features, an object with such a key passes for another value.
const RESERVED_PREFIX: &str = "$serde_json::private::";

/// The members of a small object, in the order of the text.
pub(crate) type Members<'a> = SmallVec<[Member<'a>; 6]>;

pub(crate) fn parse(text: &str, depth: usize) -> Result<Json<'_>, ParseError> {
    let mut reader = Reader { text, rest: text, saturates: false };
    let json = reader.value(depth).and_then(|json| reader.end().map(|()| json));
    json.map_err(|stop| *stop)
}

/// As [`parse`], for an object that is only taken apart. False if the text holds something else.
pub(crate) fn parse_members<'a>(
    text: &'a str,
    depth: usize,
    members: &mut Members<'a>,
) -> Result<bool, ParseError> {
    let mut reader = Reader { text, rest: text, saturates: true };
    if reader.peek() != Some(b'{') {
        return parse(text, depth).map(|_| false);
    }
    reader.members(depth, |member| members.push(member)).map_err(|stop| *stop)?;
    if let Some(key) = repeated_among(members) {
        return Err(*repeated_key(key));
    }
    reader.end().map(|()| true).map_err(|stop| *stop)
}

/// Reads `{"name": TEXT, "arguments": OBJECT}`, the commonest call, with no list of members.
/// `None` says nothing about any other text.
#[inline]
pub(crate) fn parse_plain_call(text: &str, depth: usize) -> Option<(Cow<'_, str>, Json<'_>)> {
    let mut reader = Reader { text, rest: text, saturates: true };
    let has_name = reader.skip("{") && reader.skip("\"name\"") && reader.skip(":");
    let name = (has_name && reader.skip("\"")).then(|| reader.string())?.ok()?;
    let has_arguments = reader.skip(",") && reader.skip("\"arguments\"") && reader.skip(":");
    let arguments = has_arguments.then(|| reader.object(depth))?.ok()?;
    (reader.skip("}") && reader.peek().is_none()).then_some((name, arguments))
}

fn repeated_among<'m>(members: &'m mut Members<'_>) -> Option<&'m str> {
    if members.spilled() {
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        return members.array_windows().find(|[a, b]| a.0 == b.0).map(|[a, _]| &*a.0);
    }
    let mut rest = members.as_slice();
    while let [(key, _), later @ ..] = rest {
        if later.iter().any(|(other, _)| other == key) {
            return Some(key);
        }
        rest = later;
    }
    None
}

/// Boxed, to keep results small.
type Read<T> = Result<T, Box<ParseError>>;

#[cold]
fn repeated_key(key: &str) -> Box<ParseError> {
    Box::new(ParseError::Malformed(format!("the key {} is repeated", quoted(key))))
}

/// Says what is wrong with `text`, given that reading stopped before `rest`.
#[cold]
fn syntax_error(text: &str, rest: &str) -> Box<ParseError> {
    Box::new(match serde_json::from_str::<IgnoredAny>(text) {
        Err(error) if error.is_eof() || rest.is_empty() => ParseError::CutOff,
        Err(error) => ParseError::Malformed(error.to_string()),
        // The one fault that serde_json does not look for in what it skips.
        Ok(_) => ParseError::Malformed("a `\\u` escape is half of a surrogate pair".into()),
    })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    /// Takes a number past a double's range for the largest, to be refused at its own step.
    saturates: bool,
}

impl<'a> Reader<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    /// The next byte after any white space.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn peek(&mut self) -> Option<u8> {
        if self.rest.bytes().next()? <= b' ' {
            self.rest = after_space(self.rest);
        }
        self.rest.bytes().next()
    }

    /// Steps over white space, and over `symbol` if that is next.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn skip(&mut self, symbol: &str) -> bool {
        self.eat(symbol) || (self.peek().is_some() && self.eat(symbol))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn expect(&mut self, symbol: &str) -> Read<()> {
        if self.skip(symbol) { Ok(()) } else { Err(self.syntax_error()) }
    }

    fn end(&mut self) -> Read<()> {
        if self.peek().is_none() { Ok(()) } else { Err(self.syntax_error()) }
    }

    fn syntax_error(self) -> Box<ParseError> {
        syntax_error(self.text, self.rest)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, depth: usize) -> Read<Json<'a>> {
        let first = self.peek();
        if self.eat("\"") {
            return self.string().map(Json::String);
        }
        match first {
            Some(b'{') => self.object(depth),
            Some(b'-' | b'0'..=b'9') => self.number().map(Json::Number),
            Some(b'[') => self.array(depth),
            _ if self.eat("null") => Ok(Json::Null),
            _ if self.eat("true") => Ok(Json::Bool(true)),
            _ if self.eat("false") => Ok(Json::Bool(false)),
            _ => Err(self.syntax_error()),
        }
    }

    /// Steps over an opening bracket, and gives the depth that is left inside it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(&mut self, bracket: &str, depth: usize) -> Read<usize> {
        self.expect(bracket)?;
        depth.checked_sub(1).ok_or_else(|| Box::new(ParseError::TooDeep))
    }

    fn array(&mut self, depth: usize) -> Read<Json<'a>> {
        let (depth, mut items) = (self.enter("[", depth)?, Vec::new());
        while !self.skip("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.value(depth)?);
        }
        Ok(Json::Array(items))
    }

    fn object(&mut self, depth: usize) -> Read<Json<'a>> {
        let mut members = Vec::with_capacity(4);
        self.members(depth, |member| members.push(member))?;
        Object::of_distinct(members).map(Json::Object).map_err(|key| repeated_key(&key))
    }

    fn members(&mut self, depth: usize, mut add: impl FnMut(Member<'a>)) -> Read<()> {
        let depth = self.enter("{", depth)?;
        if !self.skip("\"") {
            return self.expect("}");
        }
        loop {
            let key = self.string()?;
            if key.starts_with(RESERVED_PREFIX) {
                return Err(Box::new(ParseError::Malformed("a key is reserved".into())));
            }
            self.expect(":")?;
            add((key, self.value(depth)?));
            if self.eat("}") {
                return Ok(());
            }
            if !self.skip(",") {
                return self.expect("}");
            }
            self.expect("\"")?;
        }
    }

    /// Starts after the opening quote.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self) -> Read<Cow<'a, str>> {
        if let Some((text, rest)) = self.rest.split_at_checked(plain_bytes(self.rest.as_bytes()))
            && let Some(rest) = rest.strip_prefix('"')
        {
            self.rest = rest;
            return Ok(Cow::Borrowed(text));
        }
        self.escaped_string().map(Cow::Owned)
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Read<String> {
        let quote = self.text.len() - self.rest.len() - 1;
        let quoted = self.text.get(quote..).unwrap_or_default();
        let mut reader = serde_json::Deserializer::from_str(quoted).into_iter();
        let text = reader.next().and_then(Result::ok).ok_or_else(|| self.syntax_error())?;
        self.rest = quoted.get(reader.byte_offset()..).unwrap_or_default();
        Ok(text)
    }

    fn number(&mut self) -> Read<Number> {
        let start = self.rest;
        let is_negative = self.eat("-");
        let whole = if self.eat("0") { 0 } else { self.digits()? };
        // Eighteen digits always fit.
        let is_short = start.len() - self.rest.len() <= 18;
        if is_short && !matches!(self.rest.bytes().next(), Some(b'.' | b'e' | b'E')) {
            return Ok(Number::Int(if is_negative { -whole } else { whole }));
        }
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _sign = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        let number = start.get(..start.len() - self.rest.len()).and_then(Number::parse);
        let number = number.or(self.saturates.then_some(Number::Float(f64::MAX)));
        number.ok_or_else(|| Box::new(ParseError::NumberOutOfRange))
    }

    /// At least one digit. Their value wraps if there are too many.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn digits(&mut self) -> Read<i64> {
        let (mut count, mut value) = (0, 0_i64);
        for digit in self.rest.bytes().take_while(u8::is_ascii_digit) {
            (count, value) =
                (count + 1, value.wrapping_mul(10).wrapping_add((digit - b'0').into()));
        }
        self.rest = self.rest.get(count..).unwrap_or_default();
        if count > 0 { Ok(value) } else { Err(self.syntax_error()) }
    }
}

fn after_space(text: &str) -> &str {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\n' | b'\t' | b'\r');
    text.get(text.bytes().take_while(is_space).count()..).unwrap_or_default()
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(never)]
fn plain_bytes(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Eight bytes at a time: the lowest high bit that this sets is in the first byte below `limit`.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let mut rest = bytes;
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        // Flipping one bit puts the quote just above the control characters.
        let found = below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if found != 0 {
            return bytes.len() - rest.len() + found.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    let is_plain = |&&byte: &&u8| byte >= 0x20 && byte != b'"' && byte != b'\\';
    bytes.len() - rest.len() + rest.iter().take_while(is_plain).count()
}
