//! The SQLite store.

mod backup;
mod locks;
mod schema;
mod tables;
mod writer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use capcard::audit::Record;
use capcard::store::{Entry, Lock, Store, StoreError, StoreErrorKind, Work};
use capcard::text::escape;
use rusqlite::{Connection, ErrorCode, OpenFlags};

pub use self::backup::{Restored, backup, restore};
use self::locks::LockFolder;
use self::tables::Tables;
use self::writer::Writer;
use crate::audit::AuditTable;
use crate::bytes::{Key, first_name, micros};
use crate::durable::{READ_ONLY, Sealed};
use crate::failure::{caused_by, refused, unreadable};
use crate::wait::{Deadline, Pool, Slot};
use crate::{AuditLog, DurableStore, Head, Options, private};

const PAGE_SIZE: u32 = 4096;

/// Other processes poll for the write lock, so long work leaves them this gap between batches.
const WRITERS_GAP: Duration = Duration::from_millis(3);

/// A store in one file on a local disk, for any number of processes on that machine.
///
/// Every commit is synced to disk.
pub(crate) struct SqliteStore(Arc<SqliteState>);

struct SqliteState {
    file: Database,
    key: Key,
    locks: LockFolder,
    read_only: bool,
    /// The device and inode of the file that was opened.
    file_id: Option<(u64, u64)>,
    writer: Writer,
}

impl SqliteStore {
    /// Opens the file, or creates it for its owner alone.
    pub(crate) fn open(path: &Path, options: &Options) -> Result<Self, StoreError> {
        let path = schema::find_file(path, options.creates())
            .map_err(|cause| private::error("store", path, cause))?;
        // Read before connecting, so that a file that is replaced meanwhile is noticed too.
        let (file_id, locks) = (private::file_id(path.metadata()), LockFolder::beside(&path));
        let readers = Pool::new(options.connections);
        let file = Database { path, timeout: options.timeout, readers };
        let deadline = Deadline::after(file.timeout);
        let prepare = || {
            let mut db = file.connect()?;
            Ok((schema::prepare(&mut db, options)?, db))
        };
        let (key, db) = retry_while_busy(deadline, prepare).map_err(|error| file.error(error))?;
        let store = Self(Arc::new(SqliteState {
            file,
            key,
            locks,
            read_only: options.read_only,
            file_id,
            writer: Writer::new(db),
        }));
        for warning in store.warnings() {
            tracing::warn!(target: "capcard_store", "{}", escape(&warning));
        }
        Ok(store)
    }
}

impl SqliteState {
    fn refuse_if_read_only(&self) -> Result<(), StoreError> {
        if self.read_only {
            return Err(private::error("store", &self.file.path, refused(READ_ONLY)));
        }
        Ok(())
    }

    /// Runs one write transaction. `change` says whether it erased a confidential value.
    fn write(
        &self,
        change: impl FnOnce(Tables<'_>) -> Result<bool, SqliteError>,
    ) -> Result<(), StoreError> {
        // A connection would go on writing to the old file, which no other process sees.
        if private::file_id(self.file.path.metadata()) != self.file_id {
            let why = "it was deleted or replaced while it was open";
            return Err(private::error(
                "store",
                &self.file.path,
                StoreError::of_kind(StoreErrorKind::Unreachable, why),
            ));
        }
        let deadline = Deadline::after(self.file.timeout);
        let written = self.writer.write(deadline, || self.file.connect(), change);
        written.map_err(|error| self.file.error(error))
    }
}

impl Store for SqliteStore {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.0.file.read(|tables| tables.row(group, item))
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
        self.0.file.read(|tables| tables.heads(&first_name(prefix, after), prefix, limit))
    }

    fn transact(&self, _groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.0.refuse_if_read_only()?;
        self.0.write(|mut tables| {
            let changes = work(&mut tables).map_err(SqliteError::Work)?;
            // A read that failed may have ended the transaction, and each write would then commit.
            if tables.0.is_autocommit() {
                return Err(writer::rolled_back());
            }
            tables.apply(&changes)
        })
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.0.refuse_if_read_only()?;
        let failed = |cause| private::error("the locks of", &self.0.file.path, cause);
        Ok(self.0.locks.try_lock(name).map_err(failed)?.map(Lock::new))
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.0.refuse_if_read_only()?;
        self.0.locks.remove_stale();
        // A process may have died between an erasure and emptying the log.
        self.0.writer.suspect_erased();
        let mut more = true;
        while more {
            self.0.write(|tables| {
                let expired = tables.expired(micros(now))?;
                more = expired.len() == tables::BATCH;
                let mut erased = false;
                for (group, item) in &expired {
                    erased |= tables.delete(group, item)?;
                }
                Ok(erased)
            })?;
            if more {
                std::thread::sleep(WRITERS_GAP);
            }
        }
        Ok(())
    }

    fn keeps_audit(&self) -> bool {
        true
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(Some(self.0.key))
    }
}

impl Sealed for SqliteStore {}

impl DurableStore for SqliteStore {
    fn audit_log(&self) -> AuditLog {
        AuditLog::table(self.0.clone())
    }

    fn warnings(&self) -> Vec<String> {
        let files = ["", "-wal"].map(|ending| private::with_ending(&self.0.file.path, ending));
        let shared = files.iter().filter(|file| private::is_open_to_others(file));
        let advice = "other users can read or change it, and it holds waiting calls' arguments and \
                      the audit log's key; `chmod 600` it";
        shared
            .map(|file| private::error("store", file, StoreError::new(advice)).to_string())
            .collect()
    }
}

impl AuditTable for SqliteState {
    fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, StoreError> {
        self.file.read(|tables| tables.lines_after(seq))
    }

    fn head(&self) -> Result<Head, StoreError> {
        self.file.read(|tables| tables.audit_head())
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn check_may_trim(&self) -> Result<(), StoreError> {
        self.refuse_if_read_only()
    }

    fn append(&self, record: &Record) -> Result<(), StoreError> {
        self.write(|tables| tables.append(std::slice::from_ref(record)).map(|()| false))
    }

    fn delete(&self, first: i64, last: i64) -> Result<(), StoreError> {
        self.write(|tables| tables.delete_lines(first, last).map(|()| false))?;
        std::thread::sleep(WRITERS_GAP);
        Ok(())
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.0.file.path).finish_non_exhaustive()
    }
}

/// One file, and the connections that read it.
struct Database {
    path: PathBuf,
    timeout: Duration,
    readers: Pool<Connection>,
}

impl Database {
    fn read<T>(
        &self,
        read: impl Fn(Tables<'_>) -> Result<T, SqliteError>,
    ) -> Result<T, StoreError> {
        let deadline = Deadline::after(self.timeout);
        let with_slot = |mut slot: Slot<'_, Connection>| {
            let db =
                slot.take().map_or_else(|| retry_while_busy(deadline, || self.connect()), Ok)?;
            let db = slot.insert(db);
            retry_while_busy(deadline, || read(Tables(db)))
        };
        let slot = self.readers.take(deadline).ok_or(SqliteError::Busy);
        slot.and_then(with_slot).map_err(|error| self.error(error))
    }

    fn error(&self, error: SqliteError) -> StoreError {
        match error {
            SqliteError::Work(error) => error,
            SqliteError::Other(cause) => private::error("store", &self.path, cause),
            SqliteError::Busy => private::error(
                "store",
                &self.path,
                StoreError::of_kind(
                    StoreErrorKind::TimedOut,
                    format!("still locked after {:?}", self.timeout),
                ),
            ),
        }
    }

    fn connect(&self) -> Result<Connection, SqliteError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(&self.path, flags)?;
        db.busy_timeout(Duration::ZERO)?;
        db.set_prepared_statement_cache_capacity(32);
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
             PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF;",
        )?;
        Ok(db)
    }
}

fn retry_while_busy<T>(
    deadline: Deadline,
    attempt: impl FnMut() -> Result<T, SqliteError>,
) -> Result<T, SqliteError> {
    deadline.retry(attempt, |result| matches!(result, Err(SqliteError::Busy)))
}

#[derive(Clone)]
enum SqliteError {
    /// Another connection has the lock.
    Busy,
    /// The transaction's own work failed.
    Work(StoreError),
    Other(StoreError),
}

impl SqliteError {
    fn unreadable(message: &str) -> Self {
        Self::Other(unreadable(message))
    }

    /// For work that needs a file to itself.
    fn about(self, what: &str, path: &Path) -> StoreError {
        match self {
            Self::Busy => private::error(
                what,
                path,
                refused("it is in use; stop every process that has it open"),
            ),
            Self::Work(cause) | Self::Other(cause) => private::error(what, path, cause),
        }
    }
}

impl From<rusqlite::Error> for SqliteError {
    fn from(error: rusqlite::Error) -> Self {
        use StoreErrorKind::{Other, Refused, Unreachable, Unreadable};
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, QueryReturnedNoRows};

        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => {
                return Self::Busy;
            }
            Some(ErrorCode::DatabaseCorrupt) => {
                let why = "it is damaged: it may be cut off, or have been copied beside an older \
                           `-wal` file; `capcard restore` puts a whole backup in a store's place";
                return Self::Other(caused_by(Unreadable, why, error));
            }
            Some(ErrorCode::NotADatabase) => {
                return Self::Other(caused_by(Unreadable, "it is not a SQLite database", error));
            }
            Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure) => Unreachable,
            Some(
                ErrorCode::ReadOnly
                | ErrorCode::PermissionDenied
                | ErrorCode::DiskFull
                | ErrorCode::ConstraintViolation,
            ) => Refused,
            // SQLite has no code of its own for a missing table.
            _ if error.to_string().starts_with("no such table") => Unreadable,
            _ => match error {
                FromSqlConversionFailure(..) | InvalidColumnType(..) | QueryReturnedNoRows => {
                    Unreadable
                }
                _ => Other,
            },
        };
        Self::Other(StoreError::of_kind(kind, error))
    }
}

impl From<StoreError> for SqliteError {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}
