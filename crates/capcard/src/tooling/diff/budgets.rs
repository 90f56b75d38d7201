//! Compares budgets. A counter is kept by its budget's name and its `per`.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;

use super::Changes;
use super::change::duration;
use super::pair::{Pair, are_same, pairs};
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::card::policy::{Budget, Meter, Otherwise, Policy, Refusal, Tool};
use crate::tooling::analysis::{Operand, Terms};

fn meters<'p>(policy: &'p Policy, tool: &'p Tool) -> Vec<(&'p Budget, &'p Meter)> {
    tool.meters.iter().filter_map(|it| Some((policy.budgets.get(it.budget)?, it))).collect()
}

pub(super) fn compare(old: &Policy, new: &Policy, changes: &mut Changes) {
    let names = |policy: &Policy| -> HashSet<_> {
        policy.budgets.iter().map(|it| it.name.clone()).collect()
    };
    let (old_names, new_names) = (names(old), names(new));
    for pair in pairs(old, new) {
        let (before, after) = (meters(old, pair.old), meters(new, pair.new));
        let mut unmatched: HashMap<_, _> = after.iter().map(|it| (&it.0.name, *it)).collect();
        for (was, meter) in before {
            let name = quoted(&was.name);
            let message = match unmatched.remove(&was.name) {
                Some(now) => {
                    compare_one(&pair, (was, meter), now, changes);
                    continue;
                }
                None if new_names.contains(&was.name) => {
                    format!("The budget {name} no longer counts {}.", pair.name)
                }
                None => format!(
                    "The budget {name} is gone. Under another name, its counters start at zero."
                ),
            };
            changes.wider(message).of(pair.new).was(was.refusal.span).at(Check::Budget);
        }
        for (now, _) in after.iter().filter(|it| unmatched.contains_key(&it.0.name)) {
            let message = match (quoted(&now.name), old_names.contains(&now.name)) {
                (name, true) => format!("The budget {name} now counts {}.", pair.name),
                (name, false) => now.max.map_or(format!("The budget {name} is new."), |max| {
                    format!("The budget {name} is new, with a `max` of {max}.")
                }),
            };
            changes.narrower(message).of(pair.new).now(now.refusal.span);
        }
    }
}

/// What each call adds, if that is always the same.
fn fixed_amount(meter: &Meter) -> Option<Decimal> {
    let Some(of) = &meter.of else { return Some(Decimal::ONE) };
    let mut terms = Terms::default();
    let id = terms.add(&of.expr);
    if let &Operand::Number(amount) = terms.value(id)? { Some(amount) } else { None }
}

fn compare_one(
    pair: &Pair<'_>,
    (was, old): (&Budget, &Meter),
    (now, new): (&Budget, &Meter),
    changes: &mut Changes,
) {
    let Budget { name, max, window, refusal, card, session_key, counters: _ } = now;
    let Refusal { span, otherwise, reason: _, message: _ } = refusal;
    let Meter { of, per, max: computed_max, budget: _, ask: _, approvers: _ } = new;
    let mut report = |is_stricter, what: String| {
        let change = changes.either(is_stricter, format!("The budget {} {what}.", quoted(name)));
        change.of(pair.new).was(was.refusal.span).now(*span).at(Check::Budget);
    };
    match (was.max, *max) {
        (Some(before), Some(max)) if before != max => {
            report(max < before, format!("now has a `max` of {max}, not {before}"))
        }
        _ if are_same(old.max.as_ref(), computed_max.as_ref()) => {}
        _ => report(false, "has another `max`, which may be higher".into()),
    }
    if (&was.card, &was.session_key) != (card, session_key) {
        report(false, "is in another file, so its counters start at zero".into());
    }
    if was.window != *window {
        let [before, after] = [was.window, *window]
            .map(|window| window.map_or("for ever".into(), |it| format!("over {}", duration(it))));
        let is_longer = window.is_none_or(|now| was.window.is_some_and(|was| now > was));
        report(is_longer, format!("now counts {after}, not {before}"));
    }
    match (was.refusal.otherwise, otherwise) {
        (Otherwise::Ask, Otherwise::Deny) => report(true, "now denies when it is used up".into()),
        (Otherwise::Deny, Otherwise::Ask) => {
            report(false, "now only asks when it is used up".into())
        }
        (Otherwise::Ask, Otherwise::Ask) | (Otherwise::Deny, Otherwise::Deny) => {}
        // A budget that only warns has no enforced meter.
        (Otherwise::Warn, _) | (_, Otherwise::Warn) => {}
    }
    if !are_same(old.per.as_ref(), per.as_ref()) {
        report(false, "has another `per`, so its counters start at zero".into());
    }
    match (fixed_amount(old), fixed_amount(new)) {
        (Some(before), Some(after)) if before == after => {}
        (Some(before), Some(after)) if before >= Decimal::ZERO => {
            report(after > before, format!("now counts {after} for each call, not {before}"));
        }
        _ if are_same(old.of.as_ref(), of.as_ref()) => {}
        _ => report(false, "has another `of`, which may count less".into()),
    }
}
