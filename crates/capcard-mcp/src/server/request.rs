//! Reads a `tools/call` request without interpreting the call, which is the gate's job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capcard::Session;
use capcard::internal::raw_members;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ErrorData, GetExtensions, GetMeta,
    ProtocolVersion, RequestMetaObject,
};
use rmcp::service::RequestContext;
use serde_json::value::RawValue;

use crate::wire::Members;

/// Where other protocols put a call's arguments.
const ARGUMENT_KEYS: [&str; 6] = ["arguments", "args", "input", "inputs", "parameters", "params"];

/// One `tools/call` request of the client's.
pub(super) struct ToolRequest<'a> {
    pub(super) params: &'a CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) text: &'a str,
    pub(super) session: &'a Session,
    /// The idempotency key that the call gets if it is a write.
    pub(super) key: Option<String>,
}

impl ToolRequest<'_> {
    pub(super) fn is_stateless(&self) -> bool {
        self.context.protocol_version().is_some_and(|version| !version.has_initialize())
    }

    pub(super) fn revision(&self) -> ProtocolVersion {
        self.context.protocol_version().unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    /// Has these members written into the request's result, in place of any of the same name.
    pub(super) fn answer_with(&self, members: Members) {
        if let Some(verbatim) = self.context.extensions.get::<Verbatim>() {
            *verbatim.0.lock() = members;
        }
    }

    /// Whether the client itself has cancelled it, and has not merely gone.
    pub(super) fn was_cancelled(&self) -> bool {
        self.context.extensions.get::<Cancellation>().is_some_and(|it| it.0.load(Ordering::Acquire))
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

/// The members of a result that must not pass through rmcp's types, which would round their numbers
/// and drop what they do not know. The transport shares it with the request, in its extensions.
#[derive(Debug, Clone, Default)]
pub(super) struct Verbatim(Arc<Mutex<Members>>);

impl Verbatim {
    pub(super) fn take(&self) -> Members {
        std::mem::take(&mut self.0.lock())
    }
}

/// Set by the transport when the client cancels the request. It travels in the request's extensions.
#[derive(Debug, Clone, Default)]
pub(super) struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub(super) fn set(&self) {
        self.0.store(true, Ordering::Release);
    }
}

pub(super) fn tool_call(params: Option<&RawValue>) -> Result<ClientRequest, ErrorData> {
    read(params.map_or("{}", RawValue::get)).map_err(|_| {
        let why = "the parameters of tools/call are an object with `name` and `arguments`";
        ErrorData::invalid_params(why, None)
    })
}

fn read(text: &str) -> serde_json::Result<ClientRequest> {
    let mut params = CallToolRequestParams::new("");
    let mut meta = None::<RequestMetaObject>;
    let (mut members, mut strays) = (Vec::new(), Vec::new());
    for (key, value) in raw_members(text)? {
        let value = value.get();
        match key.as_str() {
            "name" | "arguments" => {
                if key == "name" {
                    params.name = serde_json::from_str(value).unwrap_or_default();
                }
                members.push((key, value));
            }
            "_meta" => meta = serde_json::from_str(value)?,
            "requestState" => params.request_state = serde_json::from_str(value)?,
            "inputResponses" => params.input_responses = serde_json::from_str(value)?,
            "task" | "progressToken" => {}
            _ if is_empty(value) => {}
            _ => strays.push(key),
        }
    }
    // A call whose arguments are under another key would run on its defaults. The gate refuses
    // it when shown such a key; the key's value is never passed on.
    let has_arguments = members.iter().any(|(key, value)| key == "arguments" && !is_empty(value));
    if strays.iter().any(|key| ARGUMENT_KEYS.iter().any(|it| it.eq_ignore_ascii_case(key))) {
        members.push(("parameters".into(), "{}"));
    } else if !strays.is_empty() && !has_arguments {
        members.retain(|(key, _)| key == "name");
        members.push(("misplaced".into(), "{}"));
    }
    let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
    let mut request = ClientRequest::from(CallToolRequest::new(params));
    *request.get_meta_mut() = meta.unwrap_or_default();
    request.extensions_mut().insert(CallText(format!("{{{}}}", members.join(",")).into()));
    request.extensions_mut().insert(Verbatim::default());
    request.extensions_mut().insert(Cancellation::default());
    Ok(request)
}

/// Whether a value holds no argument, as JSON or as JSON in a string.
fn is_empty(json: &str) -> bool {
    let signs = || json.trim_matches('"').bytes().filter(|byte| !byte.is_ascii_whitespace());
    ["", "null", "{}", "[]"].iter().any(|empty| signs().eq(empty.bytes()))
}
