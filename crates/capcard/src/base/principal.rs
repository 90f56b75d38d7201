//! For whom a session acts.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::json::{Json, Number};
use super::text::escape;

/// The values of the facts that a card lists under `principal`, such as a tenant and a user.
///
/// It serialises as an object of strings and integers, and displays as `tenant=acme, user=7`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Principal(Option<Arc<BTreeMap<CompactString, Identity>>>);

/// The value of one principal fact.
#[derive(Debug, Clone)]
pub(crate) struct Identity {
    text: CompactString,
    is_integer: bool,
}

/// `7` and `"7"` are one identity, so that an edit to a fact's type keeps its sessions.
impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Identity {}

impl Identity {
    /// `None` unless it is a string or an integer.
    pub(crate) fn of(value: &Json<'_>) -> Option<Self> {
        match value {
            Json::Number(number @ (Number::Int(_) | Number::Big(_))) => {
                Some(Self { text: number.to_compact_string(), is_integer: true })
            }
            _ => Some(Self { text: value.as_str()?.into(), is_integer: false }),
        }
    }

    pub(crate) fn of_text(text: &str) -> Self {
        Self { text: text.into(), is_integer: false }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn to_json(&self) -> Json<'static> {
        match Number::parse(&self.text).filter(|_| self.is_integer) {
            Some(number) => Json::Number(number),
            None => Json::String(self.text.as_str().into()).into_owned(),
        }
    }
}

impl Principal {
    /// Whether it names nobody, as on a card with no `principal`.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The value of one fact. An integer is its digits.
    pub fn get(&self, fact: &str) -> Option<&str> {
        self.0.as_ref()?.get(fact).map(Identity::as_str)
    }

    /// Each fact's name and value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.identities().map(|(name, identity)| (name, identity.as_str()))
    }

    pub(crate) fn of<'a>(facts: impl IntoIterator<Item = (&'a str, Identity)>) -> Self {
        let facts: BTreeMap<_, _> = facts.into_iter().map(|(name, it)| (name.into(), it)).collect();
        Self((!facts.is_empty()).then(|| Arc::new(facts)))
    }

    pub(crate) fn identities(&self) -> impl Iterator<Item = (&str, &Identity)> {
        self.0.iter().flat_map(|facts| facts.iter()).map(|(name, it)| (name.as_str(), it))
    }

    /// Whether it has every fact of `other`, with the same value.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(name, value)| self.get(name) == Some(value))
    }

    /// With the facts of `other` that it lacks. Its own never change.
    #[inline]
    pub(crate) fn joined(&self, other: &Self) -> Self {
        if other.is_empty() || other.iter().all(|(name, _)| self.get(name).is_some()) {
            return self.clone();
        }
        Self::of(other.identities().chain(self.identities()).map(|(name, it)| (name, it.clone())))
    }

    /// Itself, then each one with fewer of its facts, down to none.
    pub(crate) fn and_fewer(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        for (dropped, _) in self.identities() {
            let without = |principal: &Self| {
                let kept = principal.identities().filter(|(name, _)| *name != dropped);
                Self::of(kept.map(|(name, it)| (name, it.clone())))
            };
            all.extend(all.iter().map(without).collect::<Vec<_>>());
        }
        all
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (name, value)) in self.iter().enumerate() {
            let separator = if at == 0 { "" } else { ", " };
            write!(f, "{separator}{}={}", escape(name), escape(value))?;
        }
        Ok(())
    }
}

impl Serialize for Principal {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.identities().map(|(name, it)| (name, it.to_json())))
    }
}

impl<'de> Deserialize<'de> for Principal {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let written = BTreeMap::<String, Value>::deserialize(input)?;
        let mut facts = Vec::new();
        for (name, value) in &written {
            let identity = Json::borrow(value, 1, usize::MAX).ok().and_then(|it| Identity::of(&it));
            let unfit = || D::Error::custom("a principal is a string or an integer");
            facts.push((name.as_str(), identity.ok_or_else(unfit)?));
        }
        Ok(Self::of(facts))
    }
}
