use super::*;
use crate::analysis::{Id, Operand, Term, Terms, pattern};
use crate::base::json::Kinds;
use crate::checks::expr::{EachKind, Function, Operator};

pub(super) const LINT: Code = Code {
    name: "shell-tool",
    severity: Severity::Warning,
    summary: "A tool takes a free command, script or SQL string.",
    explanation: "\
        Whoever can write the string can do all that the interpreter can, so the rest of the \
        card restricts nothing. Searching the string for bad words does not help: there is \
        always another spelling. Give each task a tool with typed arguments, or list the \
        strings that may run, with `enum`, an anchored `pattern`, or a rule that uses `==`, \
        `in` or an anchored `matches`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "builder",
  "denied": ["http"],
  "tools": [{
    "name": "run", "writes": true,
    "args": {"properties": {"command": {"type": "string"}}, "required": ["command"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "builder",
  "denied": ["http"],
  "tools": [{
    "name": "run", "writes": true,
    "args": {"properties": {"command": {"enum": ["make", "make test"]}}, "required": ["command"]}
  }]
}"#;

const CODE: &str = "command commands cmd cmdline commandline script sql shell bash javascript";
/// These hold code only if the tool's name says that it runs some.
const MAYBE_CODE: &str = "code source program input args argv expression statement statements";
const RUNNERS: &str = "shell bash sh powershell terminal exec eval python javascript js sql";
/// What starts another command or statement.
const SEPARATORS: &str = ";&|`$\n";
const DATABASES: &str = "sql db database sqlite postgres postgresql mysql";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let tool = Words::of(granted.tool.name());
        for position in granted.members().filter(|position| holds_code(&tool, position)) {
            let is_restricted = position.free_text().is_none()
                || position.excludes(SEPARATORS)
                || granted
                    .rules()
                    .any(|rule| restricts(&granted.terms, rule.term, position.top, 0));
            if is_restricted || granted.lists(position) {
                continue;
            }
            let message =
                format!("{} takes any command, script or query", granted.describe(position));
            let problem = finding(context.key_of(position.span), message)
                .label("this can do what the rest of the card forbids")
                .help("give each task its own tool, or list the strings that may run with `enum`");
            report.on_tool(granted.tool, problem);
        }
    }
}

fn holds_code(tool: &Words, position: &SchemaPosition<'_>) -> bool {
    let name = Words::of(position.name);
    let is_described_as_sql = || {
        let descriptions = position.place.keywords(Kinds::STRING, "description");
        descriptions.iter().filter_map(|it| it.as_str()).any(|text| Words::of(text).has("sql"))
    };
    let runs_code =
        tool.has(RUNNERS) || (tool.has("run execute") && tool.has("code script command"));
    name.ends_in(CODE)
        || (name.ends_in("line string text") && name.has("command sql"))
        || (name.ends_in(MAYBE_CODE) && runs_code)
        || (name.ends_in("query queries statement")
            && (name.has("sql")
                || tool.has(DATABASES)
                || (tool.has("run execute") && tool.has("query"))
                || is_described_as_sql()))
}

/// Whether the condition holds only for certain values of the argument.
fn restricts(terms: &Terms, id: Id, argument: &str, depth: usize) -> bool {
    const DEEPEST: usize = 6;
    let inner = |&part: &Id| depth < DEEPEST && restricts(terms, part, argument, depth + 1);
    let is_it = |mut part: Id| {
        while let (Term::Call(Function::Trim | Function::LowerAscii), &[text]) = terms.get(part) {
            part = text;
        }
        terms.argument(part) == Some(argument)
            || (depth > 0 && matches!(terms.get(part).0, Term::Local(_)))
    };
    match terms.get(id) {
        (Term::And | Term::After, parts) => parts.iter().any(inner),
        (Term::Or, parts) => parts.iter().all(inner),
        (Term::Not, &[part]) => match terms.get(part) {
            (Term::Has, &[it]) => is_it(it),
            (Term::Not, [twice]) => inner(twice),
            (Term::Binary(Operator::Unequal), sides) => sides.iter().any(|&side| is_it(side)),
            _ => false,
        },
        // With `when` and `require: false`, the `when` says what is refused.
        (Term::Constant(Operand::Bool(false)), _) => depth > 0,
        (Term::Binary(Operator::Equal), sides) => sides.iter().any(|&side| is_it(side)),
        (Term::Binary(Operator::In), &[sought, _]) => is_it(sought),
        (Term::Matches(pattern), &[text]) => is_it(text) && pattern::excludes(pattern, SEPARATORS),
        (Term::Each { kind: EachKind::All, .. }, [over, body]) => is_it(*over) && inner(body),
        (Term::Each { kind: EachKind::Exists, .. }, [_, body]) => {
            terms.reads_argument(*body, argument) && inner(body)
        }
        _ => false,
    }
}
