//! The two cards, and the two entries of a tool that both grant.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;

use super::reads::{self, Views};
use crate::analysis::{Condition, Id, Terms, Typing, narrower};
use crate::base::text::quoted;
use crate::card::policy::{Policy, Tool};
use crate::checks::expr::{Expression, Root};
use crate::checks::schema::Schema;

pub(super) struct Cards<'p> {
    pub(super) old: Side<'p>,
    pub(super) new: Side<'p>,
    /// The facts of which some value fits one card's declarations and not the other's.
    pub(super) changed_facts: HashSet<&'p str>,
}

/// One of the two cards.
pub(super) struct Side<'p> {
    pub(super) policy: &'p Policy,
    /// For each declaration of a fact, a name that it shares with those that show rules the same.
    pub(super) views: &'p [CompactString],
    pub(super) schemas: HashMap<&'p str, &'p Schema>,
}

pub(super) struct Pair<'p> {
    pub(super) old: &'p Tool,
    pub(super) new: &'p Tool,
    /// The name in backticks, for messages.
    pub(super) name: String,
    pub(super) cards: &'p Cards<'p>,
}

impl<'p> Cards<'p> {
    pub(super) fn new(old: &'p Policy, new: &'p Policy, views: &'p [Views<'p>; 2]) -> Self {
        let side = |policy, views: &'p Views<'p>| {
            let schemas = views.schemas.iter().map(|(view, schema)| (view.as_str(), *schema));
            Side { policy, views: &views.names, schemas: schemas.collect() }
        };
        let [before, after] = views;
        Self {
            old: side(old, before),
            new: side(new, after),
            changed_facts: reads::changed(old, new),
        }
    }

    pub(super) fn pairs(&'p self) -> impl Iterator<Item = Pair<'p>> {
        self.new.policy.granted_tools().filter_map(|new| {
            let old = self.old.policy.granted_tool(new.name())?;
            Some(Pair { old, new, name: quoted(new.name()), cards: self })
        })
    }
}

impl Side<'_> {
    pub(super) fn term(&self, expression: &Expression, terms: &mut Terms) -> Id {
        terms.add_viewed(&expression.expr, self.views)
    }

    pub(super) fn conditions<'t>(&self, tool: &'t Tool, terms: &mut Terms) -> Vec<Condition<'t>> {
        Condition::all_viewed(tool, self.views, terms)
    }

    pub(super) fn typing<'t>(&'t self, tool: &'t Tool) -> Typing<'t> {
        Typing::new(tool, &self.schemas)
    }
}

impl Pair<'_> {
    /// Whether two expressions are both absent, or always have the same value.
    pub(super) fn are_same(&self, old: Option<&Expression>, new: Option<&Expression>) -> bool {
        let (cards, mut terms) = (self.cards, Terms::default());
        old.map(|it| cards.old.term(it, &mut terms)) == new.map(|it| cards.new.term(it, &mut terms))
    }

    /// Whether it reads a fact that may be unavailable under one card only.
    pub(super) fn reads_changed_fact(&self, expression: &Expression) -> bool {
        expression.expr.reads().iter().any(|read| {
            matches!(&read.root, Root::Fact(_, name) if self.cards.changed_facts.contains(name.as_str()))
        })
    }

    /// Whether it reads arguments of which the new card may drop a `null`, or admit more.
    pub(super) fn reads_changed_argument(&self, expression: &Expression) -> bool {
        expression.expr.reads().iter().any(|read| matches!(read.root, Root::Args))
            && !narrower(&self.new.args, &self.old.args).is_ok_and(|nulls| nulls.is_empty())
    }
}
