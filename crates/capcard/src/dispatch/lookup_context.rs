//! What a lookup is told about the session that asks.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::extensions::Extensions;
use super::facts::PolicyWithFacts;
use crate::Principal;
use crate::decide::FactSource;
use crate::state::SessionKey;

/// For whom a key is looked up. The key may be the model's text; nothing here is.
#[derive(Clone)]
pub struct LookupContext {
    pub(super) session: Arc<SessionKey>,
    pub(super) principal: Principal,
    pub(super) loaded: PolicyWithFacts,
    pub(super) extensions: Extensions,
}

impl LookupContext {
    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.session.id
    }

    /// For whom the session acts. It has every fact in the card's `principal`.
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// A fact that was given as a value, as the rules see it.
    pub fn fact(&self, name: &str) -> Option<Value> {
        match self.loaded.fact(name)? {
            (_, FactSource::Value(value)) => Some(value.to_value()),
            _ => None,
        }
    }

    /// The session's [extension](crate::SessionBuilder::extension) of this type.
    pub fn extension<T: 'static>(&self) -> Option<&T> {
        self.extensions.get()
    }
}

impl fmt::Debug for LookupContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LookupContext").field("session", &self.session_id()).finish_non_exhaustive()
    }
}
