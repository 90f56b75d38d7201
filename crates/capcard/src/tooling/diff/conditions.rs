//! Compares what a tool requires: its rules, its `tainted` and its `permission`, all together.

use std::collections::HashSet;

use super::Changes;
use super::pair::{Facts, Pair};
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::tooling::analysis::{Condition, Outcomes, Premises, Prover, Terms, Typing};

pub(super) fn compare(pair: &Pair<'_>, facts: (&Facts<'_>, &Facts<'_>), changes: &mut Changes) {
    let mut terms = Terms::default();
    let old = Condition::all_of(pair.old, &mut terms);
    let new = Condition::all_of(pair.new, &mut terms);
    let lost = unenforced(&old, &new, &terms, &Typing::new(pair.new, facts.1));
    let gained = unenforced(&new, &old, &terms, &Typing::new(pair.old, facts.0));
    let mut told = HashSet::new();
    for was in &lost {
        let now = successor(was, &new, &old);
        told.extend(now.map(|now| now.span));
        let check = if was.check == Check::Source { Check::Source } else { Check::Rule };
        let message = sentence(&pair.name, Some(was), now);
        changes.wider(message).of(pair.new).was(was.span).now(now.map(|it| it.span)).at(check);
    }
    for now in gained.into_iter().filter(|now| !told.contains(&now.span)) {
        let was = successor(now, &old, &new);
        let message = sentence(&pair.name, was, Some(now));
        changes.narrower(message).of(pair.new).was(was.map(|it| it.span)).now(now.span);
    }
}

/// Those of `these` that a call could break and still get a less strict verdict from `others`.
fn unenforced<'c, 'p>(
    these: &'c [Condition<'p>],
    others: &[Condition<'_>],
    terms: &Terms,
    typing: &Typing<'_>,
) -> Vec<&'c Condition<'p>> {
    let (prover, premises) = (Prover::new(terms, typing), Premises::new(others, terms));
    let is_enforced = |at: usize, condition: &Condition<'_>| {
        let bearing = premises.bearing_on(condition.term, at, terms, |_| true);
        let bearing = || bearing.iter().filter_map(|&at| others.get(at));
        let undenied: Vec<_> = bearing().map(Condition::undenied).collect();
        if condition.denies() {
            return prover.refutes((condition.term, Outcomes::NOT_TRUE), &undenied);
        }
        // An ask whose expression fails denies the call, so `others` must deny that call too.
        let allowed: Vec<_> = bearing().map(|it| (it.term, Outcomes::TRUE)).collect();
        prover.refutes((condition.term, Outcomes::NOT_TRUE), &allowed)
            && prover.refutes((condition.term, Outcomes::ERROR), &undenied)
    };
    these.iter().enumerate().filter(|&(at, it)| !is_enforced(at, it)).map(|(_, it)| it).collect()
}

/// The condition on the other card that a reader would take for the same one, edited.
fn successor<'c, 'p>(
    condition: &Condition<'_>,
    others: &'c [Condition<'p>],
    siblings: &[Condition<'_>],
) -> Option<&'c Condition<'p>> {
    let is_unedited = |other: &Condition<'_>| {
        siblings.iter().any(|it| (it.term, it.decision) == (other.term, other.decision))
    };
    others.iter().find(|other| {
        (other.check, other.reason) == (condition.check, condition.reason) && !is_unedited(other)
    })
}

fn sentence(tool: &str, was: Option<&Condition<'_>>, now: Option<&Condition<'_>>) -> String {
    let Some(either) = was.or(now) else { return String::new() };
    let text = |it: &Condition<'_>| it.expression.map(|it| quoted(&it.text.value));
    let does = |condition: Option<&Condition<'_>>| {
        let Some(it) = condition else { return "allow".to_owned() };
        let verb = if it.denies() { "deny" } else { "ask" };
        text(it).map_or(verb.to_owned(), |text| format!("{verb} unless {text}"))
    };
    let (rule, before, after) = (quoted(either.reason), does(was), does(now));
    match (either.check, was, now) {
        (Check::Permission, None, _) => format!("{tool} now needs approval for every call."),
        (Check::Permission, ..) => format!("{tool} no longer needs approval for every call."),
        (Check::Rule, None, _) => format!("{tool} has a new rule {rule}: {after}."),
        (Check::Rule, _, None) => format!("{tool} has lost the rule {rule}: {before}."),
        (check, ..) => {
            let subject = match check {
                Check::Rule => format!("The rule {rule} of {tool}"),
                _ => format!("In a tainted session, {tool}"),
            };
            if before == after {
                format!(
                    "{subject} reads the same, but a `let` or a part not shown has changed: {after}."
                )
            } else {
                format!("{subject} is now: {after}. It was: {before}.")
            }
        }
    }
}
