//! Creating and upgrading the file and its tables, and refusing a file that is not ours to use.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use capcard::internal::random_bytes;
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};

use super::SqliteError;
use crate::bytes::Key;
use crate::failure::refused;
use crate::{Head, Options, private, version};

/// `capc`, in the file's header.
const APPLICATION: i32 = 0x6361_7063;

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
            return Err(io::Error::new(ErrorKind::NotFound, "there is no such file"));
        }
        match private::options().create(true).truncate(false).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(io::Error::new(ErrorKind::NotFound, "its folder does not exist"));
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

/// Sets up an empty file or upgrades an older one, and returns the digest key. It takes no write
/// lock on a store that needs neither.
pub(super) fn prepare(db: &mut Connection, options: &Options) -> Result<Key, SqliteError> {
    let found = stored_version(db)?;
    if found.is_none() && !options.creates() {
        return Err(SqliteError::unreadable("the file is empty, not a capcard store"));
    }
    if !options.read_only {
        use_write_ahead_log(db)?;
        if found != Some(version::CURRENT) {
            make_current(db)?;
        }
    }
    Ok(db.query_row("SELECT digest_key FROM capcard_meta", [], |row| row.get(0))?)
}

fn use_write_ahead_log(db: &Connection) -> Result<(), SqliteError> {
    db.pragma_update(None, "page_size", super::PAGE_SIZE)?;
    let mode: String = db.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get(0))?;
    if mode != "wal" {
        return Err(refused("its file system cannot hold a write-ahead log").into());
    }
    Ok(())
}

/// Every writer of any release checks the version under the write lock that this takes.
fn make_current(db: &mut Connection) -> Result<(), SqliteError> {
    let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have got in first, and may be newer than this one.
    let found = stored_version(&change)?;
    if found.is_none() {
        change.execute_batch(TABLES)?;
        change.execute("INSERT INTO capcard_meta VALUES (?1)", [random_bytes::<32>()?])?;
        change
            .execute("INSERT INTO capcard_audit_head VALUES (0, ?1)", [Head::default().hash()])?;
        change.pragma_update(None, "application_id", APPLICATION)?;
    }
    if found != Some(version::CURRENT) {
        change.pragma_update(None, "user_version", version::CURRENT)?;
    }
    Ok(change.commit()?)
}

/// The version of a store that this build can read, or `None` if the file is empty.
pub(super) fn stored_version(db: &Connection) -> Result<Option<i32>, SqliteError> {
    // One statement reads all three, so that another process's setup cannot fall between them.
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    match db.query_row(header, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(None),
        (APPLICATION, found, _) => {
            version::check_readable(found)?;
            Ok(Some(found))
        }
        _ => Err(SqliteError::unreadable(
            "it is another program's SQLite database, not a capcard store",
        )),
    }
}

pub(super) fn check_writable(db: &Connection) -> Result<(), SqliteError> {
    let found = db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    Ok(version::check_writable(found)?)
}
