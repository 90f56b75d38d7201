//! One conversation.

use capcard::wire::TurnOptions;
use capcard::{Call, Outcome};
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde_json::{Value, json};

use crate::card::{FormatFields, format};
use crate::error::Error;
use crate::json::{self, Json};
use crate::operation::Operation;
use crate::permit::{self, Permit};
use crate::process::{self, Owned};
use crate::turn::Turn;
use crate::{records, request};

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Session(pub(crate) Owned<capcard::Session>);

#[derive(IntoPyObject)]
enum Admitted {
    Allowed(Permit),
    Over(permit::Outcome),
}

impl From<Result<capcard::Permit, Outcome>> for Admitted {
    fn from(admitted: Result<capcard::Permit, Outcome>) -> Self {
        match admitted {
            Ok(permit) => Self::Allowed(permit.into()),
            Err(outcome) => Self::Over(permit::Outcome(outcome)),
        }
    }
}

/// `body` is the whole call, or with a `name` its arguments.
fn call(
    name: Option<String>,
    body: &Bound<'_, PyAny>,
    source: Option<String>,
) -> PyResult<Call<'static>> {
    let call = match (name, body.cast::<PyString>()) {
        (Some(name), _) => Call::new(name, json::from_python(body)?),
        (None, Ok(text)) => Call::text(text.to_str()?.to_owned()),
        (None, Err(_)) => Call::json(json::from_python(body)?),
    };
    Ok(match source {
        Some(source) => call.source(source),
        None => call,
    })
}

impl Session {
    #[inline]
    fn start<T, F>(&self, work: impl FnOnce(capcard::Session) -> F) -> Operation
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        Operation::new(work(self.0.clone()))
    }
}

#[pymethods]
impl Session {
    fn id(&self) -> &str {
        self.0.id()
    }

    fn principal(&self) -> Result<Json, Error> {
        process::claim()?;
        Ok(Json(json!(self.0.principal())))
    }

    fn authorize(
        &self,
        name: Option<String>,
        body: &Bound<'_, PyAny>,
        source: Option<String>,
        idempotency_key: Option<String>,
        id: Option<String>,
    ) -> PyResult<Operation> {
        let mut call = call(name, body, source)?;
        if let Some(key) = idempotency_key {
            call = call.idempotency_key(key);
        }
        if let Some(id) = id {
            call = call.id(id);
        }
        Ok(self.start(|chat| async move { Ok(Admitted::from(chat.authorize(call).await)) }))
    }

    fn authorize_ticket(&self, id: String) -> Operation {
        self.start(|chat| async move { Ok(Admitted::from(chat.authorize_ticket(&id).await)) })
    }

    fn check(
        &self,
        name: Option<String>,
        body: &Bound<'_, PyAny>,
        source: Option<String>,
    ) -> PyResult<Operation> {
        let call = call(name, body, source)?;
        Ok(self.start(|chat| async move { Ok(Json(records::verdict(&chat.check(call).await))) }))
    }

    fn explain(
        &self,
        name: Option<String>,
        body: &Bound<'_, PyAny>,
        source: Option<String>,
    ) -> PyResult<Operation> {
        let call = call(name, body, source)?;
        Ok(self.start(|chat| async move {
            let found = chat.explain(call).await;
            let verdict = records::verdict(found.verdict());
            Ok(Json(json!({"verdict": verdict, "steps": records::causes(found.steps())})))
        }))
    }

    fn open_tickets(&self, name: Option<String>, body: &Bound<'_, PyAny>) -> PyResult<Operation> {
        let call = call(name, body, None)?;
        Ok(self.start(|chat| async move {
            let tickets = capcard::internal::open_tickets(&chat, call).await?;
            Ok(Json(tickets.iter().map(records::ticket).collect()))
        }))
    }

    /// Gives the messages for the provider, and each call's text and outcome.
    fn dispatch_all(&self, turn: &Turn, keys: Option<String>, reads_at_once: usize) -> Operation {
        let (turn, mut options) = (turn.0.clone(), TurnOptions::new().reads_at_once(reads_at_once));
        if let Some(prefix) = keys {
            options = options.keys(prefix);
        }
        self.start(|chat| async move {
            let replies = chat.dispatch_all_by(&turn, &options, request::run).await;
            let outcomes = replies.iter().map(|it| it.outcome().cloned().map(permit::Outcome));
            Ok((Json(replies.messages().into()), outcomes.collect::<Vec<_>>()))
        })
    }

    fn user_message(&self, text: String) -> Operation {
        self.start(|chat| async move { Ok(chat.user_message(&text).await?) })
    }

    fn document(&self, name: String) -> Operation {
        self.start(|chat| async move { Ok(chat.document(&name).await?) })
    }

    fn load_skill(&self, name: String) -> Operation {
        self.start(|chat| async move { Ok(chat.load_skill(&name).await?) })
    }

    fn set_facts(&self, facts: Json) -> Operation {
        self.start(|chat| async move { Ok(chat.set_facts(facts.0)?) })
    }

    fn end(&self) -> Operation {
        self.start(|chat| async move { Ok(chat.end().await?) })
    }

    fn status(&self) -> Operation {
        self.start(|chat| async move { Ok(Json(records::status(&chat.status().await?))) })
    }

    fn tools(&self, fields: FormatFields) -> PyResult<Operation> {
        let format = format(fields)?;
        Ok(self.start(|chat| async move { Ok(Json(Value::from(chat.tools(format).await?))) }))
    }

    fn child(
        &self,
        tools: Option<Vec<String>>,
        read_only: bool,
        on_loop: Option<&str>,
    ) -> Result<Self, Error> {
        process::claim()?;
        let mut child = self.0.child();
        if let Some(tools) = tools {
            child = child.tools(tools);
        }
        if read_only {
            child = child.read_only();
        }
        if let Some(name) = on_loop {
            child = child.on_loop(name);
        }
        Ok(Self(child.open()?.into()))
    }
}
