//! Compares the two entries of each tool.

use super::pair::{Cards, Pair};
use super::{Changes, Effect, approvers, conditions, resources, schemas, scope, show};
use crate::base::text::{listed, quoted};
use crate::base::verdict::Check;
use crate::card::policy::{Otherwise, Permission, Policy, Tool};

fn grants(old: &Policy, new: &Policy, changes: &mut Changes) {
    let layer_denial = |policy: &Policy, tool: &Tool| {
        policy.tool(tool.name()).filter(|it| it.is_denied_by_layer).map(|it| it.permission_span)
    };
    for tool in new.granted_tools().filter(|tool| old.granted_tool(tool.name()).is_none()) {
        let how = if tool.permission == Permission::Ask { ", with approval" } else { "" };
        let change = changes.wider(format!("{} is now granted{how}.", quoted(tool.name())));
        match layer_denial(old, tool) {
            Some(pattern) => change.was(pattern).of_several("", " are now granted."),
            None => change.now(tool.name.span),
        };
        change.of(tool).at(Check::Tool);
    }
    for tool in old.granted_tools().filter(|tool| new.granted_tool(tool.name()).is_none()) {
        let change = changes.narrower(format!("{} is no longer granted.", quoted(tool.name())));
        match layer_denial(new, tool) {
            Some(pattern) => change.now(pattern).of_several("", " are no longer granted."),
            None => change.was(tool.name.span),
        };
        change.of(tool);
    }
}

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    grants(cards.old.policy, cards.new.policy, changes);
    let mut lists = resources::ListComparer::default();
    for pair in &Vec::from_iter(cards.pairs()) {
        #[rustfmt::skip]
        let Tool {
            // This file compares these.
            writes: _, writes_span: _, is_guarded: _, has_trusted_output: _, skills: _, lock: _,
            after_unknown: _, log, waivers,
            // `conditions` compares these.
            rules: _, warn_rules: _, tainted: _, permission: _, permission_span: _,
            // `schemas`, `resources`, `budgets`, `marks` and `seen` compare these.
            args: _, result: _, resources: _, meters: _, warn_meters: _, marks: _, remember: _,
            // `conditions`, `approvers` and `show` compare these.
            approvers: _, own_approvers: _, show: _,
            // These follow from the rest, or bear on no verdict.
            name: _, position: _, description: _, uses: _, paths: _, is_denied_by_layer: _,
        } = pair.new;
        flags(pair, changes);
        skills(pair, changes);
        lock(pair, changes);
        after_unknown(pair, changes);
        schemas::arguments(pair, changes);
        schemas::result(pair, changes);
        lists.compare(pair, changes);
        conditions::compare(pair, changes);
        show::compare(pair, changes);
        for name in log.iter().filter(|name| !pair.old.log.contains(name)) {
            let message =
                format!("The audit log now holds {} of {} in the clear.", quoted(name), pair.name);
            changes.add(Effect::Neutral, message).of(pair.new).now(pair.new.name.span);
        }
        scope::waivers(&pair.name, &pair.old.waivers, waivers, changes);
    }
}

fn flags(Pair { old, new, name, .. }: &Pair<'_>, changes: &mut Changes) {
    if old.writes != new.writes {
        let message = if new.writes {
            format!("{name} now counts as a write.")
        } else {
            format!("{name} now counts as a read, so it runs in read-only sessions and dry runs.")
        };
        let change = changes.either(new.writes, message);
        change.of(new).was(old.writes_span).now(new.writes_span).at(Check::Loop);
    }
    if old.is_guarded != new.is_guarded {
        let verb = if new.is_guarded { "now" } else { "no longer" };
        let message = format!("{name} is {verb} refused when its source is not the user.");
        changes.either(new.is_guarded, message).of(new).now(new.name.span).at(Check::Source);
    }
    if old.has_trusted_output != new.has_trusted_output {
        let state =
            if new.has_trusted_output { "trusted, so it no longer" } else { "untrusted, so it" };
        let message = format!("The output of {name} is now {state} taints a session.");
        let change = changes.either(old.has_trusted_output, message);
        change.of(new).now(new.name.span).at(Check::Session);
    }
}

fn skills(Pair { old, new, name, cards }: &Pair<'_>, changes: &mut Changes) {
    let is_within = |a: &Tool, b: &Tool| {
        b.skills.is_empty()
            || (!a.skills.is_empty() && a.skills.iter().all(|it| b.skills.contains(it)))
    };
    if is_within(new, old) && is_within(old, new) {
        return;
    }
    let effect = Effect::stricter_if(is_within(new, old));
    let change = match listed(new.skills.iter().map(|skill| skill.as_str())) {
        skills if skills.is_empty() => changes
            .add(effect, format!("{name} no longer needs a skill to be loaded."))
            .of_several("", " no longer need a skill to be loaded."),
        skills => changes.naming(
            effect,
            "The skills that unlock ",
            new.name(),
            &format!(" are now {skills}."),
        ),
    };
    let span =
        |policy: &Policy, tool: &Tool| Some(policy.skills.get(tool.skills.first()?.as_str())?.span);
    change
        .of(new)
        .was(span(cards.old.policy, old))
        .now(span(cards.new.policy, new))
        .at(Check::Tool);
}

fn lock(pair @ Pair { old, new, name, .. }: &Pair<'_>, changes: &mut Changes) {
    let message = match (&old.lock, &new.lock) {
        (was, now) if pair.are_same(was.as_ref(), now.as_ref()) => return,
        (None, _) => format!("{name} now takes a `lock`."),
        (_, None) => {
            format!("{name} has lost its `lock`, so calls made at once can pass one check.")
        }
        _ => format!("{name} has another `lock`, so calls that took turns may now overlap."),
    };
    let span = |tool: &Tool| tool.lock.as_ref().map(|lock| lock.text.span);
    changes.either(old.lock.is_none(), message).of(new).was(span(old)).now(span(new));
}

fn after_unknown(pair @ Pair { old, new, name, .. }: &Pair<'_>, changes: &mut Changes) {
    let setting = |tool: &Tool| match tool.after_unknown.as_ref().map(|it| it.otherwise) {
        None | Some(Otherwise::Warn) => (Permission::Allow, "runs"),
        Some(Otherwise::Ask) => (Permission::Ask, "needs approval"),
        Some(Otherwise::Deny) => (Permission::Deny, "is denied"),
    };
    let ((was, _), (now, verb)) = (setting(old), setting(new));
    let span = |tool: &Tool| tool.after_unknown.as_ref().map(|it| it.span);
    if was != now {
        let message = format!("{name} now {verb} after an unknown outcome on its `lock`.");
        changes.either(now > was, message).of(new).was(span(old)).now(span(new));
    } else if now == Permission::Ask
        && let Some((effect, what)) = approvers::change(pair, old.own_approvers, new.own_approvers)
    {
        let message = format!("After an unknown outcome on its `lock`, {name} {what}.");
        changes.add(effect, message).of(new).was(span(old)).now(span(new));
    }
}
