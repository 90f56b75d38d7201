//! Compares the two entries of each tool.

use super::pair::{Pair, are_same, pairs};
use super::{Changes, Effect, conditions, resources, schemas, scope, seen};
use crate::base::text::{listed, quoted};
use crate::base::verdict::Check;
use crate::card::policy::{Otherwise, Permission, Policy, Tool};

pub(super) fn compare(old: &Policy, new: &Policy, changes: &mut Changes) {
    for tool in new.granted_tools().filter(|tool| old.granted_tool(tool.name()).is_none()) {
        let how = if tool.permission == Permission::Ask { ", with approval" } else { "" };
        let message = format!("{} is now granted{how}.", quoted(tool.name()));
        changes.wider(message).of(tool).now(tool.name.span).at(Check::Tool);
    }
    for tool in old.granted_tools().filter(|tool| new.granted_tool(tool.name()).is_none()) {
        let message = format!("{} is no longer granted.", quoted(tool.name()));
        changes.narrower(message).of(tool).was(tool.name.span);
    }
    let (old_facts, new_facts) = (old.fact_schemas(), new.fact_schemas());
    let mut lists = resources::ListComparer::default();
    let pairs: Vec<_> = pairs(old, new).collect();
    for pair in &pairs {
        #[rustfmt::skip]
        let Tool {
            // This file compares these.
            writes: _, writes_span: _, is_guarded: _, has_trusted_output: _, skills: _, lock: _,
            after_unknown: _, log, waivers,
            // `conditions` compares these.
            rules: _, tainted: _, permission: _, permission_span: _,
            // `schemas`, `resources`, `budgets` and `seen` compare these.
            args: _, result: _, resources: _, meters: _, remember: _,
            // These follow from the rest, or bear on no verdict.
            name: _, position: _, description: _, uses: _, paths: _,
            approvers: _, own_approvers: _, show: _, is_denied_by_layer: _,
            warn_rules: _, warn_meters: _, marks: _,
        } = pair.new;
        flags(pair, changes);
        skills(pair, changes);
        lock(pair, changes);
        after_unknown(pair, changes);
        schemas::arguments(pair, changes);
        schemas::result(pair, changes);
        lists.compare(pair, changes);
        conditions::compare(pair, (&old_facts, &new_facts), changes);
        for name in log.iter().filter(|name| !pair.old.log.contains(name)) {
            let message =
                format!("The audit log now holds {} of {} in the clear.", quoted(name), pair.name);
            changes.add(Effect::Neutral, message).of(pair.new).now(pair.new.name.span);
        }
        scope::waivers(&pair.name, &pair.old.waivers, waivers, changes);
    }
    schemas::facts(&pairs, (&old_facts, &new_facts), changes);
    seen::compare(&pairs, (&old_facts, &new_facts), changes);
}

fn flags(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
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

fn skills(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
    let is_within = |a: &Tool, b: &Tool| {
        b.skills.is_empty()
            || (!a.skills.is_empty() && a.skills.iter().all(|it| b.skills.contains(it)))
    };
    if is_within(new, old) && is_within(old, new) {
        return;
    }
    let message = match listed(new.skills.iter().map(|skill| skill.as_str())) {
        skills if skills.is_empty() => format!("{name} no longer needs a skill to be loaded."),
        skills => format!("The skills that unlock {name} are now {skills}."),
    };
    changes.either(is_within(new, old), message).of(new).now(new.name.span).at(Check::Tool);
}

fn lock(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
    let message = match (&old.lock, &new.lock) {
        (was, now) if are_same(was.as_ref(), now.as_ref()) => return,
        (None, _) => format!("{name} now takes a `lock`."),
        (_, None) => {
            format!("{name} has lost its `lock`, so calls made at once can pass one check.")
        }
        _ => format!("{name} has another `lock`, so calls that took turns may now overlap."),
    };
    let span = |tool: &Tool| tool.lock.as_ref().map(|lock| lock.text.span);
    changes.either(old.lock.is_none(), message).of(new).was(span(old)).now(span(new));
}

fn after_unknown(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
    let setting = |tool: &Tool| match tool.after_unknown.as_ref().map(|it| it.otherwise) {
        None | Some(Otherwise::Warn) => (Permission::Allow, "runs"),
        Some(Otherwise::Ask) => (Permission::Ask, "needs approval"),
        Some(Otherwise::Deny) => (Permission::Deny, "is denied"),
    };
    let ((was, _), (now, verb)) = (setting(old), setting(new));
    if was != now {
        let message = format!("{name} now {verb} after an unknown outcome on its `lock`.");
        let span = |tool: &Tool| tool.after_unknown.as_ref().map(|it| it.span);
        changes.either(now > was, message).of(new).was(span(old)).now(span(new));
    }
}
