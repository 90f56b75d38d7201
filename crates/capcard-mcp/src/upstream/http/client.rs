//! Makes the requests of rmcp's HTTP transport. Its own client parses each result, and loses the
//! status of a response that holds a JSON-RPC error.

use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_lite::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, GetMeta, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use sse_stream::{Sse, SseStream};

use super::status::FailedResponse;
use crate::upstream::decode::{Decoder, unreadable};
use crate::upstream::error::RequestError::{self, Lost, NotSent};
use crate::wire::{Frame, MESSAGE_BYTES, mend};

const RESERVED_HEADERS: [&str; 3] = ["Accept", HEADER_SESSION_ID, HEADER_LAST_EVENT_ID];
const ERROR_BYTES: usize = 1 << 20;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpError = StreamableHttpError<reqwest::Error>;
type Events = stream::Boxed<Result<Sse, SseError>>;

/// The transport is given no `auth_header`, so that parameter is always empty.
#[derive(Clone)]
pub(in crate::upstream) struct HttpClient {
    client: reqwest::Client,
    decoder: Arc<Mutex<Decoder>>,
}

impl HttpClient {
    pub(super) fn new(client: reqwest::Client) -> Self {
        Self { client, decoder: Arc::default() }
    }

    async fn post(
        &self,
        url: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Posted, RequestError> {
        if let Some(name) =
            RESERVED_HEADERS.iter().find(|&name| headers.keys().any(|it| it == name))
        {
            return Err(NotSent(format!("the header `{name}` is the protocol's own")));
        }
        let mut post = self.client.post(url).headers(headers.into_iter().collect());
        if let Some(session) = session {
            post = post.header(HEADER_SESSION_ID, session);
        }
        let post = post.header(ACCEPT, format!("{JSON_MIME_TYPE}, {EVENT_STREAM_MIME_TYPE}"));
        self.note(message);
        let response = post.json(message).send().await.map_err(broken)?;
        let status = response.status();
        let JsonRpcMessage::Request(request) = message else {
            // A notification or a response has no answer to read.
            return match status.is_success() {
                true => Ok(Posted::Accepted),
                false => Err(self.failed(response, None, session).await.meaning()),
            };
        };
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
            return Ok(Posted::Accepted);
        }
        if status.is_success() {
            return self.read_success(response, &request.id).await;
        }
        let failed = self.failed(response, Some(&request.id), session).await;
        let wants_credentials = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        if matches!(request.request, ClientRequest::DiscoverRequest(_))
            && status.is_client_error()
            && !wants_credentials
        {
            // rmcp tells the server's era from this error.
            let plain = || ErrorData::invalid_request(format!("HTTP {status}"), None);
            let error = failed.error.unwrap_or_else(plain);
            return Ok(Posted::Json(JsonRpcMessage::error(error, Some(request.id.clone())), None));
        }
        Err(failed.meaning())
    }

    fn note(&self, message: &ClientJsonRpcMessage) {
        let mut decoder = self.decoder.lock();
        decoder.note(message);
        // From a stateless server's list, rmcp learns which arguments to repeat as headers.
        if let JsonRpcMessage::Request(message) = message
            && let ClientRequest::ListToolsRequest(_) = message.request
            && message.request.get_meta().protocol_version().is_some()
        {
            decoder.leave_to_rmcp(&message.id);
        }
    }

    async fn read_success(
        &self,
        response: Response,
        id: &RequestId,
    ) -> Result<Posted, RequestError> {
        let session = header(&response, HEADER_SESSION_ID).map(str::to_owned);
        let media_type =
            header(&response, CONTENT_TYPE.as_str()).and_then(|it| it.split(';').next());
        if media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case(EVENT_STREAM_MIME_TYPE)) {
            return Ok(Posted::Sse(self.decoded(events(response), Some(id.clone())), session));
        }
        let messages = self.decode(&body(response, MESSAGE_BYTES).await?);
        match messages.into_iter().find_map(|message| as_answer_to(id, message)) {
            Some(answer) => Ok(Posted::Json(answer, session)),
            None => Err(Lost("the answer is not MCP".into())),
        }
    }

    async fn failed(
        &self,
        response: Response,
        id: Option<&RequestId>,
        session: Option<&str>,
    ) -> FailedResponse {
        let (status, had_session) = (response.status(), session.is_some());
        let retry_after_seconds =
            header(&response, RETRY_AFTER.as_str()).and_then(|it| it.trim().parse().ok());
        let body = body(response, ERROR_BYTES).await.unwrap_or_default();
        let (error, is_answer) = match self.decoder.lock().decode(mend(&body).trim().as_bytes()) {
            Ok(JsonRpcMessage::Error(it)) => {
                (Some(it.error), it.id.as_ref().zip(id).is_some_and(|(a, b)| is_same(a, b)))
            }
            _ => (None, false),
        };
        FailedResponse { status, error, is_answer, had_session, retry_after_seconds }
    }

    /// The messages of a body or an event. An answer that cannot be read becomes an error.
    fn decode(&self, text: &[u8]) -> Vec<ServerJsonRpcMessage> {
        let text = mend(text);
        let items = match Frame::of(text.as_bytes()) {
            Frame::Blank => Vec::new(),
            Frame::One(item) => vec![item],
            Frame::Batch(items) => items,
        };
        let mut decoder = self.decoder.lock();
        let read = |item| match decoder.decode(item) {
            Ok(message) => Some(message),
            Err(junk) => junk.answers.map(unreadable),
        };
        items.into_iter().filter_map(read).collect()
    }

    /// Writes each event's message again as the decoder has it, since rmcp parses events itself.
    /// `request` is the one whose response the stream is.
    fn decoded(&self, events: Events, request: Option<RequestId>) -> Events {
        let client = self.clone();
        let rewrite = move |event: Result<Sse, SseError>| {
            let mut event = match event {
                Ok(event) => event,
                Err(error) => return vec![Err(error)],
            };
            let mut rewritten = Vec::new();
            for mut message in client.decode(event.data.take().unwrap_or_default().as_bytes()) {
                if let (JsonRpcMessage::Error(error), Some(request)) = (&mut message, &request) {
                    error.id = Some(request.clone());
                }
                let data = serde_json::to_string(&message).ok();
                rewritten.push(Ok(Sse { data, ..event.clone() }));
            }
            // An event with no message may still say where to resume.
            if rewritten.is_empty() { vec![Ok(event)] } else { rewritten }
        };
        events.map(rewrite).flat_map(stream::iter).boxed()
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, HttpError> {
        let posted = self.post(&url, &message, session.as_deref(), headers).await;
        posted.map_err(|error| HttpError::Io(io::Error::other(error)))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(url, session, None, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let opening = self.client.get_stream_with_max_sse_event_size(
            url,
            session,
            last_event,
            None,
            headers,
            MESSAGE_BYTES,
        );
        match opening.await {
            Ok(events) => Ok(self.decoded(events, None)),
            // Otherwise rmcp would try for ever to resume a stream that a restart has ended.
            Err(HttpError::Client(why)) if why.status() == Some(StatusCode::BAD_REQUEST) => {
                Err(HttpError::SessionExpired)
            }
            Err(error) => Err(error),
        }
    }
}

/// An error in the response to a request is about that request, whatever its id.
fn as_answer_to(id: &RequestId, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
    match message {
        JsonRpcMessage::Error(error) => Some(JsonRpcMessage::error(error.error, Some(id.clone()))),
        JsonRpcMessage::Response(ref response) if is_same(&response.id, id) => Some(message),
        _ => None,
    }
}

/// Some servers echo a number as a string.
fn is_same(a: &RequestId, b: &RequestId) -> bool {
    a.to_string() == b.to_string()
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

async fn body(mut response: Response, most: usize) -> Result<Vec<u8>, RequestError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if body.len() + chunk.len() > most {
            return Err(Lost(format!("the server's answer is over {} MiB", most >> 20)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The events of a response. The stream breaks at one that is too large.
fn events(response: Response) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let bytes = Arc::clone(&since_event);
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|why| io::Error::other(root_cause(&why)))?;
        if bytes.fetch_add(chunk.len(), Ordering::Relaxed) > MESSAGE_BYTES {
            return Err(io::Error::other("an event is too large"));
        }
        Ok(chunk)
    });
    SseStream::from_bytes_stream(chunks)
        .inspect(move |_| since_event.store(0, Ordering::Relaxed))
        .boxed()
}

fn broken(why: reqwest::Error) -> RequestError {
    if why.is_connect() {
        NotSent(format!("cannot connect to the server: {}", root_cause(&why)))
    } else {
        Lost(format!("the request failed: {}", root_cause(&why)))
    }
}

/// The innermost cause, since reqwest's own message holds the URL.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => cause.to_string(),
        None => error.status().map_or("no cause given".into(), |status| format!("HTTP {status}")),
    }
}
