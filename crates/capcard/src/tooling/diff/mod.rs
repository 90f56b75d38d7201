//! Says what an edit to a card grants or takes away.
//!
//! The new card is *no wider* if, after the same history, it never allows a call that the old one
//! asks about or denies, and never asks about one that the old one denies. What cannot be shown to
//! be so counts as wider.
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

mod budgets;
mod change;
mod conditions;
mod halt;
mod pair;
mod resources;
mod schemas;
mod scope;
mod search;
mod seen;
mod tools;
mod witness;

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

pub use change::{Change, Effect};
pub use witness::Witness;

use crate::Card;
use crate::card::policy::Policy;
use change::Changes;

/// Compares two cards. Witnesses are decided in memory, with paths relative to the current folder.
pub fn compare(old: &Card, new: &Card) -> Diff {
    let mut changes = Changes::default();
    // The patterns in this folder name every field of a policy's types, so that a new field does
    // not build until it is compared. Otherwise a card with a new key would count as the same.
    #[rustfmt::skip]
    let Policy {
        // `scope` compares these.
        name: _, files: _, principal: _, loops: _, approval_ttl: _, approval_ttl_span: _,
        // `tools` compares these, through the tools that they govern.
        tools: _, facts: _, skills: _, has_write_flags: _,
        // Each of these has a module.
        budgets: _, halt: _,
        // These follow from the rest, or bear on no verdict.
        sources: _, description: _, digest: _, tools_span: _, positions: _,
        instructions: _, examples: _, uses_said: _,
    } = &*new.0;
    for compare in [scope::compare, tools::compare, budgets::compare, halt::compare] {
        compare(&old.0, &new.0, &mut changes);
    }
    let mut changes = changes.into_sorted();
    search::find_witnesses(old, new, &mut changes);
    Diff { changes }
}

/// What an edit does.
///
/// It displays in plain words, and serialises as `{wider, changes}`.
#[derive(Debug, Clone)]
pub struct Diff {
    changes: Vec<Change>,
}

impl Diff {
    /// False only if the new card is shown to be no wider.
    pub fn may_grant_more(&self) -> bool {
        self.changes.iter().any(|change| change.effect() == Effect::Wider)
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
        f.write_str(match (self.may_grant_more(), self.changes.is_empty()) {
            (true, _) => "The new card may grant more than the old.",
            (false, false) => "The new card grants no more than the old.",
            (false, true) => "The two cards grant the same.",
        })
    }
}

impl Serialize for Diff {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("Diff", 2)?;
        out.serialize_field("wider", &self.may_grant_more())?;
        out.serialize_field("changes", &self.changes)?;
        out.end()
    }
}
