//! The PostgreSQL store.

mod audit;
mod chain;
mod chainer;
mod clock;
mod config;
mod connection;
mod error;
mod grants;
mod lock_holder;
mod locks;
mod schema;
mod server;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;
mod transaction;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use capcard::audit::RecordKind;
use capcard::store::{Changes, Entry, Lock, Store, StoreError, Work};
use tokio::runtime::Handle;

use self::chainer::Chainer;
use self::connection::{COMMIT, Commits, Connection, column, wait};
use self::error::PgError;
use self::locks::Locks;
use self::server::Server;
use self::transaction::TransactionRows;
use crate::bytes::{Key, after_prefix, first_name, micros, sha256};
use crate::durable::{READ_ONLY, Sealed};
use crate::wait::{Deadline, Pool, Slot};
use crate::{AuditLog, DurableStore, Options};

/// How many groups one transaction prunes. Each takes a place in the server's lock table.
const PRUNE_BATCH: i64 = 64;

/// Deletes expired rows, except in groups that a transaction holds and so may be renewing.
const PRUNE: &str = "
    WITH free AS MATERIALIZED (
        SELECT name FROM unnest($1::text[], $2::bigint[]) AS due (name, id)
        WHERE pg_try_advisory_xact_lock(id)
    ), gone AS (
        DELETE FROM capcard_rows WHERE grp = ANY (ARRAY(TABLE free)) AND expires <= $3
        RETURNING grp, item
    )
    SELECT count(*), coalesce(array_agg(grp) FILTER (WHERE item = ''), '{}') FROM gone";

/// A store in a PostgreSQL database, for processes on any number of machines.
///
/// Its tables are named `capcard_…`, in the first schema of the search path.
pub(crate) struct PostgresStore(Arc<PostgresState>);

struct PostgresState {
    /// This is dropped before `locks`, whose thread watches its sockets.
    chainer: Chainer,
    pool: Arc<Connections>,
    locks: Locks,
    key: Key,
    read_only: bool,
}

impl PostgresState {
    fn refuse_if_read_only(&self) -> Result<(), StoreError> {
        if self.read_only {
            return Err(self.pool.server.error(PgError::refused(READ_ONLY)));
        }
        Ok(())
    }
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and creates the tables if there are none.
    pub(crate) fn open(url: &str, options: &Options) -> Result<Self, StoreError> {
        let server = Arc::new(Server::new(url, options.timeout)?);
        let (locks, runtime) = Locks::start(Arc::clone(&server), options.lock_grace)?;
        let pool = Arc::new(Connections { server, runtime, slots: Pool::new(options.connections) });
        let key = pool.run(async |db| schema::prepare(db, options).await)?;
        let chainer = Chainer::start(Arc::clone(&pool))?;
        if !options.read_only {
            // A crash may have left records unchained. If this fails, the first transaction says why.
            let _ = chainer.chain_now();
        }
        Ok(Self(Arc::new(PostgresState {
            chainer,
            pool,
            locks,
            key,
            read_only: options.read_only,
        })))
    }

    /// A number for a name. It is keyed, since stores in one database share advisory locks.
    fn id(&self, name: &str) -> i64 {
        let digest = sha256(&[&self.0.key, name.as_bytes()].concat());
        i64::from_le_bytes(digest.first_chunk().copied().unwrap_or_default())
    }

    async fn prune_some(&self, db: &mut Connection, now: i64) -> Result<i64, PgError> {
        let due = "SELECT grp FROM capcard_rows WHERE expires <= $1 ORDER BY expires LIMIT $2";
        let due = db.query((due, &[&now, &PRUNE_BATCH])).await?;
        let groups = due.iter().map(|row| row.try_get(0)).collect::<Result<Vec<&str>, _>>()?;
        if groups.is_empty() {
            return Ok(0);
        }
        let ids: Vec<i64> = groups.iter().map(|group| self.id(group)).collect();
        transaction::begin_upkeep(db).await?;
        let gone = db.query((PRUNE, &[&groups, &ids, &now])).await?;
        let expired_groups: Vec<String> = column(&gone, 1)?;
        let rest = "DELETE FROM capcard_rows WHERE grp = ANY ($1)";
        db.pipeline(&[(rest, &[&expired_groups]), COMMIT]).await?;
        column(&gone, 0)
    }
}

impl Store for PostgresStore {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.0.pool.run(async |db| transaction::get(db, group, item).await)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.list_page(prefix, None, usize::MAX)
    }

    fn list_page(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, StoreError> {
        let sql = "SELECT grp, value FROM capcard_rows WHERE grp >= $1 AND grp < $2 AND item = ''
                   ORDER BY grp LIMIT $3";
        let (first, end) = (first_name(prefix, after), after_prefix(prefix));
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.0.pool.run(async |db| {
            let rows = db.query((sql, &[&first, &end, &limit])).await?;
            rows.iter().map(|row| Ok((row.try_get(0)?, transaction::entry(row, 1)?))).collect()
        })
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.0.refuse_if_read_only()?;
        let PostgresState { pool, locks, chainer, .. } = &*self.0;
        let (server, deadline) = (&*pool.server, pool.deadline());
        let chaining = chainer.check();
        // The queue must not grow while it cannot be chained, but a call that ran keeps its outcome.
        let admitted = |changes: Changes| match &chaining {
            Err(stuck) if changes.records().iter().any(|it| it.kind == RecordKind::Decision) => {
                Err(stuck.clone())
            }
            _ => Ok(changes),
        };
        let mut ids: Vec<i64> = groups.iter().map(|group| self.id(group)).collect();
        // Every transaction locks in the same order, so that no two wait for each other.
        ids.sort_unstable();
        let mut attempt = || {
            let begin =
                async |db: &mut Connection| transaction::begin(db, groups, &ids, locks).await;
            let (mut slot, mut db, heads) = pool.start(deadline, begin)?;
            let mut reader = TransactionRows { db: &mut db, heads, server, deadline, failed: None };
            let changes = work(&mut reader).and_then(admitted);
            if let Some(error) = reader.failed {
                return Err(PgError::Work(error));
            }
            let nothing = Changes::default();
            let writes = changes.as_ref().unwrap_or(&nothing);
            let tries_to_chain = chaining.is_ok() && !chainer.is_due();
            let is_chained = wait(deadline, transaction::commit(&mut db, writes, tries_to_chain));
            // A commit that gave no answer may have happened.
            if !writes.records().is_empty() && !matches!(is_chained, Ok(true)) {
                chainer.chain_soon();
            }
            is_chained?;
            *slot = Some(db);
            changes.map(drop).map_err(PgError::Work)
        };
        attempt().map_err(|error| server.error(error))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.0.refuse_if_read_only()?;
        let PostgresState { pool, locks, .. } = &*self.0;
        locks.try_lock(self.id(name), pool.deadline()).map_err(|error| pool.server.error(error))
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.0.refuse_if_read_only()?;
        let PostgresState { pool, locks, chainer, .. } = &*self.0;
        pool.run(async |db| pool.server.read_clock(db).await)?;
        locks.remove_stale();
        while pool.run(async |db| self.prune_some(db, micros(now)).await)? > 0 {}
        chainer.chain_now()
    }

    fn check_health(&self) -> Result<(), StoreError> {
        self.0.pool.run(grants::check_enough_for_calls)?;
        self.0.chainer.check()
    }

    fn flush(&self) -> Result<(), StoreError> {
        self.0.locks.flush();
        if self.0.read_only { Ok(()) } else { self.0.chainer.chain_now() }
    }

    fn now(&self) -> SystemTime {
        self.0.pool.server.clock.now()
    }

    fn keeps_audit(&self) -> bool {
        true
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(Some(self.0.key))
    }
}

impl Sealed for PostgresStore {}

impl DurableStore for PostgresStore {
    fn audit_log(&self) -> AuditLog {
        AuditLog::table(self.0.clone())
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = &self.0.pool.server.name;
        f.debug_struct("PostgresStore").field("server", server).finish_non_exhaustive()
    }
}

struct Connections {
    server: Arc<Server>,
    runtime: Handle,
    slots: Pool<Connection>,
}

impl Connections {
    fn deadline(&self) -> Deadline {
        Deadline::after(self.server.timeout)
    }

    /// Runs work that is safe to repeat.
    fn run<T>(
        &self,
        work: impl AsyncFn(&mut Connection) -> Result<T, PgError>,
    ) -> Result<T, StoreError> {
        self.run_until(self.deadline(), work)
    }

    fn run_until<T>(
        &self,
        deadline: Deadline,
        work: impl AsyncFn(&mut Connection) -> Result<T, PgError>,
    ) -> Result<T, StoreError> {
        let (mut slot, db, result) =
            self.start(deadline, work).map_err(|error| self.server.error(error))?;
        *slot = Some(db);
        Ok(result)
    }

    /// Runs a first step, again on a new connection if it fails on one that sat in the pool.
    /// The caller puts the connection back in its slot; after any error it is closed instead.
    fn start<T>(
        &self,
        deadline: Deadline,
        step: impl AsyncFn(&mut Connection) -> Result<T, PgError>,
    ) -> Result<(Slot<'_, Connection>, Connection, T), PgError> {
        let mut slot = self.slots.take(deadline).ok_or(PgError::TimedOut)?;
        if let Some(mut db) = slot.take() {
            match wait(deadline, step(&mut db)) {
                Ok(result) => return Ok((slot, db, result)),
                Err(error) if deadline.left().is_zero() => return Err(error),
                Err(_) => {}
            }
        }
        let connecting = self.runtime.spawn(Arc::clone(&self.server).connect(Commits::Synced));
        let mut db = wait(deadline, async { connecting.await.unwrap_or(Err(PgError::TimedOut)) })?;
        let result = wait(deadline, step(&mut db))?;
        Ok((slot, db, result))
    }
}
