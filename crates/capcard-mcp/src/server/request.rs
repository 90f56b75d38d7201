//! Reads a `tools/call` request without interpreting the call, which is the gate's job.

use std::fmt;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorData, GetExtensions, GetMeta,
    RequestMetaObject,
};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The request's `name` and `arguments` as the client wrote them, repeats included, as one JSON
/// object. It travels in the request's extensions.
#[derive(Debug, Clone)]
pub(super) struct CallText(pub(super) Arc<str>);

pub(super) fn tool_call(params: Option<&RawValue>) -> Result<ClientRequest, ErrorData> {
    let text = params.map_or("{}", RawValue::get);
    serde_json::Deserializer::from_str(text).deserialize_map(Params).map_err(|_| {
        let why = "the parameters of tools/call are an object with `name` and `arguments`";
        ErrorData::invalid_params(why, None)
    })
}

struct Params;

impl<'de> Visitor<'de> for Params {
    type Value = ClientRequest;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ClientRequest, A::Error> {
        let mut params = CallToolRequestParams::new("");
        let mut meta = None::<RequestMetaObject>;
        let mut members = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "name" | "arguments" => {
                    let value = map.next_value::<&RawValue>()?.get();
                    if key == "name" {
                        params.name = serde_json::from_str(value).unwrap_or_default();
                    }
                    members.push(format!("\"{key}\":{value}"));
                }
                "_meta" => meta = map.next_value()?,
                "requestState" => params.request_state = map.next_value()?,
                "inputResponses" => params.input_responses = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        *request.get_meta_mut() = meta.unwrap_or_default();
        request.extensions_mut().insert(CallText(format!("{{{}}}", members.join(",")).into()));
        Ok(request)
    }
}
