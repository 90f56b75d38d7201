//! The connection to the client: only the methods of a tools server get through, and every
//! request that has an id gets one answer.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;

use capcard::internal::clip;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, ErrorData, GetExtensions,
    JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio::sync::watch;

use super::request::{Cancellation, Verbatim, tool_call};
use crate::wire::{Envelope, Frame, Line, Lines, MESSAGE_BYTES, Members, Outbox, Unreadable};

const OPEN_REQUESTS: usize = 10_000;
const OPEN_BYTES: usize = 128 << 20;
/// The largest message that is not a call.
pub(super) const SMALL_MESSAGE_BYTES: usize = 1 << 20;

/// Where a client's messages come from.
pub(super) trait Input: Send + 'static {
    /// The next message or batch, or `None` at the end. Dropping the future loses nothing.
    fn next(&mut self, has_open_requests: bool) -> impl Future<Output = Option<Line>> + Send;

    /// Goes before the ids of this side's requests, where several transports have one client.
    fn id_prefix(&self) -> Option<&str> {
        None
    }
}

impl<R: AsyncRead + Send + Unpin + 'static> Input for Lines<R> {
    async fn next(&mut self, _: bool) -> Option<Line> {
        Self::next(self).await.ok().flatten()
    }
}

pub(super) struct ClientTransport<I> {
    input: I,
    outbox: Outbox,
    ready: VecDeque<ClientJsonRpcMessage>,
    open: HashMap<RequestId, OpenRequest>,
    open_bytes: usize,
    /// Responses are dropped until this side sends a request, since rmcp gives up on a connection
    /// that starts with one.
    has_sent_request: bool,
    hung_up: watch::Sender<bool>,
}

struct OpenRequest {
    bytes: usize,
    batch: Option<Arc<Batch>>,
    verbatim: Option<Verbatim>,
    cancellation: Option<Cancellation>,
}

#[derive(Serialize)]
struct VerbatimResponse<'a> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    result: Members,
}

/// The answers to a batch, sent as one list when its last request lets go of it.
struct Batch {
    answers: Mutex<Vec<Box<RawValue>>>,
    outbox: Outbox,
}

impl Batch {
    fn add(&self, answer: &impl Serialize) -> io::Result<()> {
        let answer = to_raw_value(answer)?;
        self.answers.lock().push(answer);
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let answers = self.answers.get_mut();
        if !answers.is_empty() {
            let _ = self.outbox.send(answers);
        }
    }
}

impl<I: Input> ClientTransport<I> {
    /// `hung_up` is set once the client can send or take no more.
    pub(super) fn new(input: I, outbox: Outbox, hung_up: watch::Sender<bool>) -> Self {
        Self {
            input,
            outbox,
            ready: VecDeque::new(),
            open: HashMap::new(),
            open_bytes: 0,
            has_sent_request: false,
            hung_up,
        }
    }

    fn read_line(&mut self, line: Line) {
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong(outline) => {
                let why = format!("too_large: a message is at most {} MiB", MESSAGE_BYTES >> 20);
                return self.refuse(outline.id, ErrorData::invalid_request(why, None), None);
            }
        };
        match Frame::of(&line) {
            Frame::Blank => {}
            Frame::One(text) => self.read_message(text, None),
            Frame::Batch(items) if items.len() > OPEN_REQUESTS => {
                let why = format!("too_large: a batch is at most {OPEN_REQUESTS} messages");
                self.refuse(None, ErrorData::invalid_request(why, None), None);
            }
            Frame::Batch(items) => {
                let batch = Batch { answers: Mutex::default(), outbox: self.outbox.clone() };
                let batch = Arc::new(batch);
                for text in items {
                    self.read_message(text, Some(&batch));
                }
            }
        }
    }

    fn read_message(&mut self, text: &[u8], batch: Option<&Arc<Batch>>) {
        let envelope = match Envelope::parse(text) {
            Ok(envelope) => envelope,
            Err(Unreadable { outline, is_json }) => {
                let error = if is_json {
                    let why = "not a JSON-RPC 2.0 message, or one of its members is repeated";
                    ErrorData::invalid_request(why, None)
                } else {
                    ErrorData::parse_error("not JSON, or cut off; nothing was run", None)
                };
                return self.refuse(outline.id, error, batch);
            }
        };
        match (envelope.method.as_deref(), envelope.id) {
            (Some(method), Some(id)) => match self.read_request(&id, method, envelope.params, text)
            {
                Ok(request) => {
                    self.open_bytes += text.len();
                    let verbatim = request.extensions().get::<Verbatim>().cloned();
                    let cancellation = request.extensions().get::<Cancellation>().cloned();
                    let open = OpenRequest {
                        bytes: text.len(),
                        batch: batch.cloned(),
                        verbatim,
                        cancellation,
                    };
                    self.open.insert(id.clone(), open);
                    self.ready.push_back(JsonRpcMessage::request(request, id));
                }
                Err(error) => self.refuse(Some(id), error, batch),
            },
            (Some("notifications/cancelled"), None) => self.read_cancellation(text),
            (None, Some(id)) if self.has_sent_request => self.read_answer(id, text),
            _ => {}
        }
    }

    fn read_request(
        &self,
        id: &RequestId,
        method: &str,
        params: Option<&RawValue>,
        text: &[u8],
    ) -> Result<ClientRequest, ErrorData> {
        if self.open.contains_key(id) {
            return Err(ErrorData::invalid_request("a request with this id is still open", None));
        }
        if self.open.len() >= OPEN_REQUESTS || self.open_bytes >= OPEN_BYTES {
            let why = "too many requests are open; nothing was run, so try again later";
            return Err(ErrorData::internal_error(why, None));
        }
        match method {
            "tools/call" => tool_call(params),
            "initialize" | "ping" | "server/discover" | "subscriptions/listen" | "tools/list" => {
                match parse_small(text) {
                    Some(JsonRpcMessage::Request(message))
                        if !matches!(message.request, ClientRequest::CustomRequest(_)) =>
                    {
                        Ok(message.request)
                    }
                    _ => {
                        Err(ErrorData::invalid_params(format!("bad parameters for {method}"), None))
                    }
                }
            }
            _ => {
                let why = format!("{:?} is not available: only tools are served", clip(method, 80));
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None))
            }
        }
    }

    fn read_answer(&mut self, id: RequestId, text: &[u8]) {
        let Some(id) = self.without_prefix(id) else { return };
        self.ready.push_back(match parse_small(text) {
            Some(JsonRpcMessage::Response(answer)) => JsonRpcMessage::response(answer.result, id),
            Some(JsonRpcMessage::Error(answer)) => JsonRpcMessage::error(answer.error, Some(id)),
            _ => JsonRpcMessage::error(ErrorData::parse_error("unreadable answer", None), Some(id)),
        });
    }

    /// `None` if the request was another transport's.
    fn without_prefix(&self, id: RequestId) -> Option<RequestId> {
        let Some(prefix) = self.input.id_prefix() else { return Some(id) };
        Some(RequestId::Number(id.to_string().strip_prefix(prefix)?.parse().ok()?))
    }

    fn with_prefixed_id(&self, mut message: ServerJsonRpcMessage) -> ServerJsonRpcMessage {
        let id = match &mut message {
            JsonRpcMessage::Request(request) => Some(&mut request.id),
            JsonRpcMessage::Notification(message) => match &mut message.notification {
                ServerNotification::CancelledNotification(it) => it.params.request_id.as_mut(),
                _ => None,
            },
            _ => None,
        };
        if let Some((id, prefix)) = id.zip(self.input.id_prefix()) {
            *id = RequestId::String(format!("{prefix}{id}").into());
        }
        message
    }

    fn read_cancellation(&mut self, text: &[u8]) {
        if let Some(JsonRpcMessage::Notification(message)) = parse_small(text)
            && let ClientNotification::CancelledNotification(cancelled) = &message.notification
            && let Some(id) = &cancelled.params.request_id
            && let Some(request) = self.finish(id)
        {
            if let Some(cancellation) = request.cancellation {
                cancellation.set();
            }
            self.ready.push_back(JsonRpcMessage::Notification(message));
        }
    }

    fn finish(&mut self, id: &RequestId) -> Option<OpenRequest> {
        let request = self.open.remove(id)?;
        self.open_bytes -= request.bytes;
        Some(request)
    }

    fn refuse(&self, id: Option<RequestId>, error: ErrorData, batch: Option<&Arc<Batch>>) {
        let answer: Value = json!({"jsonrpc": "2.0", "id": id, "error": error});
        // A client that takes no more is noticed before the next line is read.
        let _ = self.deliver(&answer, batch);
    }

    fn deliver(&self, message: &impl Serialize, batch: Option<&Arc<Batch>>) -> io::Result<()> {
        match batch {
            Some(batch) => batch.add(message),
            None => self.outbox.send(message),
        }
    }

    fn write(&mut self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let answered = match message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            JsonRpcMessage::Request(_) => {
                self.has_sent_request = true;
                None
            }
            JsonRpcMessage::Notification(_) => None,
        };
        let request = answered.and_then(|id| self.finish(id));
        let batch = request.as_ref().and_then(|request| request.batch.as_ref());
        let verbatim = request.as_ref().and_then(|it| it.verbatim.as_ref()).map(Verbatim::take);
        let sent = match (message, verbatim.filter(|members| !members.is_empty())) {
            (JsonRpcMessage::Response(response), Some(verbatim)) => {
                let mut result: Members =
                    serde_json::from_str(&serde_json::to_string(&response.result)?)?;
                result.extend(verbatim);
                self.deliver(&VerbatimResponse { jsonrpc: "2.0", id: &response.id, result }, batch)
            }
            _ => self.deliver(message, batch),
        };
        sent.inspect_err(|_| self.outbox.close())
    }
}

fn parse_small(text: &[u8]) -> Option<ClientJsonRpcMessage> {
    if text.len() > SMALL_MESSAGE_BYTES {
        return None;
    }
    serde_json::from_slice(text).ok()
}

impl<I: Input> Transport<RoleServer> for ClientTransport<I> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let message = self.with_prefixed_id(message);
        std::future::ready(self.write(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.outbox.is_full() {
            if let Some(message) = self.ready.pop_front() {
                return Some(message);
            }
            let line = tokio::select! {
                biased;
                line = self.input.next(!self.open.is_empty()) => line,
                () = self.outbox.closed() => break,
            };
            let Some(line) = line else { break };
            self.read_line(line);
        }
        self.hung_up.send_replace(true);
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.open.clear();
        Ok(())
    }
}
