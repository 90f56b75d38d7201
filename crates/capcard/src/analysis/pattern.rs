//! What a regular expression's form shows.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::checks::pattern::Pattern;

/// Whether it must match at the start of the text, and whether at its end.
pub(crate) fn anchors(pattern: &Pattern) -> Option<(bool, bool)> {
    let hir = regex_syntax::parse(pattern.meaning()).ok()?;
    let found = hir.properties();
    Some((
        found.look_set_prefix().contains(Look::Start),
        found.look_set_suffix().contains(Look::End),
    ))
}

/// Whether it is anchored at both ends, and none of its classes has one of `characters`.
pub(crate) fn excludes(pattern: &Pattern, characters: &str) -> bool {
    fn admits(hir: &Hir, characters: &str) -> bool {
        match hir.kind() {
            HirKind::Class(Class::Unicode(class)) => characters
                .chars()
                .any(|c| class.iter().any(|range| (range.start()..=range.end()).contains(&c))),
            other => other.subs().iter().any(|part| admits(part, characters)),
        }
    }
    anchors(pattern) == Some((true, true))
        && regex_syntax::parse(pattern.meaning()).is_ok_and(|hir| !admits(&hir, characters))
}

/// The text that it matches, if apart from anchors it is plain text.
pub(crate) fn literal(pattern: &Pattern) -> Option<String> {
    let hir = regex_syntax::parse(pattern.meaning()).ok()?;
    let HirKind::Concat(parts) = hir.kind() else { return None };
    let is_plain = |part: &Hir| matches!(part.kind(), HirKind::Literal(_) | HirKind::Look(_));
    parts.iter().all(is_plain).then(|| sample(pattern)).flatten()
}

/// A short text that it is likely to match.
pub(crate) fn sample(pattern: &Pattern) -> Option<String> {
    let mut text = Vec::new();
    write_sample(&regex_syntax::parse(pattern.meaning()).ok()?, &mut text);
    String::from_utf8(text).ok()
}

fn write_sample(hir: &Hir, text: &mut Vec<u8>) {
    const LONGEST: usize = 1_024;
    match hir.kind() {
        _ if text.len() > LONGEST => {}
        HirKind::Literal(literal) => text.extend(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let has =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let mut likely = ['a', '1', 'A'].into_iter().chain(class.iter().map(|it| it.start()));
            text.extend(likely.find(has).map(String::from).unwrap_or_default().bytes());
        }
        HirKind::Repetition(repeated) => {
            let mut once = Vec::new();
            write_sample(&repeated.sub, &mut once);
            text.extend(once.repeat((repeated.min as usize).min(LONGEST)));
        }
        HirKind::Capture(group) => write_sample(&group.sub, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_sample(part, text)),
        HirKind::Alternation(parts) => parts.iter().take(1).for_each(|it| write_sample(it, text)),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}
