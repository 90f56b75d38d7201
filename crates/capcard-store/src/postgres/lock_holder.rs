//! The connection that holds a process's [locks](super::locks), and its statements.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use capcard::internal::random_bytes;
use capcard::store::StoreError;
use parking_lot::Mutex;
use tokio_postgres::Row;

use super::connection::{BEGIN, COMMIT, Commits, Connection, Parameter, Query};
use super::error::PgError;
use super::server::Server;

/// The name of each lock that this process holds, and the random token of that holding.
pub(super) type Holdings = Arc<Mutex<HashMap<i64, i64>>>;

/// Tokens by the names of their locks. They are sorted, so that no two inserts wait for each other.
pub(super) type Tokens = BTreeMap<i64, i64>;

pub(super) struct Holder {
    server: Arc<Server>,
    db: Connection,
    pub(super) id: i64,
    /// Through a pooler, the connection whose open transaction keeps the advisory lock.
    presence: Option<Connection>,
    /// That connection while the holder has no rows.
    spare: Option<Connection>,
    /// A request failed, so its rows may differ from the holdings.
    pub(super) in_doubt: bool,
    pub(super) last_used: Instant,
    /// When each of the other holders was first found absent.
    absent: HashMap<i64, Instant>,
}

impl Holder {
    /// A new holder, with the rows that this process holds and no others of the `last` one.
    pub(super) async fn attach(
        server: &Arc<Server>,
        holdings: &Holdings,
        last: Option<i64>,
    ) -> Result<Self, PgError> {
        let mut holder = Self {
            server: Arc::clone(server),
            db: Arc::clone(server).connect(Commits::Unsynced).await?,
            id: random_number()?,
            presence: None,
            spare: None,
            in_doubt: false,
            last_used: Instant::now(),
            absent: HashMap::new(),
        };
        let tokens: Vec<i64> = holdings.lock().values().copied().collect();
        let id = holder.id;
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

    pub(super) async fn beat(&self) -> Result<(), PgError> {
        self.presence.as_ref().unwrap_or(&self.db).script("").await
    }

    pub(super) fn is_usable(&self) -> bool {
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
    pub(super) async fn end_presence(&mut self) {
        if let Some(mut db) = self.presence.take()
            && db.query(COMMIT).await.is_ok()
        {
            self.spare = Some(db);
        }
    }

    /// Returns the names of the locks that it won.
    pub(super) async fn free_and_take(
        &mut self,
        freed: Tokens,
        mut wanted: Tokens,
        grace: Duration,
    ) -> Result<Vec<i64>, PgError> {
        let delete = "DELETE FROM capcard_locks WHERE name = ANY ($1) AND token = ANY ($2)";
        let (names, tokens): (Vec<i64>, Vec<i64>) = freed.into_iter().unzip();
        let freed: [&dyn Parameter; 2] = [&names, &tokens];
        let mut free = (!names.is_empty()).then_some((delete, freed.as_slice()));
        // Through a pooler both would be one transaction, and two of those can wait for each other.
        if let Some(free) = free.take_if(|_| wanted.is_empty() || self.db.is_pooled()) {
            self.db.query(free).await?;
        }
        let mut won = Vec::new();
        while !wanted.is_empty() {
            won.extend(self.insert(free.take(), &wanted).await?);
            wanted.retain(|name, _| !won.contains(name));
            if !wanted.is_empty() && !self.remove_dead_holders_of(&wanted, grace).await? {
                break;
            }
        }
        Ok(won)
    }

    /// Sends `before` in the same round trip, and returns the names that had no row.
    async fn insert(
        &mut self,
        before: Option<Query<'_>>,
        wanted: &Tokens,
    ) -> Result<Vec<i64>, PgError> {
        let insert =
            "INSERT INTO capcard_locks SELECT unnest($1::bigint[]), unnest($2::bigint[]), $3
                      ON CONFLICT DO NOTHING RETURNING name";
        let is_absent = self.db.is_pooled() && self.presence.is_none();
        // An id that contenders may have found absent must never be present later. So the row
        // names the complement of a new id until that id is present.
        if is_absent {
            self.id = random_number()?;
        }
        let id = if is_absent { !self.id } else { self.id };
        let (names, tokens): (Vec<i64>, Vec<i64>) = wanted.iter().unzip();
        let values: [&dyn Parameter; 3] = [&names, &tokens, &id];
        let queries: Vec<Query<'_>> =
            before.into_iter().chain([(insert, values.as_slice())]).collect();
        let won = numbers(&self.db.pipeline(&queries).await?.pop().unwrap_or_default())?;
        if is_absent && !won.is_empty() {
            self.begin_presence().await?;
            let adopt = "UPDATE capcard_locks SET holder = $1 WHERE holder = $2 RETURNING 1";
            if self.db.query((adopt, &[&self.id, &id])).await?.len() < won.len() {
                return Err(PgError::unreachable("a lock was lost while the pooler was busy"));
            }
        }
        Ok(won)
    }

    /// Returns whether there was one.
    async fn remove_dead_holders_of(
        &mut self,
        locks: &Tokens,
        grace: Duration,
    ) -> Result<bool, PgError> {
        let absent = "SELECT DISTINCT holder FROM capcard_locks
                      WHERE name = ANY ($1) AND pg_try_advisory_xact_lock_shared(holder)";
        let names: Vec<i64> = locks.keys().copied().collect();
        let mut has_removed = false;
        for holder in numbers(&self.db.query((absent, &[&names])).await?)? {
            has_removed |= self.remove_if_dead(holder, grace).await?;
        }
        Ok(has_removed)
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

    pub(super) async fn remove_stale(&mut self, grace: Duration) -> Result<(), PgError> {
        let sql = "SELECT DISTINCT holder FROM capcard_locks
                   WHERE holder <> $1 AND pg_try_advisory_xact_lock_shared(holder)";
        let absent = numbers(&self.db.query((sql, &[&self.id])).await?)?;
        self.absent.retain(|holder, _| absent.contains(holder));
        for holder in absent {
            self.remove_if_dead(holder, grace).await?;
        }
        Ok(())
    }
}

pub(super) fn random_number() -> Result<i64, StoreError> {
    random_bytes().map(i64::from_le_bytes)
}

fn numbers(rows: &[Row]) -> Result<Vec<i64>, PgError> {
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}
