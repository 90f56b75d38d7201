//! Serves one client on a pair of byte streams, a message to a line.

use std::sync::Arc;
use std::time::Duration;

use capcard::Session;
use rmcp::service::ServerInitializeError;
use rmcp::{Peer, RoleServer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::changes::Listener;
use super::gate::Gate;
use super::handler::RequestHandler;
use crate::wire::{Lines, Outbox};
use crate::{Error, log};

/// How long the last answers get to reach a client that has hung up.
const FLUSH_TIME: Duration = Duration::from_secs(2);

pub(super) async fn serve(
    gate: &Arc<Gate>,
    session: Session,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<(), Error> {
    let (outbox, mut writer) = Outbox::new(output);
    let (handler, transport) = RequestHandler::connect(
        Arc::clone(gate),
        session.clone(),
        Lines::new(input),
        outbox.clone(),
        None,
    );
    let served = match rmcp::serve_server(handler, transport).await {
        Ok(service) => {
            let announcing = announce(gate.changes.listen(&session), service.peer().clone());
            tokio::select! {
                _ = service.waiting() => {}
                () = announcing => {}
            }
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(why) => Err(Error::new(format!("the client's handshake failed: {why}"))),
    };
    outbox.close();
    if timeout(FLUSH_TIME, &mut writer).await.is_err() {
        writer.abort();
        log::warn("the client has stopped reading; its last answers are lost");
    }
    served
}

/// Tells a handshake-era client of each change; a stateless one subscribes. It never returns.
async fn announce(mut changes: Listener, client: Peer<RoleServer>) {
    loop {
        changes.changed().await;
        if client.peer_info().is_some_and(|it| it.protocol_version.has_initialize()) {
            // It fails only once the client is gone.
            let _ = client.notify_tool_list_changed().await;
        }
    }
}
