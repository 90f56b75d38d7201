//! Reads a server's messages, on either transport. A result stays text: parsing it would round
//! long integers and drop the members that rmcp does not know.

use std::collections::HashSet;

use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, ErrorCode, ErrorData, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::wire::Envelope;

/// Marks an error as this side's: the server answered, but nobody can tell what.
pub(super) const UNREADABLE: ErrorCode = ErrorCode(-31_999);

/// The largest message that is not a result or an error.
const SMALL_MESSAGE_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Decoder {
    /// The requests whose results rmcp reads. Some servers echo a number as a string.
    read_by_rmcp: HashSet<String>,
}

/// Text that is not a message.
pub(super) struct Junk {
    /// The request that it was meant to answer.
    pub(super) answers: Option<RequestId>,
}

/// An error whose `id` may be null, as from a server that did not get as far as reading it.
#[derive(Deserialize)]
struct AnyError<'a> {
    #[serde(rename = "jsonrpc")]
    _version: String,
    id: Option<RequestId>,
    #[serde(borrow)]
    error: &'a RawValue,
}

impl Decoder {
    /// Call it with each message before it is sent.
    pub(super) fn note(&mut self, message: &ClientJsonRpcMessage) {
        if let JsonRpcMessage::Request(message) = message
            && let ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_) =
                message.request
        {
            self.leave_to_rmcp(&message.id);
        }
    }

    pub(super) fn leave_to_rmcp(&mut self, id: &RequestId) {
        self.read_by_rmcp.insert(id.to_string());
    }

    pub(super) fn decode(&mut self, text: &[u8]) -> Result<ServerJsonRpcMessage, Junk> {
        let (id, method) = match Envelope::parse(text) {
            Ok(envelope) => match self.read(&envelope, text) {
                Some(message) => return Ok(message),
                None => (envelope.id, envelope.method),
            },
            Err(junk) => match serde_json::from_slice(text) {
                Ok(AnyError { id: None, error, .. }) => return Ok(failure(error, None)),
                _ => (junk.outline.id, junk.outline.method),
            },
        };
        // An `id` alone does not make it an answer, since a log line may have one.
        let is_answer = method.is_none() && memchr::memmem::find(text, b"\"jsonrpc\"").is_some();
        Err(Junk { answers: id.filter(|_| is_answer) })
    }

    fn read(&mut self, envelope: &Envelope<'_>, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        let is_for_rmcp = envelope.method.is_none()
            && envelope.id.as_ref().is_some_and(|id| self.read_by_rmcp.remove(&id.to_string()));
        match (&envelope.id, envelope.result, envelope.error) {
            (id, _, Some(error)) => Some(failure(error, id.clone())),
            (Some(id), Some(result), _) if !is_for_rmcp => {
                let result = ServerResult::CustomResult(CustomResult(result.get().into()));
                Some(JsonRpcMessage::response(result, id.clone()))
            }
            _ if envelope.method.is_some() && text.len() > SMALL_MESSAGE_BYTES => None,
            _ => serde_json::from_slice(text).ok(),
        }
    }
}

/// An error of another shape than JSON-RPC's still has its words.
fn failure(error: &RawValue, id: Option<RequestId>) -> ServerJsonRpcMessage {
    let as_text = |_| ErrorData::internal_error(error.get().to_owned(), None);
    JsonRpcMessage::error(serde_json::from_str(error.get()).unwrap_or_else(as_text), id)
}

/// What fails a request whose answer cannot be read.
pub(super) fn unreadable(id: RequestId) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(ErrorData::new(UNREADABLE, "", None), Some(id))
}

/// The JSON text of a result that a [`Decoder`] has read.
pub(super) fn text_of(result: ServerResult) -> String {
    match result {
        ServerResult::CustomResult(CustomResult(Value::String(text))) => text,
        result => serde_json::to_string(&result).unwrap_or_default(),
    }
}
