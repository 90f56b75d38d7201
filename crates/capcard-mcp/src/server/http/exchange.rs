//! Serves one POST as a connection that ends when its requests are answered.

use std::sync::Arc;

use bytes::Bytes;
use capcard::Session;
use capcard::internal::random_id;
use http::{HeaderValue, Response, StatusCode};
use rmcp::model::{ErrorCode, ErrorData, InitializeResult};
use rmcp::service::serve_directly;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tracing::Instrument;

use super::Refusal;
use super::body::{self, QUIET_TIME, ResponseBody};
use super::headers::SESSION_ID;
use super::open_requests::Slot;
use super::post::{Kind, Post};
use super::session_id::{SessionId, digest_in};
use crate::SharedServer;
use crate::server::handler::{CallKeys, RequestHandler};
use crate::server::transport::Input;
use crate::wire::{Envelope, Line, Outbox};

/// A POST's body, and then what the client says of it in other POSTs.
struct PostInput {
    body: Option<Bytes>,
    replies: Option<mpsc::Receiver<Bytes>>,
    id_prefix: String,
}

impl Input for PostInput {
    async fn next(&mut self, has_open_requests: bool) -> Option<Line> {
        let message = match (self.body.take(), &mut self.replies) {
            (Some(body), _) => body,
            _ if !has_open_requests => return None,
            (None, Some(replies)) => replies.recv().await?,
            (None, None) => std::future::pending().await,
        };
        Some(Line::Whole(message.into()))
    }

    fn id_prefix(&self) -> Option<&str> {
        Some(&self.id_prefix)
    }
}

pub(super) async fn run(
    server: &SharedServer,
    session: Session,
    post: Post,
    slot: Slot,
) -> Result<Response<ResponseBody>, Refusal> {
    let (outbox, mut queued) = Outbox::channel();
    start(server, &session, &post, slot, outbox)?;
    let first = match timeout(QUIET_TIME, queued.next()).await {
        Ok(Some(first)) => first,
        // It was cancelled, or it is slow.
        Ok(None) | Err(_) => return Ok(body::events(None, queued)),
    };
    let Ok(answer) = Envelope::parse(&first) else {
        // The answers to a batch, or the refusal of a message that has no id.
        let status = if first.starts_with(b"[") { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        return Ok(body::json(status, first));
    };
    if answer.method.is_some() {
        return Ok(body::events(Some(first), queued));
    }
    let status = status_of(&answer, &post.kind);
    let session_id = match (&post.kind, answer.result) {
        (Kind::Handshake(client), Some(result)) => {
            let hello: InitializeResult =
                serde_json::from_str(result.get()).map_err(Refusal::host_fault)?;
            let id = SessionId::issue(client, hello.protocol_version.as_str(), &session)?;
            Some(HeaderValue::try_from(id).map_err(Refusal::host_fault)?)
        }
        _ => None,
    };
    let mut response = body::json(status, first);
    if let Some(id) = session_id {
        response.headers_mut().insert(SESSION_ID, id);
    }
    Ok(response)
}

/// Serves it in a task of its own. When the client goes, rmcp cancels the requests, which stops
/// all but the writes that have started.
fn start(
    server: &SharedServer,
    session: &Session,
    post: &Post,
    slot: Slot,
    outbox: Outbox,
) -> Result<(), Refusal> {
    let input = PostInput {
        body: Some(post.body.clone()),
        replies: post.session_id().map(|id| slot.listen(id)),
        id_prefix: format!("{}-", random_id().map_err(Refusal::host_fault)?),
    };
    let (server, keys) = (server.clone(), call_keys(session, post, slot));
    let gate = Arc::clone(&server.gate);
    let (handler, transport) =
        RequestHandler::connect(gate, session.clone(), input, outbox.clone(), Some(keys));
    let client = post.session_id().map(|id| id.client.clone());
    let serving = async move {
        let _server = server;
        let service = match client {
            Some(client) => Ok(serve_directly(handler, transport, Some(client))),
            // It fails once it has answered what opens no connection, such as `server/discover`.
            None => rmcp::serve_server(handler, transport).await,
        };
        if let Ok(service) = service {
            tokio::select! {
                _ = service.waiting() => {}
                () = outbox.closed() => {}
            }
        }
        outbox.close();
    };
    tokio::spawn(serving.in_current_span());
    Ok(())
}

/// A write that is sent again runs once: under the client's own key, or else under its id, which
/// a client never uses twice in an MCP session.
///
/// The handler keeps the keys until its last call has ended, so they hold the request's slot.
fn call_keys(session: &Session, post: &Post, slot: Slot) -> CallKeys {
    let (session, own_key, requests) = (session.clone(), post.key.clone(), post.requests.clone());
    let connection = post.session_id().map(|id| id.digest);
    Box::new(move |id| {
        let _slot = &slot;
        // A batch has one header for all of its writes.
        let position = requests.iter().position(|it| it == id).unwrap_or(0);
        let text = match &own_key {
            Some(key) => format!("key {position} {key}"),
            None => format!("request {} {}", connection?, json!(id)),
        };
        Some(format!("mcp-{}", digest_in(&session, &text)))
    })
}

/// In a session every answer is 200, since there a 404 says that the session has ended.
fn status_of(answer: &Envelope<'_>, kind: &Kind) -> StatusCode {
    let error = answer.error.and_then(|error| serde_json::from_str::<ErrorData>(error.get()).ok());
    match error.filter(|_| matches!(kind, Kind::Alone)).map(|error| error.code) {
        Some(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION
            | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        ) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
