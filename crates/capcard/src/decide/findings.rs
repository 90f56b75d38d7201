//! What the checks note on their way: asks, charges, paths and the steps of an explanation.

use compact_str::CompactString;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use crate::CheckedPath;
use crate::base::ask_id::Bindings;
use crate::base::verdict::Cause;

/// It decides nothing by itself, so an empty one grants nothing.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) asks: Vec<Cause>,
    pub(crate) charges: SmallVec<[Charge; 1]>,
    pub(crate) paths: Vec<CheckedPath>,
    /// Of the checks that asked and, if the session has tickets, of those that could have.
    pub(crate) bindings: Bindings,
    /// The value of the tool's `lock`.
    pub(crate) lock: Option<CompactString>,
    /// Every step in order, if they were asked for.
    pub(crate) steps: Option<Vec<Cause>>,
}

/// What a call would add to one budget.
#[derive(Debug, Clone)]
pub(crate) struct Charge {
    /// Its position among the tool's meters.
    pub(crate) meter: usize,
    pub(crate) amount: Decimal,
    /// The value of `per`.
    pub(crate) key: Option<CompactString>,
}

impl Findings {
    /// Keeps a step, if there is to be an explanation.
    pub(crate) fn note(&mut self, step: impl FnOnce() -> Cause) {
        if let Some(steps) = &mut self.steps {
            steps.push(step());
        }
    }

    pub(crate) fn ask(&mut self, ask: Cause) {
        self.note(|| ask.clone());
        self.asks.push(ask);
    }
}
