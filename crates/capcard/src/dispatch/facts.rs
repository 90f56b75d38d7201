//! The facts that a host gives, and their pairing with a card.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::Limits;
use crate::base::json::Json;
use crate::base::text::quoted;
use crate::card::policy::Policy;
use crate::decide::FactSource;

/// Facts by name, kept whole, since a later card may declare more of them.
pub(super) type RawFacts = BTreeMap<String, Arc<Json<'static>>>;

pub(super) fn given(facts: &Value, is_lookup: impl Fn(&str) -> bool) -> Result<RawFacts, String> {
    let facts = facts.as_object().ok_or("facts must be a JSON object")?;
    let each = facts.iter().map(|(name, value)| {
        if is_lookup(name) {
            return Err(format!("the fact {} is a lookup, and takes no value", quoted(name)));
        }
        let too_deep = |_| format!("the fact {} is nested too deeply", quoted(name));
        let value = Json::borrow(value, Limits::HOST_DEPTH, usize::MAX).map_err(too_deep)?;
        Ok((name.clone(), Arc::new(value.into_owned())))
    });
    each.collect()
}

/// A card, with the source of each of its facts.
#[derive(Debug)]
pub(super) struct PolicyWithFacts {
    /// Counts reloads.
    pub(super) generation: u64,
    pub(super) policy: Arc<Policy>,
    pub(super) facts: Vec<FactSource>,
}

impl PolicyWithFacts {
    /// With these facts in place of those of the same names.
    pub(super) fn with(&self, given: &RawFacts, limits: &Limits) -> Self {
        let facts = self.policy.facts.iter().zip(&self.facts).map(|(fact, earlier)| {
            let value = given.get(&fact.name.value);
            value.map_or_else(|| earlier.clone(), |value| FactSource::value(fact, value, limits))
        });
        Self {
            generation: self.generation,
            policy: Arc::clone(&self.policy),
            facts: facts.collect(),
        }
    }
}
