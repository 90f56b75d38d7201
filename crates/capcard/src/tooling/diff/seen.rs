//! Compares what tools `remember`.

use std::collections::HashSet;

use super::pair::{Cards, Pair};
use super::reads::enforced;
use super::schemas::is_same;
use super::{Changes, denials};
use crate::analysis::{Id, Term, Terms};
use crate::base::text::quoted;
use crate::card::policy::Tool;
use crate::checks::expr::{EachKind, Expression, Operator, Root};

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (pairs, halt) = (Vec::from_iter(cards.pairs()), &cards.old.policy.halt);
    let halts_on_faults = denials::FAULTS.iter().any(|it| halt.follows(it));
    let (mut read, mut restricting) = (HashSet::new(), HashSet::new());
    for pair in pairs.iter().filter(|pair| pair.old.uses.seen) {
        let mut terms = Terms::default();
        let conditions = cards.old.conditions(pair.old, &mut terms);
        let typing = cards.new.typing(pair.new);
        let may_hide_halt =
            denials::may_hide_halt(&cards.old, pair.old, |it| !lists_read(it).is_empty());
        for expression in enforced(pair.old) {
            let names = lists_read(expression);
            let condition = conditions.iter().find(|it| it.span == expression.text.span);
            let only_grants = condition.filter(|_| !may_hide_halt).is_some_and(|it| {
                let is_total = typing.of(&terms, it.term).is_total();
                // Being false and failing are both denials, but only one of them may end the session.
                let denies_alike = it.denies() && !halt.follows(it.reason) && !halts_on_faults;
                grants_by_seen(&terms, it.term, denies_alike || is_total, is_total, 0)
            });
            for name in names {
                read.insert(name);
                if !only_grants {
                    restricting.insert(name);
                }
            }
        }
    }
    for pair @ Pair { old, new, name: tool, .. } in &pairs {
        let has_same_result = match (&old.result, &new.result) {
            (Some(was), Some(now)) => is_same(was, now),
            (was, now) => was.is_none() && now.is_none(),
        };
        let has_defaults =
            new.result.iter().flat_map(|it| it.shapes()).any(|it| it.default.is_some());
        let names = old.remember.iter().chain(&new.remember).map(|(name, _)| name.as_str());
        for name in names.filter(|name| read.contains(name)) {
            let (was, now) = (remembered(old, name), remembered(new, name));
            let (is_less, what) = match (was, now) {
                (_, None) => (true, "no longer adds to"),
                (None, _) => (false, "now adds to"),
                _ if !pair.are_same(was, now) => (false, "now adds other values to"),
                (Some(it), _) if pair.reads_changed_argument(it) => {
                    (false, "reads a value whose schema changed, and so may add other values to")
                }
                (Some(it), _) if has_same_result && pair.reads_changed_fact(it) => {
                    (true, "reads a fact whose schema changed, and so may add less to")
                }
                _ if has_same_result => continue,
                _ => (!has_defaults, "has another `result`, and so may add other values to"),
            };
            let message =
                format!("{tool} {what} {}, which the card reads.", quoted(&format!("seen.{name}")));
            let change = changes.either(is_less && !restricting.contains(name), message);
            change.of(new).was(was.map(|it| it.text.span)).now(now.map(|it| it.text.span));
        }
    }
}

fn lists_read(expression: &Expression) -> Vec<&str> {
    let names = expression.expr.reads().into_iter().filter_map(|read| match &read.root {
        Root::Seen(name) => Some(name.as_str()),
        _ => None,
    });
    names.collect()
}

fn remembered<'t>(tool: &'t Tool, name: &str) -> Option<&'t Expression> {
    tool.remember.iter().find(|(its, _)| its == name).map(|(_, expression)| expression)
}

/// Whether more in any `seen` list can only make the verdict less strict.
///
/// Under `&&`, one more true part lets a later one be evaluated and fail, so that needs `may_join`.
fn grants_by_seen(terms: &Terms, id: Id, may_join: bool, is_total: bool, depth: usize) -> bool {
    const DEEPEST: usize = 8;
    let ignores_seen = |&part: &Id| !terms.mentions(part, |term| matches!(term, Term::Seen(_)));
    let grants = |part: &Id, may_join| {
        depth < DEEPEST && grants_by_seen(terms, *part, may_join, is_total, depth + 1)
    };
    match terms.get(id) {
        _ if ignores_seen(&id) => true,
        (Term::Binary(Operator::In), [sought, list]) => {
            ignores_seen(sought) && matches!(terms.get(*list).0, Term::Seen(_))
        }
        // If the last part fails, the whole fails, so that part is treated as if it stood alone.
        (Term::Or, [parts @ .., last]) => {
            parts.iter().all(|it| grants(it, is_total)) && grants(last, may_join)
        }
        (Term::And, parts) => may_join && parts.iter().all(|part| grants(part, may_join)),
        (Term::Each { kind: EachKind::All, .. }, [over, body]) => {
            may_join && ignores_seen(over) && grants(body, may_join)
        }
        _ => false,
    }
}
