//! Everything that a decision is handed, and what it may ask for.

use compact_str::CompactString;

use super::{FactSource, LookupNeed, LookupResults, Phase};
use crate::Limits;
use crate::base::json::Json;
use crate::base::narrowing::Narrowing;
use crate::base::text::quoted;
use crate::base::time::Moment;
use crate::base::verdict::ApproversAt;
use crate::card::policy::Policy;
use crate::checks::expr::{Environment, Fault, Trace};
use crate::checks::resources::{FilledLists, Root};
use crate::store::SessionRow;

/// How many times the limit of steps the attempts that end in a lookup may take together.
const RESTART_ALLOWANCE: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct DecisionInput<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) limits: &'a Limits,
    pub(crate) root: Option<&'a Root>,
    pub(crate) session: &'a SessionRow,
    pub(crate) narrowing: &'a Narrowing,
    /// In the order of the card's facts.
    pub(crate) facts: &'a [FactSource],
    /// With the principal that those facts give.
    pub(crate) lists: &'a FilledLists,
    pub(crate) fetched: &'a LookupResults,
    pub(crate) phase: Phase,
    /// The asks that the store's checks raised in an earlier attempt.
    pub(crate) late_asks: &'a [ApproversAt],
    /// `None` unless it is up to date.
    pub(crate) trace: Option<&'a Trace>,
    pub(crate) now: Moment,
    pub(crate) source: Option<&'a str>,
    pub(crate) locking: Locking<'a>,
    /// Whether this call already counts toward `halt.afterCalls`.
    pub(crate) is_counted: bool,
    /// Whether to keep every step, passed ones too.
    pub(crate) explains: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Locking<'a> {
    /// Nothing will run.
    Preview,
    /// The value of the `lock` that is held.
    Holding(Option<&'a str>),
}

/// What a decision lacks.
#[derive(Debug)]
pub(crate) enum Need {
    Lookup(LookupNeed),
    Lock(CompactString),
    Trace,
}

impl DecisionInput<'_> {
    pub(super) fn need(&self, fact: usize, key: String, steps_left: usize) -> Need {
        let steps = self.limits.steps.saturating_sub(steps_left);
        Need::Lookup(LookupNeed { fact, key, steps, phase: self.phase })
    }

    fn unavailable(&self, fact: usize, why: &str) -> Box<Fault> {
        let name = self.policy.facts.get(fact).map_or("", |fact| &fact.name.value);
        Box::new(Fault::FactUnavailable(format!("the fact {} {why}", quoted(name))))
    }
}

impl Environment for DecisionInput<'_> {
    fn fact(&self, index: usize) -> Result<Option<&Json<'_>>, Box<Fault>> {
        match self.facts.get(index) {
            Some(FactSource::Value(value)) => Ok(Some(value)),
            Some(FactSource::Lookup) => Ok(None),
            Some(FactSource::Unavailable(why)) => Err(self.unavailable(index, why)),
            None => Err(self.unavailable(index, "was not supplied")),
        }
    }

    fn supplied(&self, index: usize) -> Option<&Json<'_>> {
        if let FactSource::Value(value) = self.facts.get(index)? { Some(value) } else { None }
    }

    fn lookup(&self, index: usize, key: &str) -> Result<Option<&Json<'_>>, Box<Fault>> {
        let spent = self.fetched.cost(self.phase);
        match self.fetched.get(index, key) {
            Some(Ok(member)) => Ok(member.as_ref()),
            Some(Err(why)) => Err(self.unavailable(index, why)),
            None if spent.keys >= self.limits.lookups => {
                Err(Fault::error("the decision passed its limit of lookups"))
            }
            None if spent.steps / RESTART_ALLOWANCE > self.limits.steps => Err(Fault::error(
                "the decision passed its limit of steps, starting again after each lookup",
            )),
            None => Err(Box::new(Fault::Lookup(index, key.to_owned()))),
        }
    }

    fn session(&self) -> &SessionRow {
        self.session
    }

    fn trace(&self) -> Option<&Trace> {
        self.trace
    }

    fn now(&self) -> Moment {
        self.now
    }
}
