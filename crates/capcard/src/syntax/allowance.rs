//! Bounds what loading one card may cost.
//!
//! A short card can stand for a huge one: `let`s and shared rules are written out at each use, and
//! a few bytes of pattern compile to megabytes. Each such step pays here first, in rough bytes of
//! memory or units of work, so that a hostile card ends in an error and not in the host's death.

use super::{Edit, Problem, Problems, Span};
use crate::Limits;

const LEAST: usize = 64 << 20;
const PER_BYTE_OF_THE_LIMIT: usize = 20;

pub(crate) struct Allowance {
    whole: usize,
    /// `None` once it is overdrawn, which has then been reported.
    left: Option<usize>,
}

impl Allowance {
    pub(crate) fn new(limits: &Limits) -> Self {
        let whole = limits.card_bytes.saturating_mul(PER_BYTE_OF_THE_LIMIT).max(LEAST);
        Self { whole, left: Some(whole) }
    }

    /// Whether loading may go on to what is at `span`. If not, `problems` holds an error.
    pub(crate) fn spend(&mut self, cost: usize, span: Span, problems: &mut Problems) -> bool {
        let Some(left) = self.left.filter(|_| !problems.are_plenty()) else { return false };
        self.left = left.checked_sub(cost);
        if self.left.is_none() {
            let mebibytes = self.whole >> 20;
            let message = format!("compiled as far as this, the card costs over {mebibytes} MiB");
            let help = "split the card, or raise `Limits::card_bytes`; a `let`, a shared rule or a \
                        budget is compiled anew for each use";
            problems.push(Problem::error("too-large", span, message).help(help));
        }
        self.left.is_some()
    }
}

impl Problems {
    /// Whether to stop looking for more. Repeats count, as one for each tool of a shared rule.
    pub(crate) fn are_plenty(&self) -> bool {
        self.is_full() || self.count() >= 20_000
    }

    /// As [`Self::advised`] for a `word` that is a whole key or value, which `edit` can replace.
    pub(crate) fn corrected<'a, C: IntoIterator<Item = &'a str, IntoIter: Clone>>(
        &self,
        problem: Problem,
        word: &str,
        choices: impl FnOnce() -> C,
        edit: fn(Span, &str) -> Edit,
    ) -> Problem {
        if self.count() < 100 { problem.correct(word, choices(), edit) } else { problem }
    }

    /// As [`Problem::suggest`], but only among the first problems: it searches every choice.
    pub(crate) fn advised<'a, C: IntoIterator<Item = &'a str, IntoIter: Clone>>(
        &self,
        problem: Problem,
        word: &str,
        choices: impl FnOnce() -> C,
    ) -> Problem {
        if self.count() < 100 { problem.suggest(word, choices()) } else { problem }
    }
}
