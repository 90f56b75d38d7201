//! From a path or a URL to a store.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use capcard::store::{Store, StoreError};

use crate::AuditLog;

/// A store that outlives the process and keeps the audit log.
///
/// An `Arc<dyn DurableStore>` coerces to the `Arc<dyn Store>` that a dispatcher takes. Only this
/// crate implements it; a store of your own implements [`Store`].
pub trait DurableStore: Store + Debug + Sealed {
    /// A reader of the records that the store holds.
    fn audit_log(&self) -> AuditLog;
}

/// Cannot be named elsewhere, so [`DurableStore`] can gain methods.
pub trait Sealed {}

/// Opens a SQLite file or a `postgres://` URL, and sets the store up if it is new.
///
/// It blocks the calling thread. The store needs no async runtime, and works inside any.
///
/// # Errors
/// If the store cannot be reached, is something else, or was made by a newer capcard. No error
/// holds a password.
pub fn open(location: impl AsRef<OsStr>) -> Result<Arc<dyn DurableStore>, StoreError> {
    Options::new().open(location)
}

/// How to open a store.
#[derive(Debug, Clone)]
pub struct Options {
    pub(crate) create: bool,
    pub(crate) timeout: Duration,
    pub(crate) connections: usize,
    #[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only PostgreSQL has one"))]
    pub(crate) lock_grace: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            create: true,
            timeout: Duration::from_secs(5),
            connections: 8,
            lock_grace: Duration::from_secs(3),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to set up a store where there is none. Default: true.
    #[must_use]
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// How long one use waits for a store that is locked or silent. Keep it under the
    /// dispatcher's `store_time`. Default: 5 seconds; at most an hour.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(Duration::from_millis(1), Duration::from_hours(1));
        self
    }

    /// The size of the connection pool. One more connection writes (SQLite) or holds the locks
    /// (PostgreSQL). Default: 8; from 1 to 1,024.
    #[must_use]
    pub fn connections(mut self, connections: usize) -> Self {
        self.connections = connections.clamp(1, 1024);
        self
    }

    /// How long a lock's holder may be without a connection to PostgreSQL, while this process has
    /// one, before it is taken for dead. Default: 3 seconds.
    #[must_use]
    pub fn lock_grace(mut self, grace: Duration) -> Self {
        self.lock_grace = grace;
        self
    }

    /// Like [`open`], with these options.
    ///
    /// # Errors
    /// As for [`open`].
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Arc<dyn DurableStore>, StoreError> {
        match Location::of(location.as_ref()).map_err(StoreError::new)? {
            #[cfg(feature = "sqlite")]
            Location::File(path) => Ok(Arc::new(crate::sqlite::SqliteStore::open(path, self)?)),
            #[cfg(not(feature = "sqlite"))]
            Location::File(_) => Err(not_built("SQLite", "sqlite")),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                Ok(Arc::new(crate::postgres::PostgresStore::open(url, self)?))
            }
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => Err(not_built("PostgreSQL", "postgres")),
        }
    }
}

#[cfg(not(all(feature = "sqlite", feature = "tls")))]
pub(crate) fn not_built(what: &str, feature: &str) -> StoreError {
    StoreError::new(format!("this build has no {what}: turn on the `{feature}` feature"))
}

pub(crate) fn accept_version(found: i32, ours: i32) -> Result<(), StoreError> {
    let origin = if found > ours { "from a newer capcard" } else { "which no capcard wrote" };
    if found == ours {
        return Ok(());
    }
    Err(StoreError::new(format!("its schema is version {found}, {origin}; this one reads {ours}")))
}

#[derive(Debug, PartialEq)]
pub(crate) enum Location<'a> {
    File(&'a Path),
    Postgres(&'a str),
}

impl<'a> Location<'a> {
    /// A mistyped URL must not become the name of a file, nor be quoted: it may hold a password.
    pub(crate) fn of(location: &'a OsStr) -> Result<Self, &'static str> {
        const KEYWORDS: [&str; 6] = ["host", "hostaddr", "port", "user", "password", "dbname"];
        let Some(text) = location.to_str() else { return Ok(Self::File(Path::new(location))) };
        let (scheme, rest) = text.trim_start().split_once(':').unwrap_or_default();
        let path = match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => return Ok(Self::Postgres(text.trim())),
            "sqlite" => rest.strip_prefix("//").unwrap_or(rest),
            _ => text,
        };
        let is_url = path.contains("://") || path.split_once(':').is_some_and(is_login);
        let keyword = path.split_once('=').map(|(keyword, _)| keyword.trim());
        if path.trim().is_empty() {
            Err("the store's path or URL is empty")
        } else if path == ":memory:" {
            Err("`:memory:` would keep nothing: name a file, or use no store")
        } else if is_url || keyword.is_some_and(|keyword| KEYWORDS.contains(&keyword)) {
            Err("a store is the path of a SQLite file, or a URL that starts with `postgres://`")
        } else {
            Ok(Self::File(Path::new(path)))
        }
    }
}

/// Whether the text around a colon looks like `user:password@host`, and not like a drive letter.
fn is_login((before, after): (&str, &str)) -> bool {
    before.len() > 1 && !before.starts_with(['.', '/', '\\']) && after.contains('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations() {
        let of = |text: &'static str| Location::of(OsStr::new(text));
        for (text, path) in [
            ("desk.db", "desk.db"),
            ("postgres", "postgres"),
            ("sqlite:desk.db", "desk.db"),
            ("sqlite:///var/desk.db", "/var/desk.db"),
            (r"C:\a@b\desk.db", r"C:\a@b\desk.db"),
            ("./12:00@home.db", "./12:00@home.db"),
        ] {
            assert_eq!(of(text), Ok(Location::File(Path::new(path))));
        }
        assert_eq!(of(" postgresql://db/x\n"), Ok(Location::Postgres("postgresql://db/x")));
        for text in ["", "sqlite:", ":memory:", "mysql://u:pw@db", "me:pw@db/x", "host=db port=1"] {
            assert!(of(text).is_err(), "{text}");
        }
    }
}
