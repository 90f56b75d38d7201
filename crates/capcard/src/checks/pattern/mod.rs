//! Regular expressions: a rule's are read as RE2 reads them, and a schema's as JavaScript does.
//!
//! Both are translated to the syntax of Rust's `regex` crates, whose automata do the matching.

mod class;
mod foreign;
mod javascript;
mod re2;
mod reader;
mod released;
mod search;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jsonschema_regex::{RepeatedClass, Search, search_form};

pub(crate) use foreign::Foreign;
use search::Automaton;
pub(crate) use search::{OutOfSteps, Searches};

/// Where a pattern is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// In `matches`.
    Rule,
    /// In a schema's `pattern`.
    Schema,
    /// As a key of `patternProperties`. The validator matches these too, and cannot be made to
    /// count UTF-16 units as JavaScript does without the `u` flag.
    SchemaKey,
}

/// Why a pattern may not mean what its author thinks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// Its dialect refuses it, so it is read as Rust's.
    Refused,
    /// JavaScript takes it only without the `u` flag, where this escaped letter is just a letter.
    PlainLetter(char),
    /// As [`Self::PlainLetter`], but Rust's syntax takes the pattern, so it is read as Rust's.
    RustEscape(char),
    /// Its dialect takes this syntax of another for plain text.
    Foreign(Foreign),
}

pub(crate) struct Pattern {
    written: String,
    meaning: String,
    is_as_released: bool,
    doubt: Option<Doubt>,
    /// It sees a character past U+FFFF as two.
    reads_utf16: bool,
    matcher: Matcher,
}

enum Matcher {
    /// `^X{m,n}$`, for which an automaton would hold `n` copies of `X`.
    Counted(RepeatedClass),
    Automaton(Box<Automaton>),
}

/// Compiles each pattern of a card once.
#[derive(Default)]
pub(crate) struct Patterns(HashMap<(Dialect, String), Result<Arc<Pattern>, String>>);

/// A pattern costs a card the first of these that its automaton fits in, twice over.
const SIZES: [usize; 6] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, LARGEST];
const LARGEST: usize = 4 << 20;
const LARGEST_IN_A_SCHEMA: usize = 10 << 20;

impl Patterns {
    /// The pattern or why it is not valid, and what compiling it has cost.
    pub(crate) fn compile(
        &mut self,
        written: &str,
        dialect: Dialect,
    ) -> (Result<Arc<Pattern>, String>, usize) {
        let key = (dialect, written.to_owned());
        if let Some(known) = self.0.get(&key) {
            return (known.clone(), 0);
        }
        let mut size = 0;
        let compiled = Pattern::new(written, dialect, &mut size).map(Arc::new);
        self.0.insert(key, compiled.clone());
        let size = SIZES.into_iter().find(|&fitting| size <= fitting).unwrap_or(LARGEST);
        (compiled, 2 * size + 8 * written.len())
    }
}

impl Pattern {
    /// `size` is set to the bytes that were built, even if they came to nothing.
    fn new(written: &str, dialect: Dialect, size: &mut usize) -> Result<Self, String> {
        let translation = match dialect {
            Dialect::Rule => re2::translate(written).map(|text| (text, false, None)),
            _ => javascript::translate(written, dialect == Dialect::Schema)
                .map(|it| (it.text, it.reads_utf16, it.plain_letter.map(Doubt::PlainLetter))),
        };
        let released = match dialect {
            Dialect::Rule => Some(released::in_a_rule(written)),
            _ => released::in_a_schema(written),
        };
        let translation = translation.and_then(|it| Some((regex_syntax::parse(&it.0).ok()?, it)));
        let (hir, (meaning, reads_utf16, doubt), is_as_released) = match (translation, released) {
            // With `\p` or `\A` as a plain letter, a guard would pass what it was written to stop.
            (Some((_, (_, _, Some(Doubt::PlainLetter(letter))))), Some(old))
                if let Ok(hir) = parse(&old) =>
            {
                (hir, (old, false, Some(Doubt::RustEscape(letter))), true)
            }
            (Some((hir, (_, false, doubt))), Some(old)) if released::means(&old, &hir) => {
                (hir, (old, false, doubt), true)
            }
            (Some((hir, new)), _) => (hir, new, false),
            (None, Some(old)) => (parse(&old)?, (old, false, Some(Doubt::Refused)), true),
            (None, None) => return Err("it is not a regular expression".into()),
        };
        let doubt =
            doubt.or_else(|| foreign::find(written, dialect == Dialect::Rule).map(Doubt::Foreign));
        let limit = if dialect == Dialect::Rule { LARGEST } else { LARGEST_IN_A_SCHEMA };
        let mut automaton = |hir| {
            let built = Automaton::new(hir, limit + 64 * written.len());
            *size = built.as_ref().map_or(limit, Automaton::size);
            built.map(|it| Matcher::Automaton(Box::new(it))).ok_or("it is too large")
        };
        let shorter = || search_form(written, &meaning).or_else(|| search_form(&meaning, &meaning));
        let matcher = match written.contains('{').then(shorter).flatten() {
            Some(Search::RepeatedClass(class)) => Matcher::Counted(class),
            Some(Search::Collapsed(shorter)) => automaton(parse(&shorter)?)?,
            None => automaton(hir)?,
        };
        Ok(Self { written: written.into(), meaning, is_as_released, doubt, reads_utf16, matcher })
    }

    /// As it is on the card.
    pub(crate) fn written(&self) -> &str {
        &self.written
    }

    /// What it means, in Rust's syntax. Stored tickets hold digests of this text, so it is the
    /// first release's wherever that means the same.
    pub(crate) fn meaning(&self) -> &str {
        &self.meaning
    }

    /// Whether the first release read it the same way.
    pub(crate) fn is_as_released(&self) -> bool {
        self.is_as_released
    }

    pub(crate) fn doubt(&self) -> Option<Doubt> {
        self.doubt
    }

    /// Whether it matches anywhere in `text`. The caller pays for one reading of the text, and
    /// this takes any further work from `steps_left`.
    pub(crate) fn is_match(
        &self,
        text: &str,
        searches: &mut Searches,
        steps_left: &mut usize,
    ) -> Result<bool, OutOfSteps> {
        let text = if self.reads_utf16 { class::as_utf16(text) } else { Cow::Borrowed(text) };
        match &self.matcher {
            Matcher::Counted(class) => Ok(class.is_match(&text)),
            Matcher::Automaton(automaton) => searches.is_match(automaton, &text, steps_left),
        }
    }

    /// As [`Self::is_match`], for text that is the card's own.
    pub(crate) fn is_match_at_any_cost(&self, text: &str) -> bool {
        self.is_match(text, &mut Searches::default(), &mut { usize::MAX }) == Ok(true)
    }
}

fn parse(text: &str) -> Result<regex_syntax::hir::Hir, String> {
    regex_syntax::parse(text).map_err(|error| {
        let cause = error.to_string();
        cause.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (&self.meaning, self.reads_utf16) == (&other.meaning, other.reads_utf16)
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.meaning.hash(state);
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pattern").field(&self.written).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(written: &str) -> String {
        Patterns::default().compile(written, Dialect::Rule).0.unwrap().meaning().to_owned()
    }

    #[test]
    fn a_pattern_that_means_the_same_keeps_the_text_that_tickets_hold() {
        for (written, released) in [
            (r"^\d{3}-\w+$", r"^[0-9]{3}-[0-9A-Za-z_]+$"),
            (r"(?i)\b(drop|delete)\b", r"(?i)(?-u:\b)(drop|delete)(?-u:\b)"),
            (r"^[\d.]+?(?P<unit>k|kg|\W)?\z", r"^[[0-9].]+?(?P<unit>k|kg|[^0-9A-Za-z_])?\z"),
            (r"(?sm)^a.*[\s\S]\.\/[[:alpha:]]\pL$", r"(?sm)^a.*[\s\S]\.\/[[:alpha:]]\pL$"),
            (r"(?U)a+|[^\x00-\x1f]{2,}?", r"(?U)a+|[^\x00-\x1f]{2,}?"),
            (r"(?x) a \s \d", r"(?x) a \s [0-9]"),
        ] {
            assert_eq!(meaning(written), released);
        }
    }

    #[test]
    fn patterns_that_the_first_release_took_for_one_are_told_apart() {
        assert_eq!(released::in_a_rule(r"[\d]"), "[[0-9]]");
        assert_ne!(meaning(r"[\d]"), meaning("[[0-9]]"));
    }
}
