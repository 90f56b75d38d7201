//! Compares a tool's `show`, and so what an approval is bound to.

use std::collections::HashSet;

use super::pair::{Pair, Side};
use super::{Changes, Effect};
use crate::analysis::{Condition, Id, Outcomes, Premises, Prover, Term, Terms, asks};
use crate::base::text::{listed, quoted};
use crate::base::verdict::Check;
use crate::card::policy::Tool;
use crate::checks::expr::{Operator, Root};

pub(super) fn compare(pair: &Pair<'_>, changes: &mut Changes) {
    let (old, new) = ((&pair.cards.old, pair.old), (&pair.cards.new, pair.new));
    let never_asks = |(side, tool): Entry<'_>| asks(side.policy, tool).is_empty();
    if (pair.old.show.is_empty() && pair.new.show.is_empty()) || never_asks(old) || never_asks(new)
    {
        return;
    }
    let mut terms = Terms::default();
    let (before, after) = (shown(old, &mut terms), shown(new, &mut terms));
    let first_label = |tool: &Tool| tool.show.first().map(|(label, _)| label.span);
    for ((label, value), id) in pair.old.show.iter().zip(&before) {
        if !after.contains(id) {
            let (label, value, span) =
                (quoted(&label.value), quoted(&value.text.value), label.span);
            let message = format!(
                "An approval of {} no longer shows {value} as {label}, and is not bound to it.",
                pair.name
            );
            changes.wider(message).of(pair.new).was(span);
        }
    }
    for ((label, value), id) in pair.new.show.iter().zip(&after) {
        if !before.contains(id) {
            let (label, value, span) =
                (quoted(&label.value), quoted(&value.text.value), label.span);
            let message = format!(
                "An approval of {} now shows {value} as {label}, and is bound to it.",
                pair.name
            );
            changes.narrower(message).of(pair.new).now(span);
        }
    }
    for (effect, this, other) in [(Effect::Wider, old, new), (Effect::Narrower, new, old)] {
        for ask in unbound(this, other, &mut terms) {
            let (tool, facts) = (&pair.name, facts_read(&ask));
            let reader =
                if ask.check == Check::Source { "`tainted`".into() } else { quoted(ask.reason) };
            let (verb, leaves, spans) = match effect {
                Effect::Wider => ("no longer", "leaves", (Some(ask.span), first_label(pair.new))),
                _ => ("now", "left", (first_label(pair.old), Some(ask.span))),
            };
            let message = format!(
                "An approval of {tool} is {verb} bound to all that {reader} reads of the facts {facts}: \
                 `show` {leaves} some out."
            );
            changes.add(effect, message).of(pair.new).was(spans.0).now(spans.1);
        }
    }
}

/// A tool, on one of the two cards.
type Entry<'p> = (&'p Side<'p>, &'p Tool);

fn shown((side, tool): Entry<'_>, terms: &mut Terms) -> Vec<Id> {
    tool.show.iter().map(|(_, value)| side.term(value, terms)).collect()
}

fn facts_read(ask: &Condition<'_>) -> String {
    let reads = ask.when.into_iter().chain(ask.expression).flat_map(|it| it.expr.reads());
    let mut names = Vec::from_iter(reads.filter_map(|read| match &read.root {
        Root::Fact(_, name) => Some(name.as_str()),
        _ => None,
    }));
    names.sort_unstable();
    names.dedup();
    listed(names)
}

/// The asks that are bound to their facts on one card, and not on the other because of its `show`.
fn unbound<'p>((side, tool): Entry<'p>, other: Entry<'_>, terms: &mut Terms) -> Vec<Condition<'p>> {
    let (other_side, other_tool) = other;
    if other_tool.show.is_empty() {
        return Vec::new();
    }
    let (these, others) = (side.conditions(tool, terms), other_side.conditions(other_tool, terms));
    let bound = shown(other, terms);
    let (terms, typing) = (&*terms, other_side.typing(other_tool));
    let bound: HashSet<_> = bound.into_iter().filter(|&it| follows_one_value(terms, it)).collect();
    let (prover, premises) = (Prover::new(terms, &typing), Premises::new(&others, terms));
    // Whether a call that raises it is denied by the other card, or raises an ask that is bound there.
    let is_kept = |at: usize, ask: &Condition<'_>| {
        let bearing = premises.bearing_on(ask.term, at, terms, |_| true);
        let known = bearing.into_iter().filter_map(|at| others.get(at)).map(|it| {
            let is_bound = !other_tool.show_stands_for(it.span) && reads_facts(terms, it.term);
            if is_bound { (it.term, Outcomes::TRUE) } else { it.undenied() }
        });
        prover.refutes((ask.term, Outcomes::FALSE), &Vec::from_iter(known))
    };
    let lost = these.into_iter().enumerate().filter(|(at, it)| {
        !it.denies()
            && !tool.show_stands_for(it.span)
            && reads_other_facts(terms, it.term, &bound)
            && !is_kept(*at, it)
    });
    lost.map(|(_, it)| it).collect()
}

fn reads_facts(terms: &Terms, id: Id) -> bool {
    terms.mentions(id, |term| matches!(term, Term::Fact(_)))
}

/// Whether it is one part of a fact, or arithmetic on one. Any other value, such as `facts.rate > 0`
/// or a sum of two facts, can stay the same while what it reads changes.
fn follows_one_value(terms: &Terms, mut id: Id) -> bool {
    use Operator::{Add, Divide, Multiply, Subtract};
    loop {
        id = match terms.get(id) {
            (Term::Fact(_), _) => return true,
            (Term::Member, &[owner, key]) if !reads_facts(terms, key) => owner,
            (Term::Binary(Add | Subtract | Multiply | Divide), &[left, right]) => {
                match (reads_facts(terms, left), reads_facts(terms, right)) {
                    (true, false) => left,
                    (false, true) => right,
                    _ => return false,
                }
            }
            _ => return false,
        };
    }
}

/// Whether it reads a fact outside those of its parts that are `bound`.
fn reads_other_facts(terms: &Terms, id: Id, bound: &HashSet<Id>) -> bool {
    let (mut left, mut seen) = (vec![id], bound.clone());
    while let Some(id) = left.pop() {
        match terms.get(id) {
            _ if !seen.insert(id) => {}
            (Term::Fact(_), _) => return true,
            (_, parts) => left.extend(parts),
        }
    }
    false
}
