//! Reads a `tools/call` request without interpreting the call, which is the gate's job.

use std::sync::Arc;

use capcard::internal::raw_members;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorData, GetExtensions, GetMeta,
    RequestMetaObject,
};
use rmcp::service::RequestContext;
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
    read(params.map_or("{}", RawValue::get)).map_err(|_| {
        let why = "the parameters of tools/call are an object with `name` and `arguments`";
        ErrorData::invalid_params(why, None)
    })
}

fn read(text: &str) -> serde_json::Result<ClientRequest> {
    let mut params = CallToolRequestParams::new("");
    let mut meta = None::<RequestMetaObject>;
    let mut members = Vec::new();
    for (key, value) in raw_members(text)? {
        let value = value.get();
        match key.as_str() {
            "name" | "arguments" => {
                if key == "name" {
                    params.name = serde_json::from_str(value).unwrap_or_default();
                }
                members.push(format!("\"{key}\":{value}"));
            }
            "_meta" => meta = serde_json::from_str(value)?,
            "requestState" => params.request_state = serde_json::from_str(value)?,
            "inputResponses" => params.input_responses = serde_json::from_str(value)?,
            _ => {}
        }
    }
    let mut request = ClientRequest::from(CallToolRequest::new(params));
    *request.get_meta_mut() = meta.unwrap_or_default();
    request.extensions_mut().insert(CallText(format!("{{{}}}", members.join(",")).into()));
    Ok(request)
}
