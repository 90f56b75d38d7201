//! Compares what a tool requires: its rules, its `tainted` and its `permission`, all together.

use std::collections::HashSet;

use super::pair::{Pair, Side};
use super::{Changes, Effect, approvers};
use crate::analysis::{Condition, Outcomes, Premises, Prover, Terms, Typing};
use crate::base::text::quoted;
use crate::base::verdict::{Check, Decision};
use crate::card::policy::Tool;

pub(super) fn compare(pair: &Pair<'_>, changes: &mut Changes) {
    let (cards, mut terms) = (pair.cards, Terms::default());
    let old = cards.old.conditions(pair.old, &mut terms);
    let new = cards.new.conditions(pair.new, &mut terms);
    let warned = warnings(&cards.old, pair.old, &mut terms);
    let warning = warnings(&cards.new, pair.new, &mut terms);
    let lost = unenforced(&old, &new, &terms, &cards.new.typing(pair.new));
    let gained = unenforced(&new, &old, &terms, &cards.old.typing(pair.old));
    let (before, after) = ([&*old, &warned].concat(), [&*new, &warning].concat());
    let (mut told_old, mut told_new) = (HashSet::new(), HashSet::new());
    for was in lost {
        let now = successor(was, &after, &before);
        told_new.extend(now.map(|now| now.span));
        report(pair, Effect::Wider, Some(was), now, changes);
    }
    let fresh =
        warning.iter().filter(|now| !is_among(now, &warned)).map(|it| (Effect::Neutral, it));
    for (effect, now) in gained.into_iter().map(|it| (Effect::Narrower, it)).chain(fresh) {
        if !told_new.contains(&now.span) {
            let was = successor(now, &before, &after);
            told_old.extend(was.map(|was| was.span));
            report(pair, effect, was, Some(now), changes);
        }
    }
    for was in warned.iter().filter(|it| !told_old.contains(&it.span) && !is_among(it, &warning)) {
        report(pair, Effect::Neutral, Some(was), None, changes);
    }
}

/// The rules that only warn, which are no premise of any proof.
fn warnings<'t>(side: &Side<'_>, tool: &'t Tool, terms: &mut Terms) -> Vec<Condition<'t>> {
    tool.warn_rules
        .iter()
        .filter_map(|it| Condition::of_rule(&it.rule, side.views, terms))
        .collect()
}

/// A warning is only its reason, so that counts too.
fn is_among(warning: &Condition<'_>, others: &[Condition<'_>]) -> bool {
    others.iter().any(|it| (it.term, it.reason) == (warning.term, warning.reason))
}

/// Those of `these` that a call could break and still get a less strict verdict from `others`, or a
/// ticket that needs less.
pub(super) fn unenforced<'c, 'p>(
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
        let unasked = |it: &Condition<'_>| {
            if it.quorum.covers(&condition.quorum) {
                (it.term, Outcomes::TRUE)
            } else {
                it.undenied()
            }
        };
        let allowed: Vec<_> = bearing().map(unasked).collect();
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
    let is_unedited = |other: &Condition<'_>| siblings.iter().any(|it| it.is_same(other));
    others.iter().find(|other| {
        (other.check, other.reason) == (condition.check, condition.reason) && !is_unedited(other)
    })
}

/// What a condition does, as in "ask unless `args.n < 5`".
fn does(condition: Option<&Condition<'_>>) -> String {
    let Some(condition) = condition else { return "allow".to_owned() };
    let verb = match condition.decision {
        Decision::Allow => "warn",
        Decision::NeedsApproval => "ask",
        Decision::Deny => "deny",
    };
    let when = condition.when.map(|it| format!("when {}, ", quoted(&it.text.value)));
    let unless = condition.expression.map(|it| format!(" unless {}", quoted(&it.text.value)));
    let who = condition.quorum.approvers.map(|_| format!(" {}", condition.quorum.in_words()));
    let [when, who, unless] = [when, who, unless].map(Option::unwrap_or_default);
    format!("{when}{verb}{who}{unless}")
}

fn report(
    pair: &Pair<'_>,
    effect: Effect,
    was: Option<&Condition<'_>>,
    now: Option<&Condition<'_>>,
    changes: &mut Changes,
) {
    let Some(either) = was.or(now) else { return };
    let (tool, rule, before, after) = (&pair.name, quoted(either.reason), does(was), does(now));
    let change = match (either.check, was, now) {
        (Check::Permission, None, _) => {
            changes.add(effect, format!("{tool} now needs approval for every call."))
        }
        (Check::Permission, Some(was), Some(now)) => {
            let what = approvers::now_needs(&was.quorum, &now.quorum);
            changes.naming(effect, "A call to ", pair.new.name(), &format!(" {what}."))
        }
        (Check::Permission, ..) => {
            changes.add(effect, format!("{tool} no longer needs approval for every call."))
        }
        (Check::Rule, None, _) => changes
            .add(effect, format!("{tool} has a new rule {rule}: {after}."))
            .of_several(format!("The rule {rule} now applies to "), format!(": {after}.")),
        (Check::Rule, _, None) => changes
            .add(effect, format!("{tool} has lost the rule {rule}: {before}."))
            .of_several(format!("The rule {rule} no longer applies to "), format!(": {before}.")),
        (check, ..) => {
            let subject = match check {
                Check::Rule => format!("The rule {rule} of "),
                _ => "In a tainted session, ".to_owned(),
            };
            let what = if before == after {
                format!(" reads the same, but a `let` or a part not shown has changed: {after}.")
            } else {
                format!(" is now: {after}. It was: {before}.")
            };
            changes.naming(effect, &subject, pair.new.name(), &what)
        }
    };
    let check = if either.check == Check::Source { Check::Source } else { Check::Rule };
    change.of(pair.new).was(was.map(|it| it.span)).now(now.map(|it| it.span));
    // No verdict shows an edit to the approvers alone, so no witness is looked for.
    if was.zip(now).is_none_or(|(was, now)| (was.term, was.decision) != (now.term, now.decision)) {
        change.at(check);
    }
}
