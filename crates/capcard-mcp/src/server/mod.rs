//! The side that a client talks to.

mod admit;
mod ask;
mod call;
mod changes;
mod elicitor;
mod gate;
mod handler;
#[cfg(feature = "http-server")]
pub(crate) mod http;
mod question;
mod request;
mod response;
mod shared;
mod stdio;
mod streams;
mod transport;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capcard::internal::{random_id, store_dropped_calls};
use capcard::{CardLoader, CardWatcher, Dispatcher, Session, Trust};
use serde_json::Value;

use self::elicitor::{AskOptions, Elicitor};
use self::gate::Gate;
pub use self::shared::SharedServer;
use crate::upstream::Connection;
use crate::{Error, Upstream, log, runtime};

/// What taints a session that the host does not vouch for.
const UNSEEN: &str = "a conversation that an MCP server cannot see";

/// An MCP server whose tools are those of a dispatcher's card. [`Self::serve_stdio`] serves one client, in
/// one session, and [`Self::share`] serves many.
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
    asking: AskOptions,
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
        let (loader, session, asking) = Default::default();
        Self { dispatcher, upstream: None, card_file: None, loader, session, asking }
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

    /// Whether the client's user may approve calls, by elicitation. Default: true, but false for
    /// a [shared](Self::share) server, whose users are seldom its operators.
    pub fn elicit(mut self, may_elicit: bool) -> Self {
        self.asking.may_elicit = Some(may_elicit);
        self
    }

    /// Whether a call that the client cannot ask about waits as a ticket. Set it if someone can
    /// answer tickets, as with a shared store. Default: false, and such a call is refused; but
    /// true for a [shared](Self::share) server.
    pub fn keep_tickets(mut self, keeps_tickets: bool) -> Self {
        self.asking.keeps_tickets = Some(keeps_tickets);
        self
    }

    /// How long the client's user has to answer a question. Default: 10 minutes.
    pub fn ask_time(mut self, limit: Duration) -> Self {
        self.asking.limit = Some(limit);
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
        runtime::keep_freed_memory();
        let dispatcher = self.dispatcher.clone();
        let served = runtime::block_on(async move || {
            let mut stop = std::pin::pin!(
                stdio::stop_signal()
                    .map_err(|why| Error::new(format!("cannot catch signals: {why}")))?
            );
            let starting = async {
                let session = self.session.open(&self.dispatcher).await?;
                Ok::<_, Error>((self.open_gate(false).await?, session))
            };
            let (gate, session) = tokio::select! {
                started = starting => started?,
                () = &mut stop => return Ok(()),
            };
            let (input, output) = stdio::streams();
            let served = tokio::select! {
                served = streams::serve(&gate, session, input, output) => served,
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

    /// Starts a server for many clients, on the caller's tokio runtime. The host opens each client's
    /// session. Refusals and warnings go to `tracing`.
    ///
    /// # Errors
    /// If the upstream server cannot be started or reached, or this was given a session's id,
    /// facts, loop or skill.
    pub async fn share(self) -> Result<SharedServer, Error> {
        let SessionOptions { id, facts, loops, skills, is_clean } = &self.session;
        if id.is_some() || !facts.is_empty() || !loops.is_empty() || !skills.is_empty() {
            return Err(Error::new(
                "a shared server has no session of its own: give the id, facts, loop and skills \
                 to each client's session",
            ));
        }
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::new("a shared server must be started on a tokio runtime"));
        }
        log::use_tracing();
        let is_clean = *is_clean;
        Ok(SharedServer::new(self.open_gate(true).await?, is_clean))
    }

    async fn open_gate(self, is_shared: bool) -> Result<Arc<Gate>, Error> {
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
        let elicitor = Elicitor::new(&self.asking, is_shared);
        Ok(Arc::new(Gate::open(self.dispatcher, upstream, files, elicitor, is_shared).await))
    }
}

impl SessionOptions {
    async fn open(&self, dispatcher: &Dispatcher) -> Result<Session, Error> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => format!("mcp-{}", random_id().map_err(|why| Error::new(why.to_string()))?),
        };
        let session = dispatcher.session(id, Trust::Tracked);
        let session =
            self.facts.iter().cloned().fold(session, |session, facts| session.facts(facts));
        let session = self.loops.iter().fold(session, |session, name| session.on_loop(name));
        let session = session.open().await?;
        for skill in &self.skills {
            session.load_skill(skill).await?;
        }
        if !self.is_clean {
            session.document(UNSEEN).await?;
        }
        Ok(session)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Server");
        out.field("dispatcher", &self.dispatcher).field("upstream", &self.upstream);
        out.finish_non_exhaustive()
    }
}
