//! A live connection to the server. Every request has a deadline, and none is ever sent twice.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, CustomNotification, GetExtensions,
    JsonObject, ListToolsRequest, PaginatedRequestParams, ProtocolVersion, RequestId, ServerResult,
    SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientLifecycleMode, Peer, RoleClient, serve_client_with_lifecycle};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::error::RequestError::{self, Lost, NotSent, Refused, SessionEnded};
use super::filter::{NotificationFilter, Progress, ToolsOnly};
use super::paths::ProtectedFiles;
use super::process::Process;
use super::transport::ProcessTransport;
use super::{Address, Protocol, Upstream};
use crate::runtime::Unanswered;
use crate::wire::MESSAGE_BYTES;
use crate::{Error, log};

/// How long rmcp waits for an answer to `server/discover` before it tries the handshake.
const PROBE_TIME: Duration = Duration::from_secs(10);
const CLOSE_TIME: Duration = Duration::from_millis(400);
const LIST_PAGES: usize = 10_000;

pub(crate) struct Connection {
    state: Mutex<ConnectionState>,
    timeout: Duration,
    is_http: bool,
    pub(super) secrets: Vec<String>,
    pub(super) protected: ProtectedFiles,
    tools_changed: Arc<Notify>,
}

struct ConnectionState {
    upstream: Upstream,
    session: Option<ServerSession>,
}

struct ServerSession {
    service: RunningService<RoleClient, ToolsOnly>,
    process: Option<Process>,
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
        let state = Mutex::new(ConnectionState { upstream, session: Some(session) });
        Ok(Self { state, timeout, is_http, secrets, protected, tools_changed })
    }

    /// Ends the session, and the server's process group.
    pub(crate) async fn close(&self) {
        let Ok(mut state) = timeout(CLOSE_TIME, self.state.lock()).await else { return };
        if let Some(ServerSession { mut service, process }) = state.session.take() {
            let _ = service.close_with_timeout(CLOSE_TIME).await;
            if let Some(process) = process {
                process.end().await;
            }
        }
    }

    /// Resolves when the server's tools may have changed since the last time it did.
    pub(crate) async fn tools_changed(&self) {
        self.tools_changed.notified().await;
    }

    /// Once `cancelled` resolves the server is told so, but its answer is still waited for: it is
    /// free to go on, and only the answer shows that it is done.
    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        progress: Option<Arc<Progress>>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Value, RequestError> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        if let Some(progress) = &progress {
            request.extensions_mut().insert(Arc::downgrade(progress));
        }
        let (mut cancelled, mut time_limit) = (pin!(cancelled), pin!(sleep(self.timeout)));
        let sent = tokio::select! {
            biased;
            () = &mut cancelled => return Err(NotSent("it was cancelled before it was sent".into())),
            () = &mut time_limit => return Err(NotSent("cannot connect to the server in time".into())),
            sent = self.send(request) => sent?,
        };
        let (peer, id) = (sent.peer.clone(), sent.id.clone());
        let answering = async {
            let mut answer = pin!(self.answer(sent));
            tokio::select! {
                biased;
                answer = &mut answer => return answer,
                () = cancelled => drop(progress),
            }
            if self.cancels_by_closing(&peer) {
                return Err(Lost("it was cancelled, which closes the stream of its answer".into()));
            }
            cancel_but_keep_listening(peer, &id);
            match answer.await {
                // Servers acknowledge a cancellation with an error, even while the work goes on.
                Err(Refused(_)) => {
                    Err(Lost("it was cancelled, and the server gave no result".into()))
                }
                answer => answer,
            }
        };
        tokio::select! {
            biased;
            answer = answering => answer.map_err(|error| error.redacted(&self.secrets)),
            () = time_limit => Err(timed_out(self.timeout)),
        }
    }

    /// Stateless HTTP has no message that cancels a request.
    fn cancels_by_closing(&self, peer: &Peer<RoleClient>) -> bool {
        self.is_http && peer.peer_info().is_some_and(|it| !it.protocol_version.has_initialize())
    }

    pub(crate) async fn list_tools(&self) -> Result<Vec<Value>, Error> {
        let tools = timeout(self.timeout, self.read_pages()).await;
        let tools = tools.unwrap_or_else(|_| Err(timed_out(self.timeout)));
        let tools = tools.map_err(|error| error.redacted(&self.secrets));
        tools.map_err(|error| Error::new(format!("cannot list the server's tools: {error}")))
    }

    pub(super) async fn instructions(&self) -> Option<String> {
        let server = self.state.lock().await.session.as_ref()?.service.peer_info()?;
        server.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    async fn read_pages(&self) -> Result<Vec<Value>, RequestError> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
        for _ in 0..LIST_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor.clone());
            let sent = self.send(ListToolsRequest::with_param(params).into()).await?;
            let mut page = self.answer(sent).await?;
            bytes += page.to_string().len();
            let Some(Value::Array(found)) = page.get_mut("tools") else {
                return Err(Lost("its answer has no list of `tools`".into()));
            };
            tools.append(found);
            // An empty cursor still means that there is another page.
            let next = page.get("nextCursor").and_then(Value::as_str).map(str::to_owned);
            if next.is_none() {
                return Ok(tools);
            }
            if next == cursor || bytes > MESSAGE_BYTES {
                break;
            }
            cursor = next;
        }
        Err(Lost("its pages do not end".into()))
    }

    async fn send(
        &self,
        request: ClientRequest,
    ) -> Result<RequestHandle<RoleClient>, RequestError> {
        let peer = self.peer().await?;
        let sent = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        sent.map_err(|_| not_running())
    }

    /// Dropping the future cancels the request at the server.
    async fn answer(&self, sent: RequestHandle<RoleClient>) -> Result<Value, RequestError> {
        let peer = sent.peer.clone();
        let mut unanswered = Unanswered::new(peer.clone(), sent.id.clone());
        let answer = sent.await_response().await;
        unanswered.forget();
        match answer.map_err(RequestError::from) {
            Ok(ServerResult::CustomResult(result)) => Ok(result.0),
            Ok(result) => Ok(serde_json::to_value(result).unwrap_or_default()),
            Err(SessionEnded) => {
                let mut state = self.state.lock().await;
                let ended = peer.peer_info();
                state.session.take_if(|session| {
                    ended.zip(session.service.peer_info()).is_some_and(|(a, b)| Arc::ptr_eq(&a, &b))
                });
                Err(SessionEnded)
            }
            Err(error) => Err(error),
        }
    }

    /// A remote server gets a new session once the old one is over. A process is not started
    /// again: it would have silently lost whatever state the model counts on.
    async fn peer(&self) -> Result<Peer<RoleClient>, RequestError> {
        let mut state = self.state.lock().await;
        if let Some(session) = state.session.as_ref().filter(|it| !it.service.is_transport_closed())
        {
            return Ok(session.service.peer().clone());
        }
        if matches!(state.upstream.address, Address::Command(_)) {
            return Err(not_running());
        }
        let session = ServerSession::open(&mut state.upstream, &self.tools_changed).await;
        let session = session.map_err(|_| NotSent("cannot connect to the server".into()))?;
        self.tools_changed.notify_one();
        Ok(state.session.insert(session).service.peer().clone())
    }
}

impl ServerSession {
    async fn open(upstream: &mut Upstream, changed: &Arc<Notify>) -> Result<Self, RequestError> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let mode = match upstream.protocol {
            Protocol::Auto => {
                ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }
            }
            Protocol::Handshake => ClientLifecycleMode::Initialize,
            Protocol::Stateless => ClientLifecycleMode::Discover { preferred_versions },
        };
        let limit = upstream.timeout.saturating_add(PROBE_TIME);
        let attempts = async {
            match Self::attempt(&mut upstream.address, mode, changed).await {
                // Some older servers end, or answer nonsense, unless `initialize` comes first.
                Err(ConnectError::Failed(_)) if upstream.protocol == Protocol::Auto => {
                    log::note("trying the server once more, with the `initialize` handshake");
                    let mode = ClientLifecycleMode::Initialize;
                    Self::attempt(&mut upstream.address, mode, changed).await
                }
                result => result,
            }
        };
        let session = timeout(limit, attempts).await.map_err(|_| timed_out(limit))?;
        let session = session
            .map_err(|(ConnectError::Failed(error) | ConnectError::Impossible(error))| error)?;
        session.subscribe();
        Ok(session)
    }

    async fn attempt(
        address: &mut Address,
        mode: ClientLifecycleMode,
        changed: &Arc<Notify>,
    ) -> Result<Self, ConnectError> {
        match address {
            Address::Command(command) => {
                let (process, pipes) = Process::start(command).map_err(|why| {
                    let program = command.as_std().get_program().display();
                    ConnectError::Impossible(NotSent(format!("cannot start `{program}`: {why}")))
                })?;
                match handshake(ProcessTransport::new(pipes), mode, changed).await {
                    Ok(service) => Ok(Self { service, process: Some(process) }),
                    Err(error) => Err(ConnectError::Failed(match process.end().await {
                        Some(status) if !status.success() && !matches!(error, Refused(_)) => {
                            Lost(format!("the server ended ({status})"))
                        }
                        _ => error,
                    })),
                }
            }
            #[cfg(feature = "http")]
            Address::Url(endpoint) => {
                let transport = endpoint.transport();
                let transport =
                    transport.map_err(|why| ConnectError::Impossible(NotSent(why.to_string())))?;
                match handshake(transport, mode, changed).await {
                    Ok(service) => Ok(Self { service, process: None }),
                    Err(error @ NotSent(_)) => Err(ConnectError::Impossible(error)),
                    Err(error) => Err(ConnectError::Failed(error)),
                }
            }
        }
    }

    /// A stateless server tells of changed tools only while a subscription is open.
    fn subscribe(&self) {
        let Some(server) = self.service.peer_info() else { return };
        let tells = server.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
        if server.protocol_version.has_initialize() || tells != Some(true) {
            return;
        }
        let peer = self.service.peer().clone();
        tokio::spawn(async move {
            let filter = SubscriptionFilter::builder().tools_list_changed().build();
            if let Ok(mut subscription) = peer.listen(filter).await {
                while let Ok(Some(_)) = subscription.next().await {}
            }
        });
    }
}

/// Why one way of connecting did not work.
enum ConnectError {
    Failed(RequestError),
    /// No other way of connecting would work either.
    Impossible(RequestError),
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
    changed: &Arc<Notify>,
) -> Result<RunningService<RoleClient, ToolsOnly>, RequestError> {
    let transport = NotificationFilter::new(transport, Arc::clone(changed));
    Ok(serve_client_with_lifecycle(ToolsOnly, transport, mode).await?)
}

/// rmcp forgets a request once it has sent its own type of cancellation, and would drop the answer.
fn cancel_but_keep_listening(peer: Peer<RoleClient>, id: &RequestId) {
    let params = Some(json!({"requestId": id}));
    let cancelled = CustomNotification::new("notifications/cancelled", params);
    tokio::spawn(async move { peer.send_notification(cancelled.into()).await });
}

fn timed_out(limit: Duration) -> RequestError {
    Lost(format!("the server did not answer within {limit:?}"))
}

fn not_running() -> RequestError {
    NotSent("the server is no longer running; restart this MCP connection".into())
}
