//! A list of path patterns, compiled.

use std::borrow::Cow;
use std::collections::HashMap;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use icu_normalizer::ComposingNormalizerBorrowed;
use regex::{RegexSet, RegexSetBuilder};

use super::glob::{Fault, Glob, Sense, Token, tokens};
use super::placeholders::{PATH_STAND_IN, fill, path_stand_in, with_stand_ins};
use crate::base::text::quoted;
use crate::syntax::{Problem, Problems, Span, Text};

/// Braces multiply a list's text; past this it would take seconds and gigabytes to compile.
const MOST_EXPANDED_BYTES: usize = 1 << 20;

/// The most that a list's regular expressions may take. A deny's hold each class twice.
const MOST_ALLOW_REGEX_BYTES: usize = 10 << 20;
const MOST_DENY_REGEX_BYTES: usize = 20 << 20;

#[derive(Debug)]
pub(crate) struct PathList {
    pub(crate) key: Span,
    /// As written.
    pub(crate) patterns: Vec<Text>,
    /// Each alternative, with the position of its pattern.
    pub(crate) globs: Vec<(Glob, usize)>,
    pub(crate) sense: Sense,
    /// The principal facts that it names. Until it is [filled](Self::filled), its globs hold stand-ins.
    pub(crate) facts: Vec<String>,
    matcher: Matcher,
}

/// Each `usize` is the position of a pattern.
#[derive(Debug, Default)]
struct Matcher {
    root: Option<usize>,
    plain: GlobSet,
    plain_patterns: Vec<usize>,
    /// `?` and `[…]`, which a `GlobSet` would match against one byte of a character.
    by_character: Option<RegexSet>,
    by_character_patterns: Vec<usize>,
    /// The folders at or above the fixed part of an anchored deny, folded.
    folders: HashMap<String, usize>,
}

impl PathList {
    pub(super) fn new(
        key: Span,
        patterns: Vec<Text>,
        sense: Sense,
        principal: &[Text],
        problems: &mut Problems,
    ) -> Self {
        let (mut globs, mut facts) = (Vec::new(), Vec::new());
        let mut bytes = 0;
        for (at, pattern) in patterns.iter().enumerate() {
            let (text, named) = with_stand_ins(&pattern.value, principal, path_stand_in);
            facts.extend(named);
            match Glob::parse(&text, sense).and_then(without_stand_in_in_class) {
                Ok(alternatives) => {
                    let parts = alternatives.iter().flat_map(|glob| &glob.parts);
                    bytes += alternatives.len() + parts.map(|part| part.len() + 1).sum::<usize>();
                    globs.extend(alternatives.into_iter().map(|glob| (glob, at)));
                }
                Err(Fault(fault, help)) => {
                    let message = format!("the pattern {} {fault}", quoted(&pattern.value));
                    problems
                        .push(Problem::error("invalid-pattern", pattern.span, message).help(help));
                }
            }
            if bytes > MOST_EXPANDED_BYTES {
                break;
            }
        }
        let matcher = (bytes <= MOST_EXPANDED_BYTES).then(|| Matcher::new(&globs, sense)).flatten();
        if matcher.is_none() {
            let problem = Problem::error("too-large", key, "this list is too large to compile");
            problems.push(problem.help("use fewer patterns, with wildcards"));
        }
        facts.sort_unstable();
        facts.dedup();
        Self { key, patterns, globs, sense, facts, matcher: matcher.unwrap_or_default() }
    }

    /// With these facts' values in place of their stand-ins; `None` if that is too large.
    pub(super) fn filled(&self, values: &[(&str, &str)]) -> Option<Self> {
        let literal =
            |value: &str| value.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]");
        let values: Vec<_> = values.iter().map(|&(fact, value)| (fact, literal(value))).collect();
        let (mut globs, mut bytes) = (self.globs.clone(), 0);
        for part in globs.iter_mut().flat_map(|(glob, _)| &mut glob.parts) {
            *part = fill(part, &values, path_stand_in);
            bytes += part.len();
            if bytes > MOST_EXPANDED_BYTES {
                return None;
            }
        }
        let matcher = Matcher::new(&globs, self.sense)?;
        Some(Self { patterns: self.patterns.clone(), globs, facts: Vec::new(), matcher, ..*self })
    }

    /// Whether a pattern matches `name`: a normalised path, relative to the root, which is `""`.
    pub(crate) fn matches(&self, name: &str) -> bool {
        match self.sense {
            Sense::Allow => self.matcher.matches(name),
            Sense::Deny => self.first_match(name).is_some(),
        }
    }

    /// The first pattern that matches `name`.
    pub(crate) fn first_match(&self, name: &str) -> Option<&Text> {
        let first = match self.sense {
            Sense::Allow => self.matcher.first(name),
            Sense::Deny if name.is_ascii() => self.matcher.first(&fold(name)),
            Sense::Deny => FOLDS.iter().filter_map(|fold| self.matcher.first(&fold(name))).min(),
        };
        self.patterns.get(first?)
    }

    /// The first anchored deny whose fixed part is the folder `name`, or lies below it.
    pub(crate) fn first_below(&self, name: &str) -> Option<&Text> {
        self.patterns.get(*self.matcher.folders.get(&*fold(name))?)
    }
}

fn without_stand_in_in_class(globs: Vec<Glob>) -> Result<Vec<Glob>, Fault> {
    let parts = globs.iter().flat_map(|glob| &glob.parts).filter(|it| it.contains(PATH_STAND_IN));
    let mut tokens = parts.flat_map(|part| tokens(part).unwrap_or_default());
    if tokens.any(|token| matches!(token, Token::Class(class) if class.contains(PATH_STAND_IN))) {
        return Err(Fault(
            "has a fact inside `[…]`",
            "a fact is matched literally; remove the brackets",
        ));
    }
    Ok(globs)
}

impl Matcher {
    /// `None` if the patterns are too large to compile.
    fn new(globs: &[(Glob, usize)], sense: Sense) -> Option<Self> {
        let is_deny = sense == Sense::Deny;
        let spellings: &[Spelling] = if is_deny { &FOLDS } else { &[|text| text.into()] };
        let mut matcher = Self::default();
        let (mut plain, mut regexes) = (GlobSetBuilder::new(), Vec::new());
        for &(ref glob, at) in globs {
            let is_tree = glob.is_tree || is_deny;
            let is_floating = is_deny && !glob.is_anchored;
            if is_deny && glob.is_anchored {
                matcher.add_folders(glob, at);
            }
            let mut texts = Vec::new();
            if glob.parts.is_empty() {
                matcher.root.get_or_insert(at);
                texts.extend(is_tree.then(|| "**".to_owned()));
            } else if glob.is_plain() {
                let lead = if is_floating { "**/" } else { "" };
                let text = format!("{lead}{}", glob.parts.join("/"));
                let text = text.replace('{', r"\{").replace('}', r"\}");
                texts.extend(spellings.iter().map(|spell| spell(&text).into_owned()));
                texts.dedup();
                if is_tree {
                    texts.extend(texts.clone().into_iter().map(|text| text + "/**"));
                }
            } else {
                let lead = if is_floating { "(?:^|/)" } else { "^" };
                let end = if is_tree { "(?:$|/)" } else { "$" };
                let spelt =
                    spellings.iter().map(|spell| glob.regex(sense, |text| spell(text).into()));
                let mut spelt: Vec<_> = spelt.collect();
                spelt.dedup();
                regexes.push(format!("{lead}(?:{}){end}", spelt.join("|")));
                matcher.by_character_patterns.push(at);
            }
            for text in texts {
                let mut glob = GlobBuilder::new(&text);
                plain.add(glob.literal_separator(true).backslash_escape(true).build().ok()?);
                matcher.plain_patterns.push(at);
            }
        }
        matcher.plain = plain.build().ok()?;
        if !regexes.is_empty() {
            let most = if is_deny { MOST_DENY_REGEX_BYTES } else { MOST_ALLOW_REGEX_BYTES };
            let set =
                RegexSetBuilder::new(regexes).case_insensitive(is_deny).size_limit(most).build();
            matcher.by_character = Some(set.ok()?);
        }
        Some(matcher)
    }

    fn add_folders(&mut self, glob: &Glob, at: usize) {
        let mut folder = String::new();
        self.folders.entry(String::new()).or_insert(at);
        for part in glob.fixed() {
            folder.extend([if folder.is_empty() { "" } else { "/" }, &fold(&part)]);
            self.folders.entry(folder.clone()).or_insert(at);
        }
    }

    fn matches(&self, name: &str) -> bool {
        if name.is_empty() {
            return self.root.is_some();
        }
        self.plain.is_match(name)
            || self.by_character.as_ref().is_some_and(|set| set.is_match(name))
    }

    fn first(&self, name: &str) -> Option<usize> {
        if !self.matches(name) {
            return None;
        }
        if name.is_empty() {
            return self.root;
        }
        let plain = self.plain.matches(name).into_iter().map(|at| self.plain_patterns.get(at));
        let others = self.by_character.iter().flat_map(|set| set.matches(name));
        plain.chain(others.map(|at| self.by_character_patterns.get(at))).flatten().min().copied()
    }
}

type Spelling = fn(&str) -> Cow<'_, str>;

/// A deny matches under either: `fold` equates more names, but changes what `?` counts.
const FOLDS: [Spelling; 2] = [fold_each_character, fold];

/// One spelling for all the names that a file system may take for the same: `STRASSE` and
/// `straße`, or `é` as one character and as two.
fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        let has_capitals = text.bytes().any(|byte| byte.is_ascii_uppercase());
        return if has_capitals { text.to_ascii_lowercase().into() } else { text.into() };
    }
    let nfc = ComposingNormalizerBorrowed::new_nfc();
    let composed = nfc.normalize(text);
    let capitals = composed.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    nfc.normalize_iter(capitals.flat_map(char::to_lowercase)).collect()
}

/// Folds case one character for one.
fn fold_each_character(text: &str) -> Cow<'_, str> {
    fn only(mut chars: impl Iterator<Item = char>, otherwise: char) -> char {
        chars.next().filter(|_| chars.next().is_none()).unwrap_or(otherwise)
    }
    let capitals = text.chars().map(|c| only(c.to_uppercase(), c));
    capitals.map(|c| only(c.to_lowercase(), c)).collect()
}
