//! What the checks note on their way: asks, charges, paths and the steps of an explanation.

use compact_str::CompactString;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::terms::ApprovalTerms;
use crate::CheckedPath;
use crate::base::ask_id::Bindings;
use crate::base::mark_id::MarkId;
use crate::base::verdict::{ApproversAt, Cause};
use crate::store::Quorum;

/// It decides nothing by itself, so an empty one grants nothing.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) asks: Vec<Cause>,
    pub(crate) charges: SmallVec<[Charge; 1]>,
    pub(crate) paths: Vec<CheckedPath>,
    /// Of the checks that asked and, if the session has tickets, of those that could have.
    pub(crate) bindings: Bindings,
    /// `None` unless the call asks, and its tool has `approvers` or `show`.
    pub(crate) terms: Option<Box<ApprovalTerms>>,
    pub(crate) warnings: Vec<Cause>,
    /// The marks that the call sets if it starts, and that the session does not have yet.
    pub(crate) marks: Vec<MarkId>,
    /// The value of the tool's `lock`.
    pub(crate) lock: Option<CompactString>,
    /// Every step in order, if they were asked for.
    pub(crate) steps: Option<Vec<Cause>>,
}

/// What a call would add to one budget.
#[derive(Debug, Clone)]
pub(crate) struct Charge {
    /// Its position for [`Tool::meter`](crate::Tool::meter).
    pub(crate) meter: usize,
    pub(crate) amount: Decimal,
    /// The value of `per`.
    pub(crate) key: Option<CompactString>,
    pub(crate) max: Decimal,
    /// `Some` for a budget that only warns and could not be evaluated. Its amount is then zero.
    pub(crate) warning: Option<Box<Cause>>,
}

impl Findings {
    /// Keeps a step, if there is to be an explanation.
    pub(crate) fn note(&mut self, step: impl FnOnce() -> Cause) {
        if let Some(steps) = &mut self.steps {
            steps.push(step());
        }
    }

    pub(crate) fn quorum(&self, ask: &Cause) -> Option<&Quorum> {
        self.terms.as_ref()?.quorum(ask)
    }

    pub(crate) fn summary(&self) -> &[(String, String)] {
        self.terms.as_ref().map_or(&[], |terms| terms.summary())
    }

    /// If there are any, the verdict is not final: judge the call again with them.
    #[inline]
    pub(crate) fn late_asks(&self) -> &[ApproversAt] {
        self.terms.as_ref().map_or(&[], |terms| &terms.late_asks)
    }

    pub(crate) fn warn(&mut self, warning: Cause) {
        self.note(|| warning.clone());
        self.warnings.push(warning);
    }

    pub(crate) fn ask(&mut self, ask: Cause) {
        self.note(|| ask.clone());
        self.asks.push(ask);
    }
}
