//! Compiles each regular expression of a card once, and pays for its size.

use std::collections::HashMap;
use std::sync::Arc;

use regex::{Error, Regex, RegexBuilder};

/// The `regex` crate does not tell a pattern's size, so it is found by trying these in turn.
const SIZES: [usize; 6] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20];

#[derive(Default)]
pub(crate) struct Patterns(HashMap<String, Result<Arc<Regex>, String>>);

impl Patterns {
    /// The pattern or why it is not valid, and what compiling it has cost.
    pub(crate) fn compile(&mut self, pattern: &str) -> (Result<Arc<Regex>, String>, usize) {
        if let Some(known) = self.0.get(pattern) {
            return (known.clone(), 0);
        }
        let (built, size) = build(&with_ascii_classes(pattern));
        let compiled = built.map(Arc::new).map_err(|error| {
            let cause = error.to_string();
            cause.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        });
        self.0.insert(pattern.to_owned(), compiled.clone());
        // One automaton runs forwards and one backwards.
        (compiled, 2 * size + 8 * pattern.len())
    }
}

fn build(pattern: &str) -> (Result<Regex, Error>, usize) {
    let attempt = |size| (RegexBuilder::new(pattern).size_limit(size).build(), size);
    let [smallest, larger @ ..] = SIZES;
    larger.into_iter().fold(attempt(smallest), |last, size| match last {
        (Err(Error::CompiledTooBig(_)), _) => attempt(size),
        done => done,
    })
}

/// As in CEL and JSON Schema, `\d`, `\w` and `\b` are ASCII: `^\d+$` must not take `١٢٣`.
fn with_ascii_classes(pattern: &str) -> String {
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
