//! The small kinds of value that several parts of a card hold.

use std::time::Duration;

use globset::{Glob, GlobBuilder};

use crate::base::text::quoted;
use crate::base::time::parse_duration;
use crate::card::policy::Otherwise;
use crate::syntax::{Node, Problem, Problems, Text};

const LONGEST_PATTERN: usize = 256;

/// A required string that is not blank.
pub(super) fn name(node: &Node, what: &str, key: &str, problems: &mut Problems) -> Option<Text> {
    node.must_have(what, key, problems);
    let name = node.text(key, problems)?;
    if name.value.trim().is_empty() {
        problems.push(node.get(key)?.mismatch(key, "a name"));
    }
    Some(name)
}

pub(super) fn duration(node: &Node, key: &str, problems: &mut Problems) -> Option<Duration> {
    let value = node.get(key)?;
    let duration = value.as_str().and_then(parse_duration).filter(|length| !length.is_zero());
    if duration.is_none() {
        let wanted = "a duration above zero, such as `90s`, `15m`, `24h` or `30d`";
        problems.push(value.mismatch(key, wanted));
    }
    duration
}

/// The `else` of a rule or a budget.
pub(super) fn otherwise(node: &Node, problems: &mut Problems) -> Otherwise {
    let choices = [("deny", Otherwise::Deny), ("ask", Otherwise::Ask), ("warn", Otherwise::Warn)];
    node.choice("else", &choices, problems).unwrap_or(Otherwise::Deny)
}

/// A `reason` of the author's own. Of the built-in ones, only `permitted` may be named.
pub(super) fn reason(
    node: &Node,
    permitted: Option<&str>,
    problems: &mut Problems,
) -> Option<String> {
    let Text { value, span } = node.text("reason", problems)?;
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
    };
    let fault = if !value.starts_with(|c: char| c.is_ascii_lowercase())
        || !value.split('_').all(is_word)
    {
        "is not in snake_case"
    } else if crate::base::reason::BUILT_IN.contains(&value.as_str()) && permitted != Some(&value) {
        "is built in"
    } else {
        return Some(value);
    };
    let message = format!("the `reason` {} {fault}", quoted(&value));
    let problem = Problem::error("invalid-value", span, message);
    problems.push(problem.help("say what is wrong with the call, as in `over_limit`"));
    Some(value)
}

/// The lint codes under `waive`.
pub(super) fn waivers(node: &Node, problems: &mut Problems) -> Vec<Text> {
    let entries = node.entries("waive", problems);
    for (code, why) in entries {
        if why.as_str().is_none_or(|why| why.trim().is_empty()) {
            problems.push(why.mismatch(&code.value, "the reason why this lint does not apply"));
        }
    }
    entries.iter().map(|(code, _)| code.clone()).collect()
}

/// A glob over tools' names, written under `key`.
pub(super) fn name_glob(pattern: &Text, key: &str, problems: &mut Problems) -> Option<Glob> {
    let why = match pattern.value.len() {
        0 => "it is empty".to_owned(),
        1..=LONGEST_PATTERN => {
            match GlobBuilder::new(&pattern.value).backslash_escape(true).build() {
                Ok(glob) => return Some(glob),
                Err(error) => error.kind().to_string(),
            }
        }
        _ => format!("it is longer than {LONGEST_PATTERN} bytes"),
    };
    let message = format!("{} in `{key}` is not valid: {why}", quoted(&pattern.value));
    problems.push(Problem::error("invalid-value", pattern.span, message));
    None
}
