//! The syntax of path patterns.

use std::collections::HashSet;
use std::fmt::Write as _;

/// The most alternatives that one pattern's braces may stand for.
const MOST_ALTERNATIVES: usize = 1024;
const MOST_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sense {
    Allow,
    /// Ignores case, covers all below a match, and matches at any depth unless anchored. Its
    /// brackets and braces also stand for themselves, since folders have names such as `[tenant]`.
    Deny,
}

/// One alternative of a pattern, normalised.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Glob {
    /// Its components, less a final `**`. None at all is the root.
    pub(crate) parts: Vec<String>,
    /// It ends in `/` or `/**`: the folder and all below it.
    pub(crate) is_tree: bool,
    /// It has a `/` other than a final one, so as a deny it does not match at any depth.
    pub(crate) is_anchored: bool,
}

/// What is wrong with a pattern, and how to put it right.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fault(pub(super) &'static str, pub(super) &'static str);

const UNCLOSED_CLASS: Fault =
    Fault("has a `[` that is not closed", "write `[[]` for the sign itself");

impl Glob {
    /// The alternatives that `pattern` stands for.
    pub(crate) fn parse(pattern: &str, sense: Sense) -> Result<Vec<Self>, Fault> {
        if pattern.len() > MOST_BYTES {
            return Err(Fault("is longer than any path", "a path is at most 4096 bytes"));
        }
        if pattern.contains('\\') {
            let help = "separate folders with `/`; write `[*]` for a sign such as `*` itself";
            return Err(Fault("has a backslash", help));
        }
        if pattern.contains(char::is_control) {
            return Err(Fault("has a control character", "no path may have one"));
        }
        let alternatives = expand(pattern)?;
        let mut globs =
            alternatives.iter().map(|it| Self::new(it)).collect::<Result<Vec<_>, _>>()?;
        if sense == Sense::Deny && pattern.contains('{') {
            let mut known: HashSet<_> = alternatives.into_iter().collect();
            for braces in [Braces::WithoutComma, Braces::All] {
                let mut spelt = expand(&escape_braces(pattern, braces)?)?;
                spelt.retain(|text| known.insert(text.clone()));
                // A reading that is no pattern, such as that of `{**}`, adds nothing.
                globs.extend(spelt.iter().filter_map(|text| Self::new(text).ok()));
            }
        }
        Ok(globs)
    }

    fn new(text: &str) -> Result<Self, Fault> {
        let relative = "patterns are relative to the root, as in `src/**`";
        match text.chars().next() {
            None => return Err(Fault("is empty", "`**` is every path, and `.` is the root")),
            Some('/') => return Err(Fault("starts with `/`", relative)),
            Some('~') => return Err(Fault("starts with `~`", relative)),
            Some('!') => {
                let help = "patterns cannot be negated: `pathDeny` makes exceptions to `pathAllow`";
                return Err(Fault("starts with `!`", help));
            }
            Some(_) => {}
        }
        let mut parts: Vec<&str> = text.split('/').filter(|p| !matches!(*p, "" | ".")).collect();
        for &part in &parts {
            if part == ".." {
                return Err(Fault("has `..`", relative));
            }
            let tokens = tokens(part)?;
            if part != "**" && tokens.array_windows().any(|pair| *pair == [Token::Star; 2]) {
                let help = "`**` stands alone between slashes, as in `**/*.md`";
                return Err(Fault("has `**` inside a name", help));
            }
        }
        let is_anchored = parts.len() > 1;
        parts.dedup_by(|a, b| *a == "**" && *b == "**");
        let is_tree = parts.pop_if(|last| *last == "**").is_some() || text.ends_with('/');
        Ok(Self { parts: parts.into_iter().map(String::from).collect(), is_tree, is_anchored })
    }

    /// The names that its leading components spell, up to the first with a `*` or a `?`.
    pub(crate) fn fixed(&self) -> impl Iterator<Item = String> {
        let spelling = |token| match token {
            Token::Literal(text) => Some(text.to_owned()),
            Token::Class(sign @ ("[" | "]" | "{" | "}" | "*" | "?" | "," | " ")) => {
                Some(sign.into())
            }
            Token::Class(class) => Some(format!("[{class}]")),
            Token::Star | Token::One => None,
        };
        self.parts
            .iter()
            .map_while(move |part| tokens(part).ok()?.into_iter().map(spelling).collect())
    }

    /// Whether its only wildcards are stars, which match alike by byte and by character.
    pub(super) fn is_plain(&self) -> bool {
        !self.parts.iter().any(|part| part.contains(['?', '[']))
    }

    /// A regular expression for its components, with each run of literal text put through `spell`.
    pub(super) fn regex(&self, sense: Sense, spell: impl Fn(&str) -> String) -> String {
        let mut regex = String::new();
        let mut separator = "";
        for part in &self.parts {
            regex.push_str(std::mem::replace(&mut separator, "/"));
            if part == "**" {
                regex.push_str("(?:[^/]+/)*");
                separator = "";
                continue;
            }
            for token in tokens(part).unwrap_or_default() {
                match token {
                    Token::Literal(text) => regex.push_str(&regex::escape(&spell(text))),
                    Token::Star => regex.push_str("[^/]*"),
                    Token::One => regex.push_str("[^/]"),
                    Token::Class(class) => {
                        let members = class_regex(class).unwrap_or_default();
                        regex.push_str(&match sense {
                            Sense::Allow => members,
                            Sense::Deny => {
                                format!(r"(?:{members}|\[{}\])", regex::escape(&spell(class)))
                            }
                        });
                    }
                }
            }
        }
        regex
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    Literal(&'a str),
    Star,
    One,
    /// What is between the brackets.
    Class(&'a str),
}

pub(crate) fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>, Fault> {
    let mut tokens = Vec::new();
    while !rest.is_empty() {
        let (token, after) = if let Some(after) = rest.strip_prefix('*') {
            (Token::Star, after)
        } else if let Some(after) = rest.strip_prefix('?') {
            (Token::One, after)
        } else if let Some(after) = rest.strip_prefix('[') {
            let (class, after) = split_class(after)?;
            class_regex(class)?;
            (Token::Class(class), after)
        } else {
            let (text, after) = rest.split_at(rest.find(['*', '?', '[']).unwrap_or(rest.len()));
            (Token::Literal(text), after)
        };
        tokens.push(token);
        rest = after;
    }
    Ok(tokens)
}

/// Splits the text after a `[` into the class and what follows its `]`.
fn split_class(text: &str) -> Result<(&str, &str), Fault> {
    // A `]` that comes first is a member.
    let first = usize::from(text.starts_with(['!', '^']));
    let (end, _) = text.match_indices(']').find(|&(at, _)| at > first).ok_or(UNCLOSED_CLASS)?;
    let (class, after) = text.split_at(end);
    if class.contains('/') {
        return Err(UNCLOSED_CLASS);
    }
    Ok((class, after.strip_prefix(']').unwrap_or(after)))
}

fn class_regex(class: &str) -> Result<String, Fault> {
    if class.contains("[:") {
        return Err(Fault("has a named class", "list the characters, as in `[0-9a-f]`"));
    }
    let (is_negated, ranges) = class_ranges(class);
    let mut regex = String::from(if is_negated { "[[^" } else { "[[" });
    for (low, high) in ranges {
        if high < low {
            let help = "write it as in `[a-z]`, or `[[]user-id]` for the name `[user-id]`";
            return Err(Fault("has a range that runs backwards", help));
        }
        let _ = write!(regex, r"\x{{{:x}}}-\x{{{:x}}}", u32::from(low), u32::from(high));
    }
    Ok(regex + "]&&[^/]]")
}

/// Whether a class is negated, and the ranges that it lists.
pub(crate) fn class_ranges(class: &str) -> (bool, Vec<(char, char)>) {
    let negated = class.strip_prefix(['!', '^']);
    let members: Vec<char> = negated.unwrap_or(class).chars().collect();
    let (mut ranges, mut rest) = (Vec::new(), members.as_slice());
    loop {
        let range;
        (range, rest) = match rest {
            [low, '-', high, rest @ ..] => ((*low, *high), rest),
            [only, rest @ ..] => ((*only, *only), rest),
            [] => return (negated.is_some(), ranges),
        };
        ranges.push(range);
    }
}

/// Which braces are read as part of a name.
#[derive(Clone, Copy, PartialEq)]
enum Braces {
    /// Those that a shell leaves alone, as in `{name}.{js,ts}`.
    WithoutComma,
    /// Also lists, except in a name with a wildcard, such as `*.{js,ts}`, which spells nothing.
    All,
}

/// Puts a backslash, which no card's pattern has, before these braces and their commas.
fn escape_braces(pattern: &str, braces: Braces) -> Result<String, Fault> {
    // For each open group: where its `{` and its commas are.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut escaped = HashSet::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let at = pattern.len() - chars.as_str().len() - c.len_utf8();
        match c {
            '[' => chars = split_class(chars.as_str())?.1.chars(),
            '{' => open.push(vec![at]),
            ',' => {
                if let Some(signs) = open.last_mut() {
                    signs.push(at);
                }
            }
            '}' => {
                let signs = open.pop().unwrap_or_default();
                let (before, after) = pattern.split_at(at);
                let name_start = before.rfind('/').map_or(0, |slash| slash + 1);
                let name_end = at + after.find('/').unwrap_or(after.len());
                let name = pattern.get(name_start..name_end).unwrap_or_default();
                let is_in_name = signs.first().is_some_and(|&first| first >= name_start);
                let is_spelt =
                    signs.len() == 1 || braces == Braces::All && !name.contains(['*', '?']);
                if is_in_name && is_spelt {
                    escaped.extend(signs.into_iter().chain([at]));
                }
            }
            _ => {}
        }
    }
    let chars = pattern.char_indices();
    Ok(chars
        .flat_map(|(at, c)| escaped.contains(&at).then_some('\\').into_iter().chain([c]))
        .collect())
}

/// Multiplies out the braces.
fn expand(pattern: &str) -> Result<Vec<String>, Fault> {
    /// An open `{`: the text before it, and its finished alternatives.
    struct Group {
        before: Vec<String>,
        alternatives: Vec<String>,
    }
    let too_many = Fault("stands for more than 1024 alternatives", "split it, or use a wildcard");
    let mut open: Vec<Group> = Vec::new();
    let mut current = vec![String::new()];
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let restart = |current: &mut Vec<String>| std::mem::replace(current, vec![String::new()]);
        match (c, open.last_mut()) {
            ('{', _) => {
                open.push(Group { before: restart(&mut current), alternatives: Vec::new() })
            }
            (',' | '}', Some(group)) => {
                if current.iter().any(|text| text.trim() != text) {
                    let help = "write `{a,b}`, or `[ ]` for a space that is part of the name";
                    return Err(Fault("has a space at the edge of an alternative", help));
                }
                group.alternatives.extend(restart(&mut current));
                if group.before.len() * group.alternatives.len() > MOST_ALTERNATIVES {
                    return Err(too_many);
                }
                if let Some(Group { before, alternatives }) = open.pop_if(|_| c == '}') {
                    let join = |lead| alternatives.iter().map(move |end| format!("{lead}{end}"));
                    current = before.iter().flat_map(join).collect();
                }
            }
            ('}', None) => {
                return Err(Fault("has a `}` with no `{`", "write `[}]` for the sign itself"));
            }
            ('[', _) => {
                let (class, after) = split_class(chars.as_str())?;
                current.iter_mut().for_each(|text| text.extend(["[", class, "]"]));
                chars = after.chars();
            }
            ('\\', _) => {
                let sign = chars.next();
                current.iter_mut().for_each(|text| text.extend(sign));
            }
            _ => current.iter_mut().for_each(|text| text.push(c)),
        }
    }
    if !open.is_empty() {
        return Err(Fault("has a `{` that is not closed", "write `[{]` for the sign itself"));
    }
    Ok(current)
}
