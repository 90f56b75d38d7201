//! Reads a `tools/call` request without interpreting the call, which is the gate's job.

use std::fmt;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorData, GetExtensions, GetMeta,
    RequestMetaObject,
};
use rmcp::service::RequestContext;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// One `tools/call` request of the client's.
pub(super) struct ToolRequest<'a> {
    pub(super) params: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) text: &'a str,
}

impl ToolRequest<'_> {
    pub(super) fn is_stateless(&self) -> bool {
        self.context.protocol_version().is_some_and(|version| !version.has_initialize())
    }

    /// Runs `work`, unless the client cancels the request or the server is stopped first.
    pub(super) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, ErrorData> {
        let stopped = || ErrorData::internal_error("stopped; the call may have taken effect", None);
        self.context.ct.run_until_cancelled(work).await.ok_or_else(stopped)
    }
}

/// The request's `name` and `arguments` as the client wrote them, repeats included, as one JSON
/// object. It travels in the request's extensions.
#[derive(Debug, Clone)]
pub(super) struct CallText(pub(super) Arc<str>);

pub(super) fn tool_call(params: Option<&RawValue>) -> Result<ClientRequest, ErrorData> {
    let text = params.map_or("{}", RawValue::get);
    serde_json::Deserializer::from_str(text).deserialize_map(ParamsVisitor).map_err(|_| {
        let why = "the parameters of tools/call are an object with `name` and `arguments`";
        ErrorData::invalid_params(why, None)
    })
}

struct ParamsVisitor;

impl<'de> Visitor<'de> for ParamsVisitor {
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
