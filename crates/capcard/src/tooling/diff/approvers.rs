//! Compares who must answer the asks of budgets and `afterUnknown`. `conditions` does so for the rest.

use super::Effect;
use super::pair::Pair;
use crate::analysis::{Quorum, Terms};
use crate::base::verdict::ApproversAt;

/// What an edit to one ask's approvers does, and the end of a sentence that says so.
pub(super) fn change(
    pair: &Pair<'_>,
    old: ApproversAt,
    new: ApproversAt,
) -> Option<(Effect, String)> {
    let (cards, mut terms) = (pair.cards, Terms::default());
    let was = terms.quorum(pair.old, old, cards.old.views);
    let now = terms.quorum(pair.new, new, cards.new.views);
    (!now.is_same(&was)).then(|| (Effect::stricter_if(now.covers(&was)), now_needs(&was, &now)))
}

pub(super) fn now_needs(was: &Quorum<'_>, now: &Quorum<'_>) -> String {
    let (before, after) = (was.in_words(), now.in_words());
    if before == after {
        format!(
            "needs the approval of {after} as before, but a `let` or a part not shown has changed"
        )
    } else {
        format!("now needs the approval of {after}. It was: {before}")
    }
}
