//! A live connection to the server. Every request has a deadline, and none is ever sent twice.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, GetExtensions, JsonObject,
    ListToolsRequest, PaginatedRequestParams, ProtocolVersion, ServerResult, SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientLifecycleMode, Peer, RoleClient, serve_client_with_lifecycle};
use serde_json::Value;
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use super::fault::Fault;
use super::paths::Private;
use super::process::Process;
use super::screen::{Progress, Screened, ToolsOnly};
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
    state: Mutex<State>,
    timeout: Duration,
    pub(super) secrets: Vec<String>,
    pub(super) private: Private,
    tools_changed: Arc<Notify>,
}

struct State {
    upstream: Upstream,
    link: Option<Link>,
}

struct Link {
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
        let link = Link::open(&mut upstream, &tools_changed).await.map_err(|fault| {
            Error::new(format!("no MCP connection: {}", fault.without(&secrets)))
        })?;
        let (timeout, private) = (upstream.timeout, std::mem::take(&mut upstream.private));
        let state = Mutex::new(State { upstream, link: Some(link) });
        Ok(Self { state, timeout, secrets, private, tools_changed })
    }

    /// Ends the session, and the server's process group.
    pub(crate) async fn close(&self) {
        let Ok(mut state) = timeout(CLOSE_TIME, self.state.lock()).await else { return };
        if let Some(Link { mut service, process }) = state.link.take() {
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

    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: JsonObject,
        progress: Option<Weak<Progress>>,
    ) -> Result<Value, Fault> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        if let Some(progress) = progress {
            request.extensions_mut().insert(progress);
        }
        self.in_time(self.request(request)).await
    }

    pub(crate) async fn list_tools(&self) -> Result<Vec<Value>, Error> {
        let tools = self.in_time(self.read_pages()).await;
        tools.map_err(|fault| Error::new(format!("cannot list the server's tools: {fault}")))
    }

    async fn read_pages(&self) -> Result<Vec<Value>, Fault> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
        for _ in 0..LIST_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor.clone());
            let mut page = self.request(ListToolsRequest::with_param(params).into()).await?;
            bytes += page.to_string().len();
            let Some(Value::Array(found)) = page.get_mut("tools") else {
                return Err(Fault::Lost("its answer has no list of `tools`".into()));
            };
            tools.append(found);
            // An empty cursor is a cursor.
            let next = page.get("nextCursor").and_then(Value::as_str).map(str::to_owned);
            if next.is_none() {
                return Ok(tools);
            }
            if next == cursor || bytes > MESSAGE_BYTES {
                break;
            }
            cursor = next;
        }
        Err(Fault::Lost("its pages do not end".into()))
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let result = timeout(self.timeout, work).await.unwrap_or_else(|_| Err(late(self.timeout)));
        result.map_err(|fault| fault.without(&self.secrets))
    }

    /// Dropping the future cancels the request at the server.
    async fn request(&self, request: ClientRequest) -> Result<Value, Fault> {
        let peer = self.peer().await?;
        let sent = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let sent = sent.map_err(|_| not_running())?;
        let mut unanswered = Unanswered::new(peer.clone(), sent.id.clone());
        let answer = sent.await_response().await;
        unanswered.forget();
        match answer.map_err(Fault::from) {
            Ok(ServerResult::CustomResult(result)) => Ok(result.0),
            Ok(result) => Ok(serde_json::to_value(result).unwrap_or_default()),
            Err(Fault::SessionEnded) => {
                let mut state = self.state.lock().await;
                let ended = peer.peer_info();
                state.link.take_if(|link| {
                    ended.zip(link.service.peer_info()).is_some_and(|(a, b)| Arc::ptr_eq(&a, &b))
                });
                Err(Fault::SessionEnded)
            }
            Err(fault) => Err(fault),
        }
    }

    /// A remote server gets a new session once the old one is over. A process is not started
    /// again: it would have silently lost whatever state the model counts on.
    async fn peer(&self) -> Result<Peer<RoleClient>, Fault> {
        let mut state = self.state.lock().await;
        if let Some(link) = state.link.as_ref().filter(|link| !link.service.is_transport_closed()) {
            return Ok(link.service.peer().clone());
        }
        if matches!(state.upstream.address, Address::Command(_)) {
            return Err(not_running());
        }
        let link = Link::open(&mut state.upstream, &self.tools_changed).await;
        let link = link.map_err(|_| Fault::NotSent("cannot connect to the server".into()))?;
        self.tools_changed.notify_one();
        Ok(state.link.insert(link).service.peer().clone())
    }
}

impl Link {
    async fn open(upstream: &mut Upstream, changed: &Arc<Notify>) -> Result<Self, Fault> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let opening = match upstream.protocol {
            Protocol::Auto => {
                ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }
            }
            Protocol::Handshake => ClientLifecycleMode::Initialize,
            Protocol::Stateless => ClientLifecycleMode::Discover { preferred_versions },
        };
        let limit = upstream.timeout.saturating_add(PROBE_TIME);
        let attempts = async {
            match Self::attempt(&mut upstream.address, opening, changed).await {
                // Some older servers end, or answer nonsense, unless `initialize` comes first.
                Err(Attempt::Failed(_)) if upstream.protocol == Protocol::Auto => {
                    log::note("trying the server once more, with the `initialize` handshake");
                    let opening = ClientLifecycleMode::Initialize;
                    Self::attempt(&mut upstream.address, opening, changed).await
                }
                result => result,
            }
        };
        let link = timeout(limit, attempts).await.map_err(|_| late(limit))?;
        let link = link.map_err(|(Attempt::Failed(fault) | Attempt::Impossible(fault))| fault)?;
        link.subscribe();
        Ok(link)
    }

    async fn attempt(
        address: &mut Address,
        opening: ClientLifecycleMode,
        changed: &Arc<Notify>,
    ) -> Result<Self, Attempt> {
        match address {
            Address::Command(command) => {
                let (process, pipes) = Process::start(command).map_err(|why| {
                    let program = command.as_std().get_program().display();
                    Attempt::Impossible(Fault::NotSent(format!("cannot start `{program}`: {why}")))
                })?;
                match greet(ProcessTransport::new(pipes), opening, changed).await {
                    Ok(service) => Ok(Self { service, process: Some(process) }),
                    Err(fault) => Err(Attempt::Failed(match process.end().await {
                        Some(status)
                            if !status.success() && !matches!(fault, Fault::Refused(_)) =>
                        {
                            Fault::Lost(format!("the server ended ({status})"))
                        }
                        _ => fault,
                    })),
                }
            }
            #[cfg(feature = "http")]
            Address::Url(endpoint) => {
                let transport = endpoint.transport();
                let transport = transport
                    .map_err(|why| Attempt::Impossible(Fault::NotSent(why.to_string())))?;
                match greet(transport, opening, changed).await {
                    Ok(service) => Ok(Self { service, process: None }),
                    Err(fault @ Fault::NotSent(_)) => Err(Attempt::Impossible(fault)),
                    Err(fault) => Err(Attempt::Failed(fault)),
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
enum Attempt {
    Failed(Fault),
    /// No other would either.
    Impossible(Fault),
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    opening: ClientLifecycleMode,
    changed: &Arc<Notify>,
) -> Result<RunningService<RoleClient, ToolsOnly>, Fault> {
    let transport = Screened::new(transport, Arc::clone(changed));
    Ok(serve_client_with_lifecycle(ToolsOnly, transport, opening).await?)
}

fn late(limit: Duration) -> Fault {
    Fault::Lost(format!("the server did not answer within {limit:?}"))
}

fn not_running() -> Fault {
    Fault::NotSent("the server is no longer running; restart this MCP connection".into())
}
