//! Facts as a decision sees them: held against their schemas, with only what the card declares.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::Limits;
use crate::base::json::{Json, Kinds, Object, TooLarge};
use crate::card::policy::{Fact, Policy};
use crate::checks::schema::Schema;

/// What the host gave for one of the card's facts.
#[derive(Debug, Clone)]
pub(crate) enum FactSource {
    Value(Arc<Json<'static>>),
    Lookup,
    /// Why not, for the operator.
    Unavailable(String),
}

impl FactSource {
    pub(crate) fn missing() -> Self {
        Self::Unavailable("was not supplied".into())
    }

    /// The value as the file that declares `fact` sees it, if it fits every file's declaration.
    pub(crate) fn value(
        policy: &Policy,
        fact: &Fact,
        value: &Arc<Json<'static>>,
        limits: &Limits,
    ) -> Self {
        let checked = |fact: &Fact| {
            Self::checked(&fact.schema, value, limits.steps).unwrap_or_else(|TooLarge| {
                Self::Unavailable("is too costly to check against its schema".into())
            })
        };
        let mut others = policy.namesakes(fact).map(|(_, other)| checked(other));
        others.find(|it| matches!(it, Self::Unavailable(_))).unwrap_or_else(|| checked(fact))
    }

    fn checked(
        schema: &Schema,
        value: &Arc<Json<'static>>,
        steps: usize,
    ) -> Result<Self, TooLarge> {
        if let Some(violation) = schema.violations(value, steps)?.first() {
            return Ok(Self::Unavailable(format!("is off its schema: {violation}")));
        }
        let mut value = Arc::clone(value);
        schema.budget(&value, steps)?.run(|| {
            if schema.needs_pruning(&value) {
                schema.prune(Arc::make_mut(&mut value));
            }
        })?;
        Ok(Self::Value(value))
    }
}

/// The checks that only warn come after the others and have an allowance of their own, so that
/// they cannot change a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Enforcing,
    Warning,
}

/// A key that a decision lacks.
#[derive(Debug)]
pub(crate) struct LookupNeed {
    /// The position of the fact.
    pub(crate) fact: usize,
    pub(crate) key: String,
    /// What it took to get that far.
    pub(super) steps: usize,
    pub(super) phase: Phase,
}

/// A member, `None` if there is no such key, or why it is unavailable.
type Member = Result<Option<Json<'static>>, String>;

/// What lookups returned during one decision, by the position of the fact.
#[derive(Debug, Default)]
pub(crate) struct LookupResults {
    members: Vec<BTreeMap<String, Member>>,
    enforcing: LookupCost,
    warning: LookupCost,
}

/// What one kind of check has spent on lookups.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct LookupCost {
    pub(super) keys: usize,
    /// By the attempts that stopped for one of them.
    pub(super) steps: usize,
}

impl LookupResults {
    pub(super) fn cost(&self, phase: Phase) -> LookupCost {
        match phase {
            Phase::Enforcing => self.enforcing,
            Phase::Warning => self.warning,
        }
    }

    pub(super) fn get(&self, fact: usize, key: &str) -> Option<&Member> {
        self.members.get(fact)?.get(key)
    }

    /// The members of one fact that were found.
    pub(crate) fn found(&self, fact: usize) -> Value {
        let members = self.members.get(fact).into_iter().flatten();
        let found = members.filter_map(|(key, it)| Some((key, it.as_ref().ok()?.as_ref()?)));
        found.map(|(key, member)| (key.as_str(), member.to_value())).collect()
    }

    /// Gives what one lookup returned to every file that declares its fact.
    pub(crate) fn add(
        &mut self,
        policy: &Policy,
        need: LookupNeed,
        returned: Result<Option<Value>, String>,
        limits: &Limits,
    ) {
        let LookupNeed { fact: position, key, steps, phase } = need;
        let cost = match phase {
            Phase::Enforcing => &mut self.enforcing,
            Phase::Warning => &mut self.warning,
        };
        *cost = LookupCost { keys: cost.keys + 1, steps: cost.steps.saturating_add(steps) };
        let Some(fact) = policy.facts.get(position) else { return };
        let declarations = std::iter::once((position, fact)).chain(policy.namesakes(fact));
        let members: Vec<(usize, Member)> = declarations
            .map(|(position, fact)| match &returned {
                Ok(Some(value)) => (position, checked(fact, &key, value, limits)),
                Ok(None) => (position, Ok(None)),
                Err(why) => (position, Err(why.clone())),
            })
            .collect();
        let unfit = members.iter().find_map(|(_, member)| member.as_ref().err()).cloned();
        for (position, member) in members {
            self.members.resize_with(self.members.len().max(position + 1), BTreeMap::new);
            if let Some(members) = self.members.get_mut(position) {
                members.insert(key.clone(), unfit.clone().map_or(member, Err));
            }
        }
    }
}

fn checked(fact: &Fact, key: &str, value: &Value, limits: &Limits) -> Member {
    let too_large = |TooLarge| "has a member that is too large to check".to_owned();
    let schema = &fact.schema;
    // The key may be the model's, and is matched against `patternProperties`.
    let budget = schema.budget(&Json::String(key.into()), limits.steps).map_err(too_large)?;
    let place = budget.run(|| schema.top().as_kind(Kinds::MAP).member(key)).map_err(too_large)?;
    let Some(place) = place else { return Ok(None) };
    let member = Json::borrow(value, Limits::HOST_DEPTH, usize::MAX).map_err(too_large)?;
    let whole = Json::Object(Object::new(vec![(key.into(), member)]));
    let budget = schema.budget(&whole, limits.steps).map_err(too_large)?;
    let pruned = budget.run(|| {
        let member = whole.get(key).filter(|member| place.is_free() || place.admits(member))?;
        let mut member = member.clone().into_owned();
        place.prune(&mut member);
        Some(member)
    });
    if let Some(member) = pruned.map_err(too_large)? {
        return Ok(Some(member));
    }
    let violations = schema.violations(&whole, limits.steps).unwrap_or_default();
    let own = violations.iter().find(|violation| violation.member() == Some(key));
    let why = own.map(|violation| format!(": {violation}")).unwrap_or_default();
    Err(format!("has a member that is off its schema{why}"))
}
