//! The right to run one call, what its handler is told, and how it ended.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use capcard::HandlerError;
use capcard::internal::{self, GaveUp};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde_json::json;

use crate::json::{self, Json};
use crate::operation::Operation;
use crate::process::{self, Slot};
use crate::records;

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Permit {
    permit: Slot<Box<capcard::Permit>>,
    context: capcard::Context,
    #[pyo3(get)]
    writes: bool,
}

impl From<capcard::Permit> for Permit {
    fn from(permit: capcard::Permit) -> Self {
        let (context, writes) = (permit.context().clone(), internal::is_write(&permit));
        Self { permit: Slot::new(Box::new(permit)), context, writes }
    }
}

impl Permit {
    fn take(&self) -> PyResult<Box<capcard::Permit>> {
        self.permit.take().ok_or_else(|| PyRuntimeError::new_err("the permit is spent"))
    }
}

fn ending(outcome: impl Future<Output = capcard::Outcome> + Send + 'static) -> Operation {
    Operation::new(async { Ok(Outcome(outcome.await)) })
}

#[pymethods]
impl Permit {
    #[getter]
    fn tool(&self) -> &str {
        self.context.tool()
    }

    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        json::to_python(py, self.context.arguments())
    }

    fn context(&self) -> Context {
        Context(self.context.clone())
    }

    fn time_left(&self) -> f64 {
        self.context().time_left()
    }

    /// Raises, and is not spent, if the output is not JSON.
    fn succeeded(&self, output: Json) -> PyResult<Operation> {
        let permit = self.take()?;
        Ok(Operation::new(async { Ok(Outcome(permit.report(Ok(output.0)).await)) }))
    }

    fn withheld(&self, why: String) -> PyResult<Operation> {
        Ok(ending(internal::withhold_output(*self.take()?, why)))
    }

    /// With no `failure`, the library works it out from the text.
    fn failed(&self, failure: Option<&str>, text: String, tell_model: bool) -> PyResult<Operation> {
        let error = match failure {
            None => HandlerError::from(text),
            Some("nothing_happened") => HandlerError::nothing_happened(text),
            Some("failed") => HandlerError::failed(text),
            Some(_) => HandlerError::unknown(text),
        };
        Ok(ending(self.take()?.report(Err(if tell_model { error.tell_model() } else { error }))))
    }

    fn gave_up(&self, timed_out: bool) -> PyResult<Operation> {
        let why = if timed_out { GaveUp::TimedOut } else { GaveUp::Dropped };
        Ok(ending(internal::give_up(*self.take()?, why)))
    }

    /// Keeps the call's lock, however the call ends, until the result is closed.
    fn mark_running(&self) -> PyResult<Running> {
        process::claim()?;
        let mut permit = self.take()?;
        let running = internal::mark_running(&mut permit);
        self.permit.put(permit);
        Ok(Running(Slot::new(running)))
    }

    /// Records the outcome as unknown, unless it has been given.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.permit.clear());
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Running(Slot<Arc<dyn Send + Sync>>);

#[pymethods]
impl Running {
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.clear());
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Context(capcard::Context);

#[pymethods]
impl Context {
    fn tool(&self) -> &str {
        self.0.tool()
    }

    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        json::to_python(py, self.0.arguments())
    }

    fn session_id(&self) -> &str {
        self.0.session_id()
    }

    fn principal(&self) -> Json {
        Json(json!(self.0.principal()))
    }

    fn idempotency_key(&self) -> &str {
        self.0.idempotency_key()
    }

    fn fact(&self, name: &str) -> Option<Json> {
        self.0.fact(name).map(Json)
    }

    fn time_left(&self) -> f64 {
        self.0.deadline().saturating_duration_since(Instant::now()).as_secs_f64()
    }

    fn root(&self) -> Option<&Path> {
        self.0.root()
    }

    fn paths(&self) -> Vec<(&str, &str, &str, &Path)> {
        let paths = self.0.paths().iter();
        paths.map(|it| (it.argument(), it.pointer(), it.written(), it.resolved())).collect()
    }

    fn urls(&self) -> Vec<(&str, &str, &str, &str)> {
        let urls = self.0.urls().iter();
        urls.map(|it| (it.argument(), it.pointer(), it.as_str(), it.host())).collect()
    }

    fn allows_path(&self, path: PathBuf) -> bool {
        self.0.allows_path(path)
    }

    fn check_redirect(&self, url: &str) -> Option<String> {
        self.0.check_redirect(url).map(|checked| checked.as_str().to_owned())
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Outcome(pub(crate) capcard::Outcome);

#[pymethods]
impl Outcome {
    fn label(&self) -> &'static str {
        self.0.label()
    }

    fn verdict(&self) -> Json {
        Json(records::verdict(self.0.verdict()))
    }

    fn ticket(&self) -> Option<Json> {
        self.0.ticket().map(records::ticket).map(Json)
    }

    fn arguments(&self) -> Option<Json> {
        self.0.run().map(|run| Json(run.arguments().clone()))
    }

    fn has_output(&self) -> bool {
        self.0.run().is_some_and(|run| run.output().is_some())
    }

    fn error(&self) -> Option<String> {
        self.0.run()?.error().map(ToString::to_string)
    }

    fn reason(&self) -> Option<&str> {
        self.0.run()?.reason()
    }

    fn failure(&self) -> Json {
        Json(json!(self.0.failure()))
    }

    fn for_model(&self) -> String {
        self.0.for_model()
    }

    fn to_json(&self) -> Json {
        Json(json!(self.0))
    }
}
