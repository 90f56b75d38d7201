//! Finds out which era a process speaks, without a long wait for one that ignores the question.
//!
//! Silence may mean an older server, or any server that is still starting. So after a moment
//! `initialize` is sent as well, and the answers decide. rmcp's handshake is then given those
//! answers in place of asking again.

use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ClientResult, DiscoverRequest, DiscoverRequestParams,
    ErrorCode, ErrorData, InitializeRequest, JsonRpcMessage, ProtocolVersion, RequestId,
    RequestMetaObject, ServerJsonRpcMessage, ServerRequest, ServerResult,
};
use rmcp::service::Service;
use rmcp::transport::Transport;
use tokio::time::timeout;

use super::error::RequestError;
use super::filter::ToolsOnly;
use super::transport::ProcessTransport;

/// How long `server/discover` is the only question.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long a server that has answered one question gets for the other.
const SECOND_ANSWER_TIME: Duration = Duration::from_secs(3);
/// These are far from rmcp's own ids, which count from zero.
const DISCOVER: i64 = 1_000_000_001;
const INITIALIZE: i64 = 1_000_000_002;

type Answer = Result<ServerResult, ErrorData>;

pub(super) struct ProbedTransport {
    transport: ProcessTransport,
    discover: Option<Answer>,
    initialize: Option<Answer>,
    replayed: Option<ServerJsonRpcMessage>,
}

impl ProbedTransport {
    pub(super) async fn open(transport: ProcessTransport) -> Result<Self, RequestError> {
        let mut probe = Self { transport, discover: None, initialize: None, replayed: None };
        let client = ToolsOnly.get_info();
        let mut discover = DiscoverRequest::new(DiscoverRequestParams {});
        discover.extensions.insert(RequestMetaObject::with_client_context(
            ProtocolVersion::V_2026_07_28,
            client.client_info.clone(),
            client.capabilities.clone(),
        ));
        probe.ask(ClientRequest::DiscoverRequest(discover), DISCOVER).await?;
        if let Ok(read) = timeout(HEAD_START, probe.read_answer()).await {
            return read.map(|()| probe);
        }
        let initialize = ClientRequest::InitializeRequest(InitializeRequest::new(client));
        probe.ask(initialize, INITIALIZE).await?;
        probe.read_answer().await?;
        match (&probe.discover, &probe.initialize) {
            (_, Some(Ok(_))) => {}
            (Some(Err(_)), _) => probe.read_answer().await?,
            _ => timeout(SECOND_ANSWER_TIME, probe.read_answer()).await.unwrap_or(Ok(()))?,
        }
        // A server of both eras that has accepted the handshake may now hold this side to it.
        if probe.discover.is_none() || matches!(probe.initialize, Some(Ok(_))) {
            probe.discover = Some(Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "", None)));
        }
        Ok(probe)
    }

    async fn ask(&mut self, request: ClientRequest, id: i64) -> Result<(), RequestError> {
        self.write(JsonRpcMessage::request(request, RequestId::Number(id))).await
    }

    async fn write(&mut self, message: ClientJsonRpcMessage) -> Result<(), RequestError> {
        self.transport.send(message).await.map_err(|_| RequestError::closed())
    }

    async fn read_answer(&mut self) -> Result<(), RequestError> {
        loop {
            let (id, answer) =
                match self.transport.receive().await.ok_or_else(RequestError::closed)? {
                    JsonRpcMessage::Response(response) => (Some(response.id), Ok(response.result)),
                    JsonRpcMessage::Error(error) => (error.id, Err(error.error)),
                    JsonRpcMessage::Request(message) => {
                        if let ServerRequest::PingRequest(_) = message.request {
                            let pong =
                                JsonRpcMessage::response(ClientResult::empty(()), message.id);
                            self.write(pong).await?;
                        }
                        continue;
                    }
                    JsonRpcMessage::Notification(_) => continue,
                };
            // An error that has no id of ours answers the oldest open question.
            let slot = match id.and_then(|id| id.to_string().parse().ok()) {
                Some(DISCOVER) => &mut self.discover,
                Some(INITIALIZE) => &mut self.initialize,
                _ if answer.is_ok() => continue,
                _ if self.discover.is_none() => &mut self.discover,
                _ => &mut self.initialize,
            };
            *slot = Some(answer);
            return Ok(());
        }
    }

    fn replay(&mut self, message: &ClientJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let JsonRpcMessage::Request(message) = message else { return None };
        let answer = match message.request {
            ClientRequest::DiscoverRequest(_) => self.discover.take()?,
            ClientRequest::InitializeRequest(_) => self.initialize.take()?,
            _ => return None,
        };
        Some(match answer {
            Ok(result) => JsonRpcMessage::response(result, message.id.clone()),
            Err(error) => JsonRpcMessage::error(error, Some(message.id.clone())),
        })
    }
}

impl Transport<RoleClient> for ProbedTransport {
    type Error = std::io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        let sending = match self.replay(&message) {
            Some(answer) => {
                self.replayed = Some(answer);
                None
            }
            None => Some(self.transport.send(message)),
        };
        async move {
            match sending {
                Some(sending) => sending.await,
                None => Ok(()),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match self.replayed.take() {
            Some(answer) => Some(answer),
            None => self.transport.receive().await,
        }
    }

    async fn close(&mut self) -> std::io::Result<()> {
        self.transport.close().await
    }
}
