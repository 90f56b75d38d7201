//! Lists the ways in which a call can be denied, in the order of checks.

use std::fmt::Write as _;

use super::pair::Side;
use super::scope;
use crate::analysis::{Terms, normal_form};
use crate::base::json::Kinds;
use crate::base::reason;
use crate::base::verdict::{Check, Decision};
use crate::card::policy::{Loop, Otherwise, Policy, Refusal, Test, Tool};
use crate::checks::expr::{Expression, Root};
use crate::checks::resources::{ResourceRules, Selector};

/// The reasons of a call whose expression cannot be evaluated.
pub(super) const FAULTS: [&str; 2] = [reason::RULE_ERROR, reason::FACT_UNAVAILABLE];

/// One way in which a check can deny a call.
pub(super) struct Denial<'p> {
    check: Check,
    /// Another module shows that this check is no less strict, so its `content` may differ.
    is_compared_elsewhere: bool,
    /// Text that is equal only for denials of the same calls, if its `facts` are declared alike.
    content: String,
    pub(super) facts: Vec<&'p str>,
    expressions: Vec<&'p Expression>,
    reasons: Vec<&'p str>,
}

impl<'p> Denial<'p> {
    fn exact(check: Check, content: String, reasons: &[&'p str]) -> Self {
        let (facts, expressions, reasons) = (Vec::new(), Vec::new(), reasons.to_vec());
        Self { check, is_compared_elsewhere: false, content, facts, expressions, reasons }
    }

    fn compared(check: Check, content: String, reasons: &[&'p str]) -> Self {
        Self { is_compared_elsewhere: true, ..Self::exact(check, content, reasons) }
    }

    fn evaluating(
        mut self,
        side: &Side<'_>,
        expressions: impl IntoIterator<Item = &'p Expression>,
    ) -> Self {
        for expression in expressions {
            let _ = write!(self.content, "; {}", expression.expr);
            for read in expression.expr.reads() {
                if let Root::Fact(at, name) = &read.root {
                    let _ = write!(self.content, " {:?}", side.views.get(*at));
                    self.facts.push(name);
                }
            }
            self.expressions.push(expression);
        }
        self
    }

    pub(super) fn can_halt(&self, policy: &Policy) -> bool {
        self.reasons.iter().any(|reason| policy.halt.follows(reason))
    }

    pub(super) fn always_halts(&self, policy: &Policy) -> bool {
        self.reasons.iter().all(|reason| policy.halt.follows(reason))
    }

    pub(super) fn reads_as(&self, other: &Self) -> bool {
        (self.check, &self.content, &self.reasons) == (other.check, &other.content, &other.reasons)
    }

    pub(super) fn is_compared_with(&self, other: &Self) -> bool {
        self.is_compared_elsewhere && other.is_compared_elsewhere && self.check == other.check
    }
}

/// Whether an expression that `is_affected` could deny a call, with no halt, that a later check
/// would end the session for.
pub(super) fn may_hide_halt(
    side: &Side<'_>,
    tool: &Tool,
    is_affected: impl Fn(&Expression) -> bool,
) -> bool {
    let policy = side.policy;
    let hides = |it: &Denial<'_>| {
        !it.always_halts(policy) && it.expressions.iter().any(|it| is_affected(it))
    };
    !policy.halt.on.is_empty()
        && denials(side, tool)
            .iter()
            .skip_while(|it| !hides(it))
            .skip(1)
            .any(|it| it.can_halt(policy))
}

/// Every way in which a call of `tool` can be denied, in the order of checks.
pub(super) fn denials<'p>(side: &Side<'p>, tool: &'p Tool) -> Vec<Denial<'p>> {
    let policy = side.policy;
    let loops = |keep: &dyn Fn(&Loop) -> bool| {
        format!("{:?}", Vec::from_iter(policy.loops.iter().filter(|it| keep(it.1)).map(|it| it.0)))
    };
    let hidden_by = format!("{} {:?}", loops(&|it| !it.tools.contains(tool.name())), tool.skills);
    let mut all = vec![Denial::compared(Check::Tool, hidden_by, &[reason::UNKNOWN_TOOL])];
    let mut principal = Vec::from_iter(policy.principal.iter().map(|it| it.value.as_str()));
    principal.sort_unstable();
    for name in principal {
        let missing = Denial::exact(Check::Principal, name.to_owned(), &[reason::FACT_UNAVAILABLE]);
        all.push(Denial { facts: vec![name], ..missing });
    }
    let claims = Vec::from_iter(tool.rules.iter().filter_map(|rule| match &rule.test {
        Test::Claim(argument) => Some(&argument.value),
        Test::Require(_) => None,
    }));
    let args = normal_form(&tool.args.json);
    all.push(Denial {
        // A claim moves some of this check's denials to a rule.
        is_compared_elsewhere: claims.is_empty(),
        ..Denial::exact(Check::Arguments, format!("{claims:?} {args}"), &[reason::BAD_ARGUMENTS])
    });
    if tool.writes {
        let read_only = loops(&|it| it.read_only);
        all.push(Denial::compared(Check::Loop, read_only, &[reason::WRITE_NOT_ON_THIS_LOOP]));
    }
    if tool.is_guarded {
        all.push(Denial::compared(Check::Source, String::new(), &[reason::UNTRUSTED_SOURCE]));
    }
    if let Some(tainted) = &tool.tainted {
        let mut reasons = reasons_of(&tainted.refusal);
        reasons.retain(|reason| tainted.unless.is_some() || !FAULTS.contains(reason));
        all.push(
            Denial::exact(Check::Source, "tainted".into(), &reasons)
                .evaluating(side, &tainted.unless),
        );
    }
    of_resources(&tool.resources, &mut all);
    for rule in &tool.rules {
        match &rule.test {
            Test::Claim(it) => {
                all.push(Denial::exact(
                    Check::Rule,
                    format!("claim {} {args}", it.value),
                    &[&rule.refusal.reason],
                ));
            }
            Test::Require(_)
                if rule.refusal.otherwise == Otherwise::Ask
                    && rule.expressions().all(|it| always_gives(side, tool, it, Kinds::BOOL)) => {}
            Test::Require(_) => {
                let denial = Denial::exact(Check::Rule, "rule".into(), &reasons_of(&rule.refusal));
                all.push(denial.evaluating(side, rule.expressions()));
            }
        }
    }
    if let Some(lock) = &tool.lock {
        // A `lock` that fails is reported after the last rule.
        all.push(Denial::exact(Check::Rule, "lock".into(), &FAULTS).evaluating(side, [lock]));
    }
    // `afterUnknown` is checked with the budgets. Listed on both sides of them, it is compared
    // soundly whichever comes first.
    let after_unknown = |place: &str| {
        tool.after_unknown.as_ref().filter(|it| it.otherwise == Otherwise::Deny)?;
        let denial =
            Denial::exact(Check::Budget, format!("unknown {place}"), &[reason::UNAVAILABLE]);
        Some(denial.evaluating(side, &tool.lock))
    };
    all.extend(after_unknown("before"));
    for meter in &tool.meters {
        let Some(budget) = policy.budgets.get(meter.budget) else { continue };
        let denial = Denial::exact(
            Check::Budget,
            meter.ask.as_str().to_owned(),
            &reasons_of(&budget.refusal),
        );
        all.push(denial.evaluating(side, meter.expressions()));
    }
    all.extend(after_unknown("after"));
    // These are evaluated for a call that asks, and deny it after every other check.
    let not_by = tool.approvers.iter().flat_map(|it| &it.not_by);
    let shown =
        tool.show.iter().map(|(_, it)| it).filter(|it| !always_gives(side, tool, it, Kinds::ANY));
    for expression in not_by.chain(shown) {
        all.push(
            Denial::exact(Check::Permission, "ticket".into(), &FAULTS)
                .evaluating(side, [expression]),
        );
    }
    if scope::may_ask(tool) {
        let answers = [reason::APPROVAL_REJECTED, reason::APPROVAL_EXPIRED];
        all.push(Denial::compared(Check::Approval, String::new(), &answers));
    }
    all.sort_by_key(|denial| denial.check.position());
    all
}

/// The reasons for which a check with an expression denies.
fn reasons_of(refusal: &Refusal) -> Vec<&str> {
    let own = (refusal.decision() == Decision::Deny).then_some(refusal.reason.as_str());
    own.into_iter().chain(FAULTS).collect()
}

fn always_gives(side: &Side<'_>, tool: &Tool, expression: &Expression, kinds: Kinds) -> bool {
    let mut terms = Terms::default();
    let id = side.term(expression, &mut terms);
    let found = side.typing(tool).of(&terms, id);
    found.is_total() && found.kinds & kinds == found.kinds
}

fn of_resources(resources: &ResourceRules, all: &mut Vec<Denial<'_>>) {
    let paths = resources.lists().flat_map(|it| it.path_deny.iter().chain(&it.path_allow));
    let paths = paths
        .map(|it| (format!("{:?} {:?} {:?}", it.sense, it.globs, it.facts), !it.facts.is_empty()));
    let hosts = resources.lists().flat_map(|it| &it.host_allow);
    let hosts = hosts.map(|it| (format!("{:?} {:?}", it.entries, it.facts), !it.facts.is_empty()));
    let mut add =
        |check, selectors: &[Selector], lists: Vec<(String, bool)>, grants: bool, refused| {
            if selectors.is_empty() {
                return;
            }
            let picked = Vec::from_iter(selectors.iter().map(|it| &it.steps));
            let has_placeholder = lists.iter().any(|&(_, has_one)| has_one);
            let mut lists = Vec::from_iter(lists.into_iter().map(|(text, _)| text));
            let in_order = format!("{picked:?} {lists:?}");
            // An unfit principal fails the first list that names it, before or after another refuses.
            let unfit = |place: &str| {
                has_placeholder.then(|| {
                    Denial::exact(check, format!("{place} {in_order}"), &[reason::RULE_ERROR])
                })
            };
            lists.sort_unstable();
            lists.dedup();
            let writes = check == Check::Paths && resources.writes;
            all.extend(unfit("before"));
            all.push(Denial::compared(
                check,
                format!("{picked:?} {lists:?} {grants} {writes}"),
                &[refused],
            ));
            all.extend(unfit("after"));
        };
    let card = &resources.card;
    add(
        Check::Paths,
        &resources.paths,
        paths.collect(),
        card.path_allow.is_some(),
        reason::PATH_NOT_ALLOWED,
    );
    add(
        Check::Hosts,
        &resources.urls,
        hosts.collect(),
        card.host_allow.is_some(),
        reason::HOST_NOT_ALLOWED,
    );
}
