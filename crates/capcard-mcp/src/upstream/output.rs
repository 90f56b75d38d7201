//! A server's `tools/call` result, with each part as it was written.

use rmcp::model::ProtocolVersion;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::blocks::SplitResult;
use super::digits::{WithDigits, has_long_number};
use super::error::RequestError;
use crate::wire::{Members, compact, mend};

/// Members that would tell the client to do something, and are not the tool's output.
const PROTOCOL_MEMBERS: [&str; 6] =
    ["_meta", "inputRequests", "requestState", "task", "taskId", "resultType"];

#[derive(Debug)]
pub(crate) struct Output {
    content: Vec<Members>,
    structured: Option<Box<RawValue>>,
    is_error: bool,
    /// The members that no revision defines.
    others: Members,
}

impl Output {
    pub(super) fn read(result: &str) -> Result<Self, RequestError> {
        let unreadable = || RequestError::Unreadable("the server's answer is not a tool's result");
        let result = compact(result);
        let SplitResult { blocks, mut others } = serde_json::from_str(&result)
            .or_else(|_| {
                serde_json::from_str(&result).map(|others| SplitResult { blocks: None, others })
            })
            .map_err(|_| unreadable())?;
        match member::<String>(&others, "resultType").as_deref() {
            None | Some("complete") => {}
            Some("input_required") => {
                let why = "the server asked the client for more input, which is not passed on";
                return Err(RequestError::Unreadable(why));
            }
            Some(_) => return Err(RequestError::Lost("the server deferred its result".into())),
        }
        let mut take = |key| others.remove(key).filter(|value| value.get() != "null");
        let is_error = match take("isError") {
            Some(flag) => serde_json::from_str(flag.get()).map_err(|_| unreadable())?,
            None => false,
        };
        let (structured, odd_content) = (take("structuredContent"), take("content"));
        let is_empty = others.keys().all(|key| key == "_meta" || key == "resultType");
        let mut content = match (blocks, odd_content) {
            (Some(blocks), _) => blocks,
            (None, Some(content)) => odd_blocks(&content).ok_or_else(unreadable)?,
            (None, None) if structured.is_some() || is_error || is_empty => Vec::new(),
            (None, None) => return Err(unreadable()),
        };
        content.iter_mut().for_each(remove_meta);
        others.retain(|key, _| !PROTOCOL_MEMBERS.contains(&key.as_str()));
        Ok(Self { content, structured, is_error, others })
    }

    pub(super) fn is_error(&self) -> bool {
        self.is_error
    }

    pub(super) fn has_content(&self) -> bool {
        !self.content.is_empty()
    }

    pub(super) fn error_text(&self) -> String {
        match (self.text(), &self.structured) {
            (text, Some(structured)) if text.is_empty() => structured.get().to_owned(),
            (text, _) => text,
        }
    }

    /// Whether one of `secrets` is in it, however it is escaped.
    pub(super) fn holds_any(&self, secrets: &[String]) -> bool {
        if secrets.is_empty() {
            return false;
        }
        let parts = (&self.content, &self.structured, &self.others);
        let Ok(plain) = serde_json::to_value(parts).map(|it| it.to_string()) else { return true };
        secrets.iter().any(|secret| plain.contains(json!(secret).to_string().trim_matches('"')))
    }

    fn text(&self) -> String {
        let text = |block: &Members| match member::<String>(block, "type")?.as_str() {
            "text" => member::<String>(block, "text"),
            "resource" => member(&member(block, "resource")?, "text"),
            _ => None,
        };
        self.content.iter().filter_map(text).collect::<Vec<_>>().join("\n")
    }

    /// What the `result` schema checks and `remember` reads: the structured copy if there is one,
    /// else the text, as JSON if it is JSON and the schema does not ask for a string.
    pub(super) fn value(&self, schema: Option<&Value>) -> Value {
        if let Some(structured) = &self.structured {
            return serde_json::from_str(structured.get())
                .unwrap_or_else(|_| structured.get().into());
        }
        let text = self.text();
        let is_json = match schema {
            Some(schema) => schema.get("type").is_none_or(|kind| kind != "string"),
            None => text.trim_start().starts_with(['{', '[']),
        };
        if is_json && let Ok(value) = serde_json::from_str(&mend(text.as_bytes())) {
            return value;
        }
        Value::String(text)
    }

    /// The value that passed `schema` as JSON text, if it has long integers to give digits back to.
    pub(crate) fn with_digits(&self, checked: &Value, schema: &Value) -> Option<Box<RawValue>> {
        if !has_long_number(checked) {
            return None;
        }
        let sent = match &self.structured {
            Some(structured) => structured.clone(),
            None => serde_json::from_str(&mend(self.text().as_bytes())).ok()?,
        };
        to_raw_value(&WithDigits { checked, sent: &sent, schema }).ok()
    }

    /// The members of the result for a client of this revision, less `isError`. What the revision
    /// has no place for is given as text.
    pub(crate) fn into_members(self, revision: &ProtocolVersion) -> Members {
        let Self { mut content, mut structured, mut others, .. } = self;
        if *revision < ProtocolVersion::V_2025_06_18 {
            let is_link = |block: &&mut Members| {
                member::<String>(block, "type").is_some_and(|kind| kind == "resource_link")
            };
            for link in content.iter_mut().filter(is_link) {
                *link = text_block(&serde_json::to_string(link).unwrap_or_default());
            }
        }
        let is_misfit =
            |value: &RawValue| revision.has_initialize() && !value.get().starts_with('{');
        if let Some(value) = structured.take_if(|value| is_misfit(value))
            && content.is_empty()
        {
            content.push(text_block(value.get()));
        }
        others.extend(to_raw_value(&content).map(|blocks| ("content".into(), blocks)));
        others.extend(structured.map(|value| ("structuredContent".into(), value)));
        others
    }
}

/// The blocks of a list, in which what is not even an object becomes text.
fn odd_blocks(content: &RawValue) -> Option<Vec<Members>> {
    let items: Vec<&RawValue> = serde_json::from_str(content.get()).ok()?;
    let block = |sent: &RawValue| {
        serde_json::from_str(sent.get()).unwrap_or_else(|_| text_block(sent.get()))
    };
    Some(items.into_iter().map(block).collect())
}

fn remove_meta(block: &mut Members) {
    block.remove("_meta");
    if let Some(mut resource) = member::<Members>(block, "resource")
        && resource.remove("_meta").is_some()
    {
        block.extend(to_raw_value(&resource).map(|resource| ("resource".into(), resource)));
    }
}

fn text_block(text: &str) -> Members {
    let members = [("type", "text"), ("text", text)].into_iter();
    members.filter_map(|(key, value)| Some((key.into(), to_raw_value(value).ok()?))).collect()
}

fn member<T: DeserializeOwned>(object: &Members, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}
