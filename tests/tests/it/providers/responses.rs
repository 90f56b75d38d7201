//! Whole responses in each provider's shape. `sdk` checks them against the providers' own types.

use capcard::wire::Provider;
use serde_json::{Value, json};

pub const SAID: &str = "One moment.";

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Normal,
    TokenLimit,
}

/// The providers that carry a model's response.
pub fn models() -> impl Iterator<Item = Provider> {
    Provider::ALL.iter().copied().filter(|&provider| provider != Provider::Mcp)
}

/// Each call is a name and the text of its arguments, which goes in unchanged.
pub fn response(provider: Provider, calls: &[(&str, &str)], end: End) -> String {
    let written = calls.iter().enumerate().map(|(index, &(name, arguments))| {
        call(provider, &format!("id{index}"), name, arguments, &format!("<{index}>"))
    });
    let mut body = envelope(provider, written.collect(), end).to_string();
    for (index, (_, arguments)) in calls.iter().enumerate() {
        body = body.replace(&format!("\"<{index}>\""), arguments);
    }
    body
}

fn call(provider: Provider, id: &str, name: &str, arguments: &str, slot: &str) -> Value {
    match provider {
        Provider::OpenAi => {
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
        }
        Provider::OpenAiResponses => json!({"type": "function_call", "id": "fc", "call_id": id,
            "name": name, "arguments": arguments}),
        Provider::Anthropic => json!({"type": "tool_use", "id": id, "name": name, "input": slot}),
        Provider::Gemini => json!({"functionCall": {"id": id, "name": name, "args": slot},
            "thoughtSignature": "c2ln"}),
        Provider::Ollama => json!({"function": {"name": name, "arguments": slot}}),
        Provider::Bedrock => json!({"toolUse": {"toolUseId": id, "name": name, "input": slot}}),
        _ => json!({"jsonrpc": "2.0", "id": id, "method": "tools/call",
            "params": {"name": name, "arguments": slot}}),
    }
}

fn envelope(provider: Provider, calls: Vec<Value>, end: End) -> Value {
    let end = |normal, limit| if end == End::Normal { normal } else { limit };
    let after = |first: Value| Value::from_iter([first].into_iter().chain(calls.clone()));
    match provider {
        Provider::OpenAi => json!({
            "id": "r", "object": "chat.completion", "created": 1, "model": "m",
            "choices": [{"index": 0, "finish_reason": end("tool_calls", "length"), "message": {
                "role": "assistant", "content": SAID, "refusal": null, "annotations": [],
                "tool_calls": calls}}],
        }),
        Provider::OpenAiResponses => json!({
            "id": "r", "object": "response", "created_at": 1, "model": "m", "error": null,
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "status": end("completed", "incomplete"),
            "output": after(json!({"type": "message", "id": "m", "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": SAID, "annotations": []}]})),
        }),
        Provider::Anthropic => json!({
            "id": "r", "type": "message", "role": "assistant", "model": "m",
            "usage": {"input_tokens": 1, "output_tokens": 1},
            "stop_reason": end("tool_use", "max_tokens"),
            "content": after(json!({"type": "text", "text": SAID})),
        }),
        Provider::Gemini => json!({"candidates": [{
            "finishReason": end("STOP", "MAX_TOKENS"),
            "content": {"role": "model", "parts": after(json!({"text": SAID}))},
        }]}),
        Provider::Ollama => json!({
            "model": "m", "done": true, "done_reason": end("stop", "length"),
            "message": {"role": "assistant", "content": SAID, "tool_calls": calls},
        }),
        Provider::Bedrock => json!({
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
            "stopReason": end("tool_use", "max_tokens"),
            "output": {"message": {"role": "assistant", "content": after(json!({"text": SAID}))}},
        }),
        _ => calls.into(),
    }
}
