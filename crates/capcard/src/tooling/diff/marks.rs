//! Compares the calls that set each mark.
//!
//! Rules are compared as if a session had the same marks under both cards. So where both cards read
//! a mark, setting it on other calls must not make the old card's checks less strict.

use std::collections::{BTreeSet, HashMap};

use super::conditions::unenforced;
use super::pair::{Cards, Pair};
use super::reads::enforced;
use super::{Changes, Effect, denials};
use crate::analysis::{Condition, Operand, Outcomes, Prover, Term, Terms};
use crate::base::mark_id::MarkId;
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::card::policy::{Mark, Policy, Tool};
use crate::checks::expr::{Expr, Expression};

fn read_by(expression: &Expression) -> Vec<&MarkId> {
    let mut marks = Vec::new();
    expression.expr.walk(&mut |expr| {
        if let Expr::Marked(mark) = expr {
            marks.push(&**mark);
        }
    });
    marks
}

/// The marks that the tool's enforced expressions read.
pub(super) fn read_for(tool: &Tool) -> BTreeSet<&MarkId> {
    enforced(tool).flat_map(read_by).collect()
}

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let pairs: Vec<_> = cards.pairs().collect();
    let read_before: BTreeSet<_> = pairs.iter().flat_map(|pair| read_for(pair.old)).collect();
    let read_now: BTreeSet<_> = pairs.iter().flat_map(|pair| read_for(pair.new)).collect();
    let mut effects = HashMap::new();
    for pair in &pairs {
        let ids: BTreeSet<_> =
            pair.old.marks.iter().chain(&pair.new.marks).map(|it| &it.id).collect();
        for id in ids {
            let [was, now] =
                [pair.old, pair.new].map(|tool| tool.marks.iter().find(|it| it.id == *id));
            for is_set_more in differences(pair, was, now) {
                let (effect, reader) = *effects.entry((id, is_set_more)).or_insert_with(|| {
                    let loosened = || pairs.iter().find(|it| loosens(it, id, is_set_more));
                    match (read_before.contains(id), read_now.contains(id)) {
                        (true, true) => loosened()
                            .map_or((Effect::Narrower, None), |it| (Effect::Wider, Some(it.new))),
                        (true, false) if has_moved(id, cards.new.policy) => (Effect::Wider, None),
                        _ => (Effect::Neutral, None),
                    }
                });
                let what = match (was, now, is_set_more) {
                    (_, None, _) if has_moved(id, cards.new.policy) => {
                        "now belongs to another file, so it is lost to sessions that called "
                    }
                    (None, ..) => "is now set by ",
                    (_, None, _) => "is no longer set by ",
                    (.., true) => "may now be set by more calls of ",
                    (.., false) => "may now be set by fewer calls of ",
                };
                let before = format!("The mark {} {what}", quoted(&id.name));
                let change = changes.naming(effect, &before, pair.new.name(), ".");
                change.was(was.map(|it| it.span)).now(now.map(|it| it.span)).at(Check::Mark);
                change.shown_by = reader.map(|tool| tool.name().to_owned());
            }
        }
    }
}

/// Whether only other files of `policy` declare a mark of this name.
fn has_moved(id: &MarkId, policy: &Policy) -> bool {
    let files = policy.files.iter().filter(|file| file.marks.iter().any(|it| it.value == id.name));
    let owners: Vec<_> = files.map(|file| file.name.value.as_str()).collect();
    !owners.is_empty() && !owners.contains(&id.card.as_str())
}

/// `false` if a call may set the mark under the old card only, and `true` if under the new only.
fn differences(pair: &Pair<'_>, was: Option<&Mark>, now: Option<&Mark>) -> Vec<bool> {
    let (cards, mut terms) = (pair.cards, Terms::default());
    let [before, after] = [(&cards.old, was), (&cards.new, now)].map(|(side, mark)| match mark {
        Some(Mark { when: Some(when), id: _, span: _ }) => side.term(when, &mut terms),
        _ => terms.constant(Operand::Bool(mark.is_some())),
    });
    let typing = cards.new.typing(pair.new);
    let prover = Prover::new(&terms, &typing);
    // A `when` that fails sets its mark.
    let sets_alone = |this, other| {
        let outcomes = [Outcomes::TRUE, Outcomes::ERROR];
        outcomes.into_iter().any(|it| !prover.refutes((this, it), &[(other, Outcomes::FALSE)]))
    };
    let may_fail_more = was.is_some_and(|it| it.when.is_some())
        && now
            .and_then(|it| it.when.as_ref())
            .is_some_and(|when| pair.reads_changed_fact(when) || pair.reads_changed_argument(when));
    let found =
        [(false, sets_alone(before, after)), (true, may_fail_more || sets_alone(after, before))];
    found.into_iter().filter(|&(_, is_so)| is_so).map(|(is_set_more, _)| is_set_more).collect()
}

/// Whether the old card may be less strict with a call once the mark is `is_set`, and not the reverse.
fn loosens(pair: &Pair<'_>, id: &MarkId, is_set: bool) -> bool {
    let reads_it = |expression: &Expression| read_by(expression).contains(&id);
    let readers = enforced(pair.old).filter(|it| reads_it(it)).count();
    if readers == 0 {
        return false;
    }
    let (old, mut terms) = (&pair.cards.old, Terms::default());
    let conditions = old.conditions(pair.old, &mut terms);
    let parts = conditions.iter().flat_map(|it| it.when.into_iter().chain(it.expression));
    // In a budget, a `lock`, a `remember` or another mark, no value of it is the stricter one.
    if parts.filter(|it| reads_it(it)).count() < readers
        || denials::may_hide_halt(old, pair.old, reads_it)
    {
        return true;
    }
    let [before, after] = [!is_set, is_set].map(|value| {
        let known = |term: &Term| {
            matches!(term, Term::Marked(it) if it == id)
                .then_some(Term::Constant(Operand::Bool(value)))
        };
        Vec::from_iter(
            conditions.iter().map(|it| Condition { term: terms.replaced(it.term, known), ..*it }),
        )
    });
    let typing = pair.cards.new.typing(pair.new);
    let (prover, halt) = (Prover::new(&terms, &typing), &old.policy.halt);
    let halts_alike = |(was, now): (&Condition<'_>, &Condition<'_>)| {
        let stays_false = || {
            let outcomes = [Outcomes::TRUE, Outcomes::ERROR];
            outcomes
                .into_iter()
                .all(|it| prover.refutes((now.term, it), &[(was.term, Outcomes::FALSE)]))
        };
        let never_fails = || prover.refutes((was.term, Outcomes::ERROR), &[]);
        was.term == now.term
            || ((!halt.follows(was.reason) || stays_false())
                && (!denials::FAULTS.iter().any(|it| halt.follows(it)) || never_fails()))
    };
    !unenforced(&before, &after, &terms, &typing).is_empty()
        || !before.iter().zip(&after).all(halts_alike)
}
