//! Works out from the outside of a POST's messages how it is served. A call stays unread.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use capcard::internal::raw_members;
use http::request::Parts;
use rmcp::model::{
    ErrorCode, InitializeRequestParams, ProtocolVersion, RequestId, RequestMetaObject,
};
use serde::de::DeserializeOwned;

use super::super::transport::SMALL_MESSAGE_BYTES;
use super::Refusal;
use super::headers::single;
use super::session_id::SessionId;
use crate::wire::{Envelope, Frame};

const VERSION: &str = "mcp-protocol-version";
/// A batch counts as one request toward the limits.
const BATCH_MESSAGES: usize = 64;

pub(super) struct Post {
    pub(super) body: Bytes,
    pub(super) kind: Kind,
    /// The client's own idempotency key.
    pub(super) key: Option<String>,
    /// The ids of its requests, in order.
    pub(super) requests: Vec<RequestId>,
    /// Answers to questions, and cancellations, which are for other requests.
    replies: Vec<Bytes>,
    needs_answer: bool,
}

pub(super) enum Kind {
    Handshake(Box<InitializeRequestParams>),
    InSession(Box<SessionId>),
    /// A request of 2026-07-28, or a message that the transport will refuse or ignore.
    Alone,
}

impl Post {
    pub(super) fn read(head: &Parts, body: &Bytes, id: Option<SessionId>) -> Result<Self, Refusal> {
        let (messages, kind) = match Frame::of(body) {
            Frame::Blank => return Err(Refusal::bad_request("the body is empty")),
            Frame::One(text) => (vec![text], kind_of(head, text, id)?),
            Frame::Batch(items) if items.len() > BATCH_MESSAGES => {
                let why = format!("too_large: a batch is at most {BATCH_MESSAGES} messages");
                return Err(Refusal::bad_request(why));
            }
            Frame::Batch(items) => (items, in_session(head, id)?),
        };
        let key = single(head, "idempotency-key")?.filter(|key| !key.is_empty()).map(str::to_owned);
        let mut post = Self {
            body: body.clone(),
            kind,
            key,
            requests: Vec::new(),
            replies: Vec::new(),
            needs_answer: false,
        };
        for text in messages {
            match Envelope::parse(text).map(|envelope| (envelope.method, envelope.id)) {
                Err(_) => post.needs_answer = true,
                Ok((Some(_), Some(id))) => {
                    post.needs_answer = true;
                    post.requests.push(id);
                }
                Ok((Some(method), None)) if method != "notifications/cancelled" => {}
                Ok(_) if text.len() > SMALL_MESSAGE_BYTES => {}
                Ok(_) => post.replies.push(body.slice_ref(text)),
            }
        }
        Ok(post)
    }

    pub(super) fn session_id(&self) -> Option<&SessionId> {
        match &self.kind {
            Kind::InSession(id) => Some(id),
            Kind::Handshake(_) | Kind::Alone => None,
        }
    }

    pub(super) fn replies(&self) -> impl Iterator<Item = &Bytes> {
        self.replies.iter()
    }

    pub(super) fn needs_answer(&self) -> bool {
        self.needs_answer
    }
}

fn kind_of(head: &Parts, text: &[u8], id: Option<SessionId>) -> Result<Kind, Refusal> {
    let Ok(envelope) = Envelope::parse(text) else { return Ok(Kind::Alone) };
    let params = envelope.params.map_or("{}", |params| params.get());
    let is_stateless =
        single(head, VERSION)?.is_some_and(|it| it >= ProtocolVersion::V_2026_07_28.as_str());
    let (Some(method), Some(request)) = (envelope.method.as_deref(), &envelope.id) else {
        return if is_stateless { Ok(Kind::Alone) } else { in_session(head, id) };
    };
    if method == "initialize" {
        let client = parse_small(params);
        return Ok(client.map_or(Kind::Alone, Kind::Handshake));
    }
    let meta: RequestMetaObject = member(params, "_meta").unwrap_or_default();
    if !is_stateless && meta.protocol_version().is_none() {
        return in_session(head, id);
    }
    check_stateless(head, request, method, params, &meta)?;
    Ok(Kind::Alone)
}

fn in_session(head: &Parts, id: Option<SessionId>) -> Result<Kind, Refusal> {
    let why = "send `initialize` first, and its Mcp-Session-Id with each message after it";
    let id = id.ok_or_else(|| Refusal::bad_request(why))?;
    let is_known =
        |version| ProtocolVersion::KNOWN_VERSIONS.iter().any(|it| it.as_str() == version);
    if !single(head, VERSION)?.is_none_or(is_known) {
        return Err(Refusal::bad_request("the MCP-Protocol-Version is not one that is served"));
    }
    Ok(Kind::InSession(Box::new(id)))
}

/// A proxy routes by the headers that repeat the body, so they must agree with it.
fn check_stateless(
    head: &Parts,
    id: &RequestId,
    method: &str,
    params: &str,
    meta: &RequestMetaObject,
) -> Result<(), Refusal> {
    let missing = meta.missing_required_keys(&ProtocolVersion::V_2026_07_28);
    let Some(version) = meta.protocol_version().filter(|_| missing.is_empty()) else {
        let why = format!("the request's _meta lacks {}", missing.join(", "));
        return Err(Refusal::bad_request(why).answering(id, ErrorCode::INVALID_PARAMS));
    };
    let name = if method == "tools/call" { member::<String>(params, "name") } else { None };
    let repeated = [
        (VERSION, Some(version.as_str())),
        ("mcp-method", Some(method)),
        ("mcp-name", name.as_deref()),
    ];
    for (header, in_body) in repeated {
        if let Some(in_body) = in_body
            && single(head, header)?.and_then(decoded).as_deref() != Some(in_body.as_bytes())
        {
            let why = format!("the header {header} is missing, or does not agree with the body");
            return Err(Refusal::bad_request(why).answering(id, ErrorCode::HEADER_MISMATCH));
        }
    }
    Ok(())
}

fn decoded(value: &str) -> Option<Vec<u8>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => STANDARD.decode(encoded).ok(),
        None => Some(value.into()),
    }
}

/// The last of that name, as the transport reads it.
fn member<T: DeserializeOwned>(object: &str, name: &str) -> Option<T> {
    let members = raw_members(object).ok()?;
    let (_, value) = members.into_iter().rfind(|(key, _)| key == name)?;
    serde_json::from_str(value.get()).ok()
}

fn parse_small<T: DeserializeOwned>(text: &str) -> Option<T> {
    if text.len() > SMALL_MESSAGE_BYTES {
        return None;
    }
    serde_json::from_str(text).ok()
}
