//! The two entries of a tool that both cards grant.

use std::collections::HashMap;

use crate::base::text::quoted;
use crate::card::policy::{Policy, Tool};
use crate::checks::expr::Expression;
use crate::checks::schema::Schema;
use crate::tooling::analysis::Terms;

pub(super) struct Pair<'p> {
    pub(super) old: &'p Tool,
    pub(super) new: &'p Tool,
    /// The name in backticks, for messages.
    pub(super) name: String,
}

pub(super) type Facts<'p> = HashMap<&'p str, &'p Schema>;

pub(super) fn pairs<'p>(old: &'p Policy, new: &'p Policy) -> impl Iterator<Item = Pair<'p>> {
    new.granted_tools().filter_map(|new| {
        Some(Pair { old: old.granted_tool(new.name())?, new, name: quoted(new.name()) })
    })
}

/// Whether two expressions are both absent, or always have the same value.
pub(super) fn are_same(old: Option<&Expression>, new: Option<&Expression>) -> bool {
    let mut terms = Terms::default();
    old.map(|it| terms.add(&it.expr)) == new.map(|it| terms.add(&it.expr))
}
