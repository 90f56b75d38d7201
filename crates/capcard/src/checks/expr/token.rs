//! Splits an expression into tokens.

use std::ops::Range;

use rust_decimal::Decimal;

use crate::base::text::quoted;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Number(Decimal),
    String(String),
    Symbol(&'static str),
    End,
}

/// What is wrong with an expression's text.
#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) code: &'static str,
    pub(super) range: Range<usize>,
    pub(super) message: String,
    pub(super) help: Option<&'static str>,
}

impl SyntaxError {
    pub(super) fn new(range: Range<usize>, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { code: "invalid-expression", range, message: message.into(), help: None })
    }
}

#[rustfmt::skip]
const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];

pub(super) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, Box<SyntaxError>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            let (token, length) = first_token(rest).map_err(|mut error| {
                error.range = start + error.range.start..start + error.range.end;
                error
            })?;
            tokens.push((token, start..start + length));
            length
        };
        rest = rest.split_at(length).1.trim_start();
    }
    Ok(tokens)
}

fn first_token(text: &str) -> Result<(Token<'_>, usize), Box<SyntaxError>> {
    let first = text.chars().next().unwrap_or(' ');
    if text.trim_start_matches('r').starts_with(['\'', '"']) && !text.starts_with("rr") {
        return string(text);
    }
    if first.is_ascii_digit() {
        return number(text);
    }
    if is_word_char(first) {
        let (word, _) = text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()));
        return Ok((Token::Word(word), word.len()));
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let message = format!("{} has no meaning in a rule", quoted(&first.to_string()));
    let mut error = SyntaxError::new(0..first.len_utf8(), message);
    error.help = match first {
        '=' => Some("compare with `==`"),
        '&' | '|' => Some("join conditions with `&&` and `||`"),
        '“' | '”' | '‘' | '’' => Some("replace the curly quotes with straight ones"),
        _ => None,
    };
    Err(error)
}

fn number(text: &str) -> Result<(Token<'_>, usize), Box<SyntaxError>> {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes.get(at) {
        Some(b'.') => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        Some(b'+' | b'-') => matches!(bytes.get(at.wrapping_sub(1)), Some(b'e' | b'E')),
        Some(&byte) => is_word_char(byte.into()),
        None => false,
    };
    let (written, _) = text.split_at((0..).find(|&at| !continues(at)).unwrap_or(0));
    let (digits, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let value = Decimal::from_str_exact(digits).ok().zip(exponent.parse::<i32>().ok());
    let value = value.and_then(|(digits, exponent)| super::decimal::shift(digits, exponent));
    let message = || format!("{} is not a decimal number of at most 28 digits", quoted(written));
    let value = value.ok_or_else(|| SyntaxError::new(0..written.len(), message()))?;
    Ok((Token::Number(value.normalize()), written.len()))
}

fn string(text: &str) -> Result<(Token<'_>, usize), Box<SyntaxError>> {
    let is_raw = text.starts_with('r');
    let mut chars = text.char_indices().skip(is_raw.into());
    let quote = chars.next().map(|(_, quote)| quote);
    let mut value = String::new();
    while let Some((at, c)) = chars.next() {
        if Some(c) == quote {
            return Ok((Token::String(value), at + 1));
        }
        if c != '\\' || is_raw {
            value.push(c);
            continue;
        }
        let escape = chars.next().map_or(' ', |(_, escape)| escape);
        let mut hex = |digits| {
            let code =
                (0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.1.to_digit(16)?));
            code.and_then(char::from_u32)
        };
        let meant = match escape {
            '\\' | '\'' | '"' | '`' | '?' => Some(escape),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'x' => hex(2),
            'u' => hex(4),
            'U' => hex(8),
            _ => None,
        };
        value.push(meant.ok_or_else(|| {
            let message = format!("the escape {} is not valid", quoted(&format!("\\{escape}")));
            let mut error = SyntaxError::new(at..at + 1, message);
            error.help = Some("write a pattern as a raw string, r'…', or double the backslash");
            error
        })?);
    }
    Err(SyntaxError::new(0..text.len(), "this string has no closing quote"))
}
