use super::*;
use crate::analysis::Term;
use crate::base::json::Kinds;
use crate::checks::expr::Function;

pub(super) const LINT: Code = Code {
    name: "literal-wildcard",
    severity: Severity::Error,
    summary: "A glob, a regular expression or a `LIKE` pattern is compared as plain text.",
    explanation: "\
        `startsWith`, `endsWith`, `contains`, `==` and `in` take their text as it is, so \
        `endsWith('*@shop.test')` is true only of text with a real star in it. Leave the \
        wildcard out, or use `matches`. The lint passes a sign on its own, text with spaces, a \
        scope such as `s3:*`, a member of the value's `enum`, and a value that is named like a \
        pattern.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"author": {"type": "string"}}, "required": ["author"]},
    "rules": [{"require": "args.author.endsWith('*@shop.test')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"author": {"type": "string"}}, "required": ["author"]},
    "rules": [{"require": "args.author.endsWith('@shop.test')", "reason": "refused"}]
  }]
}"#;

/// Values that hold wildcards themselves.
const PATTERNS: &str = "pattern patterns glob globs regex filter query selector command cmd sql cron schedule \
    scope scopes action actions permission permissions resource resources accept version range formula \
    index indexes indices symbol symbols ticker tickers certificate cert san";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        for (part, term, inner) in analysed.parts() {
            let (is_search, tests) = match (term, inner) {
                (
                    Term::Call(Function::StartsWith | Function::EndsWith | Function::Contains),
                    &[text, sought],
                ) => (
                    true,
                    analysed.constants(part, sought).into_iter().map(|it| (text, it)).collect(),
                ),
                _ => (false, analysed.equalities(part)),
            };
            for (subject, constant) in tests {
                let Some(text) = analysed.terms.text(constant) else { continue };
                let like = is_like_pattern(term, text).then_some("SQL's `LIKE`");
                let Some(syntax) = syntax(text, is_search).or(like) else { continue };
                let subject = analysed.subject(&context.facts, part, subject);
                let choices = subject.place.and_then(|it| it.choices(Kinds::STRING));
                let may_hold_it = subject.name.ends_in(PATTERNS) && !is_at_open_end(term, text);
                if may_hold_it || choices.is_some_and(|it| it.iter().any(|it| it == text)) {
                    continue;
                }
                let message =
                    format!("{} is compared as plain text, not as {syntax}", quoted(text));
                let mut problem = analysed
                    .finding_at(text, message)
                    .help("give only the fixed text, or use `matches`");
                let fixed = text
                    .trim_end_matches(".*")
                    .trim_start_matches(".*")
                    .trim_matches(|c| "*^$".contains(c) || c == '%' && like.is_some());
                if is_search && self::syntax(fixed, true).is_none() {
                    problem = analysed.offer(problem, text, fixed);
                }
                report.on_either(analysed.owner, problem);
            }
        }
    }
}

/// Whether a star stands where the function already takes any text.
fn is_at_open_end(term: &Term, text: &str) -> bool {
    match term {
        Term::Call(Function::StartsWith) => text.ends_with('*'),
        Term::Call(Function::EndsWith) => text.starts_with('*'),
        _ => false,
    }
}

/// Whether a `%` stands where `LIKE` would have it, and is no percentage, escape or variable.
fn is_like_pattern(term: &Term, text: &str) -> bool {
    let is_word = |it: &str| it.contains(char::is_alphabetic) && !it.contains(['%', ' ']);
    let is_escape = |it: &str| it.len() < 2 || it.chars().take(2).all(|c| c.is_ascii_hexdigit());
    let (rest, start) = (text.strip_prefix('%'), text.strip_suffix('%'));
    match term {
        Term::Call(Function::StartsWith) => {
            start.is_some_and(|it| is_word(it) && !it.ends_with(|c: char| c.is_ascii_digit()))
        }
        Term::Call(Function::EndsWith) => rest.is_some_and(|it| is_word(it) && !is_escape(it)),
        Term::Call(Function::Contains) => (rest.and_then(|it| it.strip_suffix('%')))
            .is_some_and(|it| is_word(it) && !is_escape(it) && it.contains(char::is_lowercase)),
        _ => rest.is_some_and(|it| is_word(it) && it.starts_with(['@', '.'])),
    }
}

fn syntax(text: &str, is_search: bool) -> Option<&'static str> {
    if !text.contains(char::is_alphanumeric) || text.contains(char::is_whitespace) {
        return None;
    }
    let has = |signs: &[&str]| signs.iter().any(|it| text.contains(it));
    let is_anchored =
        text.strip_prefix('^').is_some_and(|it| !it.starts_with(|c: char| c.is_ascii_digit()))
            || text.strip_suffix('$').is_some_and(|it| it.contains(['.', '@']));
    let is_choice = is_search
        && text.contains('|')
        && !text.ends_with("sh")
        && text.split('|').all(|it| it.contains(char::is_alphabetic));
    let has_escaped_dot = text.split(r"\.").skip(1).any(|it| it.starts_with(char::is_alphabetic))
        && text.contains('@');
    if is_anchored
        || is_choice
        || has_escaped_dot
        || has(&["(?i)", "[a-z", "[A-Z", "[0-9", r"\d+", r"\w+", r"\s+", ".+@", ".*@"])
    {
        return Some("a regular expression");
    }
    let is_own_star =
        has(&[":*", "(*)", "*/*", "=*", "/*!"]) || (text.starts_with("**") && text.ends_with("**"));
    (text.contains('*') && !is_own_star).then_some("a glob")
}
