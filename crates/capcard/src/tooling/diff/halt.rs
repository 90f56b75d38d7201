//! Compares `halt`. A call that is still refused, but for another reason, may no longer end the session.

use super::denials::{Denial, denials};
use super::pair::{Cards, Pair};
use super::{Changes, Effect};
use crate::analysis::globs::covers_names;
use crate::base::reason;
use crate::base::text::quoted;
use crate::card::policy::{Halt, Policy, Tool};

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (old, new) = (cards.old.policy, cards.new.policy);
    let (was, now) = (&old.halt, &new.halt);
    let Halt { on, after_calls, span: _, is_written: _ } = now;
    if was.after_calls != *after_calls {
        let message = match after_calls {
            Some(most) => format!("A session now ends after {most} calls."),
            None => "A session no longer ends after a number of calls.".to_owned(),
        };
        let is_sooner = after_calls.unwrap_or(u64::MAX) < was.after_calls.unwrap_or(u64::MAX);
        changes.either(is_sooner, message).was(was.span).now(now.span);
    }
    for reason in was.on.iter().filter(|reason| !now.follows(&reason.value)) {
        changes
            .wider(format!("{} no longer ends a session.", quoted(&reason.value)))
            .was(reason.span);
    }
    for reason in on.iter().filter(|reason| !was.follows(&reason.value)) {
        changes.narrower(format!("{} now ends a session.", quoted(&reason.value))).now(reason.span);
    }
    if was.on.is_empty() {
        return;
    }
    let changed = cards.pairs().filter(|pair| !halts_alike(pair));
    for name in changed.map(|pair| pair.new.name()).chain(refused_otherwise(cards)) {
        let rest =
            " that ended the session may now be refused for a reason that is not in `halt.on`.";
        changes.naming(Effect::Wider, "A call to ", name, rest).was(was.span).now(now.span);
    }
}

/// Names that do not run under the new card, and get a reason that does not halt.
fn refused_otherwise<'p>(cards: &Cards<'p>) -> Vec<&'p str> {
    let (old, new) = (cards.old.policy, cards.new.policy);
    let reason_for = |policy: &Policy, name: &str| match policy.denied_at(name) {
        Some(_) => Some(reason::DENIED),
        None => policy.tool(name).is_none().then_some(reason::UNKNOWN_TOOL),
    };
    let could_halt = |name: &str| match (reason_for(old, name), old.tool(name)) {
        (Some(reason), _) => old.halt.follows(reason),
        (None, tool) => {
            tool.is_some_and(|tool| denials(&cards.old, tool).iter().any(|it| it.can_halt(old)))
        }
    };
    let mut names: Vec<_> = old.tools.iter().chain(&new.tools).map(Tool::name).collect();
    names.retain(|name| {
        reason_for(new, name).is_some_and(|it| !new.halt.follows(it)) && could_halt(name)
    });
    let patterns = |policy: &'p Policy| policy.denied().map(|it| it.value.as_str());
    let moves = [
        (old, new, reason::DENIED, reason::UNKNOWN_TOOL),
        (new, old, reason::UNKNOWN_TOOL, reason::DENIED),
    ];
    for (this, other, was, now) in moves {
        if old.halt.follows(was) && !new.halt.follows(now) {
            let is_name = |pattern: &str| !pattern.contains(['*', '?', '[', '{', '\\']);
            names.extend(patterns(this).filter(|&pattern| {
                if is_name(pattern) {
                    reason_for(old, pattern) == Some(was) && reason_for(new, pattern) == Some(now)
                } else {
                    !patterns(other).any(|outer| covers_names(outer, pattern))
                }
            }));
        }
    }
    names
}

/// Whether each halting denial is still there, with no new one before it that does not halt.
fn halts_alike(pair: &Pair<'_>) -> bool {
    let Cards { old, new, changed_facts } = pair.cards;
    let (before, after) = (denials(old, pair.old), denials(new, pair.new));
    // Under another schema, a fact may be unavailable where it used to break a rule.
    let is_same = |was: &Denial<'_>, now: &Denial<'_>| {
        was.reads_as(now) && !now.facts.iter().any(|name| changed_facts.contains(name))
    };
    let mut halting = before.iter().enumerate().filter(|(_, was)| was.can_halt(old.policy));
    halting.all(|(at, was)| {
        let is_harmless = |now: &Denial<'_>| {
            now.always_halts(new.policy) || before.iter().take(at).any(|it| is_same(it, now))
        };
        let successor = after.iter().position(|now| is_same(was, now) || now.is_compared_with(was));
        successor.is_some_and(|end| after.iter().take(end).all(is_harmless))
    })
}
