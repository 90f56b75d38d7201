//! Unquoted YAML values: what each means, and those that do not mean what they seem to.

use super::{QUOTE_IT, syntax};
use crate::base::json::Number;
use crate::base::text::quoted;
use crate::syntax::{Content, Problem, Problems, Source, Text};

/// Reads an unquoted value as YAML 1.2 does, so `no` and `2026-01-01` are strings.
pub(super) fn content(
    source: &Source,
    text: Text,
    key: Option<&str>,
    problems: &mut Problems,
) -> Content {
    let value = text.value.as_str();
    match value {
        "" | "~" | "null" | "Null" | "NULL" => Content::Null,
        "true" | "True" | "TRUE" => Content::Bool(true),
        "false" | "False" | "FALSE" => Content::Bool(false),
        _ if is_ambiguous_number(value) => {
            let message = format!("{} could be a number or a string", quoted(value));
            let advice = "write a number in plain decimal digits, or put a string in quotes";
            problems.push(Problem::error("invalid-value", text.span, message).help(advice));
            Content::Number(Number::Int(0))
        }
        _ if is_decimal(value) => Content::Number(Number::parse(value).unwrap_or_else(|| {
            let message = format!("the number {} is out of range", quoted(value));
            problems.push(Problem::error("invalid-value", text.span, message));
            Number::Int(0)
        })),
        _ => {
            if let Some(problem) = misreading(source, &text, key) {
                problems.push(problem);
            }
            Content::String(text.value)
        }
    }
}

fn is_decimal(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_digit() || b"+-.eE".contains(&b)) && text.parse::<f64>().is_ok()
}

/// Versions of YAML disagree on these, or they are usually meant as ids and phone numbers.
fn is_ambiguous_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let has_radix = |prefix, radix| {
        let digits = unsigned.strip_prefix(prefix).unwrap_or_default();
        !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))
    };
    has_radix("0", 10)
        || has_radix("0x", 16)
        || has_radix("0o", 8)
        || (text.starts_with('+') && is_decimal(text))
        || [".inf", ".nan"].iter().any(|word| unsigned.eq_ignore_ascii_case(word))
}

/// Why a string is probably not the one that its author wrote.
fn misreading(source: &Source, text: &Text, key: Option<&str>) -> Option<Problem> {
    if let Some(problem) = false_space(text, key.is_none()) {
        return Some(problem);
    }
    let value = text.value.as_str();
    if value.starts_with(['“', '‘']) && value.ends_with(['”', '’']) {
        let problem = syntax(text.span, format!("the curly quotes are part of {}", quoted(value)));
        return Some(problem.help("replace the curly quotes with straight ones"));
    }
    if key.is_none() && source.slice(text.span).contains('\n') {
        let message = format!("YAML joins these lines into the one value {}", quoted(value));
        let advice = "line up each item's `-`, or separate items in brackets with commas; \
                      quote a value that does span lines";
        return Some(syntax(text.span, message).help(advice));
    }
    let after = source.text.get(text.span.range().end..)?;
    let comment = after.trim_start_matches([' ', '\t']).strip_prefix('#')?.lines().next()?;
    is_cut_short(value, comment, key).then(|| {
        let message = format!("` #` starts a comment, which cuts this value to {}", quoted(value));
        let advice = format!("{QUOTE_IT}; or move the comment to a line of its own");
        syntax(text.span, message).help(advice)
    })
}

/// A space that YAML takes for a letter, where it looks like indentation or a separator.
pub(super) fn false_space(text: &Text, could_be_key: bool) -> Option<Problem> {
    let is_false = |c: char| c.is_whitespace() && !c.is_ascii();
    let value = text.value.as_str();
    let follows_colon = || value.split(':').skip(1).any(|after| after.starts_with(is_false));
    let is_misread = value.strip_prefix('-').unwrap_or(value).starts_with(is_false)
        || value.ends_with(is_false)
        || (could_be_key && follows_colon());
    is_misread.then(|| {
        let message = format!("YAML reads a no-break or wide space as part of {}", quoted(value));
        syntax(text.span, message).help("replace the no-break spaces with plain ones")
    })
}

/// Whether what follows ` #` reads as more of the value than as a remark on it.
fn is_cut_short(value: &str, comment: &str, key: Option<&str>) -> bool {
    let is_name = value.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let is_prose = matches!(key, Some("message" | "description" | "title"));
    let is_free_text = is_prose || matches!(key, Some("require" | "pattern" | "const" | "default"));
    if is_name && !is_free_text {
        return false;
    }
    comment.starts_with(|c: char| !c.is_whitespace())
        || (key == Some("pattern") && comment.trim_end().ends_with('$'))
        || (!is_prose && (comment.contains("&&") || comment.contains("||")))
        || (!is_prose && open_quote(value).is_some_and(|quote| comment.contains(quote)))
}

/// The quote that an expression leaves open at its end.
fn open_quote(expression: &str) -> Option<char> {
    let mut open = None;
    let mut characters = expression.chars();
    while let Some(c) = characters.next() {
        match (open, c) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(quote), _) if c == quote => open = None,
            (None, '"' | '\'') => open = Some(c),
            _ => {}
        }
    }
    open
}
