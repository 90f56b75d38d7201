//! Creating the file and its tables, and refusing a file that is not ours to use.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use capcard::internal::random_bytes;
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};

use super::SqliteError;
use crate::bytes::Key;
use crate::{Head, private};

/// `capc`, in the file's header.
const APPLICATION: i32 = 0x6361_7063;

/// The file's `user_version`.
const VERSION: i32 = 1;

const TABLES: &str = "
    CREATE TABLE capcard_rows (
        grp TEXT NOT NULL,
        item TEXT NOT NULL,
        expires INTEGER,
        confidential INTEGER NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (grp, item)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX capcard_rows_expiry ON capcard_rows (expires) WHERE expires IS NOT NULL;
    CREATE TABLE capcard_audit (seq INTEGER PRIMARY KEY, line TEXT NOT NULL) STRICT;
    CREATE TABLE capcard_audit_head (seq INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
    CREATE TABLE capcard_meta (digest_key BLOB NOT NULL) STRICT;
";

/// Returns the file's canonical path. The file is created here because SQLite would let others
/// read it; its write-ahead log and shared memory then get the same permissions.
pub(super) fn find_file(path: &Path, create: bool) -> io::Result<PathBuf> {
    // Closing a file drops this process's locks on it, so no thread may have connected yet.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    if !path.try_exists()? {
        if !create {
            return Err(io::Error::other("there is no such file"));
        }
        match private::options().create(true).truncate(false).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(io::Error::other("its folder does not exist"));
            }
            created => drop(created?),
        }
    }
    let path = path.canonicalize()?;
    if create || !path.is_file() {
        private::claim_if_empty(&path)?;
    }
    Ok(path)
}

/// Sets up an empty file, and returns the digest key. It takes no write lock on a finished store.
pub(super) fn prepare(db: &mut Connection, create: bool) -> Result<Key, SqliteError> {
    let is_new = is_empty(db)?;
    if is_new && !create {
        return Err(SqliteError::other("the file is empty, not a capcard store"));
    }
    db.pragma_update(None, "page_size", super::PAGE_SIZE)?;
    let mode: String = db.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get(0))?;
    if mode != "wal" {
        return Err(SqliteError::other("its file system cannot hold a write-ahead log"));
    }
    if is_new {
        let setup = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_empty(&setup)? {
            setup.execute_batch(TABLES)?;
            setup.execute("INSERT INTO capcard_meta VALUES (?1)", [random_bytes::<32>()?])?;
            setup.execute(
                "INSERT INTO capcard_audit_head VALUES (0, ?1)",
                [Head::default().hash()],
            )?;
            setup.pragma_update(None, "application_id", APPLICATION)?;
            setup.pragma_update(None, "user_version", VERSION)?;
        }
        setup.commit()?;
    }
    Ok(db.query_row("SELECT digest_key FROM capcard_meta", [], |row| row.get(0))?)
}

fn is_empty(db: &Connection) -> Result<bool, SqliteError> {
    // One statement reads all three, so that another process's setup cannot fall between them.
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    match db.query_row(header, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION, version, _) => accept(version).map(|()| false),
        _ => {
            Err(SqliteError::other("it is another program's SQLite database, not a capcard store"))
        }
    }
}

/// A newer capcard may upgrade the file while this one runs.
pub(super) fn check_version(db: &Connection) -> Result<(), SqliteError> {
    accept(db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?)
}

fn accept(version: i32) -> Result<(), SqliteError> {
    crate::durable::accept_version(version, VERSION).map_err(SqliteError::Other)
}
