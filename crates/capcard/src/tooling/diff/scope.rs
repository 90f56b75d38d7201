//! The card's own settings: its name, principal, denials, loops, tickets and waivers.

use std::collections::HashSet;

use super::change::duration;
use super::pair::Cards;
use super::{Changes, Effect};
use crate::base::text::quoted;
use crate::base::verdict::{Check, Decision};
use crate::card::policy::{Loop, Otherwise, Permission, Policy, Tool};
use crate::syntax::Text;

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (old, new) = (cards.old.policy, cards.new.policy);
    name(old, new, changes);
    for fact in missing(&old.principal, &new.principal) {
        let rest = "so a session need not have it, and may change it";
        let change =
            changes.wider(format!("{} is no longer a `principal`, {rest}.", quoted(&fact.value)));
        change.was(fact.span).at(Check::Principal);
    }
    for fact in missing(&new.principal, &old.principal) {
        changes.narrower(format!("{} is now a `principal`.", quoted(&fact.value))).now(fact.span);
    }
    let [denied_before, patterns] = &[old, new].map(|it| Vec::from_iter(it.denied().cloned()));
    for pattern in missing(patterns, denied_before) {
        changes
            .narrower(format!("{} is now on `denied`.", quoted(&pattern.value)))
            .now(pattern.span);
    }
    for pattern in missing(denied_before, patterns) {
        let message =
            format!("{} is off `denied`; only `tools` grants a tool.", quoted(&pattern.value));
        changes.add(Effect::Neutral, message).was(pattern.span);
    }
    if old.approval_ttl != new.approval_ttl {
        let (was, now) = (duration(old.approval_ttl), duration(new.approval_ttl));
        let message = format!("A ticket now lasts {now}, not {was}.");
        changes
            .either(new.approval_ttl < old.approval_ttl, message)
            .was(old.approval_ttl_span)
            .now(new.approval_ttl_span);
    }
    for (name, was) in &old.loops {
        let Some(now) = new.loops.get(name) else {
            let message = format!("The loop {} is gone, and grants nothing.", quoted(name));
            changes.narrower(message).was(was.span);
            continue;
        };
        on_loop(&quoted(name), (old, was), (new, now), changes);
    }
    for (name, now) in new.loops.iter().filter(|(name, _)| !old.loops.contains_key(*name)) {
        let message = format!("The loop {} is new; it has only a part of the card.", quoted(name));
        changes.add(Effect::Neutral, message).now(now.span);
    }
    let [was, now] =
        [old, new].map(|it| Vec::from_iter(it.files.iter().flat_map(|it| &it.waivers).cloned()));
    waivers("The card", &was, &now, changes);
}

/// The entries of `these` that `those` lacks.
fn missing<'t>(these: &'t [Text], those: &[Text]) -> Vec<&'t Text> {
    let those: HashSet<_> = those.iter().map(|text| &text.value).collect();
    these.iter().filter(|text| !those.contains(&text.value)).collect()
}

pub(super) fn waivers(owner: &str, old: &[Text], new: &[Text], changes: &mut Changes) {
    for waiver in missing(new, old) {
        let message = format!("{owner} now waives the lint {}.", quoted(&waiver.value));
        changes.add(Effect::Neutral, message).now(waiver.span);
    }
}

fn name(old: &Policy, new: &Policy, changes: &mut Changes) {
    if old.name == new.name {
        return;
    }
    let keeps_state = |tool: &Tool| {
        tool.is_guarded
            || !tool.marks.is_empty()
            || tool.lock.is_some()
            || tool.uses.called
            || tool.uses.trace()
            || may_ask(tool)
    };
    let has_state = !old.budgets.is_empty()
        || !old.principal.is_empty()
        || !old.loops.is_empty()
        || !old.halt.on.is_empty()
        || old.halt.after_calls.is_some()
        || old.tools.iter().any(keeps_state);
    let renamed = format!("The card {} is now named {}", quoted(&old.name), quoted(&new.name));
    if has_state {
        let effect = "so its counters, sessions, tickets and locks start afresh";
        changes.wider(format!("{renamed}, {effect}."));
    } else {
        changes.add(Effect::Neutral, format!("{renamed}."));
    }
}

pub(super) fn may_ask(tool: &Tool) -> bool {
    let rules = tool.rules.iter().map(|rule| &rule.refusal);
    let mut refusals = tool.tainted.iter().map(|tainted| &tainted.refusal).chain(rules);
    tool.permission == Permission::Ask
        || !tool.meters.is_empty()
        || tool.after_unknown.as_ref().is_some_and(|it| it.otherwise == Otherwise::Ask)
        || refusals.any(|refusal| refusal.decision() != Decision::Deny)
}

fn on_loop(
    name: &str,
    (old, was): (&Policy, &Loop),
    (new, now): (&Policy, &Loop),
    changes: &mut Changes,
) {
    for tool in new.granted_tools() {
        let Some(before) = old.tool(tool.name()) else { continue };
        // A change to `writes` is reported with the tool.
        let runs = |Loop { tools, read_only, span: _ }: &Loop| {
            tools.contains(tool.name()) && !(*read_only && tool.writes && before.writes)
        };
        if runs(was) != runs(now) {
            let verb = if runs(now) { "can now" } else { "can no longer" };
            let before = format!("The loop {name} {verb} call ");
            let check = if was.tools.contains(tool.name()) { Check::Loop } else { Check::Tool };
            changes
                .naming(Effect::stricter_if(runs(was)), &before, tool.name(), ".")
                .was(was.span)
                .now(now.span)
                .at(check);
        }
    }
}
