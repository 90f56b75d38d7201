use super::*;
use crate::analysis::{Term, Terms, pattern};
use crate::checks::pattern::Pattern;
use crate::syntax::{Edit, Problem, Span};

pub(super) const LINT: Code = Code {
    name: "unanchored-pattern",
    severity: Severity::Warning,
    summary: "A pattern that a value must match can match just a part of it.",
    explanation: "\
        Both `pattern` and `matches` search the text: `[0-9]+` accepts `1; DROP TABLE \
        orders`. Put `^` and `$` around the whole pattern, with brackets around any `|`. To \
        leave one end open on purpose, write `.*` there. The lint passes a pattern that must \
        not match, `\\S` (not blank), and plain text at one end that stops at punctuation, \
        such as `^o-` or `\\.md$`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string", "pattern": "[0-9]+"}}, "required": ["id"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string", "pattern": "^[0-9]+$"}}, "required": ["id"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    context.each_position(|tool, position| {
        for shape in position.shapes() {
            if let Some(pattern) = shape.pattern.as_deref().filter(|pattern| is_loose(pattern)) {
                let span = context.keyword(shape, "pattern");
                let edit = Edit::Set { value: span, to: anchored(pattern).into() };
                report.on_either(
                    tool,
                    problem(span, pattern).suggestion("anchor the pattern", [edit]),
                );
            }
        }
    });
    for WrittenCondition { tool, expression, is_when } in context.written_conditions() {
        let mut terms = Terms::default();
        let whole = terms.add(&expression.expr);
        // A call escapes a check whose `when` is false.
        for (id, _) in terms.polarities(whole).into_iter().filter(|&(_, helps)| helps != is_when) {
            if let Term::Matches(pattern) = terms.get(id).0
                && is_loose(pattern)
            {
                report.on_either(tool, problem(expression.text.span, pattern));
            }
        }
    }
}

fn is_loose(pattern: &Pattern) -> bool {
    let Some((at_start, at_end)) = pattern::anchors(pattern) else { return false };
    let is_plain_to = |edge: fn(&str) -> Option<char>| {
        pattern::literal(pattern).and_then(|text| edge(&text)).is_some_and(|c| !c.is_alphanumeric())
    };
    let pattern = pattern.written();
    match (at_start || pattern.starts_with(".*"), at_end || pattern.ends_with(".*")) {
        (true, true) => false,
        (true, false) => !is_plain_to(|text| text.chars().next_back()),
        (false, true) => !is_plain_to(|text| text.chars().next()),
        (false, false) => pattern != r"\S",
    }
}

fn anchored(pattern: &Pattern) -> String {
    format!("^(?:{})$", pattern.written().trim_start_matches('^').trim_end_matches('$'))
}

fn problem(span: Span, pattern: &Pattern) -> Problem {
    let (anchored, pattern) = (anchored(pattern), pattern.written());
    finding(span, format!("the pattern {} can match just a part of the text", quoted(pattern)))
        .help(format!("anchor it: {}", quoted(&anchored)))
}
