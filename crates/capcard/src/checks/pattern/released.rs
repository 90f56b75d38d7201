//! How the first release read a pattern. One that its own dialect refuses is still read so, as is
//! one in which JavaScript would take an escape of Rust's for a plain letter.

use std::borrow::Cow;

use regex_syntax::hir::{Hir, HirKind, Repetition};

/// Rust's syntax, but with `\d`, `\w` and `\b` in ASCII.
pub(super) fn in_a_rule(pattern: &str) -> String {
    let mut translated = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        translated.push_str(plain);
        let name;
        (name, rest) = escaped.split_at(escaped.ceil_char_boundary(1));
        match name {
            "d" => translated.push_str("[0-9]"),
            "D" => translated.push_str("[^0-9]"),
            "w" => translated.push_str("[0-9A-Za-z_]"),
            "W" => translated.push_str("[^0-9A-Za-z_]"),
            "b" | "B" if !rest.starts_with('{') => translated.extend([r"(?-u:\", name, ")"]),
            _ => translated.extend(["\\", name]),
        }
    }
    translated + rest
}

/// The validator's own translation.
pub(super) fn in_a_schema(pattern: &str) -> Option<String> {
    jsonschema_regex::to_rust_regex(pattern).ok().map(Cow::into_owned)
}

/// Whether `text`, in Rust's syntax, has the same form as `meaning`.
pub(super) fn means(text: &str, meaning: &Hir) -> bool {
    regex_syntax::parse(text).is_ok_and(|hir| plain(&hir) == plain(meaning))
}

/// Without captures and laziness, which have no bearing on whether a text matches.
fn plain(hir: &Hir) -> Hir {
    match hir.kind() {
        HirKind::Capture(group) => plain(&group.sub),
        HirKind::Repetition(repeated) => {
            Hir::repetition(Repetition { greedy: true, ..repeated.with(plain(&repeated.sub)) })
        }
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(plain).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(plain).collect()),
        _ => hir.clone(),
    }
}
