//! A provider's response.

use pyo3::prelude::*;
use serde_json::json;

use crate::card::{FormatFields, format};
use crate::error::Error;
use crate::json::Json;

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Turn(pub(crate) capcard::wire::Turn);

#[pymethods]
impl Turn {
    #[new]
    fn new(fields: FormatFields, body: &str, source: Option<&str>) -> PyResult<Self> {
        let turn = capcard::wire::Turn::read(format(fields)?, body);
        let turn = turn.map_err(|error| Error::new("ProviderError", error, "response".into()))?;
        Ok(Self(match source {
            Some(source) => turn.source(source),
            None => turn,
        }))
    }

    fn fields(&self) -> Json {
        let calls: Vec<_> = self.0.calls().iter().map(|call| (call.id(), call.name())).collect();
        Json(json!({
            "calls": calls,
            "text": self.0.text(),
            "messages": self.0.messages(),
            "is_cut_off": self.0.is_cut_off(),
        }))
    }
}
