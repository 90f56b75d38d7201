//! The facts that a host gives, and their pairing with a card.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::Limits;
use crate::base::json::Json;
use crate::base::principal::{Identity, Principal};
use crate::base::text::quoted;
use crate::card::policy::Policy;
use crate::checks::resources::FilledLists;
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
#[derive(Debug, Clone)]
pub(super) struct PolicyWithFacts {
    /// Counts reloads.
    pub(super) generation: u64,
    pub(super) policy: Arc<Policy>,
    pub(super) facts: Vec<FactSource>,
    /// With the principal that the facts give. It is replaced only when that or the card changes.
    pub(super) lists: Arc<FilledLists>,
}

impl PolicyWithFacts {
    /// A declared fact's position and source.
    pub(super) fn fact(&self, name: &str) -> Option<(usize, &FactSource)> {
        let position = self.policy.facts.iter().position(|fact| fact.name.value == name)?;
        Some((position, self.facts.get(position)?))
    }

    /// With these facts in place of those of the same names.
    pub(super) fn with(&self, given: &RawFacts, limits: &Limits) -> Self {
        let facts = self.policy.facts.iter().zip(&self.facts).map(|(fact, earlier)| {
            let value = given.get(&fact.name.value);
            value.map_or_else(
                || earlier.clone(),
                |value| FactSource::value(&self.policy, fact, value, limits),
            )
        });
        let facts: Vec<_> = facts.collect();
        let principal = self.principal_with(given);
        let lists = if principal == self.lists.principal {
            Arc::clone(&self.lists)
        } else {
            Arc::new(FilledLists::new(principal))
        };
        Self { generation: self.generation, policy: Arc::clone(&self.policy), facts, lists }
    }

    /// A value that is off its schema counts too, or a later one could take over its session.
    fn principal_with(&self, given: &RawFacts) -> Principal {
        let earlier =
            self.lists.principal.identities().filter(|(name, _)| !given.contains_key(*name));
        let fresh =
            self.policy.principal.iter().filter_map(|fact| {
                Some((fact.value.as_str(), Identity::of(given.get(&fact.value)?)?))
            });
        Principal::of(earlier.map(|(name, it)| (name, it.clone())).chain(fresh))
    }

    /// Whether the card lists a principal fact that has not been given.
    #[inline]
    pub(super) fn lacks_principal(&self) -> bool {
        self.policy.principal.iter().any(|fact| self.lists.principal.get(&fact.value).is_none())
    }
}
