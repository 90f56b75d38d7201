use super::*;
use crate::analysis::{Id, Operand, Outcomes, Prover, Term, Typing};
use std::collections::HashMap;

pub(super) const LINT: Code = Code {
    name: "granting-mark",
    severity: Severity::Error,
    summary: "A mark that has a `when` is used to let calls through.",
    explanation: "\
        A `when` that fails sets the mark too. So a missing fact, an argument of another type, \
        or another file's declaration of a fact opens the guard. Use such a mark only to refuse. \
        To grant, move the condition into a rule of the tool that sets the mark, and drop the \
        `when`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "support", "denied": ["shell"],
  "facts": {"pin": {"type": "string"}},
  "marks": {"verified": {"tools": ["check_pin"], "when": "args.pin == facts.pin"}},
  "tools": [
    {
      "name": "check_pin", "writes": false,
      "args": {"properties": {"pin": {"type": "string"}}, "required": ["pin"]}
    },
    {"name": "unlock", "writes": true, "rules": [{"require": "marked('verified')", "reason": "unverified"}]}
  ]
}"#;

const MENDED: &str = r#"{
  "name": "support", "denied": ["shell"],
  "facts": {"pin": {"type": "string"}},
  "marks": {"verified": {"tools": ["check_pin"]}},
  "tools": [
    {
      "name": "check_pin", "writes": false,
      "args": {"properties": {"pin": {"type": "string"}}, "required": ["pin"]},
      "rules": [{"require": "args.pin == facts.pin", "reason": "wrong_pin"}]
    },
    {"name": "unlock", "writes": true, "rules": [{"require": "marked('verified')", "reason": "unverified"}]}
  ]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let marks = context.granted.iter().flat_map(|it| &it.tool.marks);
    let whens: HashMap<_, _> =
        marks.filter_map(|mark| Some((&mark.id, mark.when.as_ref()?.text.span))).collect();
    for granted in context.granted.iter().filter(|_| !whens.is_empty()) {
        for condition in &granted.conditions {
            let tests = granted.terms.signed_tests(condition.term);
            for &(test, _) in tests.iter().filter(|(_, helps)| *helps) {
                let Term::Marked(mark) = granted.terms.get(test).0 else { continue };
                let Some(&when) = whens.get(mark) else { continue };
                if tests.contains(&(test, false))
                    && !is_looser(context, granted, condition.term, test)
                {
                    continue;
                }
                let message = format!(
                    "the mark {} lets calls through, and an error sets it",
                    quoted(&mark.name)
                );
                let problem = finding(condition.span, message)
                    .also(when, "if this fails, the mark is set")
                    .help("make the `when` a rule of the tool that sets the mark");
                report.on_tool(granted.tool, problem);
            }
        }
    }
}

/// Whether every call that passes without the mark is proven to pass with it, and not the reverse.
fn is_looser(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    condition: Id,
    mark: Id,
) -> bool {
    let (mut terms, mark) = (granted.terms.clone(), granted.terms.get(mark).0);
    let [set, unset] = [true, false].map(|flag| {
        terms.replaced(condition, |term| {
            (term == mark).then_some(Term::Constant(Operand::Bool(flag)))
        })
    });
    let typing = Typing::new(granted.tool, &context.facts);
    let implies =
        |a, b| Prover::new(&terms, &typing).refutes((b, Outcomes::FALSE), &[(a, Outcomes::TRUE)]);
    implies(unset, set) && !implies(set, unset)
}
