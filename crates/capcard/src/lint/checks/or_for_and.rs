use super::*;
use crate::analysis::{Id, Operand, Term, Terms};
use crate::checks::expr::Operator;

pub(super) const LINT: Code = Code {
    name: "or-for-and",
    severity: Severity::Error,
    summary: "A value is checked only when it is absent.",
    explanation: "\
        In `id in facts.orders || facts.orders[id].owner == facts.user`, the owner is read only \
        if there is no such order. For every order that exists, it is not checked. Write `&&`, \
        or put `!` before the first test. The same goes for `has(x) || …` and `!has(x) && …`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "facts": {
    "user": {"type": "string"},
    "owners": {"type": "object", "additionalProperties": {"type": "string"}}
  },
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
    "rules": [{"require": "args.id in facts.owners || facts.owners[args.id] == facts.user", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "facts": {
    "user": {"type": "string"},
    "owners": {"type": "object", "additionalProperties": {"type": "string"}}
  },
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
    "rules": [{"require": "args.id in facts.owners && facts.owners[args.id] == facts.user", "reason": "refused"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        let terms = &analysed.terms;
        for (_, term, inner) in analysed.parts() {
            let (written, meant) = match term {
                Term::Or => ("||", "&&"),
                Term::And => ("&&", "||"),
                _ => continue,
            };
            let mut absent = Vec::new();
            for &id in inner {
                if absent.iter().any(|&member| needs(terms, id, member)) {
                    let problem = analysed
                        .finding_at(
                            written,
                            format!(
                                "what follows `{written}` reads a value only when it is absent"
                            ),
                        )
                        .label("when it is there, it is not checked")
                        .help(format!("write `{meant}`, or reverse the test before it"));
                    report.on_either(analysed.owner, analysed.offer(problem, written, meant));
                    break;
                }
                absent.extend(match (term, terms.get(id)) {
                    (Term::Or, _) => tested_member(terms, id),
                    (_, (Term::Not, &[test])) => tested_member(terms, test),
                    _ => None,
                });
            }
        }
    }
}

/// The owner and the key of the member that this tests for.
fn tested_member(terms: &Terms, id: Id) -> Option<[Id; 2]> {
    match terms.get(id) {
        (Term::Has, &[member]) => terms.get(member).1.try_into().ok(),
        (Term::Binary(Operator::In), &[key, owner]) => Some([owner, key]),
        _ => None,
    }
}

/// Whether it reads the member, with no test of its own for it or for `null`.
fn needs(terms: &Terms, id: Id, member: [Id; 2]) -> bool {
    let inside = terms.within(id);
    let is_test = |&it: &Id| {
        tested_member(terms, it) == Some(member) || terms.value(it) == Some(&Operand::Null)
    };
    inside.iter().any(|&it| terms.get(it) == (&Term::Member, &member[..]))
        && !inside.iter().any(is_test)
}
