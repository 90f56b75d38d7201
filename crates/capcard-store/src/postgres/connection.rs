//! Connections, and waiting for them from a thread that has no async runtime or has another.
//!
//! One background thread does every socket's I/O. The driver's futures only talk to it through
//! channels, so any thread can poll them.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use capcard::store::StoreError;
use futures_lite::future;
use futures_timer::Delay;
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Config, Row, Statement};

use super::clock::ServerClock;
use super::tls;
use super::url::Target;
use crate::wait::Deadline;

/// Applied where the server has the setting. The keep-alives make it notice a vanished machine
/// after about two minutes, which is longer than a dispatcher waits for a handler by default.
const SETTINGS: &str = "
    SELECT set_config(name, value, false) FROM (VALUES
        ('statement_timeout', $1),
        ('idle_in_transaction_session_timeout', $1),
        ('idle_session_timeout', '0'),
        ('default_transaction_isolation', 'read committed'),
        ('client_min_messages', 'error'),
        ('enable_seqscan', 'off'),
        ('jit', 'off'),
        ('tcp_keepalives_idle', '60'),
        ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '6'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
    ) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL";

/// A statement and its parameters.
pub(super) type Query<'a> = (&'static str, &'a [&'a (dyn ToSql + Sync)]);

pub(super) struct Server {
    config: Config,
    tls: tls::Connector,
    pub(super) name: String,
    pub(super) timeout: Duration,
    pub(super) clock: ServerClock,
}

impl Server {
    pub(super) fn new(url: &str, timeout: Duration) -> Result<Self, StoreError> {
        let target = Target::parse(url)?;
        let (tls, name) = (tls::connector(&target)?, target.name());
        let mut config = target.config;
        if config.get_connect_timeout().is_none() {
            // Each host gets a share of the time, so that a silent one leaves some for the others.
            let hosts = u32::try_from(config.get_hosts().len()).unwrap_or(u32::MAX);
            config.connect_timeout(timeout / hosts.max(1));
        }
        Ok(Self { config, tls, name, timeout, clock: ServerClock::default() })
    }

    /// Must run on the background thread.
    pub(super) async fn connect(self: Arc<Self>) -> Result<Connection, PgError> {
        let connect = async {
            let (client, socket) = self.config.connect(self.tls.to_owned()).await?;
            let socket = tokio::spawn(socket).abort_handle();
            let mut db = Connection { client, socket, statements: HashMap::new() };
            db.query((SETTINGS, &[&self.timeout.as_millis().to_string()])).await?;
            self.read_clock(&mut db).await?;
            Ok(db)
        };
        self.with_timeout(connect).await
    }

    pub(super) async fn read_clock(&self, db: &mut Connection) -> Result<(), PgError> {
        let asked = Instant::now();
        let time = column(&db.query(("SELECT clock_timestamp()", &[])).await?, 0)?;
        self.clock.correct(time, asked..Instant::now());
        Ok(())
    }

    /// Must run on the background thread.
    pub(super) async fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, PgError>>,
    ) -> Result<T, PgError> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or(Err(PgError::TimedOut))
    }

    pub(super) fn error(&self, error: PgError) -> StoreError {
        let cause = match error {
            PgError::Work(error) => return error,
            PgError::TimedOut => format!("it is busy or down: no answer in {:?}", self.timeout),
            PgError::Other(cause) => cause.to_string(),
        };
        StoreError::new(format!("PostgreSQL at {}: {cause}", self.name))
    }
}

pub(super) struct Connection {
    client: Client,
    socket: AbortHandle,
    statements: HashMap<&'static str, Statement>,
}

impl Connection {
    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(super) async fn script(&self, sql: &str) -> Result<(), PgError> {
        Ok(self.client.batch_execute(sql).await?)
    }

    pub(super) async fn query(&mut self, query: Query<'_>) -> Result<Vec<Row>, PgError> {
        Ok(self.pipeline(&[query]).await?.pop().unwrap_or_default())
    }

    /// Sends the queries in order, in one round trip, and returns each one's rows.
    pub(super) async fn pipeline(
        &mut self,
        queries: &[Query<'_>],
    ) -> Result<Vec<Vec<Row>>, PgError> {
        let mut statements = Vec::with_capacity(queries.len());
        for &(sql, _) in queries {
            let statement = match self.statements.get(sql) {
                Some(known) => known.clone(),
                None => self.client.prepare(sql).await?,
            };
            statements.push(self.statements.entry(sql).or_insert(statement).clone());
        }
        let mut sent = Vec::with_capacity(queries.len());
        for (statement, (_, parameters)) in statements.iter().zip(queries) {
            let mut answer = Box::pin(self.client.query(statement, parameters));
            // The first poll sends it. If that fails, a `COMMIT` after it must not be sent.
            let early = future::poll_once(&mut answer).await.transpose()?;
            sent.push((early, answer));
        }
        let mut answers = Vec::with_capacity(sent.len());
        for (early, answer) in sent {
            answers.push(match early {
                Some(rows) => rows,
                None => answer.await?,
            });
        }
        Ok(answers)
    }
}

impl Drop for Connection {
    /// Closes the socket even if the server is silent, which rolls back what was not committed.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

/// A column of the one row that a query returns.
pub(super) fn column<T: FromSqlOwned>(rows: &[Row], index: usize) -> Result<T, PgError> {
    match rows {
        [row] => Ok(row.try_get(index)?),
        _ => Err(PgError::other("the store's tables are damaged: one should have exactly one row")),
    }
}

/// Blocks this thread until `work` ends or the deadline passes.
pub(super) fn wait<T>(
    deadline: Deadline,
    work: impl Future<Output = Result<T, PgError>>,
) -> Result<T, PgError> {
    // Polling would send a statement whose answer nobody waits for.
    if deadline.left().is_zero() {
        return Err(PgError::TimedOut);
    }
    let timeout = async {
        Delay::new(deadline.left()).await;
        Err(PgError::TimedOut)
    };
    // On a tokio task, the task's own budget would otherwise stall the polling.
    future::block_on(future::or(timeout, tokio::task::unconstrained(work)))
}

pub(super) enum PgError {
    /// The deadline passed.
    TimedOut,
    /// The transaction's own work failed.
    Work(StoreError),
    Other(StoreError),
}

impl PgError {
    pub(super) fn other(message: &str) -> Self {
        Self::Other(StoreError::new(message))
    }
}

impl From<tokio_postgres::Error> for PgError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::other(&match (error.as_db_error(), error.source()) {
            // The error's detail is left out, since it may quote a row.
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}

impl From<StoreError> for PgError {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}
