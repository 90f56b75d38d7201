//! Says what an edit to a card grants or takes away.
//!
//! The new card is *no wider* if, after the same history, it never allows a call that the old one
//! asks about or denies, and never asks about one that the old one denies; and its tickets need no less.
//! What cannot be shown to be so counts as wider.
//!
//! ```
//! use capcard::Card;
//!
//! let old = Card::parse(r#"{"name": "c", "tools": [{"name": "pay", "permission": "ask"}]}"#)?;
//! let new = Card::parse(r#"{"name": "c", "tools": [{"name": "pay"}]}"#)?;
//! assert!(capcard::diff::compare(&old, &new).may_grant_more());
//! assert!(!capcard::diff::compare(&new, &old).may_grant_more());
//! # Ok::<(), capcard::CardError>(())
//! ```

mod approvers;
mod budgets;
mod change;
mod conditions;
mod denials;
mod facts;
mod halt;
mod layers;
mod marks;
mod pair;
mod reads;
mod resources;
mod schemas;
mod scope;
mod search;
mod seen;
mod show;
mod tools;
mod traffic;
mod witness;

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

pub use change::{Change, Effect};
pub use traffic::{Traffic, TrafficChange, TrafficError, TrafficReplay, VerdictSummary};
pub use witness::Witness;

use crate::Card;
use crate::card::policy::Policy;
use change::Changes;
use pair::Cards;

/// Compares two cards. Witnesses are decided in memory, with paths relative to the current folder.
pub fn compare(old: &Card, new: &Card) -> Diff {
    let mut found = compare_without_witnesses(old, new);
    search::find_witnesses(old, new, &mut found.changes);
    found
}

/// The proof alone, for tests that compare many cards.
#[doc(hidden)]
pub fn compare_without_witnesses(old: &Card, new: &Card) -> Diff {
    let mut changes = Changes::default();
    // The patterns in this folder name every field of a policy's types, so that a new field does
    // not build until it is compared. Otherwise a card with a new key would count as the same.
    #[rustfmt::skip]
    let Policy {
        // `scope` compares these.
        name: _, files: _, principal: _, loops: _, approval_ttl: _, approval_ttl_span: _,
        // `tools` compares these, through the tools that they govern.
        tools: _, skills: _, has_write_flags: _,
        // Each of these has a module.
        facts: _, budgets: _, halt: _,
        // These follow from the rest, or bear on no verdict.
        sources: _, description: _, digest: _, tools_span: _, positions: _,
        instructions: _, examples: _, uses_said: _, lint_errors: _,
    } = &*new.0;
    let views = reads::views(&old.0, &new.0);
    let cards = Cards::new(&old.0, &new.0, &views);
    for compare in [
        scope::compare,
        layers::compare,
        tools::compare,
        facts::compare,
        seen::compare,
        marks::compare,
        budgets::compare,
        halt::compare,
    ] {
        compare(&cards, &mut changes);
    }
    Diff { changes: changes.into_sorted(&old.0, &new.0), traffic: None }
}

/// What an edit does.
///
/// It displays in plain words, and serialises as `{wider, changes}`, with `traffic` if it has any.
#[derive(Debug, Clone)]
pub struct Diff {
    changes: Vec<Change>,
    traffic: Option<Traffic>,
}

impl Diff {
    /// False only if the new card is shown to be no wider, and is less strict with no recorded call.
    pub fn may_grant_more(&self) -> bool {
        let mut recorded = self.traffic.iter().flat_map(Traffic::changes);
        self.has_wider_change() || recorded.any(|change| change.effect() == Effect::Wider)
    }

    fn has_wider_change(&self) -> bool {
        self.changes.iter().any(|change| change.effect() == Effect::Wider)
    }

    /// Adds what a [`TrafficReplay`] of the same two cards found.
    #[must_use]
    pub fn with_traffic(self, traffic: Traffic) -> Self {
        Self { traffic: Some(traffic), ..self }
    }

    /// The recorded calls that would change, if any were replayed.
    pub fn traffic(&self) -> Option<&Traffic> {
        self.traffic.as_ref()
    }

    /// The changes, the wider ones first. Rewording and reformatting are not among them.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.changes.chunk_by(|a, b| a.effect() == b.effect()) {
            f.write_str(match group.first().map(Change::effect) {
                Some(Effect::Wider) => "May grant more:\n",
                Some(Effect::Narrower) => "Takes away:\n",
                _ => "Grants nothing:\n",
            })?;
            group.iter().try_for_each(|change| writeln!(f, "{change}"))?;
            f.write_str("\n")?;
        }
        if let Some(traffic) = &self.traffic {
            writeln!(f, "{traffic}\n")?;
        }
        f.write_str(match (self.may_grant_more(), self.changes.is_empty()) {
 (true, _) if !self.has_wider_change() => {
   "The new card grants no more after the same calls, but is less strict with a recorded one."
 }
            (true, _) => "The new card may grant more than the old.",
            (false, false) => "The new card grants no more than the old.",
            (false, true) => "The two cards grant the same.",
        })
    }
}

impl Serialize for Diff {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("Diff", 2 + usize::from(self.traffic.is_some()))?;
        out.serialize_field("wider", &self.may_grant_more())?;
        out.serialize_field("changes", &self.changes)?;
        if let Some(traffic) = &self.traffic {
            out.serialize_field("traffic", traffic)?;
        }
        out.end()
    }
}
