//! Making a connection: each host in turn, with and without TLS as `sslmode` says.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use capcard::internal::random_bytes;
use capcard::store::{StoreError, StoreErrorKind};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;

use super::clock::ServerClock;
use super::config::{Host, Target};
use super::connection::{Commits, Connection, column};
use super::error::{PgError, describe, kind_of, store_error};
use super::tls;
use crate::failure::{refused, reworded};

pub(super) struct Server {
    target: Target,
    tls: tls::Connector,
    /// The latest connection went through a pooler.
    is_pooled: AtomicBool,
    pub(super) name: String,
    pub(super) timeout: Duration,
    pub(super) clock: ServerClock,
}

/// Why a host gave no connection.
struct Failure {
    cause: StoreError,
    /// The server turned the login down, so libpq would try no other host.
    is_final: bool,
}

impl Server {
    pub(super) fn new(url: &str, timeout: Duration) -> Result<Self, StoreError> {
        let target = Target::parse(url)?;
        let tls = tls::connector(&target.tls)?;
        let names: Vec<_> = target.hosts.iter().map(|host| &*host.name).collect();
        let (name, clock) = (names.join(", "), ServerClock::default());
        Ok(Self { target, tls, is_pooled: AtomicBool::new(false), name, timeout, clock })
    }

    /// Must run on the background thread.
    pub(super) async fn connect(self: Arc<Self>, commits: Commits) -> Result<Connection, PgError> {
        let connect = async {
            let mut db = self.connect_to_any().await?;
            self.is_pooled.store(db.is_pooled(), Ordering::Relaxed);
            db.configure(self.timeout, commits).await?;
            self.read_clock(&mut db).await?;
            Ok(db)
        };
        self.with_timeout(connect).await
    }

    async fn connect_to_any(&self) -> Result<Connection, PgError> {
        let mut hosts: Vec<&Host> = self.target.hosts.iter().collect();
        if self.target.is_shuffled {
            hosts.sort_by_cached_key(|_| random_bytes().map_or(0, u64::from_le_bytes));
        }
        // Each host gets a share of the time, so that a silent one leaves some for the others.
        let count = hosts.len();
        let share = self.timeout / u32::try_from(count).unwrap_or(u32::MAX).max(1);
        let (mut causes, mut last) = (Vec::new(), None);
        for host in hosts {
            let time = host.config.get_connect_timeout().copied().unwrap_or(share);
            let attempt = self.connect_to(host, time);
            let result = if causes.len() + 1 < count {
                let silent = |_| {
                    let cause = StoreError::of_kind(
                        StoreErrorKind::TimedOut,
                        format!("no answer in {time:?}"),
                    );
                    Failure { cause, is_final: false }
                };
                tokio::time::timeout(time, attempt).await.map_err(silent).flatten()
            } else {
                attempt.await
            };
            let Failure { cause, is_final } = match result {
                Ok(db) => return Ok(db),
                Err(failure) => failure,
            };
            causes.push(if count > 1 {
                format!("{}: {cause}", host.name)
            } else {
                cause.to_string()
            });
            last = Some(cause);
            if is_final {
                break;
            }
        }
        Err(joined(causes.join("; "), last).into())
    }

    async fn connect_to(&self, host: &Host, time: Duration) -> Result<Connection, Failure> {
        let modes = if host.is_socket { &[SslMode::Disable] } else { self.target.tls.attempts };
        let (mut config, mut causes, mut is_final) = (host.config.clone(), Vec::new(), false);
        config.connect_timeout(time);
        let mut last = None;
        for &mode in modes {
            let error = match Connection::open(config.ssl_mode(mode), self.tls.to_owned()).await {
                Ok(db) if self.target.wants_standby == Some(!db.is_standby()) => {
                    let cause = refused("it is not what `target_session_attrs` asks for");
                    return Err(Failure { cause, is_final: false });
                }
                Ok(db) => return Ok(db),
                Err(error) => error,
            };
            let cause = self.explain(&error, host);
            is_final = error.code().is_some_and(|code| *code != SqlState::CANNOT_CONNECT_NOW);
            // The first is `pg_hba.conf`, which may have a line for the other way. The second is
            // how PgBouncer asks for TLS.
            let is_turned_down = error.code()
                == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
                || (mode == SslMode::Disable && is_final);
            let is_untrusted = tls::is_untrusted(&error);
            let kind = match kind_of(&error) {
                // The host answered, but the two sides did not agree on TLS or on a login.
                _ if is_final || is_untrusted => StoreErrorKind::Refused,
                StoreErrorKind::Other => StoreErrorKind::Refused,
                kind => kind,
            };
            causes.push(cause.clone());
            last = Some(store_error(kind, cause, error));
            if !is_turned_down && !is_untrusted {
                break;
            }
        }
        causes.dedup();
        Err(Failure { cause: joined(causes.join("; then "), last), is_final })
    }

    fn explain(&self, error: &tokio_postgres::Error, host: &Host) -> String {
        let cause = tls::explain(error, &self.target.tls).unwrap_or_else(|| describe(error));
        if !cause.ends_with("password missing") {
            return cause;
        }
        match &host.password_file_error {
            Some(error) => format!("it asks for a password; {error}"),
            None => "it asks for a password: give one in the URL, PGPASSWORD or ~/.pgpass".into(),
        }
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
            PgError::Other(cause) => cause,
            PgError::TimedOut => {
                let mut why = format!("it is busy or down: no answer in {:?}", self.timeout);
                if self.is_pooled.load(Ordering::Relaxed) {
                    why += "; its pooler needs more server connections than there are processes \
                            that hold a lock";
                }
                StoreError::of_kind(StoreErrorKind::TimedOut, why)
            }
        };
        reworded(format!("PostgreSQL at {}: {cause}", self.name), cause)
    }
}

/// The message tells of every attempt, and the last one gives the kind and the source.
fn joined(message: String, last: Option<StoreError>) -> StoreError {
    match last {
        Some(last) => reworded(message, last),
        None => StoreError::of_kind(StoreErrorKind::Unreachable, message),
    }
}
