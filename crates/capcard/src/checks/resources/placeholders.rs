//! `${facts.NAME}` in a path pattern or a host, which stands for one of the session's principal facts.
//!
//! A pattern is parsed with a stand-in where the fact goes, and the value replaces the stand-in only
//! afterwards. So no value is ever read as a part of a pattern.

use crate::syntax::Text;

/// Starts a stand-in in a path pattern. It is a noncharacter, which no pattern holds by accident.
pub(crate) const PATH_STAND_IN: char = '\u{fdd0}';

fn in_hex(fact: &str) -> String {
    fact.bytes().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn path_stand_in(fact: &str) -> String {
    format!("{PATH_STAND_IN}{}\u{fdd1}", in_hex(fact))
}

pub(crate) fn host_stand_in(fact: &str) -> String {
    format!("capcard-{}-fact", in_hex(fact))
}

/// `pattern` with a stand-in for each placeholder that names one of `principal`, and those facts.
pub(super) fn with_stand_ins(
    pattern: &str,
    principal: &[Text],
    stand_in: fn(&str) -> String,
) -> (String, Vec<String>) {
    let (mut text, mut facts) = (pattern.to_owned(), Vec::new());
    for Text { value: fact, .. } in principal {
        let placeholder = format!("${{facts.{fact}}}");
        if text.contains(&placeholder) {
            text = text.replace(&placeholder, &stand_in(fact));
            facts.push(fact.clone());
        }
    }
    (text, facts)
}

/// Replaces the stand-ins of `text`, and never one that a value spells.
pub(super) fn fill(
    text: &str,
    values: &[(&str, impl AsRef<str>)],
    stand_in: fn(&str) -> String,
) -> String {
    let Some(((fact, value), others)) = values.split_first() else { return text.to_owned() };
    let between: Vec<_> =
        text.split(&stand_in(fact)).map(|it| fill(it, others, stand_in)).collect();
    between.join(value.as_ref())
}
