//! A store, and what people do to it: answer tickets, settle calls and suspend tools.

use std::ffi::OsString;
use std::sync::Arc;

use capcard::store::MemoryStore;
use capcard::{Answer, Page, Settlement, TicketQuery};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::error::Error;
use crate::json::Json;
use crate::limits::seconds;
use crate::operation::Operation;
use crate::process::{self, Owned};
use crate::{logging, records};

#[pyclass(frozen, from_py_object, module = "capcard._native")]
pub(crate) struct Store(Owned<Arc<dyn capcard::store::Store>>);

impl Clone for Store {
    fn clone(&self) -> Self {
        Self(self.shared().into())
    }
}

impl Store {
    pub(crate) fn shared(&self) -> Arc<dyn capcard::store::Store> {
        Arc::clone(&self.0)
    }
}

#[pymethods]
impl Store {
    /// With no location, it is in memory.
    #[new]
    fn new(py: Python<'_>, location: Option<OsString>) -> Result<Self, Error> {
        logging::start();
        let store: Arc<dyn capcard::store::Store> = match location {
            None => Arc::new(MemoryStore::new()),
            Some(location) => {
                process::claim()?;
                let store = py.detach(|| capcard_store::open(location))?;
                for warning in store.warnings() {
                    tracing::warn!("{warning}");
                }
                store
            }
        };
        Ok(Self(store.into()))
    }
}

/// The attributes of `capcard.Answer`.
#[derive(FromPyObject)]
pub(crate) struct AnswerFields {
    approves: bool,
    by: String,
    roles: Vec<String>,
    comment: Option<String>,
    as_registered: bool,
    without_name: bool,
}

impl From<AnswerFields> for Answer {
    fn from(given: AnswerFields) -> Self {
        let answer = if given.approves { Self::approve(given.by) } else { Self::reject(given.by) };
        let mut answer = answer.roles(given.roles);
        if let Some(comment) = given.comment {
            answer = answer.comment(comment);
        }
        if given.as_registered {
            answer = answer.as_registered();
        }
        if given.without_name { answer.without_name() } else { answer }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct QueryFields {
    tool: Option<String>,
    principal: Vec<(String, String)>,
    after: Option<String>,
    limit: Option<usize>,
}

impl From<QueryFields> for TicketQuery {
    fn from(given: QueryFields) -> Self {
        let mut query = Self::new();
        if let Some(tool) = given.tool {
            query = query.tool(tool);
        }
        for (name, value) in given.principal {
            query = query.principal(name, value);
        }
        if let Some(cursor) = given.after {
            query = query.after(cursor);
        }
        if let Some(count) = given.limit {
            query = query.limit(count);
        }
        query
    }
}

fn page<T>(page: &Page<T>, record: fn(&T) -> Value) -> Json {
    Json(json!({"items": page.items().iter().map(record).collect::<Value>(), "next": page.next()}))
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Approvals(pub(crate) Owned<capcard::Approvals>);

#[pymethods]
impl Approvals {
    #[new]
    fn new(store: &Store) -> Self {
        Self(capcard::Approvals::new(store.shared()).into())
    }

    fn list(&self) -> Operation {
        let all = self.0.clone();
        Operation::new(
            async move { Ok(Json(all.list().await?.iter().map(records::ticket).collect())) },
        )
    }

    fn inbox(&self, query: QueryFields) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(page(&all.inbox(&query.into()).await?, records::ticket)) })
    }

    fn history(&self, query: QueryFields) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(page(&all.history(&query.into()).await?, records::fate)) })
    }

    fn get(&self, id: String) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(Json(records::ticket(&all.get(&id).await?))) })
    }

    fn answer(&self, id: String, answer: AnswerFields) -> Operation {
        let (all, answer) = (self.0.clone(), answer.into());
        Operation::new(async move { Ok(Json(records::ticket(&all.answer(&id, answer).await?))) })
    }

    fn wait(&self, id: String, patience: f64) -> PyResult<Operation> {
        let (all, patience) = (self.0.clone(), seconds("patience", patience)?);
        let waiting = async move { Ok(Json(records::ticket(&all.wait(&id, patience).await?))) };
        Ok(Operation::new(waiting))
    }

    fn void(&self, id: String) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(all.void(&id).await?) })
    }

    fn fate(&self, id: String) -> Operation {
        let all = self.0.clone();
        Operation::new(
            async move { Ok(all.fate(&id).await?.as_ref().map(records::fate).map(Json)) },
        )
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Recovery(pub(crate) Owned<capcard::Recovery>);

#[pymethods]
impl Recovery {
    #[new]
    fn new(store: &Store) -> Self {
        Self(capcard::Recovery::new(store.shared()).into())
    }

    fn list(&self) -> Operation {
        let all = self.0.clone();
        Operation::new(async move {
            Ok(Json(all.list().await?.iter().map(records::open_call).collect()))
        })
    }

    fn settle(
        &self,
        id: String,
        found: &str,
        by: String,
        has_stopped: bool,
    ) -> PyResult<Operation> {
        let found = match found {
            "ran" => Settlement::Ran,
            "failed" => Settlement::Failed,
            "nothing_happened" => Settlement::NothingHappened,
            _ => {
                let choices = "a call is settled as `ran`, `failed` or `nothing_happened`";
                return Err(PyValueError::new_err(choices));
            }
        };
        let all = if has_stopped { self.0.clone().assume_stopped() } else { self.0.clone() };
        Ok(Operation::new(async move { Ok(all.settle(&id, found, &by).await?) }))
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Operations(pub(crate) Owned<capcard::Operations>);

#[pymethods]
impl Operations {
    fn suspend(&self, card: String, tools: Vec<String>, by: String) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(all.suspend(&card, &tools, &by).await?) })
    }

    fn lift(&self, card: String, tools: Vec<String>, by: String) -> Operation {
        let all = self.0.clone();
        Operation::new(async move { Ok(all.lift(&card, &tools, &by).await?) })
    }
}
