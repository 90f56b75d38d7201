//! The side that a client talks to.

mod admit;
mod ask;
mod call;
mod gate;
mod handler;
mod question;
mod request;
mod response;
mod stdio;
mod transport;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capcard::internal::{random_id, store_dropped_calls};
use capcard::{CardLoader, CardWatcher, Dispatcher, Session, Trust};
use rmcp::service::ServerInitializeError;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

use self::ask::Elicitor;
use self::gate::Gate;
use self::handler::RequestHandler;
use self::transport::ClientTransport;
use crate::upstream::Connection;
use crate::wire::Outbox;
use crate::{Error, Upstream, log, runtime};

/// How long the last answers get to reach a client that has hung up.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// An MCP server whose tools are those of a dispatcher's card. It serves one client, in one session.
///
/// It cannot see the conversation, so the session is tracked, and starts tainted.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let card = capcard::Card::parse(r#"{"name": "clock", "tools": [{"name": "year"}]}"#)?;
/// let clock = capcard::Dispatcher::builder(card).handler("year", || Ok(2026)).build()?;
/// capcard_mcp::Server::new(clock).serve_stdio()?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Server {
    dispatcher: Dispatcher,
    upstream: Option<Upstream>,
    card_file: Option<PathBuf>,
    loader: CardLoader,
    session: SessionOptions,
    elicitor: Elicitor,
}

/// How the session starts.
#[derive(Default)]
struct SessionOptions {
    id: Option<String>,
    facts: Vec<Value>,
    loops: Vec<String>,
    skills: Vec<String>,
    is_clean: bool,
}

impl Server {
    /// Serves the tools of `dispatcher`, with its handlers.
    pub fn new(dispatcher: Dispatcher) -> Self {
        let (loader, session, elicitor) = Default::default();
        Self { dispatcher, upstream: None, card_file: None, loader, session, elicitor }
    }

    /// Runs every permitted call on another MCP server, in place of a handler. Build the dispatcher
    /// with [`build_without_handlers`](capcard::Builder::build_without_handlers).
    pub fn forward_to(mut self, upstream: Upstream) -> Self {
        self.upstream = Some(upstream);
        self
    }

    /// Reloads the card from this file whenever it, a base or a file of definitions changes. An
    /// edit that does not load keeps the old card.
    pub fn watch(mut self, card_file: impl Into<PathBuf>) -> Self {
        self.card_file = Some(card_file.into());
        self
    }

    /// How [`Self::watch`] loads the card. Give it the loader that imposed the card's bases: a
    /// reload that would lose one is refused.
    pub fn loader(mut self, loader: CardLoader) -> Self {
        self.loader = loader;
        self
    }

    /// Names the session, so that with a store its taint, counts and tickets outlive this process.
    /// Default: a new, random name.
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.session.id = Some(id.into());
        self
    }

    /// Supplies an object of facts to the session.
    pub fn facts(mut self, facts: Value) -> Self {
        self.session.facts.push(facts);
        self
    }

    /// Keeps the session to one of the card's `loops`.
    pub fn on_loop(mut self, name: impl Into<String>) -> Self {
        self.session.loops.push(name.into());
        self
    }

    /// Loads one of the card's `skills`.
    pub fn skill(mut self, name: impl Into<String>) -> Self {
        self.session.skills.push(name.into());
        self
    }

    /// Vouches that the model reads nothing untrusted except through these tools, so that the
    /// session starts untainted. A stored session keeps the taint that it has. Default: false.
    pub fn start_clean(mut self, is_clean: bool) -> Self {
        self.session.is_clean = is_clean;
        self
    }

    /// Whether the client's user may approve calls, by elicitation. Default: true.
    pub fn elicit(mut self, may_elicit: bool) -> Self {
        self.elicitor.may_elicit = may_elicit;
        self
    }

    /// Whether a call that the client cannot ask about waits as a ticket. Set it if someone can
    /// answer tickets, as with a shared store. Default: false, and such a call is refused.
    pub fn keep_tickets(mut self, keeps_tickets: bool) -> Self {
        self.elicitor.keeps_tickets = keeps_tickets;
        self
    }

    /// How long the client's user has to answer a question. Default: 10 minutes.
    pub fn ask_time(mut self, limit: Duration) -> Self {
        self.elicitor.limit = limit;
        self
    }

    /// Serves on standard input and output, until the client hangs up or the process gets SIGINT,
    /// SIGTERM or SIGHUP. Refusals and warnings go to standard error.
    ///
    /// It blocks the calling thread. Async handlers run on a single-threaded tokio runtime of its own.
    ///
    /// # Errors
    /// If the session cannot be opened, or the upstream server cannot be started or reached.
    pub fn serve_stdio(self) -> Result<(), Error> {
        let dispatcher = self.dispatcher.clone();
        let served = runtime::block_on(async move || {
            let mut stop = std::pin::pin!(
                stdio::stop_signal()
                    .map_err(|why| Error::new(format!("cannot catch signals: {why}")))?
            );
            let gate = tokio::select! {
                gate = self.start() => gate?,
                () = &mut stop => return Ok(()),
            };
            let served = tokio::select! {
                served = serve(&gate) => served,
                () = gate.keep_current() => Ok(()),
                () = stop => Ok(()),
            };
            gate.close().await;
            served
        });
        // The runtime has dropped the calls that were open. Their locks outlast this process only
        // once the store has been told.
        store_dropped_calls(&dispatcher);
        served
    }

    async fn start(self) -> Result<Arc<Gate>, Error> {
        let session = self.session.open(&self.dispatcher).await?;
        let upstream = match self.upstream {
            Some(upstream) => Some(Connection::open(upstream).await?),
            None => None,
        };
        // A card that came through a pipe has no file to watch.
        let files = self.card_file.filter(|path| path.is_file()).and_then(|path| {
            CardWatcher::with_loader(&self.dispatcher, path, self.loader)
                .inspect_err(|why| log::warn(format_args!("the card will not be reloaded: {why}")))
                .ok()
        });
        Ok(Arc::new(Gate::open(self.dispatcher, session, upstream, files, self.elicitor).await))
    }
}

impl SessionOptions {
    async fn open(self, dispatcher: &Dispatcher) -> Result<Session, Error> {
        let id = match self.id {
            Some(id) => id,
            None => format!("mcp-{}", random_id().map_err(|why| Error::new(why.to_string()))?),
        };
        let session = dispatcher.session(id, Trust::Tracked);
        let session = self.facts.into_iter().fold(session, |session, facts| session.facts(facts));
        let session = self.loops.iter().fold(session, |session, name| session.on_loop(name));
        let session = session.open().await?;
        for skill in &self.skills {
            session.load_skill(skill).await?;
        }
        if !self.is_clean {
            session.document("a conversation that an MCP server cannot see").await?;
        }
        Ok(session)
    }
}

async fn serve(gate: &Arc<Gate>) -> Result<(), Error> {
    let (input, output) = stdio::streams();
    let (outbox, writer) = Outbox::new(output);
    let (hanging_up, hung_up) = watch::channel(false);
    let transport = ClientTransport::new(input, outbox.clone(), hanging_up);
    let handler = RequestHandler { gate: Arc::clone(gate), client: outbox.clone(), hung_up };
    let served = match rmcp::serve_server(handler, transport).await {
        Ok(service) => {
            let announcing = gate.announce_changes(service.peer().clone());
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
    if timeout(FLUSH_TIME, writer).await.is_err() {
        log::warn("the client has stopped reading; its last answers are lost");
    }
    served
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Server");
        out.field("dispatcher", &self.dispatcher).field("upstream", &self.upstream);
        out.finish_non_exhaustive()
    }
}
