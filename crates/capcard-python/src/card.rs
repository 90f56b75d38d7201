//! A card, and the tools that check one.

use std::path::PathBuf;

use capcard::wire::{Format, Provider};
use capcard::{CardLoader, Limits, authoring, diff, internal, lint};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::error::Error;
use crate::json::Json;
use crate::limits::limits;
use crate::{process, records};

/// A provider's name, whether it is strict, and whether `load_skill` is offered.
pub(crate) type FormatFields = (String, bool, bool);

pub(crate) fn format((provider, strict, load_skill): FormatFields) -> PyResult<Format> {
    let provider = provider.parse::<Provider>();
    let provider = provider.map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(Format::new(provider).strict(strict).load_skill(load_skill))
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Card(pub(crate) capcard::Card);

fn loader(bases: &[PathBuf], limits: Limits) -> CardLoader {
    bases.iter().fold(capcard::Card::loader().limits(limits), CardLoader::base)
}

#[pymethods]
impl Card {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, bases: Vec<PathBuf>, given: Json) -> PyResult<Self> {
        let loader = loader(&bases, limits(&given.0)?);
        Ok(Self(py.detach(|| loader.load(path)).map_err(Error::from)?))
    }

    #[staticmethod]
    fn parse(py: Python<'_>, text: &str, bases: Vec<PathBuf>, given: Json) -> PyResult<Self> {
        let loader = loader(&bases, limits(&given.0)?);
        Ok(Self(py.detach(|| loader.parse(text)).map_err(Error::from)?))
    }

    fn fields(&self) -> Json {
        let card = &self.0;
        Json(json!({
            "name": card.name(),
            "description": card.description(),
            "instructions": card.instructions(),
            "digest": card.digest(),
            "principal": card.principal().collect::<Vec<_>>(),
            "tools": card.tools().map(records::tool).collect::<Vec<_>>(),
        }))
    }

    fn tool_definitions(&self, fields: FormatFields) -> PyResult<Json> {
        Ok(Json(self.0.tool_definitions(format(fields)?).map_err(Error::from)?.into()))
    }

    fn handler_gaps(&self, tool: &str, takes: Json) -> Vec<String> {
        self.0.tool(tool).map(|tool| internal::handler_gaps(tool, &takes.0)).unwrap_or_default()
    }

    fn lint(&self, py: Python<'_>, root: Option<PathBuf>) -> PyResult<Json> {
        // Looking for a witness runs calls, which may start the timer.
        process::claim()?;
        let linter = match root {
            Some(root) => lint::Linter::new().root(root)?,
            None => lint::Linter::new(),
        };
        Ok(Json(py.detach(|| records::diagnostics(&linter.check(&self.0)))))
    }

    fn run_tests(&self, py: Python<'_>, root: PathBuf) -> Result<Json, Error> {
        process::claim()?;
        let report = py.detach(|| authoring::run_tests(&self.0, root))?;
        let tests = report.tests().iter().map(|test| {
            let failures = records::diagnostics(test.failures());
            json!({"name": test.name(), "passed": test.passed(), "failures": failures})
        });
        Ok(Json(json!({
            "passed": report.passed(),
            "tests": tests.collect::<Value>(),
            "gaps": records::diagnostics(report.gaps()),
            "_text": report.to_string(),
        })))
    }

    fn diff(&self, py: Python<'_>, new: &Self) -> Result<Json, Error> {
        process::claim()?;
        let diff = py.detach(|| diff::compare(&self.0, &new.0));
        let changes = diff.changes().iter().map(|change| {
            json!({
                "effect": change.effect(),
                "message": change.message(),
                "tools": change.tools().collect::<Vec<_>>(),
                "old_line": change.old_line(),
                "new_line": change.new_line(),
                "witness": change.witness(),
            })
        });
        Ok(Json(json!({
            "may_grant_more": diff.may_grant_more(),
            "changes": changes.collect::<Value>(),
            "_text": diff.to_string(),
            "_json": diff,
        })))
    }
}
