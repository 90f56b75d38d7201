//! What rmcp asks of a server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capcard::Session;
use capcard::internal::was_halted;
use capcard::wire::Provider;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorData, Implementation, ListToolsResult,
    PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use tokio::sync::watch;

use super::gate::Gate;
use super::request::{CallText, ToolRequest};
use super::transport::{ClientTransport, Input};
use crate::log;
use crate::wire::Outbox;

pub(super) struct RequestHandler {
    gate: Arc<Gate>,
    session: Session,
    /// A halted session lists no tools.
    is_halted: AtomicBool,
    client: Outbox,
    hung_up: watch::Receiver<bool>,
    keys: Option<CallKeys>,
}

/// Gives the idempotency key, if there is one, of the request with an id.
pub(super) type CallKeys = Box<dyn Fn(&RequestId) -> Option<String> + Send + Sync>;

impl RequestHandler {
    /// A handler for one client, and the transport that it is served on.
    pub(super) fn connect<I: Input>(
        gate: Arc<Gate>,
        session: Session,
        input: I,
        client: Outbox,
        keys: Option<CallKeys>,
    ) -> (Self, ClientTransport<I>) {
        let (hanging_up, hung_up) = watch::channel(false);
        let transport = ClientTransport::new(input, client.clone(), hanging_up);
        let is_halted = AtomicBool::new(was_halted(&session));
        (Self { gate, session, is_halted, client, hung_up, keys }, transport)
    }

    fn notice_halt(&self) {
        let is_halted = was_halted(&self.session);
        if self.is_halted.swap(is_halted, Ordering::Relaxed) != is_halted {
            self.gate.changes.announce_to(&self.session);
        }
    }
}

impl ServerHandler for RequestHandler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        let mut info = ServerConfig::new(tools);
        let card = self.gate.dispatcher.card();
        info.server_info = Implementation::new(card.name(), env!("CARGO_PKG_VERSION"));
        info.instructions = card.instructions().map(str::to_owned);
        info
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("unknown cursor: the list has one page", None));
        }
        let status = self.gate.narrowed(&self.session).await.status().await.map_err(|why| {
            log::warn(format_args!("cannot read the session: {why}"));
            ErrorData::internal_error("the tools cannot be listed just now", None)
        })?;
        Ok(ListToolsResult::with_all_items(status.tools().filter_map(definition).collect()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = context.extensions.get::<CallText>().map_or("", |text| &text.0);
        let key = self.keys.as_ref().and_then(|key_of| key_of(&context.id));
        let request =
            ToolRequest { params: &params, context: &context, text, session: &self.session, key };
        let response = self.gate.call(&request, &self.client).await;
        self.gate.notice_changes();
        self.notice_halt();
        response
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let (mut changes, mut hung_up) =
            (self.gate.changes.listen(&self.session), self.hung_up.clone());
        loop {
            tokio::select! {
                // The sink refuses it if the client did not ask for it.
                () = changes.changed() => drop(subscription.sink().notify_tool_list_changed().await),
                () = subscription.cancelled() => return Ok(()),
                () = self.gate.closing() => return Ok(()),
                _ = async { hung_up.wait_for(|&is_gone| is_gone).await.is_ok() } => return Ok(()),
            }
        }
    }
}

fn definition(tool: &capcard::Tool) -> Option<Tool> {
    let definition = tool.definition(Provider::Mcp).map_err(|why| why.to_string());
    let definition =
        definition.and_then(|it| serde_json::from_value(it).map_err(|why| why.to_string()));
    definition
        .inspect_err(|why| log::warn(format_args!("cannot list `{}`: {why}", tool.name())))
        .ok()
}
