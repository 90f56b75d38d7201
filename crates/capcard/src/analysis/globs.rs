//! Whether one path pattern matches all that another does.

use crate::checks::resources::{Glob, PATH_STAND_IN, Sense, Token, class_ranges, tokens};

/// One component of a pattern.
#[derive(Debug)]
enum Part<'g> {
    /// `**`
    Folders,
    Name(&'g str, Vec<Piece<'g>>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Piece<'g> {
    Char(char),
    Star,
    One,
    Class(&'g str),
    /// In a deny: one character of the class, or the class as it is written, brackets included.
    ClassOrItself(&'g str),
    /// A principal fact, by its stand-in: some text of one character or more, the same everywhere.
    Fact(&'g str),
}

/// The paths that one alternative of a pattern matches.
#[derive(Debug)]
pub(crate) struct PathSet<'g> {
    parts: Vec<Part<'g>>,
    sense: Sense,
}

impl<'g> PathSet<'g> {
    pub(crate) fn new(glob: &'g Glob, sense: Sense) -> Self {
        let is_deny = sense == Sense::Deny;
        let mut parts = Vec::from_iter((is_deny && !glob.is_anchored).then_some(Part::Folders));
        parts.extend(glob.parts.iter().map(|part| match part.as_str() {
            "**" => Part::Folders,
            name => Part::Name(name, pieces(name, sense)),
        }));
        parts.extend((is_deny || glob.is_tree).then_some(Part::Folders));
        Self { parts, sense }
    }

    /// Whether it is proven to match every path that `inner` does.
    pub(crate) fn covers(&self, inner: &Self) -> bool {
        let ignores_case = self.sense == Sense::Deny;
        let covers_part = |outer: &Part<'_>, part: &Part<'_>| match (outer, part) {
            (Part::Name("*", _), Part::Name(..)) => true,
            // A deny also matches other spellings, which its characters do not show.
            (Part::Name(a, _), Part::Name(b, _)) if inner.sense == Sense::Deny && !b.is_ascii() => {
                ignores_case && a == b
            }
            (Part::Name(_, outer), Part::Name(_, pieces)) => {
                let covers = |a: &Piece<'_>, b: &Piece<'_>| covers_piece(*a, *b, ignores_case);
                (ignores_case || inner.sense == Sense::Allow)
                    && subsumes(outer, pieces, |piece| *piece == Piece::Star, covers)
            }
            _ => false,
        };
        subsumes(&self.parts, &inner.parts, |part| matches!(part, Part::Folders), covers_part)
    }

    /// Whether it is proven that no path of either is a path of the other, or a folder above one.
    pub(crate) fn is_apart_from(&self, other: &Self) -> bool {
        let fixed = |part: &Part<'g>| match *part {
            Part::Name(name, _) if name.is_ascii() && !name.contains(['*', '?', '[']) => Some(name),
            _ => None,
        };
        let mut pairs = self.parts.iter().map_while(fixed).zip(other.parts.iter().map_while(fixed));
        pairs.any(|(a, b)| !a.eq_ignore_ascii_case(b))
    }
}

/// A path that a pattern is likely to match. With `is_deep`, each `**` stands for something.
pub(crate) fn sample(glob: &Glob, is_deep: bool) -> String {
    let name = |part: &String| -> String {
        let chars = pieces(part, Sense::Allow).into_iter().map(|piece| match piece {
            Piece::Char(c) => c,
            Piece::Class(class) | Piece::ClassOrItself(class) => (('a'..='z').chain('!'..='~'))
                .chain(class.chars())
                .find(|&c| is_in_class(class, c))
                .unwrap_or('x'),
            Piece::Star | Piece::One | Piece::Fact(_) => 'x',
        });
        if part == "**" { "x".into() } else { chars.collect() }
    };
    let parts = glob.parts.iter().filter(|part| is_deep || *part != "**").map(name);
    let parts: Vec<_> = parts.chain((is_deep && glob.is_tree).then(|| "x".into())).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}

/// Whether one glob of `denied` matches every name that another does.
pub(crate) fn covers_names(outer: &str, inner: &str) -> bool {
    let is_simple = |glob: &str| !glob.contains(['?', '[', '{', '\\', '/']);
    outer == inner
        || (is_simple(outer)
            && is_simple(inner)
            && subsumes(outer.as_bytes(), inner.as_bytes(), |byte| *byte == b'*', |a, b| a == b))
}

fn pieces(name: &str, sense: Sense) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for token in tokens(name).unwrap_or_default() {
        match token {
            Token::Literal(text) => push_literal(text, &mut pieces),
            Token::Star => pieces.push(Piece::Star),
            Token::One => pieces.push(Piece::One),
            Token::Class(class) if sense == Sense::Deny => pieces.push(Piece::ClassOrItself(class)),
            Token::Class(class) => pieces.push(Piece::Class(class)),
        }
    }
    pieces
}

fn push_literal<'g>(text: &'g str, pieces: &mut Vec<Piece<'g>>) {
    let mut runs = text.split(PATH_STAND_IN);
    pieces.extend(runs.next().unwrap_or_default().chars().map(Piece::Char));
    for run in runs {
        // A stand-in is the fact's name in hexadecimal, between two noncharacters.
        let (fact, rest) = run.split_once(|c: char| !c.is_ascii_hexdigit()).unwrap_or((run, ""));
        pieces.push(Piece::Fact(fact));
        pieces.extend(rest.chars().map(Piece::Char));
    }
}

fn is_in_class(class: &str, c: char) -> bool {
    let (is_negated, ranges) = class_ranges(class);
    ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != is_negated
}

fn covers_piece(outer: Piece<'_>, inner: Piece<'_>, ignores_case: bool) -> bool {
    match (outer, inner) {
        (_, Piece::Star) => false,
        (_, Piece::ClassOrItself(_) | Piece::Fact(_)) => outer == inner,
        (Piece::ClassOrItself(class), _) => covers_piece(Piece::Class(class), inner, ignores_case),
        (Piece::One, _) => true,
        (Piece::Char(a), Piece::Char(b)) => a == b || (ignores_case && a.eq_ignore_ascii_case(&b)),
        // With case ignored, a negated class leaves out more than it lists.
        (Piece::Class(class), _) if ignores_case && class_ranges(class).0 => {
            inner == outer && !class.chars().any(char::is_alphabetic)
        }
        (Piece::Class(class), Piece::Char(c)) => is_in_class(class, c),
        (Piece::Class(a), Piece::Class(b)) => {
            let holds = |wide: &[(char, char)], narrow: &[(char, char)]| {
                narrow.iter().all(|n| wide.iter().any(|w| w.0 <= n.0 && n.1 <= w.1))
            };
            match (class_ranges(a), class_ranges(b)) {
                ((false, a), (false, b)) => holds(&a, &b),
                ((true, a), (true, b)) => holds(&b, &a),
                _ => false,
            }
        }
        _ => false,
    }
}

/// Matches `inner` as if it were text: a run in `outer` takes any number of its items.
fn subsumes<T>(
    outer: &[T],
    inner: &[T],
    is_run: impl Fn(&T) -> bool,
    covers: impl Fn(&T, &T) -> bool,
) -> bool {
    let (mut at, mut taken, mut retry) = (0, 0, None);
    while let Some(item) = inner.get(taken) {
        match (outer.get(at), retry) {
            (Some(run), _) if is_run(run) => (at, retry) = (at + 1, Some((at + 1, taken + 1))),
            (Some(one), _) if covers(one, item) => (at, taken) = (at + 1, taken + 1),
            (_, Some((after, from))) => (at, taken, retry) = (after, from, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    outer.iter().skip(at).all(is_run)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::PathSet;
    use crate::Card;
    use crate::checks::resources::PathList;

    fn sets(list: &PathList) -> Vec<PathSet<'_>> {
        list.globs.iter().map(|(glob, _)| PathSet::new(glob, list.sense)).collect()
    }

    #[test]
    fn a_pattern_said_to_cover_another_matches_all_that_it_does() {
        let patterns =
            "[ab]/c [a-c]/c ?/c */c [ab] [[]ab]/c {a}/c [{]a[}]/c a/c {a,b}/c [!x]/c ?*/c";
        let paths = "a a/c b/c c/c A/c x/c [ab] [ab]/c [AB]/c [a-c]/c {a}/c {a,b}/c [!x]/c a/c/d";
        let cards = Vec::from_iter(patterns.split(' ').map(|it| {
            let tools = json!([{"name": "t", "args": ["path"]}]);
            let card = json!({"name": "c", "pathAllow": [it], "pathDeny": [it], "tools": tools});
            Card::parse(&card.to_string()).unwrap()
        }));
        let lists = cards.iter().map(|card| &card.0.files[0].lists);
        let lists = lists.flat_map(|it| it.path_allow.iter().chain(&it.path_deny));
        let mut narrowed = 0;
        for outer in lists.clone() {
            let is_covered = |inner: &&PathList| {
                sets(inner).iter().all(|set| sets(outer).iter().any(|wide| wide.covers(set)))
            };
            for inner in lists.clone().filter(is_covered) {
                let lost =
                    paths.split(' ').find(|path| inner.matches(path) && !outer.matches(path));
                assert_eq!(lost, None, "{:?} and {:?}", outer.globs, inner.globs);
                narrowed +=
                    usize::from(paths.split(' ').any(|it| outer.matches(it) != inner.matches(it)));
            }
        }
        assert!(narrowed >= 40, "too little was tested: {narrowed} pairs");
    }
}
