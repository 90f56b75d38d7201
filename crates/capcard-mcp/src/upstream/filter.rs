//! What a server may say unasked: progress on a call, and that its tools changed. Its other
//! notifications end here, and its requests are refused.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use rmcp::RoleClient;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientJsonRpcMessage, ClientResult, ErrorCode, ErrorData,
    GetExtensions, GetMeta, Implementation, JsonRpcMessage, ProgressToken, ProtocolVersion,
    ServerJsonRpcMessage, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext, Service};
use rmcp::transport::Transport;
use serde_json::json;
use tokio::sync::Notify;

use crate::wire::Outbox;

/// Where the progress of one call goes. A request carries a weak reference in its extensions, so
/// that nothing is passed on once the call is answered or cancelled.
#[derive(Debug)]
pub(crate) struct Progress {
    pub(crate) token: ProgressToken,
    pub(crate) client: Outbox,
}

impl Progress {
    /// Passes on only the numbers: a progress message is text that no `result` schema has seen.
    fn report(&self, progress: f64, total: Option<f64>) {
        let mut params = serde_json::Map::new();
        params.insert("progressToken".into(), json!(self.token));
        params.insert("progress".into(), progress.into());
        if let Some(total) = total {
            params.insert("total".into(), total.into());
        }
        self.client.offer(
            &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
        );
    }
}

/// Progress is passed on from the transport, not a handler, so that it stays in order and ahead
/// of the result.
pub(super) struct NotificationFilter<T> {
    transport: T,
    calls: HashMap<ProgressToken, Weak<Progress>>,
    tools_changed: Arc<Notify>,
}

impl<T> NotificationFilter<T> {
    pub(super) fn new(transport: T, tools_changed: Arc<Notify>) -> Self {
        Self { transport, calls: HashMap::new(), tools_changed }
    }

    fn lets_through(&self, notification: &ServerNotification) -> bool {
        match notification {
            // These open and end a subscription.
            ServerNotification::SubscriptionsAcknowledgedNotification(_)
            | ServerNotification::CancelledNotification(_) => return true,
            ServerNotification::ToolListChangedNotification(_) => self.tools_changed.notify_one(),
            ServerNotification::ProgressNotification(notification) => {
                let params = &notification.params;
                if let Some(call) = self.calls.get(&params.progress_token).and_then(Weak::upgrade) {
                    call.report(params.progress, params.total);
                }
            }
            _ => {}
        }
        false
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for NotificationFilter<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(message) = &message
            && let Some(progress) = message.request.extensions().get::<Weak<Progress>>()
            && let Some(token) = message.request.get_meta().get_progress_token()
        {
            if self.calls.len() == self.calls.capacity() {
                self.calls.retain(|_, call| call.strong_count() > 0);
            }
            self.calls.insert(token, progress.clone());
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.transport.receive().await? {
                JsonRpcMessage::Notification(message)
                    if !self.lets_through(&message.notification) => {}
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

/// A client with no capabilities.
#[derive(Debug)]
pub(super) struct ToolsOnly;

impl Service<RoleClient> for ToolsOnly {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => {
                let why = "capcard passes no request on to the client";
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None))
            }
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capcard = Implementation::new("capcard", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), capcard)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
