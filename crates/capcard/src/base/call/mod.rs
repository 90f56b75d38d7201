//! A call as the model emitted it, and what the host knows about it.

mod envelope;

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

pub(crate) use envelope::{CallError, Request};

/// One proposed tool call. Text and JSON values convert into one.
///
/// It may be `{name, arguments}` (or `tool`, `args`), or one call in the shape of OpenAI Chat or
/// Responses, Anthropic, Gemini, Ollama, Bedrock or MCP.
#[derive(Clone)]
#[must_use]
pub struct Call<'a> {
    form: Form<'a>,
    pub(crate) source: Option<Cow<'a, str>>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) id: Option<String>,
}

#[derive(Clone)]
enum Form<'a> {
    Text(Cow<'a, str>),
    Json(Cow<'a, Value>),
    Parts(Cow<'a, str>, Value),
}

impl<'a> Call<'a> {
    #[inline]
    fn of(form: Form<'a>) -> Self {
        Self { form, source: None, idempotency_key: None, id: None }
    }

    /// A call of `tool`. The arguments are an object, or a string that holds one.
    pub fn new(tool: impl Into<Cow<'a, str>>, arguments: Value) -> Self {
        Self::of(Form::Parts(tool.into(), arguments))
    }

    /// A call as JSON text. Prefer this to parsing it yourself, which would hide a repeated key.
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::of(Form::Text(text.into()))
    }

    /// A call that is already parsed.
    pub fn json(call: Value) -> Self {
        Self::of(Form::Json(Cow::Owned(call)))
    }

    /// States where the instruction came from: `user`, or anything else, such as
    /// `retrieved_document`. Never take it from the model's output.
    pub fn source(mut self, source: impl Into<Cow<'a, str>>) -> Self {
        self.source = Some(source.into());
        self
    }

    /// Makes the call safe to send again: under one key, a card runs at most one call.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// Sets the provider's id of the call, for tracing. Nothing is decided by it.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// The call as the model emitted it, for a recording.
    pub(crate) fn to_text(&self) -> String {
        match &self.form {
            Form::Text(text) => text.to_string(),
            Form::Json(call) => call.as_str().map_or_else(|| call.to_string(), str::to_owned),
            Form::Parts(name, arguments) => {
                format!(r#"{{"name":{},"arguments":{arguments}}}"#, Value::from(&**name))
            }
        }
    }
}

/// Shows no argument.
impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("source", &self.source).finish_non_exhaustive()
    }
}

impl<'a> From<&'a str> for Call<'a> {
    fn from(text: &'a str) -> Self {
        Self::text(text)
    }
}

impl<'a> From<&'a String> for Call<'a> {
    fn from(text: &'a String) -> Self {
        Self::text(text)
    }
}

impl From<String> for Call<'_> {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<Value> for Call<'_> {
    fn from(call: Value) -> Self {
        Self::json(call)
    }
}

impl<'a> From<&'a Value> for Call<'a> {
    fn from(call: &'a Value) -> Self {
        Self::of(Form::Json(Cow::Borrowed(call)))
    }
}
