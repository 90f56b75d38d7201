//! A server for many clients, each in a session that the host opens.

use std::fmt;
use std::sync::Arc;

use capcard::internal::{is_session_of, was_tainted};
use capcard::{Session, SessionError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;

use super::UNSEEN;
use super::gate::Gate;
use super::streams;
use crate::Error;

/// A running MCP server for many clients, from [`Server::share`](crate::Server::share). Clones share it.
///
/// ```no_run
/// # async fn run(gate: capcard::Dispatcher, listener: tokio::net::TcpListener) -> Result<(), Box<dyn std::error::Error>> {
/// let server = capcard_mcp::Server::new(gate.clone()).share().await?;
/// loop {
///     let (stream, peer) = listener.accept().await?;
///     let session = gate.session(peer.ip().to_string(), capcard::Trust::Tracked).open().await?;
///     let (input, output) = stream.into_split();
///     tokio::spawn(server.serve(session, input, output));
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct SharedServer {
    pub(super) gate: Arc<Gate>,
    is_clean: bool,
    _keeping_current: Arc<TaskGuard>,
}

/// Ends a task when it is dropped.
struct TaskGuard(AbortHandle);

impl Drop for TaskGuard {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl SharedServer {
    pub(super) fn new(gate: Arc<Gate>, is_clean: bool) -> Self {
        let kept = Arc::clone(&gate);
        let task = tokio::spawn(async move { kept.keep_current().await });
        Self { gate, is_clean, _keeping_current: Arc::new(TaskGuard(task.abort_handle())) }
    }

    /// Serves one client in `session`, a JSON-RPC message to a line, until the client hangs up or
    /// the future is dropped. A write that has started runs to its end in either case.
    ///
    /// The session is tainted first, unless the host [vouched](crate::Server::start_clean) for it.
    ///
    /// # Errors
    /// If the session is another dispatcher's or cannot be tainted, or the handshake fails.
    pub fn serve<R, W>(
        &self,
        session: Session,
        input: R,
        output: W,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<R, W>
    where
        R: AsyncRead + Send + Unpin + 'static,
        W: AsyncWrite + Send + Unpin + 'static,
    {
        let server = self.clone();
        async move {
            server.check_own(&session)?;
            server.taint(&session).await?;
            streams::serve(&server.gate, session, input, output).await
        }
    }

    /// Ends subscriptions and open questions, refuses further HTTP requests, and stops the upstream
    /// server. Await [`Dispatcher::shutdown`](capcard::Dispatcher::shutdown) first, which does all
    /// but the last, and lets the writes end.
    pub async fn close(&self) {
        self.gate.close().await;
    }

    /// Another dispatcher's session would be decided by another card than the one that is served.
    pub(super) fn check_own(&self, session: &Session) -> Result<(), Error> {
        if is_session_of(&self.gate.dispatcher, session) {
            return Ok(());
        }
        Err(Error::new("the session was opened by another dispatcher than the server's"))
    }

    pub(super) async fn taint(&self, session: &Session) -> Result<(), SessionError> {
        if self.is_clean || was_tainted(session) {
            return Ok(());
        }
        match session.document(UNSEEN).await {
            // MCP calls state no source, so a stated session refuses every guarded tool.
            Err(SessionError::NotTracked) => Ok(()),
            other => other,
        }
    }
}

impl fmt::Debug for SharedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedServer")
            .field("dispatcher", &self.gate.dispatcher)
            .finish_non_exhaustive()
    }
}
