//! What the host supplies, and whether it agrees with a card.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::sync::Arc;

use super::BuildError;
use super::error::Classifier;
use super::facts::{PolicyWithFacts, RawFacts};
use super::handler::{ErasedApprover, ErasedHandler, ErasedLookup};
use super::observation::Observer;
use crate::base::json::Kinds;
use crate::base::log_target;
use crate::base::text::{near_miss, quoted};
use crate::card::policy::Policy;
use crate::checks::resources::Root;
use crate::checks::schema::handler_types;
use crate::decide::FactSource;
use crate::lint::lines::lint_error_lines;
use crate::{Card, Limits};

pub(super) type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Default)]
pub(super) struct Registry {
    pub(super) handlers: BTreeMap<String, ErasedHandler>,
    pub(super) fallback: Option<ErasedHandler>,
    pub(super) needs_handlers: bool,
    pub(super) refuses_lint_errors: bool,
    pub(super) lookups: BTreeMap<String, ErasedLookup>,
    pub(super) facts: RawFacts,
    /// The facts that handlers read.
    pub(super) needed_facts: BTreeSet<String>,
    pub(super) observers: Option<Arc<[Observer]>>,
    pub(super) approver: Option<ErasedApprover>,
    pub(super) spawner: Option<Box<dyn Fn(Task) + Send + Sync>>,
    pub(super) classifier: Option<Classifier>,
    pub(super) root: Option<Arc<Root>>,
}

pub(super) fn advice<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    near_miss(word, choices).map(|it| format!("; did you mean {}?", quoted(it))).unwrap_or_default()
}

impl Registry {
    pub(super) fn handler(&self, tool: &str) -> Option<&ErasedHandler> {
        self.handlers.get(tool).or(self.fallback.as_ref())
    }

    pub(super) fn bind(
        &self,
        policy: Arc<Policy>,
        generation: u64,
        limits: &Limits,
    ) -> PolicyWithFacts {
        let facts = policy.facts.iter().map(|fact| match self.lookups.get(&fact.name.value) {
            Some(_) => FactSource::Lookup,
            None => FactSource::missing(),
        });
        PolicyWithFacts { generation, facts: facts.collect(), policy, lists: Arc::default() }
            .with(&self.facts, limits)
    }

    /// Refuses a card that has `problems`. Its lint errors are problems too, or else warnings.
    pub(super) fn accept(&self, card: &Card, mut problems: Vec<String>) -> Result<(), BuildError> {
        if self.refuses_lint_errors {
            problems.extend(lint_error_lines(card));
        }
        BuildError::unless_empty(problems)?;
        for error in lint_error_lines(card) {
            tracing::warn!(target: log_target::LINTS, card = card.name(), %error, "a guard does not do what it says");
        }
        Ok(())
    }

    /// What the card needs and the host does not give.
    pub(super) fn missing(&self, policy: &Policy) -> Vec<String> {
        let mut problems = Vec::new();
        for tool in policy.granted_tools() {
            let name = quoted(tool.name());
            match self.handler(tool.name()) {
                None if self.needs_handlers => problems.push(format!("{name} has no handler")),
                None => {}
                Some(handler) => problems.extend(
                    (handler_types::gaps(&tool.args, &handler.takes).iter())
                        .map(|gap| format!("the handler of {name} cannot take {gap}")),
                ),
            }
        }
        if self.root.is_none()
            && let Some(tool) = policy.granted_tools().find(|tool| tool.resources.has_paths())
        {
            problems.push(format!("{} takes a path, so a root is needed", quoted(tool.name())));
        }
        for fact in policy.principal.iter().filter(|fact| self.lookups.contains_key(&fact.value)) {
            problems.push(format!(
                "the fact {} is a principal, so it cannot be a lookup",
                quoted(&fact.value)
            ));
        }
        for fact in policy.facts.iter().filter(|fact| self.lookups.contains_key(&fact.name.value)) {
            let name = quoted(&fact.name.value);
            if !fact.schema.top().kinds().meets(Kinds::MAP) {
                problems.push(format!("the fact {name} is not a map, so it cannot be a lookup"));
            } else if let Some(span) = fact.read_whole_at {
                problems.push(format!(
                    "line {}{} reads all of the fact {name}, but a lookup gives one key at a time",
                    span.line,
                    policy
                        .sources
                        .name_of(span)
                        .map(|it| format!(" of {}", quoted(it)))
                        .unwrap_or_default()
                ));
            }
        }
        problems.extend(self.needed_facts.iter().filter_map(|name| self.unmet_need(policy, name)));
        problems
    }

    fn unmet_need(&self, policy: &Policy, name: &str) -> Option<String> {
        let declared = || policy.facts.iter().filter(|fact| fact.name.value == name);
        let why = if declared().next().is_none() {
            let names = policy.facts.iter().map(|fact| fact.name.value.as_str());
            format!("the card does not declare it{}", advice(name, names))
        } else if self.lookups.contains_key(name) && declared().all(|fact| !fact.is_read) {
            "it is a lookup, which gives only the keys that rules read, and no rule reads it".into()
        } else {
            return None;
        };
        Some(format!("a handler needs the fact {}, but {why}", quoted(name)))
    }

    /// What the host gives and the card has no place for.
    pub(super) fn unused(&self, policy: &Policy) -> Vec<String> {
        let handlers = self.handlers.keys().filter_map(|name| {
            let why = match (policy.granted_tool(name), policy.denied_at(name)) {
                (Some(_), _) => return None,
                // A company's base must not stop a team's service from starting.
                _ if policy.tool(name).is_some_and(|tool| tool.is_denied_by_layer) => return None,
                (None, None) => {
                    let tools = policy.tools.iter().map(|tool| tool.name());
                    format!("the card has no such tool{}", advice(name, tools))
                }
                _ => "the card denies it".to_owned(),
            };
            Some(format!("{} has a handler, but {why}", quoted(name)))
        });
        let facts = || policy.facts.iter().map(|fact| fact.name.value.as_str());
        let lookups = self.lookups.keys().filter(|name| !facts().any(|fact| fact == *name));
        let lookups = lookups.map(|name| {
            let advice = advice(name, facts());
            format!("{} has a lookup, but the card has no such fact{advice}", quoted(name))
        });
        handlers.chain(lookups).collect()
    }

    pub(super) fn problems_on_reload(&self, old: &Policy, new: &Policy) -> Vec<String> {
        let mut problems = self.missing(new);
        if old.name != new.name {
            let (old, new) = (quoted(&old.name), quoted(&new.name));
            problems.push(format!("the card is {new}, not {old}, and would lose its stored state"));
        }
        for base in old.files.iter().filter(|file| file.is_imposed) {
            if new.files.iter().all(|file| !file.is_imposed || file.name.value != base.name.value) {
                problems.push(format!(
                    "the host imposed the base {}, and the card was loaded without it",
                    quoted(&base.name.value)
                ));
            }
        }
        problems
    }
}
