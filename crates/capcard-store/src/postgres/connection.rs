//! Connections, and waiting for them from a thread that has no async runtime or has another.
//!
//! Whoever waits for an answer also reads and writes the socket, so a pipeline leaves in one write.
//! One background thread tells them when a socket is ready.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_lite::future;
use parking_lot::{Condvar, Mutex};
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Config, Row, SimpleQueryMessage, Statement};

use super::error::PgError;
use super::tls;
use crate::wait::Deadline;

/// A transaction starts with this as the first query of a pipeline.
pub(super) const BEGIN: Query<'static> = ("BEGIN ISOLATION LEVEL READ COMMITTED", &[]);

/// A transaction ends with this as the last query of a pipeline.
pub(super) const COMMIT: Query<'static> = ("COMMIT", &[]);

/// Applied where the server has the setting, and with `$3` only until the transaction ends. The
/// keep-alives make the server notice a vanished machine after about two minutes, which is longer
/// than a dispatcher waits for a handler by default.
///
/// Planning costs more than most of these statements, so each is planned once, as an index scan.
/// Only that kind of scan marks the index entries of deleted rows for reuse.
const SETTINGS: &str = "
    SELECT set_config(name, value, $3) FROM (VALUES
        ('statement_timeout', $1, true),
        ('idle_in_transaction_session_timeout', $1, true),
        ('client_min_messages', 'error', true),
        ('enable_seqscan', 'off', true),
        ('enable_bitmapscan', 'off', true),
        ('plan_cache_mode', 'force_generic_plan', true),
        ('jit', 'off', true),
        ('synchronous_commit', CASE WHEN $2
            THEN replace(current_setting('synchronous_commit'), 'off', 'on') ELSE 'off' END, true),
        ('idle_session_timeout', '0', false),
        ('default_transaction_isolation', 'read committed', false),
        ('tcp_keepalives_idle', '60', false),
        ('tcp_keepalives_interval', '10', false),
        ('tcp_keepalives_count', '6', false)
    ) AS wanted (name, value, is_for_transactions)
    WHERE current_setting(name, true) IS NOT NULL AND (is_for_transactions OR NOT $3)";

/// A pooler starts its sessions itself, and gives them the client's name later if at all. So the
/// session is this client's alone only if it was started with that name.
const SESSION: &str = "
    SELECT pg_is_in_recovery(), (SELECT setting FROM pg_settings
                                 WHERE name = 'application_name' AND source = 'client')";

/// A statement and its parameters.
pub(super) type Query<'a> = (&'static str, &'a [&'a dyn Parameter]);

/// A value that knows its type, so that its statement need not be prepared.
pub(super) trait Parameter: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! parameters {
    ($($sql:ident: $($rust:ty),+;)+) => {
        $($(impl Parameter for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        })+)+
    };
}

parameters! {
    BOOL: bool;
    BYTEA: &[u8];
    INT4: i32;
    INT8: i64, Option<i64>;
    INT8_ARRAY: &[i64], Vec<i64>, Vec<Option<i64>>;
    TEXT: &str, String;
    TEXT_ARRAY: &[&str], Vec<&str>, Vec<String>;
}

/// Whether a commit waits for the disk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commits {
    Synced,
    Unsynced,
}

/// Through a pooler, the server's session may go to another program after any transaction. Then
/// nothing may outlast one: no setting, no prepared statement and no advisory lock.
pub(super) struct Connection {
    client: Client,
    socket: Socket,
    statements: HashMap<&'static str, Statement>,
    is_pooled: bool,
    is_standby: bool,
    in_transaction: bool,
    timeout: Duration,
    commits: Commits,
}

impl Connection {
    /// Must run on the background thread. It changes nothing in the session.
    pub(super) async fn open(
        config: &Config,
        tls: tls::Connector,
    ) -> Result<Self, tokio_postgres::Error> {
        let (client, socket) = config.connect(tls).await?;
        let mut db = Self {
            client,
            socket: Socket(Mutex::new(Some(Box::pin(socket)))),
            statements: HashMap::new(),
            is_pooled: true,
            is_standby: false,
            in_transaction: false,
            timeout: Duration::ZERO,
            commits: Commits::Synced,
        };
        for message in db.socket.drive(db.client.simple_query(SESSION)).await? {
            if let SimpleQueryMessage::Row(row) = message {
                db.is_standby = row.try_get(0)? == Some("t");
                db.is_pooled = row.try_get(1)? != config.get_application_name();
            }
        }
        Ok(db)
    }

    pub(super) async fn configure(
        &mut self,
        timeout: Duration,
        commits: Commits,
    ) -> Result<(), PgError> {
        (self.timeout, self.commits) = (timeout, commits);
        if !self.is_pooled {
            let (timeout, is_synced) = self.settings();
            self.send(&[(SETTINGS, &[&timeout, &is_synced, &false])]).await?;
        }
        Ok(())
    }

    fn settings(&self) -> (String, bool) {
        (self.timeout.as_millis().to_string(), self.commits == Commits::Synced)
    }

    pub(super) fn is_pooled(&self) -> bool {
        self.is_pooled
    }

    pub(super) fn is_standby(&self) -> bool {
        self.is_standby
    }

    pub(super) fn is_closed(&self) -> bool {
        self.socket.poll(&mut Context::from_waker(Waker::noop()));
        self.client.is_closed()
    }

    /// Sends the text as it is. Through a pooler, only an open transaction gives it the settings.
    pub(super) async fn script(&self, sql: &str) -> Result<(), PgError> {
        Ok(self.socket.drive(self.client.batch_execute(sql)).await?)
    }

    pub(super) async fn query(&mut self, query: Query<'_>) -> Result<Vec<Row>, PgError> {
        Ok(self.pipeline(&[query]).await?.pop().unwrap_or_default())
    }

    /// Sends the queries in order, in one round trip, and returns each one's rows.
    pub(super) async fn pipeline(
        &mut self,
        queries: &[Query<'_>],
    ) -> Result<Vec<Vec<Row>>, PgError> {
        let begins = queries.first().is_some_and(|query| query.0 == BEGIN.0);
        let commits = queries.last().is_some_and(|query| query.0 == COMMIT.0);
        let was_in_transaction = self.in_transaction;
        self.in_transaction = (was_in_transaction || begins) && !commits;
        if !self.is_pooled || was_in_transaction {
            return self.send(queries).await;
        }

        // The settings need a transaction, so queries that have none get one.
        let (timeout, is_synced) = self.settings();
        let values: [&dyn Parameter; 3] = [&timeout, &is_synced, &true];
        let mut all = vec![BEGIN, (SETTINGS, values.as_slice())];
        all.extend_from_slice(queries.get(usize::from(begins)..).unwrap_or_default());
        if !begins {
            all.push(COMMIT);
        }
        let answers = self.send(&all).await?.into_iter();
        Ok(answers.skip(if begins { 1 } else { 2 }).take(queries.len()).collect())
    }

    async fn send(&mut self, queries: &[Query<'_>]) -> Result<Vec<Vec<Row>>, PgError> {
        for &(sql, _) in queries {
            if !self.is_pooled && !self.statements.contains_key(sql) {
                let statement = self.socket.drive(self.client.prepare(sql)).await?;
                self.statements.insert(sql, statement);
            }
        }
        let mut sent = Vec::with_capacity(queries.len());
        for &query in queries {
            let mut answer = Box::pin(self.answer(query));
            // The first poll queues it. If that fails, a `COMMIT` after it must not be sent.
            let early = future::poll_once(&mut answer).await.transpose()?;
            sent.push((early, answer));
        }
        let mut answers = Vec::with_capacity(sent.len());
        for (early, answer) in sent {
            answers.push(match early {
                Some(rows) => rows,
                None => self.socket.drive(answer).await?,
            });
        }
        Ok(answers)
    }

    async fn answer(
        &self,
        (sql, parameters): Query<'_>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            let values: Vec<&(dyn ToSql + Sync)> = parameters.iter().map(|&it| it as _).collect();
            return self.client.query(statement, &values).await;
        }
        let values: Vec<(&(dyn ToSql + Sync), Type)> =
            parameters.iter().map(|&it| (it as _, it.sql_type())).collect();
        self.client.query_typed(sql, &values).await
    }
}

/// The driver's half of a connection, until it ends. Dropping it closes the socket even if the
/// server is silent, which rolls back what was not committed.
struct Socket(Mutex<Option<future::Boxed<Result<(), tokio_postgres::Error>>>>);

impl Socket {
    async fn drive<T>(&self, work: impl Future<Output = T>) -> T {
        let io = future::poll_fn(|context| {
            self.poll(context);
            Poll::Pending
        });
        future::or(work, io).await
    }

    fn poll(&self, context: &mut Context<'_>) {
        // Dropping one that has ended fails the queries that wait for it.
        self.0.lock().take_if(|socket| socket.as_mut().poll(context).is_ready());
    }
}

/// A column of the one row that a query returns.
pub(super) fn column<T: FromSqlOwned>(rows: &[Row], index: usize) -> Result<T, PgError> {
    match rows {
        [row] => Ok(row.try_get(index)?),
        _ => Err(PgError::unreadable(
            "the store's tables are damaged: one should have exactly one row",
        )),
    }
}

/// Blocks this thread until `work` ends or the deadline passes.
pub(super) fn wait<T>(
    deadline: Deadline,
    work: impl Future<Output = Result<T, PgError>>,
) -> Result<T, PgError> {
    // On a tokio task, the task's own budget would otherwise stall the polling.
    let mut work = pin!(tokio::task::unconstrained(work));
    let signal = Arc::new(Signal::default());
    let waker = Waker::from(Arc::clone(&signal));
    // Past the deadline, polling could send a statement whose answer nobody waits for.
    while !deadline.left().is_zero() {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result;
        }
        let mut is_woken = signal.is_woken.lock();
        signal.changed.wait_while_for(&mut is_woken, |is_woken| !*is_woken, deadline.left());
        *is_woken = false;
    }
    Err(PgError::TimedOut)
}

/// Wakes a thread in [`wait`]. A timer would wake one more thread for each round trip.
#[derive(Default)]
struct Signal {
    is_woken: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock() = true;
        self.changed.notify_one();
    }
}
