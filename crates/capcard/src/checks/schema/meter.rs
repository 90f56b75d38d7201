//! Counts the work of checking one value, and cuts it short at the limit.
//!
//! The validator has no limit of its own and passes no context along, so the count is kept for the
//! thread. Once it runs out, every value looks empty and the check soon ends. What that check
//! found means nothing, and [`Budget::run`] drops it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::base::json::{Json, TooLarge};
use crate::checks::pattern::{Pattern, Searches};

/// A unit of work is one look at a value, which is much quicker than a step of a rule.
const UNITS_A_STEP: usize = 32;
/// Beyond the steps, each value and each byte of text may take this much.
const UNITS_A_VALUE: usize = 12;
const UNITS_A_BYTE: usize = 1;
/// How many bytes of text one unit reads.
pub(super) const BYTES_A_UNIT: usize = 4;

thread_local! {
    /// `None` outside [`Budget::run`], where the values are the card's own. Zero once it has run out.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static TOLLS: RefCell<Tolls> = const { RefCell::new(Tolls { child: 0, names: None }) };
    static SEARCHES: RefCell<Option<Searches>> = const { RefCell::new(None) };
}

/// Work that the validator does unseen, which is paid for as it takes each member or item.
#[derive(Debug, Clone, Default)]
pub(super) struct Tolls {
    /// For subschemas such as `false`, which never look at the value.
    pub(super) child: usize,
    /// The keys of every `patternProperties`.
    pub(super) names: Option<Arc<[Arc<Pattern>]>>,
}

/// The work that may go into checking one value.
pub(crate) struct Budget<'s> {
    tolls: &'s Tolls,
    steps: usize,
    for_size: usize,
}

impl<'s> Budget<'s> {
    pub(super) fn new(tolls: &'s Tolls, value: &Json<'_>, steps: usize) -> Self {
        let (values, bytes) = size(value);
        Self { tolls, steps, for_size: values * UNITS_A_VALUE + bytes * UNITS_A_BYTE }
    }

    /// A smaller one, for work that only improves a message.
    pub(super) fn for_reporting(&self) -> Self {
        Self { steps: self.steps.min(50_000), ..*self }
    }

    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> Result<T, TooLarge> {
        let units = self.steps.saturating_mul(UNITS_A_STEP).saturating_add(self.for_size);
        let _outer = Outer {
            left: LEFT.replace(Some(units)),
            tolls: TOLLS.replace(self.tolls.clone()),
            searches: SEARCHES.take(),
        };
        let found = work();
        if spend(0) { Ok(found) } else { Err(TooLarge) }
    }
}

/// Puts back the count from before, even after a panic.
struct Outer {
    left: Option<usize>,
    tolls: Tolls,
    searches: Option<Searches>,
}

impl Drop for Outer {
    fn drop(&mut self) {
        LEFT.set(self.left);
        TOLLS.set(std::mem::take(&mut self.tolls));
        SEARCHES.set(self.searches.take());
    }
}

/// How many values there are in `value`, and how many bytes of text, names included.
pub(super) fn size(value: &Json<'_>) -> (usize, usize) {
    let (mut values, mut bytes) = (0, 0);
    value.any(&mut |value| {
        values += 1;
        bytes += match value {
            Json::String(text) => text.len(),
            Json::Object(object) => object.iter().map(|(name, _)| name.len()).sum(),
            _ => 0,
        };
        false
    });
    (values, bytes)
}

/// Whether the work may go on.
#[inline]
pub(super) fn spend(units: usize) -> bool {
    let left = LEFT.get().map(|left| left.saturating_sub(units));
    LEFT.set(left);
    left != Some(0)
}

pub(super) fn spend_on_item() -> bool {
    spend(1 + TOLLS.with_borrow(|tolls| tolls.child))
}

/// The validator's own search of a name costs about what this one does.
pub(super) fn spend_on_member(name: &str) -> bool {
    TOLLS.with_borrow(|tolls| {
        for pattern in tolls.names.as_deref().unwrap_or_default() {
            is_match(pattern, name);
        }
        spend(2 + tolls.child + name.len() / (8 * BYTES_A_UNIT))
    })
}

pub(super) fn is_match(pattern: &Pattern, text: &str) -> bool {
    if !spend(4 + text.len() / BYTES_A_UNIT) {
        return false;
    }
    let Some(units) = LEFT.get() else { return pattern.is_match_at_any_cost(text) };
    let mut steps_left = units / UNITS_A_STEP;
    let found = SEARCHES.with_borrow_mut(|searches| {
        pattern.is_match(text, searches.get_or_insert_default(), &mut steps_left)
    });
    spend(if found.is_ok() { (units / UNITS_A_STEP - steps_left) * UNITS_A_STEP } else { units });
    found == Ok(true)
}
