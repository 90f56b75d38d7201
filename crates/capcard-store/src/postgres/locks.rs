//! Locks that outlast a restart of the server, but not their holder.
//!
//! An advisory lock alone ends with its connection, so a restart would free it while its handler
//! still runs. Here a lock is a row that names a *holder*, and a holder is one connection, which
//! shows that it lives by keeping an advisory lock on its own id. A process that loses that
//! connection makes another and moves its rows to it. A holder is dead once a contender has found
//! it absent for the whole grace period, on one unbroken connection of the contender's own.
//!
//! Through a pooler no session is the holder's own. There it keeps the advisory lock in an open
//! transaction on a second connection, and only while it has rows. It opens that transaction after
//! it has won a row, so that contenders cannot use up the pooler's connections between them.
//!
//! These rows are committed without waiting for the disk. The intent to run follows in the same
//! write-ahead log and does wait, and its transaction first checks that the rows are still there.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use capcard::store::{Lock, StoreError};
use futures_lite::future;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};

use super::connection::wait;
use super::error::PgError;
use super::lock_holder::{Holder, Holdings, Tokens, random_number};
use super::server::Server;
use crate::wait::Deadline;

/// How often a process that holds locks looks at its connection, and retries a lost one.
const WATCH: Duration = Duration::from_millis(50);

/// How often it sends something, to find a connection that is lost but not closed.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How long a release waits for another request to share its round trip.
const LINGER: Duration = Duration::from_millis(1);

/// How many requests share one round trip.
const BATCH: usize = 256;

type Answer = oneshot::Sender<Result<Option<HeldLock>, PgError>>;

enum Request {
    Take { held: HeldLock, answer: Answer },
    Free { name: i64, token: i64 },
    RemoveStale,
    Flush(std::sync::mpsc::Sender<()>),
}

/// The handle on the background thread, which runs until this and every lock are dropped.
pub(super) struct Locks {
    requests: mpsc::UnboundedSender<Request>,
    holdings: Holdings,
}

impl Locks {
    pub(super) fn start(
        server: Arc<Server>,
        grace: Duration,
    ) -> Result<(Self, Handle), StoreError> {
        let (requests, inbox) = mpsc::unbounded_channel();
        let holdings = Holdings::default();
        let service = LockService { server, grace, holdings: holdings.clone(), holder: None };
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("capcard-postgres".into());
        thread.spawn(move || runtime.block_on(service.serve(inbox)))?;
        Ok((Self { requests, holdings }, handle))
    }

    pub(super) fn try_lock(&self, name: i64, deadline: Deadline) -> Result<Option<Lock>, PgError> {
        if self.holdings.lock().contains_key(&name) {
            return Ok(None);
        }
        let (holdings, requests) = (self.holdings.clone(), self.requests.clone());
        let held = HeldLock { name, token: random_number()?, holdings, requests };
        let (answer, answered) = oneshot::channel();
        let _ = self.requests.send(Request::Take { held, answer });
        let held = wait(deadline, async { answered.await.unwrap_or(Err(PgError::TimedOut)) })?;
        Ok(held.map(Lock::new))
    }

    /// The names and the tokens of the locks that this process believes it holds.
    pub(super) fn held(&self) -> (Vec<i64>, Vec<i64>) {
        self.holdings.lock().iter().map(|(name, token)| (*name, *token)).unzip()
    }

    /// Has the rows of dead holders removed, in the background.
    pub(super) fn remove_stale(&self) {
        let _ = self.requests.send(Request::RemoveStale);
    }

    /// Lets the last releases reach the server, so that after a clean exit nobody waits for them.
    pub(super) fn flush(&self) {
        let (done, flushed) = std::sync::mpsc::channel();
        let _ = self.requests.send(Request::Flush(done));
        let _ = flushed.recv_timeout(HEARTBEAT);
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        self.flush();
    }
}

struct HeldLock {
    name: i64,
    token: i64,
    holdings: Holdings,
    requests: mpsc::UnboundedSender<Request>,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        let (name, token) = (self.name, self.token);
        let mut holdings = self.holdings.lock();
        if holdings.get(&name) == Some(&token) {
            holdings.remove(&name);
            let _ = self.requests.send(Request::Free { name, token });
        }
    }
}

struct LockService {
    server: Arc<Server>,
    grace: Duration,
    holdings: Holdings,
    /// A holder that is in doubt is kept until another has taken over its rows.
    holder: Option<Holder>,
}

impl LockService {
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        loop {
            let request = if self.holdings.lock().is_empty() && !self.is_in_doubt() {
                Ok(inbox.recv().await)
            } else {
                tokio::time::timeout(WATCH, inbox.recv()).await
            };
            match request {
                Ok(Some(first)) => self.answer(gather(first, &mut inbox).await).await,
                Ok(None) => return,
                Err(_) => self.watch().await,
            }
        }
    }

    fn is_in_doubt(&self) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.in_doubt)
    }

    async fn answer(&mut self, requests: Vec<Request>) {
        let (mut freed, mut takers, mut flushes) = (Tokens::new(), Vec::new(), Vec::new());
        let (mut wanted, mut removes_stale, grace) = (Tokens::new(), false, self.grace);
        for request in requests {
            match request {
                Request::Take { answer, .. } if answer.is_closed() => {}
                Request::Take { held, answer } => {
                    if wanted.contains_key(&held.name)
                        || self.holdings.lock().contains_key(&held.name)
                    {
                        let _ = answer.send(Ok(None));
                    } else {
                        wanted.insert(held.name, held.token);
                        takers.push((held, answer));
                    }
                }
                Request::Free { name, token } => drop(freed.insert(name, token)),
                Request::RemoveStale => removes_stale = true,
                Request::Flush(done) => flushes.push(done),
            }
        }
        if !freed.is_empty() || !wanted.is_empty() {
            let exchange =
                async |holder: &mut Holder| holder.free_and_take(freed, wanted, grace).await;
            let won = self.with_holder(exchange).await;
            for (held, answer) in takers {
                let is_won = won.as_ref().map(|won| won.contains(&held.name)).map_err(Clone::clone);
                if matches!(is_won, Ok(true)) {
                    self.holdings.lock().insert(held.name, held.token);
                }
                // If the caller has given up, this drops the lock and so frees it.
                let _ = answer.send(is_won.map(|is_won| is_won.then_some(held)));
            }
        }
        if removes_stale {
            let _ = self.with_holder(async |holder| holder.remove_stale(grace).await).await;
        }
        drop(flushes);
    }

    async fn watch(&mut self) {
        let is_healthy =
            |holder: &Holder| holder.is_usable() && holder.last_used.elapsed() < HEARTBEAT;
        if !self.holder.as_ref().is_some_and(is_healthy) {
            let _ = self.with_holder(async |holder| holder.beat().await).await;
        }
    }

    async fn with_holder<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Holder) -> Result<T, PgError>,
    ) -> Result<T, PgError> {
        let server = Arc::clone(&self.server);
        let attempt = async {
            // This comes first, since the work may need the server connection that it gives back.
            let holds_nothing = self.holdings.lock().is_empty();
            if holds_nothing && let Some(holder) = &mut self.holder {
                holder.end_presence().await;
            }
            if !self.holder.as_ref().is_some_and(Holder::is_usable) {
                let last = self.holder.as_ref().map(|holder| holder.id);
                self.holder = Some(Holder::attach(&self.server, &self.holdings, last).await?);
            }
            work(self.holder.as_mut().ok_or(PgError::TimedOut)?).await
        };
        let result = server.with_timeout(attempt).await;
        if let Some(holder) = &mut self.holder {
            (holder.in_doubt, holder.last_used) = (result.is_err(), Instant::now());
        }
        result
    }
}

/// The requests that share a round trip with `first`.
async fn gather(first: Request, inbox: &mut mpsc::UnboundedReceiver<Request>) -> Vec<Request> {
    let mut requests = vec![first];
    let mut lingering = pin!(tokio::time::sleep(LINGER));
    while requests.len() < BATCH {
        let next = match inbox.try_recv() {
            Ok(next) => Some(next),
            Err(_) if requests.iter().all(|it| matches!(it, Request::Free { .. })) => {
                let timeout = async {
                    lingering.as_mut().await;
                    None
                };
                future::or(inbox.recv(), timeout).await
            }
            Err(_) => None,
        };
        let Some(next) = next else { break };
        requests.push(next);
    }
    requests
}
