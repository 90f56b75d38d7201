use super::*;
use crate::analysis::{Term, keyword};
use crate::base::json::Kinds;
use crate::card::policy::Tool;
use crate::checks::expr::Function;
use crate::lint::foreign::{has_variable, names_a_value};
use crate::lint::parts::Analysed;
use crate::syntax::{Problem, Span};

pub(super) const LINT: Code = Code {
    name: "literal-template",
    severity: Severity::Warning,
    summary: "Text has a variable or a placeholder that nothing fills in.",
    explanation: "\
        A card has no templates and reads no environment. `'@${DOMAIN}'` and `'facts.user'` in \
        an expression are those very characters, and a `message` is sent as it is written, so \
        that it gives away no fact. Have the host supply a fact, and write `'@' + facts.domain`. \
        The lint passes a search for such text that refuses the call.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"author": {"type": "string"}}, "required": ["author"]},
    "rules": [{"require": "args.author.endsWith('@${DOMAIN}')", "reason": "refused"}]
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

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        check_expression(context, analysed, report);
    }
    for granted in &context.granted {
        let tool = granted.tool;
        let budgets = tool.meters.iter().filter_map(|it| context.policy.budgets.get(it.budget));
        let refusals = (granted.all_rules().map(|it| &it.refusal))
            .chain(tool.tainted.iter().map(|it| &it.refusal))
            .chain(budgets.map(|it| &it.refusal));
        for refusal in refusals {
            let Some(text) = refusal.message.as_deref().filter(|it| is_template(context, tool, it))
            else {
                continue;
            };
            let span = context.beside(refusal.span, "message").unwrap_or(refusal.span);
            let problem =
                finding(span, format!("the message {} is sent as it is written", quoted(text)));
            let owner = (!context.is_in_layer(span)).then_some(tool);
            report.on_either(
                owner,
                problem.help("say it without the value; the model knows its own call"),
            );
        }
        for approvers in &tool.approvers {
            for role in approvers.roles.iter().filter(|it| has_placeholder(it)) {
                report.on_card(unfilled(approvers.name.span, role));
            }
        }
    }
    for (tool, schema, shape) in context.written_shapes() {
        for name in ["const", "enum", "default"] {
            let Some(value) = keyword(schema, shape, name) else { continue };
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            // A tool may fill in a default itself, but not from the card's values.
            let is_unfilled = if name == "default" { names_a_value } else { has_placeholder };
            for text in values.iter().filter_map(|it| it.as_str()).filter(|it| is_unfilled(it)) {
                report.on_either(tool, unfilled(context.keyword(shape, name), text));
            }
        }
    }
    for written in context.written_patterns() {
        let text = written.pattern.written();
        if names_a_value(text)
            || (written.lets_through && has_variable(text) && !text.contains(r"\$"))
        {
            report.on_either(written.tool, unfilled(written.span(context), text));
        }
    }
}

fn check_expression(
    context: &LintContext<'_>,
    analysed: &Analysed<'_>,
    report: &mut Report<'_, '_>,
) {
    for (part, term, inner) in analysed.parts() {
        let (texts, is_screening): (Vec<_>, _) = match (term, inner) {
            (
                Term::Call(
                    function @ (Function::Contains | Function::StartsWith | Function::EndsWith),
                ),
                &[_, sought],
            ) => {
                let is_screening =
                    *function != Function::EndsWith && part.lets_through != Some(true);
                (analysed.texts(part, sought).collect(), is_screening)
            }
            (
                Term::Binary(_) | Term::Member | Term::Call(Function::Said | Function::SaidExactly),
                _,
            ) => (inner.iter().flat_map(|&it| analysed.texts(part, it)).collect(), false),
            _ => continue,
        };
        for text in texts {
            let is_fact = text.strip_prefix("facts.").and_then(|it| it.split('.').next());
            let is_quoted = is_fact.is_some_and(|it| context.facts.contains_key(it))
                || text
                    .strip_prefix("args.")
                    .zip(analysed.tool)
                    .is_some_and(|(it, tool)| is_argument(tool, it));
            let span = analysed.expression.text.span;
            if is_quoted {
                let problem =
                    finding(span, format!("{} is in quotes, so it is text", quoted(text)));
                let problem =
                    analysed.offer(problem.help("remove the quotes"), &format!("'{text}'"), text);
                report.on_either(analysed.owner, problem);
            } else if names_a_value(text) || (!is_screening && has_placeholder(text)) {
                report.on_either(analysed.owner, unfilled(span, text));
            }
        }
    }
}

fn unfilled(span: Span, text: &str) -> Problem {
    finding(span, format!("nothing fills in {}", quoted(text)))
        .label("this is taken as it is written")
        .help("write the value, or have the host supply a fact and read it in a rule")
}

fn is_argument(tool: &Tool, name: &str) -> bool {
    tool.args.top().as_kind(Kinds::MAP).declares(name)
}

/// The names that stand alone between `open` and a closing brace.
fn braced<'t>(text: &'t str, open: &'static str) -> impl Iterator<Item = &'t str> {
    let inside = text.split(open).skip(1).filter_map(|it| Some(it.split_once('}')?.0.trim()));
    inside.filter(|it| {
        it.starts_with(char::is_alphabetic)
            && it.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
    })
}

fn has_placeholder(text: &str) -> bool {
    has_variable(text) || names_a_value(text) || braced(text, "{{").next().is_some()
}

/// A message may show a form, such as `{year}-{month}`, so a bare name counts only if the card has it.
fn is_template(context: &LintContext<'_>, tool: &Tool, message: &str) -> bool {
    let is_value = |name: &str| {
        name.contains('.') || is_argument(tool, name) || context.facts.contains_key(name)
    };
    names_a_value(message)
        || braced(message, "${").chain(braced(message, "{{")).next().is_some()
        || braced(message, "{").any(is_value)
}
