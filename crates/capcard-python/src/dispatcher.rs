//! Builds a dispatcher from Python's options.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use capcard::{Builder, HandlerError, LookupContext, Trust, internal};
use capcard_store::{AuditFile, RecordingFile};
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::approvals::{Approvals, Operations, Recovery, Store};
use crate::card::Card;
use crate::error::Error;
use crate::json::Json;
use crate::limits::{limits, seconds};
use crate::operation::Operation;
use crate::process::{self, Owned};
use crate::session::Session;
use crate::{logging, records, request};

/// A clock that a test sets, in microseconds since 1970.
#[pyclass(frozen, from_py_object, module = "capcard._native")]
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<AtomicU64>);

#[pymethods]
impl Clock {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    fn set(&self, micros: u64) {
        self.0.store(micros, Ordering::Relaxed);
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    /// The tools that have one, or `None` to build without handlers.
    handlers: Option<Vec<String>>,
    has_fallback: bool,
    lookups: Vec<String>,
    has_approver: bool,
    is_observed: bool,
    needs_facts: Vec<String>,
    handler_times: BTreeMap<String, f64>,
    store: Option<Store>,
    audit: Option<PathBuf>,
    record: Option<PathBuf>,
    root: Option<PathBuf>,
    clock: Option<Clock>,
    dry_run: bool,
    refuse_lint_errors: bool,
}

/// Stands for a Python handler, so that the library finds those that are missing or extra. Python
/// runs every permit itself.
async fn placeholder(_: Value) -> Result<(), HandlerError> {
    Err(HandlerError::nothing_happened("the handler is in Python"))
}

impl Options {
    fn with_code(&self, mut builder: Builder) -> PyResult<Builder> {
        for tool in self.handlers.iter().flatten() {
            builder = builder.handler(tool, placeholder);
        }
        if self.has_fallback {
            builder = builder.fallback(placeholder);
        }
        for fact in &self.lookups {
            let name = fact.clone();
            let lookup =
                move |key: String, cx: LookupContext| request::look_up(name.clone(), key, cx);
            builder = builder.lookup(fact, lookup);
        }
        if self.has_approver {
            builder = builder.approver(request::approve);
        }
        for fact in &self.needs_facts {
            builder = builder.needs_fact(fact);
        }
        for (tool, &limit) in &self.handler_times {
            builder = builder.handler_time(tool, seconds("handler_times", limit)?);
        }
        Ok(builder)
    }

    fn with_state(&self, mut builder: Builder) -> Result<Builder, Error> {
        if self.audit.is_some() || self.record.is_some() {
            // An open file's lock would be shared with a forked child.
            process::claim()?;
        }
        if let Some(store) = &self.store {
            builder = builder.store(store.shared());
        }
        if let Some(path) = &self.audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        if let Some(path) = &self.record {
            builder = builder.record(RecordingFile::open(path)?);
        }
        if let Some(root) = &self.root {
            builder = builder.root(root);
        }
        if let Some(clock) = self.clock.clone() {
            builder = builder.clock(move || UNIX_EPOCH + Duration::from_micros(clock.get()));
        }
        Ok(builder.dry_run(self.dry_run).refuse_lint_errors(self.refuse_lint_errors))
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Dispatcher {
    gate: Owned<capcard::Dispatcher>,
    observations: Arc<Mutex<Vec<Value>>>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(
        py: Python<'_>,
        card: &Card,
        options: Options,
        facts: Json,
        given: Json,
    ) -> PyResult<Self> {
        logging::start();
        let builder = capcard::Dispatcher::builder(card.0.clone());
        let mut builder = options.with_code(builder.facts(facts.0).limits(limits(&given.0)?))?;
        let observations = Arc::<Mutex<Vec<Value>>>::default();
        if options.is_observed {
            let kept = Arc::clone(&observations);
            builder = builder.observe(move |seen| kept.lock().push(records::observation(seen)));
        }
        let gate = py.detach(|| -> Result<_, Error> {
            let builder = options.with_state(builder)?;
            match options.handlers {
                Some(_) => Ok(builder.build()?),
                None => Ok(builder.build_without_handlers()?),
            }
        })?;
        Ok(Self { gate: gate.into(), observations })
    }

    fn reload(&self, py: Python<'_>, card: &Card) -> Result<(), Error> {
        process::claim()?;
        Ok(py.detach(|| self.gate.reload(card.0.clone()))?)
    }

    fn session(
        &self,
        id: String,
        is_tracked: bool,
        facts: Json,
        on_loop: Option<&str>,
        must_exist: bool,
    ) -> Operation {
        let trust = if is_tracked { Trust::Tracked } else { Trust::Stated };
        let mut builder = self.gate.session(id, trust).facts(facts.0);
        if let Some(name) = on_loop {
            builder = builder.on_loop(name);
        }
        Operation::new(async move {
            let opened = if must_exist { builder.resume().await } else { builder.open().await };
            Ok(Session(opened?.into()))
        })
    }

    fn approvals(&self) -> Approvals {
        Approvals(self.gate.approvals().into())
    }

    fn recovery(&self) -> Recovery {
        Recovery(self.gate.recovery().into())
    }

    fn operations(&self) -> Operations {
        Operations(self.gate.operations().into())
    }

    fn take_observations(&self) -> Result<Json, Error> {
        process::claim()?;
        Ok(Json(std::mem::take(&mut *self.observations.lock()).into()))
    }

    fn in_flight(&self) -> usize {
        self.gate.in_flight()
    }

    fn health(&self) -> Operation {
        let gate = self.gate.clone();
        Operation::new(async move { Ok(Json(json!(gate.health().await))) })
    }

    fn shutdown(&self, grace: f64) -> PyResult<Operation> {
        process::claim()?;
        let stopping = self.gate.shutdown(seconds("grace", grace)?);
        Ok(Operation::new(async { Ok(stopping.await?) }))
    }

    fn wait_until_idle(&self, patience: f64) -> PyResult<Operation> {
        let (gate, patience) = (self.gate.clone(), seconds("patience", patience)?);
        Ok(Operation::new(async move { Ok(internal::wait_until_idle(&gate, patience).await) }))
    }
}
