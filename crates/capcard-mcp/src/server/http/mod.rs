//! Streamable HTTP, as a tower service.
//!
//! rmcp's own service parses each body and writes each result afresh, so the gate would not see a
//! call as it was written. Here each POST is a short connection on the transport that stdio uses.
//! Nothing is kept between requests, so any replica can take the next one.

mod body;
mod exchange;
mod headers;
mod open_requests;
mod post;
mod refusal;
mod session_id;

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use capcard::Session;
use http::header::ALLOW;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::json;
use tokio::time::timeout;

pub use self::body::ResponseBody;
use self::headers::Sites;
use self::open_requests::{OpenRequests, RequestLimits, Slot};
use self::post::Post;
pub use self::refusal::Refusal;
use self::session_id::SessionId;
use super::SharedServer;
use crate::wire::{MESSAGE_BYTES, Outbox};

/// How long a client has to send a body.
const BODY_TIME: Duration = Duration::from_secs(30);

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type BoxError = Box<dyn std::error::Error + Send + Sync>;
type OpenSession = dyn Fn(Parts) -> BoxFuture<Result<Session, Refusal>> + Send + Sync;

/// MCP's Streamable HTTP transport, from [`SharedServer::http`]. Mount it with axum's
/// `Router::nest_service`, or wherever a tower service fits.
#[derive(Clone)]
#[must_use]
pub struct HttpService {
    server: SharedServer,
    open_session: Arc<OpenSession>,
    sites: Arc<Sites>,
    limits: RequestLimits,
    body_bytes: usize,
    open: Arc<OpenRequests>,
}

impl SharedServer {
    /// Serves Streamable HTTP. `open_session` gets the head of every request, and opens the session
    /// in which that request acts, or refuses it.
    ///
    /// Make the session's id from who is signed in, and never at random: a client that can get a
    /// new id starts again without its taint, its counts and its session budgets.
    pub fn http<F, Opening>(&self, open_session: F) -> HttpService
    where
        F: Fn(Parts) -> Opening + Send + Sync + 'static,
        Opening: Future<Output = Result<Session, Refusal>> + Send + 'static,
    {
        HttpService {
            server: self.clone(),
            open_session: Arc::new(move |head| Box::pin(open_session(head))),
            sites: Arc::default(),
            limits: RequestLimits { in_all: 10_000, per_session: 64 },
            body_bytes: 4 << 20,
            open: Arc::default(),
        }
    }
}

impl HttpService {
    /// Answers under this `Host`, such as `mcp.example.com`: on any port, unless it names one.
    /// Default: only `localhost`, `127.0.0.1` and `[::1]`, against DNS rebinding.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.sites).hosts.push(host.into());
        self
    }

    /// Answers pages of this exact `Origin`, such as `https://app.example.com`. Default: a request
    /// that has an `Origin` is refused. It adds no CORS headers.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.sites).origins.push(origin.into());
        self
    }

    /// The largest body, up to 40 MiB. Default: 4 MiB.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes.min(MESSAGE_BYTES);
        self
    }

    /// How many requests and streams may be open at once. Default: 10,000.
    pub fn max_requests(mut self, count: usize) -> Self {
        self.limits.in_all = count;
        self
    }

    /// How many of those one session may have. Default: 64.
    pub fn max_requests_per_session(mut self, count: usize) -> Self {
        self.limits.per_session = count;
        self
    }

    async fn respond<B>(&self, request: Request<B>) -> Result<Response<ResponseBody>, Refusal>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let (head, body) = request.into_parts();
        self.sites.check(&head)?;
        if head.method != Method::POST && head.method != Method::GET {
            let why = "only POST and GET are served; a client cannot end its session";
            return Err(
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, why).header(ALLOW, "GET, POST")
            );
        }
        if self.server.gate.is_closing() {
            return Err(Refusal::unavailable());
        }
        let session = (self.open_session)(head.clone()).await?;
        self.server.check_own(&session).map_err(Refusal::host_fault)?;
        headers::check_media_types(&head)?;
        let id = headers::single(&head, headers::SESSION_ID)?;
        let id = id.map(|id| SessionId::read(id, &session)).transpose()?;
        if head.method == Method::GET {
            let why = "GET needs an Mcp-Session-Id; in 2026-07-28, POST subscriptions/listen";
            let refusal =
                || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, why).header(ALLOW, "POST");
            id.ok_or_else(refusal)?;
            return Ok(self.stream_changes(&session, self.open.enter(&session, self.limits)?));
        }
        let slot = self.open.enter(&session, self.limits);
        // A session at its limit can still answer its questions, and cancel its requests.
        let most = if slot.is_ok() { self.body_bytes } else { self.body_bytes.min(4096) };
        let body = match read_body(body, most).await {
            Ok(body) => body,
            Err(refusal) => return Err(slot.err().unwrap_or(refusal)),
        };
        let post = Post::read(&head, &body, id)?;
        if let Some(id) = post.session_id() {
            post.replies().for_each(|reply| self.open.pass_on(&session, id, reply));
        }
        if !post.needs_answer() {
            return Ok(body::accepted());
        }
        let slot = slot?;
        self.server.taint(&session).await?;
        exchange::run(&self.server, session, post, slot).await
    }

    /// The stream on which a handshake-era client is told that its list of tools has changed.
    fn stream_changes(&self, session: &Session, slot: Slot) -> Response<ResponseBody> {
        let (outbox, queued) = Outbox::channel();
        let server = self.server.clone();
        let mut changes = server.gate.changes.listen(session);
        tokio::spawn(async move {
            let _slot = slot;
            let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
            loop {
                tokio::select! {
                    () = changes.changed() => outbox.offer(&changed),
                    () = outbox.closed() => break,
                    () = server.gate.closing() => break,
                }
            }
        });
        body::events(None, queued)
    }
}

async fn read_body(body: impl Body<Error: Into<BoxError>>, most: usize) -> Result<Bytes, Refusal> {
    match timeout(BODY_TIME, Limited::new(body, most).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(why)) if why.is::<LengthLimitError>() => {
            let why = format!("too_large: a body is at most {most} bytes; nothing was run");
            Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why))
        }
        Ok(Err(_)) => Err(Refusal::bad_request("the body was cut off; nothing was run")),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move {
            Ok(service.respond(request).await.unwrap_or_else(Refusal::into_response))
        })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("HttpService");
        out.field("server", &self.server).field("sites", &self.sites).finish_non_exhaustive()
    }
}
