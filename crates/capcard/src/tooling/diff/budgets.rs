//! Compares budgets. A counter is kept by its file's `name`, its budget's name and its `per`.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;

use super::change::duration;
use super::pair::{Cards, Pair};
use super::{Changes, Effect, approvers};
use crate::analysis::{Operand, Terms};
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::card::policy::{Budget, Meter, Otherwise, Policy, Refusal, Tool};
use crate::checks::expr::Expression;

fn meters<'p>(policy: &'p Policy, tool: &'p Tool) -> Vec<(&'p Budget, &'p Meter)> {
    let all = tool.meters.iter().chain(&tool.warn_meters);
    all.filter_map(|it| Some((policy.budgets.get(it.budget)?, it))).collect()
}

fn key(budget: &Budget) -> (&str, &str) {
    (&budget.card, &budget.name)
}

fn only_warns(budget: &Budget) -> bool {
    budget.refusal.otherwise == Otherwise::Warn
}

fn unless_warning(budget: &Budget, effect: Effect) -> Effect {
    if only_warns(budget) { Effect::Neutral } else { effect }
}

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (old, new) = (cards.old.policy, cards.new.policy);
    let [old_keys, new_keys] =
        [old, new].map(|it| HashSet::<_>::from_iter(it.budgets.iter().map(key)));
    let fresh = new.budgets.iter().filter(|it| !old_keys.contains(&key(it)));
    let fresh: HashMap<_, _> = fresh.map(|it| (&it.name, it)).collect();
    for pair in cards.pairs() {
        let (before, after) = (meters(old, pair.old), meters(new, pair.new));
        let mut unmatched: HashMap<_, _> = after.iter().map(|it| (key(it.0), *it)).collect();
        for (was, meter) in before {
            let (name, effect) = (quoted(&was.name), unless_warning(was, Effect::Wider));
            let change = if let Some(now) = unmatched.remove(&key(was)) {
                compare_one(&pair, (was, meter), now, changes);
                continue;
            } else if new_keys.contains(&key(was)) {
                changes.naming(
                    effect,
                    &format!("The budget {name} no longer counts "),
                    pair.new.name(),
                    ".",
                )
            } else if let Some(now) = fresh.get(&was.name) {
                unmatched.remove(&key(now));
                let (from, to) = (quoted(&was.card), quoted(&now.card));
                let message = format!(
                    "The budget {name} now belongs to {to}, not {from}, so its counters start at zero."
                );
                // A budget that used to warn held nothing back.
                let effect =
                    if only_warns(was) { unless_warning(now, Effect::Narrower) } else { effect };
                // No transcript from an empty store shows this, so no witness is looked for.
                changes
                    .add(effect, message)
                    .of(pair.new)
                    .was(was.refusal.span)
                    .now(now.refusal.span);
                continue;
            } else {
                let rest = "Under another name, its counters start at zero.";
                changes.add(effect, format!("The budget {name} is gone. {rest}"))
            };
            change.of(pair.new).was(was.refusal.span).at(Check::Budget);
        }
        for (now, _) in after.iter().filter(|it| unmatched.contains_key(&key(it.0))) {
            let (name, effect) = (quoted(&now.name), unless_warning(now, Effect::Narrower));
            let change = if old_keys.contains(&key(now)) {
                changes.naming(
                    effect,
                    &format!("The budget {name} now counts "),
                    pair.new.name(),
                    ".",
                )
            } else {
                let max = now.max.map(|max| format!(", with a `max` of {max}")).unwrap_or_default();
                let warns = if only_warns(now) { " It only warns." } else { "" };
                changes.add(effect, format!("The budget {name} is new{max}.{warns}"))
            };
            change.of(pair.new).now(now.refusal.span);
        }
    }
}

/// The value of `expression` if it is always the same, or `otherwise` if there is none.
fn fixed(expression: Option<&Expression>, otherwise: Option<Decimal>) -> Option<Decimal> {
    let Some(expression) = expression else { return otherwise };
    let mut terms = Terms::default();
    let id = terms.add(&expression.expr);
    if let &Operand::Number(amount) = terms.value(id)? { Some(amount) } else { None }
}

fn compare_one(
    pair: &Pair<'_>,
    (was, old): (&Budget, &Meter),
    (now, new): (&Budget, &Meter),
    changes: &mut Changes,
) {
    let Budget { name, max, window, refusal, session_key, card: _, counters: _ } = now;
    let Refusal { span, otherwise, reason, message: _ } = refusal;
    let Meter { of, per, max: computed_max, budget: _, ask: _, approvers: asked } = new;
    if (was.refusal.otherwise, *otherwise) == (Otherwise::Ask, Otherwise::Ask)
        && let Some((effect, what)) = approvers::change(pair, old.approvers, *asked)
    {
        let (before, after) =
            (format!("Over the budget {}, a call to ", quoted(name)), format!(" {what}."));
        changes.naming(effect, &before, pair.new.name(), &after).was(was.refusal.span).now(*span);
    }
    let mut say = |effect, what: String| {
        let change = changes.add(effect, format!("The budget {} {what}.", quoted(name)));
        change.of(pair.new).was(was.refusal.span).now(*span).at(Check::Budget);
    };
    match (was.refusal.otherwise, otherwise) {
        (Otherwise::Warn | Otherwise::Ask, Otherwise::Deny) => {
            say(Effect::Narrower, "now denies when it is used up".into())
        }
        (Otherwise::Warn, Otherwise::Ask) => {
            say(Effect::Narrower, "now asks when it is used up".into())
        }
        (Otherwise::Deny, Otherwise::Ask) => {
            say(Effect::Wider, "now only asks when it is used up".into())
        }
        (Otherwise::Deny | Otherwise::Ask, Otherwise::Warn) => {
            say(Effect::Wider, "now only warns when it is used up".into())
        }
        (Otherwise::Warn, Otherwise::Warn) if was.refusal.reason != *reason => {
            say(Effect::Neutral, format!("now warns with {}", quoted(reason)));
        }
        (Otherwise::Warn, Otherwise::Warn)
        | (Otherwise::Ask, Otherwise::Ask)
        | (Otherwise::Deny, Otherwise::Deny) => {}
    }
    let mut report = |is_stricter, what| {
        say(unless_warning(was, unless_warning(now, Effect::stricter_if(is_stricter))), what);
    };
    match (fixed(old.max.as_ref(), was.max), fixed(computed_max.as_ref(), *max)) {
        (Some(before), Some(after)) if before == after => {}
        (Some(before), Some(after)) => {
            report(after < before, format!("now has a `max` of {after}, not {before}"))
        }
        _ if pair.are_same(old.max.as_ref(), computed_max.as_ref()) => {}
        _ => report(false, "has another `max`, which may be higher".into()),
    }
    if per.is_none() && was.session_key != *session_key {
        report(
            false,
            "moved between a layer and the file with `tools`, so its counters start at zero".into(),
        );
    }
    if was.window != *window {
        let [before, after] = [was.window, *window]
            .map(|window| window.map_or("for ever".into(), |it| format!("over {}", duration(it))));
        let is_longer = window.is_none_or(|now| was.window.is_some_and(|was| now > was));
        report(is_longer, format!("now counts {after}, not {before}"));
    }
    if !pair.are_same(old.per.as_ref(), per.as_ref()) {
        report(false, "has another `per`, so its counters start at zero".into());
    }
    match (fixed(old.of.as_ref(), Some(Decimal::ONE)), fixed(of.as_ref(), Some(Decimal::ONE))) {
        (Some(before), Some(after)) if before == after => {}
        (Some(before), Some(after)) if before >= Decimal::ZERO => {
            report(after > before, format!("now counts {after} for each call, not {before}"));
        }
        _ if pair.are_same(old.of.as_ref(), of.as_ref()) => {}
        _ => report(false, "has another `of`, which may count less".into()),
    }
}
