use super::*;
use std::collections::HashSet;

use crate::analysis::{
    Condition, Id, Operand, Outcomes, Premises, Prover, Sought, Term, Terms, Typing,
};
use crate::base::json::Kinds;
use crate::base::verdict::Check;
use crate::checks::expr::{EachKind, Function, Operator};
use crate::syntax::Edit;
use rust_decimal::Decimal;

pub(super) const LINT: Code = Code {
    name: "empty-all",
    severity: Severity::Warning,
    summary: "A write is guarded by `all` on a list that may be empty.",
    explanation: "\
        `all` is true of an empty list, so a call with no items passes without anything being \
        checked, and to some tools no items means every item. Give the list `minItems`, or test \
        its `size`. The lint reports a `tainted.require` that traces nothing else but links, and \
        a rule that holds a required list against facts or traced values, or whose list is of \
        recipients.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "invite",
    "writes": true,
    "args": {
      "properties": {"guests": {"type": "array", "items": {"type": "string"}}},
      "required": ["guests"]
    },
    "tainted": {"require": "args.guests.all(guest, said(guest))", "else": "ask"}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "invite",
    "writes": true,
    "args": {
      "properties": {"guests": {"type": "array", "minItems": 1, "items": {"type": "string"}}},
      "required": ["guests"]
    },
    "tainted": {"require": "args.guests.all(guest, said(guest))", "else": "ask"}
  }]
}"#;

const RECIPIENTS: &str = "to recipients guests attendees participants invitees";
/// Lists that a call commonly leaves empty.
const EXTRAS: &str = "cc bcc attachments labels tags";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes() {
        for (at, condition) in granted.conditions.iter().enumerate() {
            let Some(expression) = condition.expression else { continue };
            let alls = alls(&granted.terms, condition.term);
            if alls.is_empty() {
                continue;
            }
            let typing = Typing::new(granted.tool, &context.facts);
            let (empty, others): (Vec<_>, Vec<_>) =
                alls.into_iter().partition(|it| may_be_empty(granted, &typing, at, it.list));
            let terms = &granted.terms;
            let is_main = |all: &&All| {
                let name = Words::of(terms.argument(all.list).unwrap_or_default());
                if condition.check == Check::Source {
                    return terms.mentions(all.whole, is_traced)
                        && !traces_outside(terms, condition, &empty);
                }
                let grants =
                    terms.mentions(all.whole, |it| is_traced(it) || matches!(it, Term::Fact(_)));
                others.is_empty()
                    && !typing.of(terms, all.list).may_be_absent
                    && !name.ends_in(EXTRAS)
                    && (grants || name.ends_in(RECIPIENTS))
            };
            let Some(all) = empty.iter().find(is_main) else { continue };
            let name = terms.argument(all.list).unwrap_or_default();
            let message = format!(
                "{} passes this with an empty {}",
                quoted(granted.tool.name()),
                quoted(name)
            );
            let sought = Sought::call_of(granted.tool).with(name, [serde_json::json!([])]);
            let sought = if condition.check == Check::Source { sought.tainted() } else { sought };
            let mut problem = finding(expression.text.span, message)
                .witness(report.witness(&sought))
                .label("`all` is true of an empty list")
                .help("give the list `\"minItems\": 1`, or require `size(…) > 0`");
            let place = typing.of(terms, all.list).place;
            if let Some(shape) = place.as_ref().and_then(|it| it.shapes().next())
                && shape.items.is_some()
                && context.keyword(shape, "minItems") == shape.span
            {
                let edit =
                    Edit::AddMember { object: shape.span, key: "minItems".into(), value: 1.into() };
                problem = problem.suggestion("add `minItems: 1`", [edit]);
            }
            report.on_tool(granted.tool, problem);
        }
    }
}

struct All {
    whole: Id,
    list: Id,
}

/// Each `all` over an argument that helps a call through, also in the form `!list.exists(x, !…)`.
fn alls(terms: &Terms, condition: Id) -> Vec<All> {
    let found = terms.polarities(condition).into_iter().filter_map(|(whole, helps)| {
        let (&Term::Each { kind, .. }, &[list, body]) = terms.get(whole) else { return None };
        let is_all = match kind {
            EachKind::All => helps,
            EachKind::Exists => !helps && *terms.get(body).0 == Term::Not,
            _ => false,
        };
        (is_all && terms.argument(list).is_some()).then_some(All { whole, list })
    });
    found.collect()
}

fn may_be_empty(granted: &GrantedTool<'_>, typing: &Typing<'_>, at: usize, list: Id) -> bool {
    if !typing.of(&granted.terms, list).kinds.meets(Kinds::LIST) {
        return false;
    }
    let mut terms = granted.terms.clone();
    let (size, zero) = (
        terms.make(Term::Call(Function::Size), vec![list]),
        terms.constant(Operand::Number(Decimal::ZERO)),
    );
    let is_empty = terms.make(Term::Binary(Operator::AtMost), vec![size, zero]);
    let bearing =
        Premises::new(&granted.conditions, &terms).bearing_on(is_empty, at, &terms, |_| true);
    let mut premises: Vec<_> = bearing
        .into_iter()
        .filter_map(|it| granted.conditions.get(it))
        .map(|it| (it.term, Outcomes::TRUE))
        .collect();
    premises.push((terms.make(Term::Tainted, Vec::new()), Outcomes::TRUE));
    // The prover does not know that `list != []` is about the size.
    let nothing = terms.make(Term::List, Vec::new());
    for sides in [[list, nothing], [nothing, list]] {
        premises.push((terms.make(Term::Binary(Operator::Equal), sides.to_vec()), Outcomes::TRUE));
    }
    !Prover::new(&terms, typing).refutes((is_empty, Outcomes::TRUE), &premises)
}

fn is_traced(term: &Term) -> bool {
    matches!(term, Term::Seen(_) | Term::Call(Function::Said | Function::SaidExactly))
}

/// Whether the condition traces anything but the items of these lists.
fn traces_outside(terms: &Terms, condition: &Condition<'_>, alls: &[All]) -> bool {
    let mut seen: HashSet<_> = alls.iter().map(|it| it.whole).collect();
    let mut left = vec![condition.term];
    while let Some(id) = left.pop() {
        let (term, parts) = terms.get(id);
        if is_traced(term) {
            return true;
        }
        // Text with no links passes a check of its links, just as an empty list does.
        if let (Term::Each { kind: EachKind::All, .. }, &[list, _]) = (term, parts)
            && *terms.get(list).0 == Term::Call(Function::Links)
        {
            continue;
        }
        left.extend(parts.iter().filter(|&&it| seen.insert(it)));
    }
    false
}
