use super::*;
use crate::analysis::{Id, Term, Terms, Typing};
use crate::base::json::Kinds;

pub(super) const LINT: Code = Code {
    name: "missing-lock",
    severity: Severity::Warning,
    summary: "A write checks a fact that changes, and has no `lock`.",
    explanation: "\
        Two calls made at once both see the old balance, both pass, and together overdraw \
        it. Calls whose `lock` has the same value run one at a time, from before facts are \
        fetched to the end of the handler. The lint takes a fact to change if its name says \
        so (`balance`, `status`, `refunded` and the like), or if it is a number looked up by \
        an argument and not named like a limit or a price.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "bank",
  "denied": ["shell"],
  "facts": {"balance": {"type": "number"}},
  "tools": [{
    "name": "withdraw", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= facts.balance", "reason": "overdrawn"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "bank",
  "denied": ["shell"],
  "facts": {"account": {"type": "string"}, "balance": {"type": "number"}},
  "tools": [{
    "name": "withdraw", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "lock": "facts.account",
    "rules": [{"require": "args.amount <= facts.balance", "reason": "overdrawn"}]
  }]
}"#;

const FIXED: &str =
    "id max min maximum minimum limit cap price total rate threshold tier level age";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes().filter(|it| it.tool.lock.is_none()) {
        let GrantedTool { tool, terms, .. } = granted;
        let typing = Typing::new(tool, &context.facts);
        let found = granted.rules().find_map(|rule| {
            let mut parts = terms.within(rule.term).into_iter();
            Some((rule.span, parts.find_map(|part| changing(terms, &typing, part))?))
        });
        let Some((rule, name)) = found else { continue };
        let message = format!("{} checks {} with no `lock`", quoted(tool.name()), quoted(name));
        let label = "calls made at once can all pass this";
        let problem = match context.is_in_layer(rule) {
            true => finding(rule, message).label(label),
            false => finding(tool.name.span, message).also(rule, label),
        };
        let help = "set `lock` to what the fact belongs to, as in `args.order_id`";
        report.on_tool(tool, problem.help(help));
    }
}

/// The name of the fact, or of the part of one, that this term is, if it is likely to change.
fn changing<'t>(terms: &'t Terms, typing: &Typing<'_>, id: Id) -> Option<&'t str> {
    let (mut part, mut name, mut is_looked_up) = (id, None, false);
    while let (Term::Member, &[owner, key]) = terms.get(part) {
        name = name.or(terms.text(key));
        is_looked_up |= terms.argument(key).is_some();
        part = owner;
    }
    let Term::Fact(fact) = terms.get(part).0 else { return None };
    let name = name.unwrap_or(fact);
    let is_number = || typing.of(terms, id).kinds == Kinds::NUMBER;
    let words = Words::of(name);
    (!words.has(FIXED) && is_looked_up && is_number() || is_changing(name)).then_some(name)
}
