//! The answers to a turn's calls, in the provider's shape.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice, vec};

use serde_json::{Value, json};

use super::turn::{Address, Kind};
use super::{Provider, ToolCall};
use crate::Outcome;

impl ToolCall {
    /// The reply that tells the model this outcome.
    pub fn reply(&self, outcome: Outcome) -> Reply {
        let mut reply = self.told(String::new(), true);
        reply.set_outcome(outcome);
        reply
    }

    pub(super) fn told(&self, text: String, is_error: bool) -> Reply {
        Reply { address: self.address.clone(), outcome: None, text, is_error }
    }
}

/// The answer to one call.
#[derive(Clone)]
#[must_use = "the model is owed an answer"]
pub struct Reply {
    address: Address,
    outcome: Option<Outcome>,
    pub(super) text: String,
    is_error: bool,
}

impl Reply {
    /// What became of the call. `None` for a call of `load_skill` that the gate did not decide.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// Answers with a later outcome, such as that of redeeming the call's ticket.
    pub fn set_outcome(&mut self, outcome: Outcome) {
        (self.text, self.is_error) = (outcome.for_model(), outcome.is_error());
        self.outcome = Some(outcome);
    }

    /// What the model is told.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The provider's result for this one call: a message, or a block of one.
    pub fn to_json(&self) -> Value {
        let Self { address: Address { provider, kind, id, name }, text, is_error, .. } = self;
        let (known_id, name) = (id.clone(), name.as_deref().unwrap_or("unknown"));
        let id = id.clone().unwrap_or_else(|| json!(""));
        let output = match &self.outcome {
            Some(Outcome::Ran(run)) => run.output(),
            _ => None,
        };
        match (provider, kind) {
            (Provider::OpenAi, Kind::Legacy) => {
                json!({"role": "function", "name": name, "content": text})
            }
            (Provider::OpenAi, _) => json!({"role": "tool", "tool_call_id": id, "content": text}),
            (Provider::OpenAiResponses, Kind::Custom) => {
                json!({"type": "custom_tool_call_output", "call_id": id, "output": text})
            }
            (Provider::OpenAiResponses, _) => {
                json!({"type": "function_call_output", "call_id": id, "output": text})
            }
            (Provider::Anthropic, _) => {
                json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})
            }
            (Provider::Gemini, _) => {
                let key = if *is_error { "error" } else { "output" };
                // Gemini reads a `$ref` key as the name of an attached part, so that goes as text.
                let output = output.filter(|it| !has_ref_key(it));
                let response = json!({key: output.cloned().unwrap_or_else(|| json!(text))});
                let part = with(json!({"name": name, "response": response}), "id", known_id);
                json!({"functionResponse": part})
            }
            (Provider::Ollama, _) => {
                let message = json!({"role": "tool", "tool_name": name, "content": text});
                with(message, "tool_call_id", known_id)
            }
            (Provider::Bedrock, _) => {
                // Bedrock refuses a blank text block.
                let text = if text.trim().is_empty() { "(no output)" } else { text };
                let block = json!({"toolUseId": id, "content": [{"text": text}]});
                json!({"toolResult": with(block, "status", is_error.then(|| json!("error")))})
            }
            (Provider::Mcp, _) => {
                let content = json!([{"type": "text", "text": text}]);
                let result =
                    json!({"resultType": "complete", "content": content, "isError": is_error});
                let result =
                    with(result, "structuredContent", output.filter(|it| it.is_object()).cloned());
                json!({"jsonrpc": "2.0", "id": id, "result": result})
            }
        }
    }
}

fn has_ref_key(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.contains_key("$ref") || members.values().any(has_ref_key),
        Value::Array(items) => items.iter().any(has_ref_key),
        _ => false,
    }
}

fn with(mut object: Value, key: &str, value: Option<Value>) -> Value {
    if let (Value::Object(members), Some(value)) = (&mut object, value) {
        members.insert(key.to_owned(), value);
    }
    object
}

/// Shows no output.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Reply");
        out.field("id", &self.address.id).field("outcome", &self.outcome).finish_non_exhaustive()
    }
}

/// The answers to all calls of a turn, in their order.
#[derive(Debug, Clone)]
#[must_use = "the model is owed an answer"]
pub struct Replies(Vec<Reply>);

impl Replies {
    /// What to add to the conversation after [`Turn::messages`](super::Turn::messages); nothing if there was no call.
    /// For MCP, one JSON-RPC response for each request.
    pub fn messages(&self) -> Vec<Value> {
        let results: Vec<_> = self.iter().map(Reply::to_json).collect();
        match self.first().map(|reply| reply.address.provider) {
            Some(Provider::Anthropic | Provider::Bedrock) => {
                vec![json!({"role": "user", "content": results})]
            }
            Some(Provider::Gemini) => vec![json!({"role": "user", "parts": results})],
            _ => results,
        }
    }
}

impl Deref for Replies {
    type Target = [Reply];

    fn deref(&self) -> &[Reply] {
        &self.0
    }
}

impl DerefMut for Replies {
    fn deref_mut(&mut self) -> &mut [Reply] {
        &mut self.0
    }
}

impl FromIterator<Reply> for Replies {
    fn from_iter<I: IntoIterator<Item = Reply>>(replies: I) -> Self {
        Self(replies.into_iter().collect())
    }
}

impl IntoIterator for Replies {
    type Item = Reply;
    type IntoIter = vec::IntoIter<Reply>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'r> IntoIterator for &'r Replies {
    type Item = &'r Reply;
    type IntoIter = slice::Iter<'r, Reply>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
