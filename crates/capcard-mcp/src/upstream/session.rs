//! One run of a server's process, or one session with a remote server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rmcp::model::{ErrorCode, ProtocolVersion, SubscriptionFilter};
use rmcp::service::RunningService;
use rmcp::transport::Transport;
use rmcp::{ClientLifecycleMode, Peer, RoleClient, ServiceError, serve_client_with_lifecycle};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::backoff::{Backoff, LONGEST_PAUSE};
use super::error::RequestError::{self, Lost, NotSent, Refused};
use super::filter::{NotificationFilter, ToolsOnly};
use super::probe::ProbedTransport;
use super::process::Process;
use super::transport::ProcessTransport;
use super::{Address, Protocol, Upstream};
use crate::log;

/// What a server gets for starting, beyond the time for one request.
const START_TIME: Duration = Duration::from_secs(10);
const CLOSE_TIME: Duration = Duration::from_millis(400);

type Client = RunningService<RoleClient, ToolsOnly>;

/// Each open request shares it, so that one which finds it ended cuts off no other's answer.
pub(super) struct ServerSession {
    pub(super) peer: Peer<RoleClient>,
    parts: Mutex<(Client, Option<Process>)>,
    has_ended: AtomicBool,
    /// Set when it answers a call, which shows that opening it again is worth while.
    pub(super) has_answered: AtomicBool,
}

impl ServerSession {
    pub(super) async fn open(
        upstream: &mut Upstream,
        changed: &Arc<Notify>,
    ) -> Result<Self, RequestError> {
        let limit = upstream.timeout.saturating_add(START_TIME);
        let attempts = async {
            match Self::attempt(&mut upstream.address, upstream.protocol, changed).await {
                // Some older servers end, or answer nonsense, unless `initialize` comes first.
                Err(ConnectError::Failed(_)) if upstream.protocol == Protocol::Auto => {
                    log::note("trying the server once more, with the `initialize` handshake");
                    Self::attempt(&mut upstream.address, Protocol::Handshake, changed).await
                }
                result => result,
            }
        };
        let session = timeout(limit, attempts).await.map_err(|_| RequestError::timed_out(limit))?;
        let session = session
            .map_err(|(ConnectError::Failed(error) | ConnectError::Impossible(error))| error)?;
        if session.needs_subscription() {
            tokio::spawn(stay_subscribed(session.peer.clone(), Arc::clone(changed)));
        }
        Ok(session)
    }

    async fn attempt(
        address: &mut Address,
        protocol: Protocol,
        changed: &Arc<Notify>,
    ) -> Result<Self, ConnectError> {
        match address {
            Address::Command(command) => {
                let (mut process, pipes) = Process::start(command).map_err(|why| {
                    let program = command.as_std().get_program().display();
                    ConnectError::Impossible(NotSent(format!("cannot start `{program}`: {why}")))
                })?;
                let transport = ProcessTransport::new(pipes);
                let client = async {
                    if protocol == Protocol::Auto {
                        handshake(ProbedTransport::open(transport).await?, protocol, changed).await
                    } else {
                        handshake(transport, protocol, changed).await
                    }
                };
                match client.await {
                    Ok(client) => Ok(Self::new(client, Some(process))),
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
                match handshake(transport, protocol, changed).await {
                    Ok(client) => Ok(Self::new(client, None)),
                    Err(error @ NotSent(_)) => Err(ConnectError::Impossible(error)),
                    Err(error) => Err(ConnectError::Failed(error)),
                }
            }
        }
    }

    fn new(client: Client, process: Option<Process>) -> Self {
        Self {
            peer: client.peer().clone(),
            parts: Mutex::new((client, process)),
            has_ended: AtomicBool::new(false),
            has_answered: AtomicBool::new(false),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.has_ended.load(Ordering::Relaxed) && !self.peer.is_transport_closed()
    }

    /// It gets no further request.
    pub(super) fn mark_ended(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }

    /// Ends the session, and the server's process group.
    pub(super) async fn close(&self) {
        let (client, process) = &mut *self.parts.lock().await;
        let _ = client.close_with_timeout(CLOSE_TIME).await;
        // It stays in place until it has ended, so that a caller who gives up leaves it to the next.
        if let Some(process) = process {
            process.end().await;
        }
        *process = None;
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.peer.peer_info().is_some_and(|it| !it.protocol_version.has_initialize())
    }

    /// A stateless server tells of changed tools only while a subscription is open.
    fn needs_subscription(&self) -> bool {
        let server = self.peer.peer_info();
        let tells = server.and_then(|it| it.capabilities.tools.as_ref()?.list_changed);
        self.is_stateless() && tells == Some(true)
    }
}

/// Opens the subscription again whenever it ends, for as long as the session lasts.
async fn stay_subscribed(peer: Peer<RoleClient>, changed: Arc<Notify>) {
    let (mut backoff, mut has_gap) = (Backoff::default(), false);
    while !peer.is_transport_closed() {
        let began = Instant::now();
        backoff.count_attempt();
        match peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await {
            Ok(mut subscription) => {
                // The tools may have changed while nobody was listening.
                if has_gap {
                    changed.notify_one();
                }
                while let Ok(Some(_)) = subscription.next().await {}
                if began.elapsed() > LONGEST_PAUSE {
                    backoff = Backoff::default();
                }
            }
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return;
            }
            Err(_) => {}
        }
        has_gap = true;
        sleep(backoff.remaining()).await;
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
    protocol: Protocol,
    changed: &Arc<Notify>,
) -> Result<Client, RequestError> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let mode = match protocol {
        Protocol::Auto => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
        Protocol::Handshake => ClientLifecycleMode::Initialize,
        Protocol::Stateless => ClientLifecycleMode::Discover { preferred_versions },
    };
    let transport = NotificationFilter::new(transport, Arc::clone(changed));
    Ok(serve_client_with_lifecycle(ToolsOnly, transport, mode).await?)
}
