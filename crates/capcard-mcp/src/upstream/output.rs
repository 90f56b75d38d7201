//! A server's `tools/call` result, reduced to what may be passed on.

use rmcp::model::ContentBlock;
use serde_json::Value;

use super::error::RequestError;

/// Text, images and audio, and the structured copy. Annotations and `_meta` are gone.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) content: Vec<ContentBlock>,
    pub(crate) structured: Option<Value>,
    pub(crate) is_error: bool,
}

impl Output {
    pub(super) fn read(result: Value) -> Result<Self, RequestError> {
        let unreadable = || RequestError::Unreadable("the server's answer is not a tool's result");
        let Value::Object(mut result) = result else { return Err(unreadable()) };
        match result.get("resultType").and_then(Value::as_str) {
            None | Some("complete") => {}
            Some("input_required") => {
                let why = "the server asked the client for more input, which is not passed on";
                return Err(RequestError::Unreadable(why));
            }
            Some(_) => return Err(RequestError::Lost("the server deferred its result".into())),
        }
        let is_error = match result.get("isError") {
            None | Some(Value::Null) => false,
            Some(flag) => flag.as_bool().ok_or_else(unreadable)?,
        };
        let structured = result.remove("structuredContent").filter(|value| !value.is_null());
        let content = match result.remove("content") {
            Some(Value::Array(blocks)) => blocks.into_iter().map(block).collect(),
            None if structured.is_some() || is_error => Vec::new(),
            _ => return Err(unreadable()),
        };
        Ok(Self { content, structured, is_error })
    }

    pub(super) fn error_text(&self) -> String {
        match (self.text(), &self.structured) {
            (text, Some(structured)) if text.is_empty() => structured.to_string(),
            (text, _) => text,
        }
    }

    fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
        texts.collect::<Vec<_>>().join("\n")
    }

    /// What the `result` schema checks and `remember` reads: the structured copy if there is one,
    /// else the text, as JSON if it is JSON and the schema does not ask for a string.
    pub(super) fn value(&self, schema: Option<&Value>) -> Value {
        if let Some(structured) = &self.structured {
            return structured.clone();
        }
        let text = self.text();
        let is_json = match schema {
            Some(schema) => schema.get("type").is_none_or(|kind| kind != "string"),
            None => text.trim_start().starts_with(['{', '[']),
        };
        if is_json && let Ok(value) = serde_json::from_str(&text) {
            return value;
        }
        Value::String(text)
    }
}

/// An embedded resource is this tool's output like any other, so its content is kept. It loses
/// its address, as a link does: resources cannot be read through the gate.
fn block(mut block: Value) -> ContentBlock {
    let kind = take(&mut block, "type").unwrap_or_default();
    let kept = match kind.as_str() {
        "text" => take(&mut block, "text").map(ContentBlock::text),
        "image" | "audio" => media(&mut block, "data"),
        "resource" => block.get_mut("resource").and_then(|resource| {
            take(resource, "text").map(ContentBlock::text).or_else(|| media(resource, "blob"))
        }),
        _ => None,
    };
    kept.unwrap_or_else(|| ContentBlock::text("[left out: not text, an image or audio]"))
}

fn media(block: &mut Value, key: &str) -> Option<ContentBlock> {
    let (data, mime) = (take(block, key)?, take(block, "mimeType")?);
    match mime.split_once('/')?.0 {
        "image" => Some(ContentBlock::image(data, mime)),
        "audio" => Some(ContentBlock::audio(data, mime)),
        _ => None,
    }
}

fn take(object: &mut Value, key: &str) -> Option<String> {
    match object.get_mut(key)?.take() {
        Value::String(text) => Some(text),
        _ => None,
    }
}
