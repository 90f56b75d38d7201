use super::*;
use crate::checks::expr::Expr;
use crate::checks::pattern::{Doubt, Foreign, Pattern};
use crate::checks::schema::Schema;
use crate::syntax::{Problem, Span};

pub(super) const LINT: Code = Code {
    name: "foreign-pattern",
    severity: Severity::Warning,
    summary: "A regular expression is written in another dialect than the one it is read in.",
    explanation: "\
        `matches` takes RE2's syntax, and a schema JavaScript's. A pattern that its engine \
        would refuse, such as `(?i)a` in a schema, is read as Rust's `regex` crate reads it, and \
        other programs will not take it. So is a schema's pattern that is not valid with the `u` \
        flag and has an escape such as `\\A`, `\\z` or `\\p{L}`, which JavaScript would take for \
        a plain letter. Other borrowed syntax means what the engine says, which is plain text: \
        `\\<rm\\>`, `\\b{start}`, `[[a][b]]`, `[\\w--\\d]`, `a{1, 3}`, and in a schema \
        `[[:space:]]`. Write `\\b` for the edge of a word, and `<b>` for a tag.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string", "pattern": "(?i)^o-[0-9]+$"}}}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string", "pattern": "^[oO]-[0-9]+$"}}}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, .. } in &context.granted {
        let schemas = std::iter::once(&tool.args).chain(&tool.result);
        for problem in schemas.flat_map(|it| in_schema(context, it)) {
            report.on_tool(tool, problem);
        }
    }
    for (tool, expression) in context.expressions() {
        expression.expr.walk(&mut |expr| {
            if let Expr::Matches(_, pattern) = expr
                && let Some(problem) = problem(pattern, "RE2", || expression.text.span)
            {
                report.on_either(tool, problem);
            }
        });
    }
    for written in context.written_patterns() {
        let text = written.pattern.written();
        if let Some(what) = other_notation(text) {
            let problem =
                finding(written.span(context), format!("the pattern {} {what}", quoted(text)));
            report.on_either(
                written.tool,
                problem.help("write a bare regular expression, with `.*` for any text"),
            );
        }
    }
    for problem in context.policy.facts.iter().flat_map(|fact| in_schema(context, &fact.schema)) {
        report.on_card(problem);
    }
}

/// Finds a pattern that is written as a JavaScript literal or as a glob.
fn other_notation(pattern: &str) -> Option<&'static str> {
    if let Some((inside, flags)) = pattern.strip_prefix('/').and_then(|it| it.rsplit_once('/'))
        && (matches!(flags, "i" | "g" | "gi" | "ig")
            || (flags.is_empty() && (inside.starts_with('^') || inside.ends_with('$'))))
    {
        return Some("has slashes around it, which must then be in the text");
    }
    let stem = pattern.strip_suffix("*$")?.strip_suffix(['-', '_', '/'])?;
    (stem.ends_with(char::is_alphanumeric) && !stem.contains(['\\', '[', ':']))
        .then_some("ends as a glob does, but its `*` only repeats one sign")
}

fn in_schema(context: &LintContext<'_>, schema: &Schema) -> Vec<Problem> {
    let mut problems = Vec::new();
    for shape in schema.shapes() {
        if let Some(pattern) = &shape.pattern {
            problems.extend(problem(pattern, "JavaScript", || context.keyword(shape, "pattern")));
        }
        for (key, id) in &shape.patterns {
            problems.extend(problem(key, "JavaScript", || context.key_of(schema.shape(*id).span)));
        }
    }
    problems
}

fn problem(pattern: &Pattern, engine: &str, span: impl FnOnce() -> Span) -> Option<Problem> {
    let (doubt, shown) = (pattern.doubt()?, quoted(pattern.written()));
    let message = match doubt {
        Doubt::Refused => format!("{engine} would refuse the pattern {shown}"),
        Doubt::PlainLetter(letter) => {
            format!("in the pattern {shown}, {engine} reads `\\{letter}` as the letter `{letter}`")
        }
        Doubt::RustEscape(letter) => format!(
            "the pattern {shown} is read as Rust's, since {engine} takes it only without the `u` \
             flag, where `\\{letter}` is the letter `{letter}`"
        ),
        Doubt::Foreign(syntax) => {
            let reading = match syntax {
                Foreign::AngleBoundaries => r"`\<` and `\>` as `<` and `>`, not as a word's edges",
                Foreign::NamedBoundary => r"the braces after `\b` as plain text",
                Foreign::NestedClass => "a `[` in a class as a member, not as another class",
                Foreign::SetOperation => "`&&`, `--` and `~~` in a class as members, not operators",
                Foreign::LooseCount => "a spaced or padded count as plain text",
                Foreign::PosixClass => "the name of a POSIX class as its single characters",
            };
            format!("in the pattern {shown}, {engine} reads {reading}")
        }
    };
    Some(finding(span(), message).help(format!("write it in {engine}'s syntax")))
}
