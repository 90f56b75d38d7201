use super::*;
use crate::lint::written::bare_characters;

pub(super) const LINT: Code = Code {
    name: "misread-escape",
    severity: Severity::Error,
    summary: "A regular expression has one backslash too few or too many.",
    explanation: "\
        In JSON, and between double quotes in YAML, `\\b` is a backspace, which no text has. In \
        a raw string, and elsewhere in YAML, `\\\\s` is a backslash and an `s`. Either way the \
        pattern does not match what it was written for. The lint shows the pattern as the gate \
        reads it. For a real backslash, write `[\\\\]`, and for a backspace, `\\x08`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"query": {"type": "string"}}, "required": ["query"]},
    "rules": [{"require": "!args.query.matches(r'\bpassword\b')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"query": {"type": "string"}}, "required": ["query"]},
    "rules": [{"require": "!args.query.matches(r'\\bpassword\\b')", "reason": "refused"}]
  }]
}"#;

const BACKSPACE: char = '\u{8}';

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for written in context.written_patterns() {
        let text = written.pattern.written();
        let (what, meant) = if bare_characters(text).iter().any(|&(_, c)| c == BACKSPACE) {
            (r"a backspace where `\b` was meant", text.replace(BACKSPACE, r"\b"))
        } else if is_doubled(text) {
            ("a doubled backslash, which matches a real one", text.replace(r"\\", r"\"))
        } else {
            continue;
        };
        let problem = finding(written.span(context), format!("the pattern {} has {what}", quoted(text)))
            .help(format!("it should reach the gate as {}; JSON and YAML's double quotes take one backslash of each two", quoted(&meant)));
        report.on_either(written.tool, written.offer(problem, &meant));
    }
}

/// Whether two backslashes come before what one would escape, and not before a name in a Windows path.
fn is_doubled(pattern: &str) -> bool {
    let is_for_windows = pattern.split(r":\\").skip(1).any(|rest| {
        rest.strip_prefix(['s', 'd']).is_none_or(|it| it.starts_with(char::is_alphanumeric))
    });
    let is_doubled_at = |at: usize| {
        let (before, rest) = pattern.split_at_checked(at)?;
        let mut after = rest.strip_prefix(r"\\").filter(|_| !before.ends_with('\\'))?.chars();
        let (sign, rest) = (after.next()?, after.as_str());
        let is_in_word = rest.starts_with(char::is_alphanumeric);
        let is_in_class = before.rfind('[') > before.rfind(']');
        Some(match sign {
            's' | 'd' | 'w' | 'S' | 'D' | 'W' => !is_in_word,
            'b' => !is_in_word || before.is_empty() || before.ends_with("(?i)"),
            'p' => rest.starts_with('{'),
            '.' if !is_in_class && !is_for_windows => {
                is_in_word || rest.starts_with(['(', '[']) || rest.starts_with(r"\\.")
            }
            _ => false,
        })
    };
    pattern.match_indices('\\').any(|(at, _)| is_doubled_at(at) == Some(true))
}
