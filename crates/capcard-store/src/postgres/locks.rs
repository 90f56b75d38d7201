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

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use capcard::internal::random_bytes;
use capcard::store::{Lock, StoreError};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};

use super::connection::{BEGIN, COMMIT, Commits, Connection, column, wait};
use super::error::PgError;
use super::server::Server;
use crate::wait::Deadline;

/// How often a process that holds locks looks at its connection, and retries a lost one.
const WATCH: Duration = Duration::from_millis(50);

/// How often it sends something, to find a connection that is lost but not closed.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The name of each lock that this process holds, and the random token of that holding.
type Holdings = Arc<Mutex<HashMap<i64, i64>>>;

enum Request {
    Take { held: HeldLock, answer: oneshot::Sender<Result<Option<HeldLock>, PgError>> },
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
}

impl Drop for Locks {
    /// Lets the last releases reach the server, so that after a clean exit nobody waits for them.
    fn drop(&mut self) {
        let (done, flushed) = std::sync::mpsc::channel();
        let _ = self.requests.send(Request::Flush(done));
        let _ = flushed.recv_timeout(HEARTBEAT);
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

struct Holder {
    server: Arc<Server>,
    db: Connection,
    id: i64,
    /// Through a pooler, the connection whose open transaction keeps the advisory lock.
    presence: Option<Connection>,
    /// That connection while the holder has no rows.
    spare: Option<Connection>,
    /// A request failed, so its rows may differ from the holdings.
    in_doubt: bool,
    last_used: Instant,
    /// When each of the other holders was first found absent.
    absent: HashMap<i64, Instant>,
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
                Ok(Some(request)) => self.answer(request).await,
                Ok(None) => return,
                Err(_) => self.watch().await,
            }
        }
    }

    fn is_in_doubt(&self) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.in_doubt)
    }

    async fn answer(&mut self, request: Request) {
        let grace = self.grace;
        match request {
            Request::Take { answer, .. } if answer.is_closed() => {}
            Request::Take { held, answer } if self.holdings.lock().contains_key(&held.name) => {
                let _ = answer.send(Ok(None));
            }
            Request::Take { held, answer } => {
                let taken = self.with_holder(async |holder| holder.take(&held, grace).await).await;
                if matches!(taken, Ok(true)) {
                    self.holdings.lock().insert(held.name, held.token);
                }
                // If the caller has given up, this drops the lock and so frees it.
                let _ = answer.send(taken.map(|taken| taken.then_some(held)));
            }
            Request::Free { name, token } => {
                let sql = "DELETE FROM capcard_locks WHERE name = $1 AND token = $2";
                let free =
                    async |holder: &mut Holder| holder.db.query((sql, &[&name, &token])).await;
                let _ = self.with_holder(free).await;
            }
            Request::RemoveStale => {
                drop(self.with_holder(async |holder| holder.remove_stale(grace).await).await)
            }
            Request::Flush(done) => drop(done),
        }
    }

    async fn watch(&mut self) {
        let is_healthy =
            |holder: &Holder| holder.is_usable() && holder.last_used.elapsed() < HEARTBEAT;
        if !self.holder.as_ref().is_some_and(is_healthy) {
            let beat = async |holder: &mut Holder| {
                holder.presence.as_ref().unwrap_or(&holder.db).script("").await
            };
            let _ = self.with_holder(beat).await;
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
                self.holder = Some(self.attach().await?);
            }
            work(self.holder.as_mut().ok_or(PgError::TimedOut)?).await
        };
        let result = server.with_timeout(attempt).await;
        if let Some(holder) = &mut self.holder {
            (holder.in_doubt, holder.last_used) = (result.is_err(), Instant::now());
        }
        result
    }

    /// A new holder, with the rows that this process holds and no others.
    async fn attach(&self) -> Result<Holder, PgError> {
        let mut holder = Holder {
            server: Arc::clone(&self.server),
            db: Arc::clone(&self.server).connect(Commits::Unsynced).await?,
            id: random_number()?,
            presence: None,
            spare: None,
            in_doubt: false,
            last_used: Instant::now(),
            absent: HashMap::new(),
        };
        let tokens: Vec<i64> = self.holdings.lock().values().copied().collect();
        let (id, last) = (holder.id, self.holder.as_ref().map(|holder| holder.id));
        if !holder.db.is_pooled() {
            holder.db.query(("SELECT pg_advisory_lock($1)", &[&id])).await?;
        } else if !tokens.is_empty() {
            holder.begin_presence().await?;
        }
        let adopt = "UPDATE capcard_locks SET holder = $1 WHERE token = ANY ($2)";
        let forget = "DELETE FROM capcard_locks WHERE holder IN ($1::bigint, ~$1::bigint) AND token <> ALL ($2)";
        holder.db.pipeline(&[(adopt, &[&id, &tokens]), (forget, &[&last, &tokens])]).await?;
        Ok(holder)
    }
}

impl Holder {
    fn is_usable(&self) -> bool {
        let has_lost_presence = self.presence.as_ref().is_some_and(Connection::is_closed);
        !self.in_doubt && !self.db.is_closed() && !has_lost_presence
    }

    async fn begin_presence(&mut self) -> Result<(), PgError> {
        let mut db = match self.spare.take().filter(|spare| !spare.is_closed()) {
            Some(spare) => spare,
            None => Arc::clone(&self.server).connect(Commits::Unsynced).await?,
        };
        // A script leaves no snapshot open, so the transaction does not hold back vacuuming.
        db.query(BEGIN).await?;
        db.script(&format!(
            "SELECT pg_advisory_xact_lock('{}'::bigint);
             SELECT set_config(name, '0', true)
             FROM unnest(ARRAY['idle_in_transaction_session_timeout', 'transaction_timeout']) AS name
             WHERE current_setting(name, true) IS NOT NULL",
            self.id
        ))
        .await?;
        self.presence = Some(db);
        Ok(())
    }

    /// If the commit fails, closing the connection ends the transaction.
    async fn end_presence(&mut self) {
        if let Some(mut db) = self.presence.take()
            && db.query(COMMIT).await.is_ok()
        {
            self.spare = Some(db);
        }
    }

    async fn take(&mut self, held: &HeldLock, grace: Duration) -> Result<bool, PgError> {
        let insert =
            "INSERT INTO capcard_locks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1";
        let absent = "SELECT holder FROM capcard_locks
                      WHERE name = $1 AND pg_try_advisory_xact_lock_shared(holder)";
        let is_absent = self.db.is_pooled() && self.presence.is_none();
        // An id that contenders may have found absent must never be present later. So the row
        // names the complement of a new id until that id is present.
        if is_absent {
            self.id = random_number()?;
        }
        let id = if is_absent { !self.id } else { self.id };
        loop {
            if !self.db.query((insert, &[&held.name, &held.token, &id])).await?.is_empty() {
                if is_absent {
                    self.begin_presence().await?;
                    let adopt =
                        "UPDATE capcard_locks SET holder = $1 WHERE holder = $2 RETURNING 1";
                    if self.db.query((adopt, &[&self.id, &id])).await?.is_empty() {
                        return Err(PgError::unreachable(
                            "a lock was lost while the pooler was busy",
                        ));
                    }
                }
                return Ok(true);
            }
            let absent = self.db.query((absent, &[&held.name])).await?;
            if absent.is_empty() || !self.remove_if_dead(column(&absent, 0)?, grace).await? {
                return Ok(false);
            }
        }
    }

    /// Removes an absent holder's rows, if it has been absent for long enough.
    async fn remove_if_dead(&mut self, holder: i64, grace: Duration) -> Result<bool, PgError> {
        let since = self.absent.entry(holder).or_insert_with(Instant::now);
        if holder == self.id || since.elapsed() < grace {
            return Ok(false);
        }
        self.db.query(("DELETE FROM capcard_locks WHERE holder = $1", &[&holder])).await?;
        self.absent.remove(&holder);
        Ok(true)
    }

    async fn remove_stale(&mut self, grace: Duration) -> Result<(), PgError> {
        let sql = "SELECT DISTINCT holder FROM capcard_locks
                   WHERE holder <> $1 AND pg_try_advisory_xact_lock_shared(holder)";
        let rows = self.db.query((sql, &[&self.id])).await?;
        let absent = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<i64>, _>>()?;
        self.absent.retain(|holder, _| absent.contains(holder));
        for holder in absent {
            self.remove_if_dead(holder, grace).await?;
        }
        Ok(())
    }
}

fn random_number() -> Result<i64, StoreError> {
    random_bytes().map(i64::from_le_bytes)
}
