//! A connection to the server, which is opened again when it ends. Every request has a deadline,
//! and none is ever sent twice.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, CustomNotification, GetExtensions,
    JsonObject, ListToolsRequest, PaginatedRequestParams, RequestId,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::decode::text_of;
use super::error::RequestError::{self, Lost, NotSent, Refused, Rejected, Unreadable};
use super::filter::Progress;
use super::listing::Pages;
use super::paths::ProtectedFiles;
use super::session::ServerSession;
use super::{Address, Upstream};
use crate::runtime::Unanswered;
use crate::{Error, log};

/// A call waits this long for the next attempt to connect. If that is further off, it fails.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    /// The latest session, which may have ended.
    session: Mutex<Arc<ServerSession>>,
    /// Held while a session is opened.
    opener: tokio::sync::Mutex<Opener>,
    /// The server's tools, if it has listed them.
    offered: Mutex<Option<Arc<[Value]>>>,
    timeout: Duration,
    is_http: bool,
    pub(super) secrets: Vec<String>,
    pub(super) protected: ProtectedFiles,
    tools_changed: Arc<Notify>,
}

struct Opener {
    upstream: Upstream,
    backoff: Backoff,
}

impl Connection {
    pub(crate) async fn open(mut upstream: Upstream) -> Result<Self, Error> {
        let tools_changed = Arc::<Notify>::default();
        let secrets = match &upstream.address {
            Address::Command(_) => Vec::new(),
            #[cfg(feature = "http")]
            Address::Url(endpoint) => endpoint.secrets(),
        };
        let session = ServerSession::open(&mut upstream, &tools_changed).await;
        let session = session
            .map_err(|why| Error::new(format!("no MCP connection: {}", why.redacted(&secrets))))?;
        let (timeout, protected) = (upstream.timeout, std::mem::take(&mut upstream.protected));
        let is_http = !matches!(upstream.address, Address::Command(_));
        Ok(Self {
            session: Mutex::new(Arc::new(session)),
            opener: Opener { upstream, backoff: Backoff::default() }.into(),
            offered: Mutex::default(),
            timeout,
            is_http,
            secrets,
            protected,
            tools_changed,
        })
    }

    /// Ends the session, and the server's process group.
    pub(crate) async fn close(&self) {
        self.latest().close().await;
    }

    /// Resolves when the server's tools may have changed since the last time it did.
    pub(crate) async fn tools_changed(&self) {
        self.tools_changed.notified().await;
    }

    /// The server's tools as it last listed them.
    pub(crate) fn offered(&self) -> Option<Arc<[Value]>> {
        self.offered.lock().clone()
    }

    pub(super) fn instructions(&self) -> Option<String> {
        self.latest().peer.peer_info()?.instructions.clone().filter(|it| !it.trim().is_empty())
    }

    /// Whether a request could be sent without opening a new session.
    pub(crate) fn is_open(&self) -> bool {
        self.latest().is_open()
    }

    /// Opens a new session if the last has ended. An error is in this side's words.
    pub(crate) async fn reopen(&self) -> Result<(), String> {
        let session = timeout(self.timeout, self.session()).await;
        session.unwrap_or_else(|_| Err(too_slow())).map(drop).map_err(|why| why.to_string())
    }

    /// Fails if a call of `tool` would not get to the server now.
    pub(super) async fn check_reachable(&self, tool: &str) -> Result<(), RequestError> {
        let checking = async {
            // Only a request shows whether a remote server is still there.
            if self.is_http {
                let session = self.session().await?;
                match self.read_pages(&session).await {
                    Ok(_) | Err(Refused(_)) => {}
                    Err(_) if !session.is_open() => {}
                    Err(error) => return Err(error),
                }
            }
            self.session_with(tool).await.map(drop)
        };
        let checked = timeout(self.timeout, checking).await.unwrap_or_else(|_| Err(too_slow()));
        checked.map_err(|error| error.redacted(&self.secrets))
    }

    /// Returns the result as JSON text.
    ///
    /// Once `cancelled` resolves the server is told so, but its answer is still waited for: it is
    /// free to go on, and only the answer shows that it is done.
    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        progress: Option<Arc<Progress>>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<String, RequestError> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        if let Some(progress) = &progress {
            request.extensions_mut().insert(Arc::downgrade(progress));
        }
        let (mut cancelled, mut time_limit) = (pin!(cancelled), pin!(sleep(self.timeout)));
        let sending = async {
            let session = self.session_with(tool).await?;
            let sent = send(&session, request).await?;
            Ok::<_, RequestError>((session, sent))
        };
        let (session, sent) = tokio::select! {
            biased;
            () = &mut cancelled => return Err(NotSent("it was cancelled before it was sent".into())),
            () = &mut time_limit => return Err(too_slow()),
            sent = sending => sent?,
        };
        let id = sent.id.clone();
        let answering = async {
            let mut answer = pin!(self.answer(&session, sent));
            tokio::select! {
                biased;
                answer = &mut answer => return answer,
                () = cancelled => drop(progress),
            }
            // Stateless HTTP has no message that cancels a request.
            if self.is_http && session.is_stateless() {
                return Err(Lost("it was cancelled, which closes the stream of its answer".into()));
            }
            cancel_but_keep_listening(session.peer.clone(), &id);
            match answer.await {
                // Servers acknowledge a cancellation with an error, even while the work goes on.
                Err(Refused(_)) => {
                    Err(Lost("it was cancelled, and the server gave no result".into()))
                }
                answer => answer,
            }
        };
        let answer = tokio::select! {
            biased;
            answer = answering => answer,
            () = time_limit => Err(RequestError::timed_out(self.timeout)),
        };
        if let Ok(_) | Err(Refused(_)) = answer {
            session.has_answered.store(true, Ordering::Relaxed);
        }
        answer.map_err(|error| error.redacted(&self.secrets))
    }

    /// Asks the server for its tools, and keeps them as [`Self::offered`].
    pub(crate) async fn list_tools(&self) -> Result<Arc<[Value]>, Error> {
        let listing = async { self.read_pages(&*self.session().await?).await };
        let tools = timeout(self.timeout, listing).await;
        let tools = tools.unwrap_or_else(|_| Err(RequestError::timed_out(self.timeout)));
        tools.map_err(|error| self.cannot_list(error))
    }

    fn cannot_list(&self, error: RequestError) -> Error {
        Error::new(format!("cannot list the server's tools: {}", error.redacted(&self.secrets)))
    }

    async fn read_pages(&self, session: &ServerSession) -> Result<Arc<[Value]>, RequestError> {
        let (mut pages, mut cursor) = (Pages::default(), None);
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor.clone());
            let sent = send(session, ListToolsRequest::with_param(params).into()).await?;
            cursor = match self.answer(session, sent).await {
                // An empty cursor means another page, but some servers write it for the last.
                Err(Refused(_)) if cursor.as_deref() == Some("") => None,
                page => pages.add(&page?)?,
            };
            if cursor.is_none() {
                return Ok(Arc::clone(self.offered.lock().insert(pages.into_tools().into())));
            }
        }
    }

    /// Dropping the future cancels the request at the server.
    async fn answer(
        &self,
        session: &ServerSession,
        sent: RequestHandle<RoleClient>,
    ) -> Result<String, RequestError> {
        let mut unanswered = Unanswered::new(sent.peer.clone(), sent.id.clone());
        let answer = sent.await_response().await;
        unanswered.forget();
        let error = match answer {
            Ok(result) => return Ok(text_of(result)),
            Err(ServiceError::TransportClosed) if !self.is_http => {
                // Once its whole group has ended it is no longer at work, so a lock can be freed.
                session.mark_ended();
                session.close().await;
                return Err(Unreadable("the server ended before it answered"));
            }
            Err(error) => RequestError::from(error),
        };
        // A process that cannot be written to is of no more use.
        let is_unwritable = !self.is_http && matches!(error, NotSent(_));
        if is_unwritable || matches!(&error, Rejected(it) if it.ends_session) {
            session.mark_ended();
        }
        Err(error)
    }

    fn latest(&self) -> Arc<ServerSession> {
        Arc::clone(&self.session.lock())
    }

    async fn session_with(&self, tool: &str) -> Result<Arc<ServerSession>, RequestError> {
        let session = self.session().await?;
        let is_named = |offered: &Value| offered.get("name").is_some_and(|name| name == tool);
        if self.offered().is_some_and(|tools| !tools.iter().any(is_named)) {
            return Err(NotSent("the server no longer has this tool".into()));
        }
        Ok(session)
    }

    /// The open session, or else a new one, which has listed its tools.
    async fn session(&self) -> Result<Arc<ServerSession>, RequestError> {
        let open = || Some(self.latest()).filter(|session| session.is_open());
        if let Some(session) = open() {
            return Ok(session);
        }
        let Opener { upstream, backoff } = &mut *self.opener.lock().await;
        if let Some(session) = open() {
            return Ok(session);
        }
        let ended = self.latest();
        if ended.has_answered.swap(false, Ordering::Relaxed) {
            *backoff = Backoff::default();
        }
        let pause = backoff.remaining();
        if pause > SHORT_PAUSE {
            let seconds = pause.as_secs() + 1;
            return Err(NotSent(format!("the server keeps failing; try again in {seconds} s")));
        }
        sleep(pause).await;
        if self.is_http {
            log::note("opening a new session with the server");
        } else {
            // What is left of the old process may hold a port or a file that the new one needs.
            ended.close().await;
            log::note("starting the server again");
        }
        backoff.count_attempt();
        let session = ServerSession::open(upstream, &self.tools_changed).await;
        backoff.restart_pause();
        let session = Arc::new(session.map_err(|why| {
            // The reason may be in the server's words, which no `result` schema has seen.
            log::warn(format_args!("no MCP connection: {}", why.redacted(&self.secrets)));
            not_running()
        })?);
        // A server that never lists its tools must leave the call some of its time.
        let limit = self.timeout / 2;
        let listed = timeout(limit, self.read_pages(&session)).await;
        if let Err(error) = listed.unwrap_or_else(|_| Err(RequestError::timed_out(limit))) {
            log::warn(self.cannot_list(error));
        }
        *self.session.lock() = Arc::clone(&session);
        Ok(session)
    }
}

async fn send(
    session: &ServerSession,
    request: ClientRequest,
) -> Result<RequestHandle<RoleClient>, RequestError> {
    if !session.is_open() {
        return Err(not_running());
    }
    let sent = session.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
    sent.await.map_err(|_| not_running())
}

/// rmcp forgets a request once it has sent its own type of cancellation, and would drop the answer.
fn cancel_but_keep_listening(peer: Peer<RoleClient>, id: &RequestId) {
    let params = Some(json!({"requestId": id}));
    let cancelled = CustomNotification::new("notifications/cancelled", params);
    tokio::spawn(async move { peer.send_notification(cancelled.into()).await });
}

fn too_slow() -> RequestError {
    NotSent("cannot connect to the server in time".into())
}

fn not_running() -> RequestError {
    NotSent("the server is not running, or cannot be reached; try again later".into())
}
