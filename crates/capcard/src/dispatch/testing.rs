//! Makes contexts for the unit tests of handlers and lookups.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::context::CheckedCall;
use super::extensions::Extensions;
use super::facts::{self, PolicyWithFacts};
use super::registry::Registry;
use super::{Context, LookupContext};
use crate::base::text::quoted;
use crate::checks::resources::Root;
use crate::decide::{FactSource, PreparedCall};
use crate::state::{CallInFlight, SessionKey};
use crate::{Call, Card, Cause, Limits};

/// Why the card would never give a handler or a lookup such a context.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ContextError(String);

impl ContextError {
    fn refused(cause: &Cause) -> Self {
        Self(format!("the card refuses the call ({}): {}", cause.reason(), cause.message()))
    }
}

/// Makes what a handler or a lookup is told, with no dispatcher and no store.
#[derive(Clone)]
#[must_use]
pub struct ContextBuilder {
    card: Card,
    session: String,
    facts: Vec<Value>,
    extensions: Extensions,
    root: Option<Box<Path>>,
    time_left: Duration,
}

impl ContextBuilder {
    /// Starts with the session `test`, no facts and a minute left.
    pub fn new(card: &Card) -> Self {
        Self {
            card: card.clone(),
            session: "test".into(),
            facts: Vec::new(),
            extensions: Extensions::default(),
            root: None,
            time_left: Limits::default().handler_time,
        }
    }

    /// Sets the session's id.
    pub fn session_id(self, id: impl Into<String>) -> Self {
        Self { session: id.into(), ..self }
    }

    /// Supplies an object of facts, the principal's too. Give a lookup's fact as a value.
    pub fn facts(mut self, facts: Value) -> Self {
        self.facts.push(facts);
        self
    }

    /// As [`SessionBuilder::extension`](crate::SessionBuilder::extension).
    pub fn extension<T: Send + Sync + 'static>(self, value: T) -> Self {
        Self { extensions: self.extensions.with(value), ..self }
    }

    /// Sets the folder that paths are relative to.
    pub fn root(self, folder: impl AsRef<Path>) -> Self {
        Self { root: Some(folder.as_ref().into()), ..self }
    }

    /// Sets how far off [`Context::deadline`] is.
    pub fn time_left(self, time: Duration) -> Self {
        Self { time_left: time.min(crate::base::timer::LONGEST_WAIT), ..self }
    }

    /// What a lookup would be told.
    ///
    /// # Errors
    /// If a fact is undeclared or off its schema, or a principal fact is missing.
    pub fn for_lookup(&self) -> Result<LookupContext, ContextError> {
        let loaded = self.loaded()?;
        let (principal, extensions) = (loaded.lists.principal.clone(), self.extensions.clone());
        Ok(LookupContext { session: self.session_key(), principal, loaded, extensions })
    }

    /// What the handler of `call` would be told. Its arguments, paths and URLs are checked and
    /// normalised as a dispatcher does. No rule, budget or approval is looked at.
    ///
    /// # Errors
    /// As [`Self::for_lookup`], or if the card refuses the call for what is checked.
    pub fn for_call<'a>(&self, call: impl Into<Call<'a>>) -> Result<Context, ContextError> {
        let (call, loaded) = (call.into(), Arc::new(self.loaded()?));
        let PolicyWithFacts { policy, lists, .. } = &*loaded;
        let prepared = PreparedCall::new(policy, lists, &call, &Limits::default()).into_owned();
        if let Some(cause) = prepared.flaw.as_ref().or(prepared.urls.as_ref().err()) {
            return Err(ContextError::refused(cause));
        }
        let tool = prepared.tool(policy).filter(|_| prepared.is_valid());
        let tool = tool.ok_or_else(|| ContextError("the arguments are off their schema".into()))?;
        let root = self.root.as_deref().map(Root::open).transpose();
        let root =
            root.map_err(|error| ContextError(format!("the root cannot be used: {error}")))?;
        let paths = match &root {
            Some(root) => (tool.resources.check_paths(root, lists, &prepared.arguments))
                .map_err(|cause| ContextError::refused(&cause))?,
            None if tool.resources.has_paths() => {
                return Err(ContextError("the tool takes a path, so a root is needed".into()));
            }
            None => Vec::new(),
        };
        let in_flight = Arc::new(CallInFlight {
            id: "test-call".into(),
            policy: Arc::clone(policy),
            lists: Arc::clone(lists),
            session: self.session_key(),
            principal: lists.principal.clone(),
            call: prepared,
            arguments: OnceLock::new(),
            source: None,
            idempotency_key: call.idempotency_key.clone(),
            provider_id: None,
            redeeming: None,
            is_counted: false,
            began: None,
        });
        Ok(Context(Arc::new(CheckedCall {
            in_flight,
            loaded,
            fetched: Default::default(),
            root: root.map(Arc::new),
            paths,
            extensions: self.extensions.clone(),
            time_limit: self.time_left,
            allowed_at: Instant::now(),
            handler_started_at: OnceLock::new(),
        })))
    }

    fn session_key(&self) -> Arc<SessionKey> {
        Arc::new(SessionKey { id: self.session.clone(), group: String::new(), life: 0 })
    }

    fn loaded(&self) -> Result<PolicyWithFacts, ContextError> {
        let mut registry = Registry::default();
        for facts in &self.facts {
            registry.facts.extend(facts::given(facts, |_| false).map_err(ContextError)?);
        }
        let loaded = registry.bind(Arc::clone(&self.card.0), 0, &Limits::default());
        for name in registry.facts.keys() {
            let why = match loaded.fact(name) {
                None => "is not on the card",
                Some((_, FactSource::Unavailable(why))) => why,
                Some(_) => continue,
            };
            return Err(ContextError(format!("the fact {} {why}", quoted(name))));
        }
        let mut principal = loaded.policy.principal.iter().map(|fact| &fact.value);
        if let Some(name) = principal.find(|name| loaded.lists.principal.get(name).is_none()) {
            let why = "is in the card's `principal`, so give it with `facts`";
            return Err(ContextError(format!("the fact {} {why}", quoted(name))));
        }
        Ok(loaded)
    }
}

impl std::fmt::Debug for ContextBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ContextBuilder").field("session", &self.session).finish_non_exhaustive()
    }
}
