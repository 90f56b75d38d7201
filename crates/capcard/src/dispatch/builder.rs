//! Puts a dispatcher together.

use std::error::Error;
use std::fmt;
use std::io::Write;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use serde_json::Value;

use super::overdue;
use super::registry::{Registry, advice};
use super::{
    Approver, BuildError, Dispatcher, Failure, Gate, Handler, Lookup, Observation, erase_approver,
    facts,
};
use crate::audit::{AuditSink, Sinks};
use crate::base::log_target;
use crate::base::text::quoted;
use crate::checks::resources::Root;
use crate::events::Recorder;
use crate::state::{DryRunStore, Storage};
use crate::store::{MemoryStore, Store};
use crate::{Card, Limits};

/// Options for a [`Dispatcher`]. Mistakes are reported together, by [`Self::build`].
#[must_use]
pub struct Builder {
    card: Card,
    registry: Registry,
    pub(crate) storage: Storage,
    facts: Vec<Value>,
    more_sinks: Vec<Arc<dyn AuditSink>>,
    problems: Vec<String>,
}

impl Builder {
    pub(super) fn new(card: Card) -> Self {
        let storage = Storage::new(Arc::new(MemoryStore::new()));
        Self {
            card,
            registry: Registry::default(),
            storage,
            facts: Vec::new(),
            more_sinks: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// Registers the code of one tool.
    pub fn handler<Shape>(mut self, tool: &str, handler: impl Handler<Shape>) -> Self {
        if self.registry.handlers.insert(tool.to_owned(), handler.erase()).is_some() {
            self.problems.push(format!("{} has two handlers", quoted(tool)));
        }
        self
    }

    /// Registers the code of every granted tool that has no handler of its own, as a proxy does.
    /// [`Context::tool`](super::Context::tool) tells it which one is called.
    pub fn fallback<Shape>(mut self, handler: impl Handler<Shape>) -> Self {
        self.registry.fallback = Some(handler.erase());
        self
    }

    /// Gives one tool's handler a time limit of its own, in place of [`Limits::handler_time`].
    pub fn handler_time(mut self, tool: &str, limit: Duration) -> Self {
        self.storage.handler_times.insert(tool.to_owned(), limit);
        self
    }

    /// Says that a handler reads this fact, so that a card which does not declare it is refused,
    /// when building and on every reload.
    pub fn needs_fact(mut self, fact: &str) -> Self {
        self.registry.needed_facts.insert(fact.to_owned());
        self
    }

    /// Supplies a map-shaped fact by key. It is asked afresh in each decision, after the tool's
    /// `lock` is taken, so it suits what handlers change.
    pub fn lookup<Shape>(mut self, fact: &str, lookup: impl Lookup<Shape>) -> Self {
        if self.registry.lookups.insert(fact.to_owned(), lookup.erase()).is_some() {
            self.problems.push(format!("{} has two lookups", quoted(fact)));
        }
        self
    }

    /// Supplies an object of facts to every session. A session's own take their place.
    pub fn facts(mut self, facts: Value) -> Self {
        self.facts.push(facts);
        self
    }

    /// Answers asks on the spot, so that a call is left pending only if its ticket needs other
    /// people. One that fails, panics or times out has not approved.
    pub fn approver<Shape>(mut self, approver: impl Approver<Shape>) -> Self {
        self.registry.approver = Some(erase_approver(approver));
        self
    }

    /// Lets each write, and each read that spends something, outlive its caller: it runs as a task
    /// that `spawn` starts and detaches, as `|task| drop(tokio::spawn(task))` does.
    ///
    /// Without this, a caller that is dropped drops an async handler part-way, and the outcome is
    /// unknown. A web server does that whenever a client disconnects.
    pub fn spawner(
        mut self,
        spawn: impl Fn(Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync + 'static,
    ) -> Self {
        self.registry.spawner = Some(Box::new(spawn));
        self
    }

    /// Says what the errors that handlers pass on with `?` mean. Where `classify` gives `None`, a
    /// write's time-out is [`Failure::Unknown`], and anything else is [`Failure::Failed`].
    pub fn classify_errors(
        mut self,
        classify: impl Fn(&(dyn Error + Send + Sync + 'static)) -> Option<Failure>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.registry.classifier = Some(Box::new(classify));
        self
    }

    /// Keeps sessions, tickets, budgets and locks in `store`. Default: a new [`MemoryStore`].
    pub fn store(mut self, store: Arc<dyn Store>) -> Self {
        self.storage.store = store;
        self
    }

    /// Sends every audit record to `sink`, and still to the store if that keeps them. It
    /// replaces the sink of an earlier call, with a warning: to have both, use [`Self::also_audit`].
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        if self.storage.sink.replace(Arc::new(sink)).is_some() {
            tracing::warn!(target: log_target::STORE, "a second `audit` replaces the first sink; `also_audit` keeps both");
        }
        self
    }

    /// Sends every audit record to `sink` too. A call is denied unless all sinks take its decision,
    /// so for what may be lost, such as metrics, use [`Self::observe`].
    pub fn also_audit(mut self, sink: impl AuditSink) -> Self {
        self.more_sinks.push(Arc::new(sink));
        self
    }

    /// Tells `observer` of each call and redemption, once, after the transaction that ends it. It
    /// can refuse nothing, and must not block. Observers add up.
    pub fn observe(mut self, observer: impl Fn(&Observation) + Send + Sync + 'static) -> Self {
        let earlier = self.registry.observers.iter().flat_map(|all| all.iter().cloned());
        self.registry.observers = Some(earlier.chain([Arc::new(observer) as _]).collect());
        self
    }

    /// Writes all traffic to `out` as events, so that a [`Replay`](crate::replay::Replay) can show
    /// what another card would have decided. It holds every message, fact, argument and result
    /// in the clear.
    ///
    /// Each call's lines are one write, on the caller's thread. A write that fails is logged
    /// through `tracing`, and refuses nothing.
    pub fn record(mut self, out: impl Write + Send + 'static) -> Self {
        self.storage.recorder = Some(Arc::new(Recorder::new(Box::new(out))));
        self
    }

    /// Sets the folder that paths are relative to. A card with paths needs one.
    pub fn root(mut self, folder: impl AsRef<Path>) -> Self {
        match Root::open(folder.as_ref()) {
            Ok(root) => self.registry.root = Some(Arc::new(root)),
            Err(error) => {
                let folder = quoted(&folder.as_ref().to_string_lossy());
                self.problems.push(format!("the root {folder} cannot be used: {error}"));
            }
        }
        self
    }

    /// Sets the limits on calls, results, sessions and waiting.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.storage.limits = limits;
        self
    }

    /// Replaces the store's clock for `now`, windows and expiry. Time-outs still use real time, and
    /// nothing is deleted that is still live by the store's clock.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.storage.clock = Some(Arc::new(now));
        self
    }

    /// In a dry run reads run, writes are decided and logged but not run, and nothing is spent
    /// outside this dispatcher.
    pub fn dry_run(mut self, is_dry_run: bool) -> Self {
        self.storage.is_dry_run = is_dry_run;
        self
    }

    /// Refuses a card that has a [lint error](crate::lint::errors), when building and on every
    /// reload. Without this, each one is logged as a `tracing` warning.
    pub fn refuse_lint_errors(mut self, refuses: bool) -> Self {
        self.registry.refuses_lint_errors = refuses;
        self
    }

    /// Checks the card against what was registered.
    ///
    /// # Errors
    /// Names each granted tool with no handler, each handler of a tool that is undeclared or
    /// denied, each argument type that cannot take what the card lets through, and each lookup
    /// that cannot serve its fact.
    pub fn build(mut self) -> Result<Dispatcher, BuildError> {
        self.registry.needs_handlers = true;
        self.build_without_handlers()
    }

    /// As [`Self::build`], for a host that only wants verdicts, or that runs calls itself through
    /// [`Session::authorize`](super::Session::authorize).
    pub fn build_without_handlers(self) -> Result<Dispatcher, BuildError> {
        let Self { card, mut registry, mut storage, facts, more_sinks, mut problems } = self;
        storage.sink = Sinks::joined(storage.sink.into_iter().chain(more_sinks).collect());
        for facts in &facts {
            match facts::given(facts, |name| registry.lookups.contains_key(name)) {
                Ok(given) => registry.facts.extend(given),
                Err(problem) => problems.push(problem),
            }
        }
        problems.extend(registry.missing(&card.0));
        problems.extend(registry.unused(&card.0));
        for tool in storage.handler_times.keys().filter(|tool| card.tool(tool).is_none()) {
            let advice = advice(tool, card.0.tools.iter().map(|tool| tool.name()));
            problems.push(format!(
                "{} has a time limit, but the card has no such tool{advice}",
                quoted(tool)
            ));
        }
        registry.accept(&card, problems)?;
        if storage.is_dry_run {
            storage.store = Arc::new(DryRunStore::over(storage.store));
        }
        let storage = Arc::new(storage);
        Ok(Dispatcher(Arc::new(Gate {
            loaded: ArcSwap::from_pointee(registry.bind(card.0, 0, &storage.limits)),
            registry,
            overdue: overdue::timer(Arc::clone(&storage)),
            storage,
            locks: Default::default(),
            generation: Default::default(),
            reloading: Default::default(),
        })))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("card", &self.card).finish_non_exhaustive()
    }
}
