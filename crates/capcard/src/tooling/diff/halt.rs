//! Compares `halt`. A call that is still refused, but for another reason, may no longer end the session.

use std::collections::BTreeMap;

use super::tools::{Pair, pairs};
use super::{Changes, scope};
use crate::base::reason;
use crate::base::text::quoted;
use crate::base::verdict::Decision;
use crate::card::policy::{Policy, Test, Tool};
use crate::checks::expr::Root;
use crate::tooling::analysis::globs::covers_names;

pub(super) fn compare(old: &Policy, new: &Policy, changes: &mut Changes) {
    let (was, now) = (&old.halt, &new.halt);
    if was.after_calls != now.after_calls {
        let message = match now.after_calls {
            Some(most) => format!("A session now ends after {most} calls."),
            None => "A session no longer ends after a number of calls.".to_owned(),
        };
        let is_sooner = now.after_calls.unwrap_or(u64::MAX) < was.after_calls.unwrap_or(u64::MAX);
        changes.either(is_sooner, message).was(was.span).now(now.span);
    }
    for reason in was.on.iter().filter(|reason| !now.follows(&reason.value)) {
        changes
            .wider(format!("{} no longer ends a session.", quoted(&reason.value)))
            .was(reason.span);
    }
    for reason in now.on.iter().filter(|reason| !was.follows(&reason.value)) {
        changes.narrower(format!("{} now ends a session.", quoted(&reason.value))).now(reason.span);
    }
    if was.on.is_empty() {
        return;
    }
    let changed = pairs(old, new).filter(|pair| !halts_alike(old, new, pair));
    let names = changed.map(|pair| pair.new.name()).chain(refused_otherwise(old, new));
    for name in names {
        let message = format!(
            "A call to {} that ended the session may now be refused for a reason that is not in `halt.on`.",
            quoted(name)
        );
        changes.wider(message).was(was.span).now(now.span);
    }
}

/// Names that do not run under the new card, and get a reason that does not halt.
fn refused_otherwise<'p>(old: &'p Policy, new: &'p Policy) -> Vec<&'p str> {
    let reason_for = |policy: &Policy, name: &str| match policy.denied_at(name) {
        Some(_) => Some(reason::DENIED),
        None => policy.tool(name).is_none().then_some(reason::UNKNOWN_TOOL),
    };
    let could_halt = |name: &str| match (reason_for(old, name), old.tool(name)) {
        (Some(reason), _) => old.halt.follows(reason),
        (None, tool) => {
            tool.is_some_and(|tool| steps(old, tool).iter().any(|step| step.can_halt(old)))
        }
    };
    let mut names: Vec<_> = old.tools.iter().chain(&new.tools).map(Tool::name).collect();
    names.retain(|name| {
        reason_for(new, name).is_some_and(|it| !new.halt.follows(it)) && could_halt(name)
    });
    let patterns = |policy: &'p Policy| policy.denied.patterns.iter().map(|it| it.value.as_str());
    let turns = [
        (old, new, reason::DENIED, reason::UNKNOWN_TOOL),
        (new, old, reason::UNKNOWN_TOOL, reason::DENIED),
    ];
    for (this, other, was, now) in turns {
        if old.halt.follows(was) && !new.halt.follows(now) {
            let is_name = |pattern: &str| !pattern.contains(['*', '?', '[', '{', '\\']);
            names.extend(patterns(this).filter(|&pattern| match is_name(pattern) {
                true => {
                    reason_for(old, pattern) == Some(was) && reason_for(new, pattern) == Some(now)
                }
                false => !patterns(other).any(|outer| covers_names(outer, pattern)),
            }));
        }
    }
    names
}

/// One check that can deny a call.
#[derive(PartialEq)]
struct Step<'p> {
    /// Steps with the same kind are compared elsewhere, and the new one is at least as strict.
    kind: Option<&'static str>,
    content: String,
    reasons: Vec<&'p str>,
}

impl Step<'_> {
    fn can_halt(&self, policy: &Policy) -> bool {
        self.reasons.iter().any(|reason| policy.halt.follows(reason))
    }
}

/// Each halting step must still be there, with nothing new before it that refuses without halting.
fn halts_alike(old: &Policy, new: &Policy, pair: &Pair<'_>) -> bool {
    let (before, after) = (steps(old, pair.old), steps(new, pair.new));
    let mut halting = before.iter().enumerate().filter(|(_, step)| step.can_halt(old));
    halting.all(|(at, was)| {
        let is_it = |now: &Step<'_>| now == was || (was.kind.is_some() && now.kind == was.kind);
        let is_harmless = |now: &Step<'_>| {
            now.reasons.iter().all(|reason| new.halt.follows(reason))
                || before.iter().take(at).any(|it| it == now)
        };
        after.iter().position(is_it).is_some_and(|end| after.iter().take(end).all(is_harmless))
    })
}

fn steps<'p>(policy: &'p Policy, tool: &'p Tool) -> Vec<Step<'p>> {
    const FAULTS: [&str; 2] = [reason::RULE_ERROR, reason::FACT_UNAVAILABLE];
    let step = |kind, content: String, reasons: &[&'p str]| Step {
        kind,
        content,
        reasons: reasons.to_vec(),
    };
    let or_faults = |reason: &'p str, decision| {
        Vec::from_iter((decision == Decision::Deny).then_some(reason).into_iter().chain(FAULTS))
    };
    let loops = |keep: &dyn Fn(&crate::card::policy::Loop) -> bool| {
        format!("{:?}", Vec::from_iter(policy.loops.iter().filter(|it| keep(it.1)).map(|it| it.0)))
    };
    let (resources, hidden) = (&tool.resources, loops(&|part| !part.tools.contains(tool.name())));
    let claims = tool.rules.iter().filter_map(|rule| match &rule.test {
        Test::Claim(argument) => Some(&argument.value),
        Test::Require(_) => None,
    });
    // A claim takes a fault away from this step, so with other claims it is another step.
    let claims = Vec::from_iter(claims);
    let arguments = format!("{claims:?} {}", crate::tooling::analysis::essence(&tool.args.json));
    let mut all = vec![
        step(Some("tool"), format!("{hidden} {:?}", tool.skills), &[reason::UNKNOWN_TOOL]),
        step(claims.is_empty().then_some("arguments"), arguments, &[reason::BAD_ARGUMENTS]),
    ];
    if tool.writes {
        all.push(step(
            Some("loop"),
            loops(&|part| part.read_only),
            &[reason::WRITE_NOT_ON_THIS_LOOP],
        ));
    }
    all.extend(
        tool.is_guarded.then(|| step(Some("source"), String::new(), &[reason::UNTRUSTED_SOURCE])),
    );
    if let Some(tainted) = &tool.tainted {
        let unless = tainted.unless.as_ref().map(|it| it.expr.to_string());
        let mut reasons = or_faults(reason::UNTRUSTED_SOURCE, tainted.refusal.decision());
        reasons.retain(|reason| unless.is_some() || !FAULTS.contains(reason));
        all.push(step(None, format!("tainted {unless:?}"), &reasons));
    }
    let both = [&*resources.card, &resources.own];
    let values =
        |texts: &[crate::syntax::Text]| Vec::from_iter(texts.iter().map(|it| it.value.clone()));
    let picked = |list: &'p [crate::checks::resources::Selector]| {
        Vec::from_iter(list.iter().map(|it| &it.steps))
    };
    if resources.has_paths() {
        let lists = both.map(|it| {
            [&it.path_allow, &it.path_deny].map(|it| it.as_ref().map(|it| values(&it.patterns)))
        });
        let content = format!("{:?} {lists:?} {}", picked(&resources.paths), tool.writes);
        all.push(step(Some("paths"), content, &[reason::PATH_NOT_ALLOWED]));
    }
    if resources.has_urls() {
        let lists = both.map(|it| it.host_allow.as_ref().map(|it| values(&it.patterns)));
        all.push(step(
            Some("hosts"),
            format!("{:?} {lists:?}", picked(&resources.urls)),
            &[reason::HOST_NOT_ALLOWED],
        ));
    }
    all.extend(tool.rules.iter().map(|rule| match &rule.test {
        Test::Claim(argument) => {
            let content = format!(
                "claim {} {}",
                argument.value,
                crate::tooling::analysis::essence(&tool.args.json)
            );
            step(None, content, &[&rule.refusal.reason])
        }
        Test::Require(it) => step(
            None,
            it.expr.to_string(),
            &or_faults(&rule.refusal.reason, rule.refusal.decision()),
        ),
    }));
    all.extend(tool.lock.iter().map(|lock| step(None, format!("lock {}", lock.expr), &FAULTS)));
    for meter in &tool.meters {
        let Some(budget) = policy.budgets.get(meter.budget) else { continue };
        all.push(step(
            None,
            meter.ask.as_str().to_owned(),
            &or_faults(&budget.refusal.reason, budget.refusal.decision()),
        ));
    }
    // Under another schema, a fact may be unavailable where it used to break a rule.
    let facts = fact_schemas(policy, tool);
    let reading = all.iter_mut().filter(|step| step.reasons.contains(&reason::FACT_UNAVAILABLE));
    reading.for_each(|step| step.content.push_str(&facts));
    let answers = [reason::APPROVAL_REJECTED, reason::APPROVAL_EXPIRED];
    all.extend(scope::may_ask(tool).then(|| step(Some("approval"), String::new(), &answers)));
    all
}

/// Stands for the schemas of the facts that the tool reads.
fn fact_schemas(policy: &Policy, tool: &Tool) -> String {
    let reads = tool.expressions().flat_map(|it| it.expr.reads());
    let facts = reads.filter_map(|read| match &read.root {
        Root::Fact(at, name) => Some((name, policy.facts.get(*at)?)),
        _ => None,
    });
    let facts = BTreeMap::from_iter(facts).into_iter();
    let text: String = facts
        .map(|(name, it)| format!("{name} {}", crate::tooling::analysis::essence(&it.schema.json)))
        .collect();
    crate::base::digest::of_text(&text)
}
