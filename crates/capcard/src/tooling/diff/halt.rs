//! Compares `halt`. A call that is still refused, but for another reason, may no longer end the session.

use std::collections::BTreeMap;

use super::pair::{Pair, pairs};
use super::{Changes, scope};
use crate::base::text::quoted;
use crate::base::verdict::{Check, Decision};
use crate::base::{digest, reason};
use crate::card::policy::{Halt, Loop, Otherwise, Policy, Refusal, Test, Tool};
use crate::checks::expr::Root;
use crate::checks::resources::Selector;
use crate::syntax::Text;
use crate::tooling::analysis::globs::covers_names;
use crate::tooling::analysis::normal_form;

pub(super) fn compare(old: &Policy, new: &Policy, changes: &mut Changes) {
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
            tool.is_some_and(|tool| denials(old, tool).iter().any(|it| it.can_halt(old)))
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

/// One way in which a check can deny a call.
#[derive(PartialEq)]
struct Denial<'p> {
    check: Check,
    /// Another module shows that this check is no less strict, so its `content` may differ.
    is_compared_elsewhere: bool,
    /// Text that is equal only for denials of the same calls.
    content: String,
    reasons: Vec<&'p str>,
}

impl Denial<'_> {
    fn can_halt(&self, policy: &Policy) -> bool {
        self.reasons.iter().any(|reason| policy.halt.follows(reason))
    }

    fn stands_for(&self, old: &Self) -> bool {
        self == old
            || (self.is_compared_elsewhere && old.is_compared_elsewhere && self.check == old.check)
    }
}

/// Whether each halting denial is still there, with no new one before it that does not halt.
fn halts_alike(old: &Policy, new: &Policy, pair: &Pair<'_>) -> bool {
    let (before, after) = (denials(old, pair.old), denials(new, pair.new));
    let mut halting = before.iter().enumerate().filter(|(_, was)| was.can_halt(old));
    halting.all(|(at, was)| {
        let is_harmless = |now: &Denial<'_>| {
            now.reasons.iter().all(|reason| new.halt.follows(reason))
                || before.iter().take(at).any(|it| it == now)
        };
        let successor = after.iter().position(|now| now.stands_for(was));
        successor.is_some_and(|end| after.iter().take(end).all(is_harmless))
    })
}

/// The reasons of a call whose expression cannot be evaluated.
const FAULTS: [&str; 2] = [reason::RULE_ERROR, reason::FACT_UNAVAILABLE];

/// The reasons for which a check with an expression denies.
fn reasons_of(refusal: &Refusal) -> Vec<&str> {
    let own = (refusal.decision() == Decision::Deny).then_some(refusal.reason.as_str());
    own.into_iter().chain(FAULTS).collect()
}

/// Every way in which a call of `tool` can be denied, in the order of checks.
fn denials<'p>(policy: &'p Policy, tool: &'p Tool) -> Vec<Denial<'p>> {
    let exact = |check, content, reasons: &[&'p str]| Denial {
        check,
        is_compared_elsewhere: false,
        content,
        reasons: reasons.to_vec(),
    };
    let compared = |check, content, reasons: &[&'p str]| Denial {
        is_compared_elsewhere: true,
        ..exact(check, content, reasons)
    };
    let loops = |keep: &dyn Fn(&Loop) -> bool| {
        format!("{:?}", Vec::from_iter(policy.loops.iter().filter(|it| keep(it.1)).map(|it| it.0)))
    };
    let hidden_by = format!("{} {:?}", loops(&|it| !it.tools.contains(tool.name())), tool.skills);
    let mut all = vec![compared(Check::Tool, hidden_by, &[reason::UNKNOWN_TOOL])];
    let claims = Vec::from_iter(tool.rules.iter().filter_map(|rule| match &rule.test {
        Test::Claim(argument) => Some(&argument.value),
        Test::Require(_) => None,
    }));
    let args = normal_form(&tool.args.json);
    all.push(Denial {
        // A claim moves some of this check's denials to a rule.
        is_compared_elsewhere: claims.is_empty(),
        ..exact(Check::Arguments, format!("{claims:?} {args}"), &[reason::BAD_ARGUMENTS])
    });
    if tool.writes {
        let read_only = loops(&|it| it.read_only);
        all.push(compared(Check::Loop, read_only, &[reason::WRITE_NOT_ON_THIS_LOOP]));
    }
    if tool.is_guarded {
        all.push(compared(Check::Source, String::new(), &[reason::UNTRUSTED_SOURCE]));
    }
    if let Some(tainted) = &tool.tainted {
        let unless = tainted.unless.as_ref().map(|it| it.expr.to_string());
        let mut reasons = reasons_of(&tainted.refusal);
        reasons.retain(|reason| unless.is_some() || !FAULTS.contains(reason));
        all.push(exact(Check::Source, format!("tainted {unless:?}"), &reasons));
    }
    let resources = &tool.resources;
    let both = [&*resources.card, &resources.own];
    let values = |texts: &[Text]| Vec::from_iter(texts.iter().map(|it| it.value.clone()));
    let picked = |list: &'p [Selector]| Vec::from_iter(list.iter().map(|it| &it.steps));
    if resources.has_paths() {
        let lists = both.map(|it| {
            [&it.path_allow, &it.path_deny].map(|it| it.as_ref().map(|it| values(&it.patterns)))
        });
        let content = format!("{:?} {lists:?} {}", picked(&resources.paths), tool.writes);
        all.push(compared(Check::Paths, content, &[reason::PATH_NOT_ALLOWED]));
    }
    if resources.has_urls() {
        let lists = both.map(|it| it.host_allow.as_ref().map(|it| values(&it.patterns)));
        let content = format!("{:?} {lists:?}", picked(&resources.urls));
        all.push(compared(Check::Hosts, content, &[reason::HOST_NOT_ALLOWED]));
    }
    for rule in &tool.rules {
        let (content, reasons) = match &rule.test {
            Test::Claim(it) => (format!("claim {} {args}", it.value), vec![&*rule.refusal.reason]),
            Test::Require(it) => (it.expr.to_string(), reasons_of(&rule.refusal)),
        };
        all.push(exact(Check::Rule, content, &reasons));
    }
    if let Some(lock) = &tool.lock {
        // A `lock` that fails is reported after the last rule.
        all.push(exact(Check::Rule, format!("lock {}", lock.expr), &FAULTS));
    }
    // `afterUnknown` is checked with the budgets. Listed on both sides of them, it is compared
    // soundly whichever comes first.
    let after_unknown = |side: &str| {
        tool.after_unknown.as_ref().filter(|it| it.otherwise == Otherwise::Deny)?;
        let content = format!("unknown {side} {}", tool.lock.as_ref()?.expr);
        Some(exact(Check::Budget, content, &[reason::UNAVAILABLE]))
    };
    all.extend(after_unknown("before"));
    for meter in &tool.meters {
        let Some(budget) = policy.budgets.get(meter.budget) else { continue };
        all.push(exact(Check::Budget, meter.ask.as_str().to_owned(), &reasons_of(&budget.refusal)));
    }
    all.extend(after_unknown("after"));
    if scope::may_ask(tool) {
        let answers = [reason::APPROVAL_REJECTED, reason::APPROVAL_EXPIRED];
        all.push(compared(Check::Approval, String::new(), &answers));
    }
    // Under another schema, a fact may be unavailable where it used to break a rule.
    let facts = fact_schemas(policy, tool);
    for denial in all.iter_mut().filter(|it| it.reasons.contains(&reason::FACT_UNAVAILABLE)) {
        denial.content.push_str(&facts);
    }
    all.sort_by_key(|denial| denial.check.position());
    all
}

/// A digest of the schemas of the facts that the tool reads.
fn fact_schemas(policy: &Policy, tool: &Tool) -> String {
    let reads = tool.expressions().flat_map(|it| it.expr.reads());
    let facts = reads.filter_map(|read| match &read.root {
        Root::Fact(at, name) => Some((name, policy.facts.get(*at)?)),
        _ => None,
    });
    let facts = BTreeMap::from_iter(facts).into_iter();
    let text: String =
        facts.map(|(name, it)| format!("{name} {}", normal_form(&it.schema.json))).collect();
    digest::of_text(&text)
}
