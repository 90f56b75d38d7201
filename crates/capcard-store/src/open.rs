//! From a path or a URL to a store.

use std::ffi::OsStr;
use std::sync::Arc;

use capcard::store::StoreError;

use crate::audit::is_sqlite;
use crate::location::Location;
use crate::{AuditLog, DurableStore, Options, private};

/// Opens a SQLite file or a `postgres://` URL, and sets the store up if it is new.
///
/// A store of an older schema is upgraded, and an older capcard refuses it from then on. See
/// [`Options::read_only`] to leave it as it is.
///
/// It blocks the calling thread. The store needs no async runtime, and works inside any.
///
/// # Errors
/// If the store cannot be reached, is something else, or was made by a newer capcard. No error
/// holds a password.
pub fn open(location: impl AsRef<OsStr>) -> Result<Arc<dyn DurableStore>, StoreError> {
    Options::new().open(location)
}

impl Options {
    /// Like [`open`], with these options.
    ///
    /// # Errors
    /// As for [`open`].
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Arc<dyn DurableStore>, StoreError> {
        self.connect(Location::parse(location.as_ref()).map_err(StoreError::new)?)
    }

    fn connect(&self, location: Location<'_>) -> Result<Arc<dyn DurableStore>, StoreError> {
        match location {
            #[cfg(feature = "sqlite")]
            Location::File(path) => Ok(Arc::new(crate::sqlite::SqliteStore::open(path, self)?)),
            #[cfg(not(feature = "sqlite"))]
            Location::File(_) => Err(crate::durable::not_built("SQLite", "sqlite")),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => {
                Ok(Arc::new(crate::postgres::PostgresStore::open(url, self)?))
            }
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => Err(crate::durable::not_built("PostgreSQL", "postgres")),
        }
    }
}

impl AuditLog {
    /// The log in a JSON Lines file, a SQLite file or a PostgreSQL database, whichever this is.
    ///
    /// # Errors
    /// If there is no such log. Nothing is created or upgraded.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        Self::open_with(location, &Options::new().read_only(true))
    }

    /// Like [`Self::open`], with these options for a store. Unless they are read-only, the store
    /// is upgraded and its log can be [trimmed](Self::trim_archived).
    ///
    /// # Errors
    /// If there is no such log. Nothing is created.
    pub fn open_with(location: impl AsRef<OsStr>, options: &Options) -> Result<Self, StoreError> {
        let location = Location::parse(location.as_ref()).map_err(StoreError::new)?;
        if let Location::File(path) = location
            && !is_sqlite(path).map_err(|cause| private::error("audit log", path, cause))?
        {
            return Ok(Self::file(path));
        }
        Ok(options.clone().create(false).connect(location)?.audit_log())
    }
}
