//! One response of a model, and the calls in it.

use std::fmt;

use serde_json::Value;

use super::{Format, Provider};
use crate::Call;
use crate::base::text::{clip, escape};

/// One whole response of a model. For MCP, one `tools/call` request or a batch of them.
#[derive(Clone)]
pub struct Turn {
    pub(super) format: Format,
    pub(super) calls: Vec<ToolCall>,
    pub(super) text: String,
    pub(super) messages: Vec<Value>,
    pub(super) is_cut_off: bool,
}

impl Turn {
    /// States the [source](Call::source) of every call, as a `stated` session needs.
    #[must_use]
    pub fn source(mut self, source: &str) -> Self {
        self.calls.iter_mut().for_each(|call| call.source = Some(source.to_owned()));
        self
    }

    /// The calls for the host to answer, in order. Those that the provider ran are left out.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// What the model wrote for the user, without its reasoning. It is not escaped.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What the model said, to add to the conversation before the replies. It leaves out the blank
    /// text and the empty message that Anthropic, Bedrock and Gemini would refuse.
    pub fn messages(&self) -> &[Value] {
        &self.messages
    }

    /// Whether a token limit or a filter ended the response early. The call that the model was
    /// writing is then refused, even if what there is of it reads as a whole call.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }
}

/// Shows no argument and no text.
impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Turn");
        out.field("calls", &self.calls).field("is_cut_off", &self.is_cut_off);
        out.finish_non_exhaustive()
    }
}

/// One call of a [`Turn`].
#[derive(Clone)]
pub struct ToolCall {
    pub(super) address: Address,
    /// As the provider wrote it.
    pub(super) raw: String,
    pub(super) is_cut_off: bool,
    pub(super) source: Option<String>,
}

/// What a result needs to find its call.
#[derive(Debug, Clone)]
pub(super) struct Address {
    pub(super) provider: Provider,
    pub(super) kind: Kind,
    pub(super) id: Option<Value>,
    pub(super) name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    /// OpenAI's `custom_tool_call`, whose input is free text.
    Custom,
    /// Chat's deprecated `function_call`.
    Legacy,
}

impl ToolCall {
    /// The provider's id for it, if that is a string.
    pub fn id(&self) -> Option<&str> {
        self.address.id.as_ref()?.as_str()
    }

    /// The name that the model wrote, unchecked and not escaped.
    pub fn name(&self) -> Option<&str> {
        self.address.name.as_deref()
    }

    /// The call, for a host that dispatches each one itself and then uses [`Self::reply`].
    pub fn call(&self) -> Call<'_> {
        let mut call = match self.is_cut_off {
            // Servers and SDKs complete what was cut, so only an opening brace is passed on.
            true => Call::new(self.name().unwrap_or_default(), "{".into()),
            false => Call::text(&self.raw),
        };
        if let Some(id) = self.id() {
            call = call.id(id);
        }
        match &self.source {
            Some(source) => call.source(source),
            None => call,
        }
    }
}

/// Shows no argument.
impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("ToolCall");
        out.field("id", &self.id()).field("name", &self.name()).finish_non_exhaustive()
    }
}

/// Why a body is not a model's response. None of its calls can be run.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ResponseError {
    /// It is not one whole JSON value.
    #[error("the response is not JSON: {0}")]
    NotJson(String),
    /// The provider reports an error, with this message.
    #[error("the provider answered with an error: {}", escape(&clip(.0, 500)))]
    Reported(String),
    /// It does not have this provider's shape, for this reason.
    #[error("the response is not a whole one in the shape of {0}: {1}")]
    Shape(Provider, String),
}
