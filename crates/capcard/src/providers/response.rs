//! Where each provider puts a response's calls, its text and the reason why it ended.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::raw::{Members, items, lenient, string};
use super::turn::{Address, Kind};
use super::{Format, Provider, ResponseError, ToolCall, Turn};

/// Compatible servers have many words for a normal end, so those for an early one are listed.
const EARLY_CHAT_ENDS: [&str; 7] = [
    "length",
    "content_filter",
    "model_length",
    "max_tokens",
    "abort",
    "error",
    "insufficient_system_resource",
];
/// Anthropic's and Bedrock's.
const NORMAL_STOPS: [&str; 4] = ["end_turn", "tool_use", "stop_sequence", "pause_turn"];

/// The error says what is wrong with the shape.
type Read<T = ()> = Result<T, String>;

impl Turn {
    /// Reads the body of a response. Of several choices or candidates it takes the first.
    ///
    /// Pass the body as it arrived: parsing it first would hide a repeated key. A call that cannot
    /// be read is no error here. It is refused as `malformed_call`, and the others still run.
    ///
    /// # Errors
    /// If the body is the provider's error, a piece of a stream, or not of this provider's shape.
    pub fn read(format: impl Into<Format>, body: &str) -> Result<Self, ResponseError> {
        read(format.into(), body)
    }
}

fn read(format: Format, body: &str) -> Result<Turn, ResponseError> {
    let body: &RawValue = serde_json::from_str(body.trim_start_matches('\u{feff}'))
        .map_err(|error| ResponseError::NotJson(error.to_string()))?;
    let top = Members::of(body).unwrap_or_default();
    if let Some(message) = reported_error(format.provider, &top) {
        return Err(ResponseError::Reported(message));
    }
    let (calls, text, messages) = Default::default();
    let turn = Turn { format, calls, text, messages, is_cut_off: false };
    let mut reader = Reader { turn, ends_in_call: false };
    let read = match format.provider {
        Provider::OpenAi => reader.chat(&top),
        Provider::OpenAiResponses => reader.responses(&top),
        Provider::Anthropic => reader.anthropic(&top),
        Provider::Gemini => reader.gemini(&top),
        Provider::Ollama => reader.ollama(&top),
        Provider::Bedrock => reader.bedrock(&top),
        Provider::Mcp => reader.mcp(body),
    };
    read.map_err(|why| ResponseError::Shape(format.provider, why))?;
    let Reader { mut turn, ends_in_call } = reader;
    turn.messages.retain_mut(|message| prepare_echo(format.provider, message));
    if let Some(last) = turn.calls.last_mut() {
        last.is_cut_off = turn.is_cut_off && ends_in_call;
    }
    Ok(turn)
}

/// Removes the blank text that a provider may write and will not take back. Says whether the
/// message is still one that it takes.
fn prepare_echo(provider: Provider, message: &mut Value) -> bool {
    let key = match provider {
        Provider::Anthropic | Provider::Bedrock => "content",
        Provider::Gemini => "parts",
        _ => return true,
    };
    let Some(Value::Array(blocks)) = message.get_mut(key) else { return false };
    let has = |block: &Value, key: &str| block.get(key).is_some_and(|it| !it.is_null());
    blocks.retain(|block| match (provider, block.get("text").and_then(Value::as_str)) {
        (_, None) => true,
        // A signature must go back, even on an empty part.
        (Provider::Gemini, Some(text)) => {
            !text.is_empty() || has(block, "thoughtSignature") || has(block, "thought_signature")
        }
        (_, Some(text)) => !text.trim().is_empty(),
    });
    // Claude takes no message that is only reasoning, as when a token limit cut it there.
    let is_reasoning = |block: &Value| {
        let kind = block.get("type").and_then(Value::as_str);
        matches!(kind, Some("thinking" | "redacted_thinking")) || has(block, "reasoningContent")
    };
    !blocks.iter().all(is_reasoning)
}

fn reported_error(provider: Provider, top: &Members<'_>) -> Option<String> {
    if let Some(error) = top.get("error") {
        let message = string(error).or_else(|| Members::of(error)?.string("message"));
        return message.or_else(|| Some(error.get().to_owned()));
    }
    match provider {
        Provider::Bedrock => top.string("message"),
        Provider::Gemini => {
            let why = top.object("promptFeedback")?.string("blockReason")?;
            Some(format!("the prompt was blocked: {why}"))
        }
        _ => None,
    }
}

/// A repeat here could hide calls or the reason why the response ended.
fn optional<'a>(members: &Members<'a>, key: &str) -> Read<Option<&'a RawValue>> {
    match members.all(key).nth(1) {
        Some(_) => Err(format!("`{key}` is repeated")),
        None => Ok(members.get(key)),
    }
}

fn required<'a>(members: &Members<'a>, key: &str) -> Read<&'a RawValue> {
    optional(members, key)?.ok_or_else(|| format!("it has no `{key}`"))
}

fn object<'a>(raw: &'a RawValue, what: &str) -> Read<Members<'a>> {
    Members::of(raw).ok_or_else(|| format!("{what} is not an object"))
}

fn list<'a>(members: &Members<'a>, key: &str) -> Read<Vec<&'a RawValue>> {
    let Some(raw) = optional(members, key)? else { return Ok(Vec::new()) };
    items(raw).ok_or_else(|| format!("`{key}` is not a list"))
}

fn first<'a>(members: &Members<'a>, key: &str) -> Read<Members<'a>> {
    let first = list(members, key)?.into_iter().next();
    object(first.ok_or_else(|| format!("it has no `{key}`"))?, &format!("the first of `{key}`"))
}

fn word(members: &Members<'_>, key: &str) -> Read<Option<String>> {
    Ok(optional(members, key)?.and_then(string))
}

struct Reader {
    turn: Turn,
    /// Whether nothing shows that the model had finished its last call.
    ends_in_call: bool,
}

impl Reader {
    fn chat(&mut self, top: &Members<'_>) -> Read {
        let choice = first(top, "choices")?;
        let end = word(&choice, "finish_reason")?;
        self.turn.is_cut_off = end.is_some_and(|end| EARLY_CHAT_ENDS.contains(&end.as_str()));
        self.chat_message(&choice)
    }

    fn ollama(&mut self, top: &Members<'_>) -> Read {
        if optional(top, "done")?.is_some_and(|done| done.get() == "false") {
            return Err("it is a piece of a stream".into());
        }
        self.turn.is_cut_off = word(top, "done_reason")?.is_some_and(|end| end == "length");
        self.chat_message(top)
    }

    fn chat_message(&mut self, holder: &Members<'_>) -> Read {
        let message = self.message(holder, "message")?;
        self.turn.text =
            message.string("content").or(message.string("refusal")).unwrap_or_default();
        for part in message.get("content").and_then(items).unwrap_or_default() {
            self.text(&object(part, "a part of `content`")?, "text");
        }
        let calls = list(&message, "tool_calls")?;
        for &raw in &calls {
            let call = Members::of(raw).unwrap_or_default();
            let named = call.object("function").or_else(|| call.object("custom"));
            self.call(raw, Kind::Function, call.get("id"), &named.unwrap_or_default());
        }
        // Some servers repeat the first call here for older clients.
        if let Some(raw) = optional(&message, "function_call")?.filter(|_| calls.is_empty()) {
            self.call(raw, Kind::Legacy, None, &Members::of(raw).unwrap_or_default());
        }
        // A request may not have the nulls and empty lists that a response does.
        if let Some(Value::Object(said)) = self.turn.messages.last_mut() {
            said.retain(|_, value| !value.is_null() && *value != json!([]));
            if self.turn.calls.is_empty() {
                said.entry("content").or_insert(json!(""));
            }
        }
        Ok(())
    }

    fn responses(&mut self, top: &Members<'_>) -> Read {
        let status = word(top, "status")?;
        if matches!(status.as_deref(), Some("queued" | "in_progress")) {
            return Err("it is not finished yet".into());
        }
        self.turn.is_cut_off = status.is_some_and(|status| status != "completed");
        required(top, "output")?;
        for raw in list(top, "output")? {
            let item = object(raw, "an item of `output`")?;
            self.turn.messages.push(lenient(raw));
            self.ends_in_call = false;
            if item.has("type", "function_call") {
                self.call(raw, Kind::Function, item.get("call_id"), &item);
                self.ends_in_call = !item.has("status", "completed");
            } else if item.has("type", "custom_tool_call") {
                self.call(raw, Kind::Custom, item.get("call_id"), &item);
            } else if item.has("type", "message") {
                for part in list(&item, "content")? {
                    let part = object(part, "a part of `content`")?;
                    self.text(&part, "text");
                    self.text(&part, "refusal");
                }
            }
        }
        Ok(())
    }

    fn anthropic(&mut self, top: &Members<'_>) -> Read {
        let content = required(top, "content")?;
        self.stopped(top, "stop_reason")?;
        self.turn.messages.push(json!({"role": "assistant", "content": lenient(content)}));
        for raw in list(top, "content")? {
            let block = object(raw, "a block of `content`")?;
            self.text(&block, "text");
            if block.has("type", "tool_use") {
                self.call(raw, Kind::Function, block.get("id"), &block);
            }
        }
        Ok(())
    }

    fn bedrock(&mut self, top: &Members<'_>) -> Read {
        let message = self.message(&object(required(top, "output")?, "`output`")?, "message")?;
        self.stopped(top, "stopReason")?;
        for raw in list(&message, "content")? {
            let block = object(raw, "a block of `content`")?;
            self.text(&block, "text");
            if let Some(call) = block.get("toolUse").map(|it| Members::of(it).unwrap_or_default())
                && !call.has("type", "server_tool_use")
            {
                self.call(raw, Kind::Function, call.get("toolUseId"), &call);
            }
        }
        Ok(())
    }

    fn gemini(&mut self, top: &Members<'_>) -> Read {
        let candidate = first(top, "candidates")?;
        self.turn.is_cut_off = word(&candidate, "finishReason")?.is_some_and(|end| end != "STOP");
        if candidate.object("content").is_none_or(|content| content.get("parts").is_none()) {
            return Ok(());
        }
        let content = self.message(&candidate, "content")?;
        for raw in list(&content, "parts")? {
            let part = object(raw, "one of `parts`")?;
            if part.get("thought").is_none_or(|thought| thought.get() != "true") {
                self.text(&part, "text");
            }
            if let Some(call) = part.get("functionCall") {
                let call = Members::of(call).unwrap_or_default();
                self.call(raw, Kind::Function, call.get("id"), &call);
            }
        }
        Ok(())
    }

    fn mcp(&mut self, body: &RawValue) -> Read {
        for raw in items(body).unwrap_or_else(|| vec![body]) {
            let request = object(raw, "a request")?;
            if !request.has("method", "tools/call") {
                return Err("its `method` is not `tools/call`".into());
            }
            let id = required(&request, "id")?;
            self.call(raw, Kind::Function, Some(id), &request.object("params").unwrap_or_default());
        }
        Ok(())
    }

    /// A response that is still being streamed has no reason yet.
    fn stopped(&mut self, top: &Members<'_>, key: &str) -> Read {
        let stop = string(required(top, key)?).unwrap_or_default();
        self.turn.is_cut_off = !NORMAL_STOPS.contains(&stop.as_str());
        Ok(())
    }

    fn message<'a>(&mut self, holder: &Members<'a>, key: &str) -> Read<Members<'a>> {
        let raw = required(holder, key)?;
        self.turn.messages.push(lenient(raw));
        object(raw, &format!("`{key}`"))
    }

    fn text(&mut self, part: &Members<'_>, key: &str) {
        if let Some(text) = part.string(key).filter(|text| !text.is_empty()) {
            self.turn.text.push_str(&text);
            self.ends_in_call = false;
        }
    }

    fn call(&mut self, raw: &RawValue, kind: Kind, id: Option<&RawValue>, named: &Members<'_>) {
        let (provider, name) = (self.turn.format.provider, named.string("name"));
        let address = Address { provider, kind, id: id.map(lenient), name };
        let raw = raw.get().to_owned();
        self.turn.calls.push(ToolCall { address, raw, is_cut_off: false, source: None });
        self.ends_in_call = true;
    }
}
