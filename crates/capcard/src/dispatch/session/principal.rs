//! Keeps a session to the principal that it was first given.

use std::sync::Arc;

use super::Session;
use crate::base::principal::{Identity, Principal};
use crate::block_on;
use crate::dispatch::SessionError;
use crate::dispatch::facts::RawFacts;

/// Refuses facts that give another value for one of `stored`. The first of `given` to name a fact counts.
///
/// It does not ask the card, so a replica whose card has no `principal` yet cannot change one.
pub(super) fn check_same(stored: &Principal, given: &[&RawFacts]) -> Result<(), SessionError> {
    for (name, identity) in stored.identities() {
        let value = given.iter().find_map(|facts| facts.get(name));
        if value.is_some_and(|value| Identity::of(value).as_ref() != Some(identity)) {
            return Err(SessionError::OtherPrincipal(name.to_owned()));
        }
    }
    Ok(())
}

impl Session {
    /// For whom it acts, as far as the host has said.
    pub fn principal(&self) -> Principal {
        self.latest().principal.joined(&self.loaded().lists.principal)
    }

    /// Stores each principal fact that `fresh` is the first to give, or refuses another value.
    pub(super) fn fix_principal(&self, fresh: &RawFacts) -> Result<(), SessionError> {
        let (loaded, mut row) = (Arc::clone(&self.loaded()), self.latest());
        let is_new = |name: &str| fresh.contains_key(name) && row.principal.get(name).is_none();
        if loaded.policy.principal.iter().any(|fact| is_new(&fact.value)) {
            let principal = loaded.with(fresh, &self.gate().storage.limits).lists.principal.clone();
            let given = fresh.clone();
            row = block_on(self.update(move |_, row, _| {
                if check_same(&row.principal, &[&given]).is_ok() {
                    row.add_principal(&principal);
                }
            }))?;
        }
        check_same(&row.principal, &[fresh])
    }

    /// Takes as facts those of the stored principal that this handle was not given.
    #[inline]
    pub(super) fn adopt_principal(&self, stored: &Principal) {
        if stored.is_empty() {
            return;
        }
        let (registry, mut given) = (&self.gate().registry, self.shared.given.lock());
        let is_lacking = |name: &str| {
            !(given.contains_key(name)
                || registry.facts.contains_key(name)
                || registry.lookups.contains_key(name))
        };
        let lacking = stored.identities().filter(|(name, _)| is_lacking(name));
        let lacking: RawFacts =
            lacking.map(|(name, it)| (name.to_owned(), Arc::new(it.to_json()))).collect();
        if !lacking.is_empty() {
            self.add_facts(&mut given, lacking);
        }
    }
}
