//! Copies a store to a file, and puts such a copy in a store's place.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use capcard::internal::{TICKETS, random_id, without_approval};
use capcard::store::{HEAD, StoreError};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::tables::Tables;
use super::{SqliteError, SqliteStore, schema};
use crate::Options;
use crate::location::Location;
use crate::private::{self, with_ending};

/// The endings of the files that belong to a store, beside its own.
const SIDE_FILES: [&str; 4] = ["-wal", "-shm", "-journal", "-locks"];

/// What [`restore`] did besides putting the backup in place.
#[derive(Debug, Clone)]
pub struct Restored {
    previous: Option<PathBuf>,
    approvals_withdrawn: usize,
}

impl Restored {
    /// Where the store that was replaced is kept, if there was one.
    pub fn previous(&self) -> Option<&Path> {
        self.previous.as_deref()
    }

    /// How many approved tickets are pending again, since they may have been spent after the backup.
    pub fn approvals_withdrawn(&self) -> usize {
        self.approvals_withdrawn
    }
}

/// Copies a SQLite store, as it is at one moment, to a new file that only its owner can read. The
/// store may be in use, and is neither changed nor upgraded.
///
/// # Errors
/// If there is no such store, it is PostgreSQL, or `to` exists.
pub fn backup(store: impl AsRef<OsStr>, to: impl AsRef<Path>) -> Result<(), StoreError> {
    let (store, to) = (open_to_read(file_of(store.as_ref(), "pg_dump")?)?, to.as_ref());
    let failed = |cause| private::error("backup", to, cause);
    // SQLite would take a log that is left beside the copy for the copy's own.
    if ["", "-wal", "-journal"].iter().any(|end| with_ending(to, end).symlink_metadata().is_ok()) {
        return Err(failed(io::Error::other("a file of that name exists, and is left as it is")));
    }
    let folder = std::path::absolute(to).map_err(failed)?.parent().map(Path::canonicalize);
    let real =
        folder.and_then(Result::ok).zip(to.file_name()).map(|(folder, name)| folder.join(name));
    if SIDE_FILES.iter().any(|end| Some(with_ending(&store.0.file.path, end)) == real) {
        return Err(failed(io::Error::other(
            "the store uses that name itself, and would destroy it",
        )));
    }
    PartialCopy::of(&store, "backup", to)?.put_in_place().map_err(failed)
}

/// Puts a [`backup`] in the place of a SQLite store that no process has open. The store may be
/// missing or damaged. What was spent, started or recorded after the backup is forgotten.
///
/// # Errors
/// If the store is in use or is another program's database, or the backup is not a whole store.
/// Then nothing is changed.
pub fn restore(backup: impl AsRef<Path>, store: impl AsRef<OsStr>) -> Result<Restored, StoreError> {
    let (source, named) = (open_to_read(backup.as_ref())?, file_of(store.as_ref(), "pg_restore")?);
    let failed = |cause| private::error("store", named, cause);
    let existing = match named.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found.map_err(failed)?),
    };
    let path = existing.as_deref().unwrap_or(named);
    if path == source.0.file.path {
        return Err(failed(io::Error::other("it is the backup itself")));
    }
    if existing.is_some() {
        private::claim_if_empty(path).map_err(failed)?;
    }
    let copy = PartialCopy::of(&source, "store", path)?;
    let in_store = |error: SqliteError| error.about("store", named);
    let old = existing.as_deref().map(take_alone).transpose().map_err(in_store)?.flatten();
    let approvals_withdrawn = withdraw_approvals(&copy.path, old.as_ref())
        .map_err(|error| error.about("backup", backup.as_ref()))?;
    // Only on Unix can a file be replaced while it is open, and so while it is still locked.
    let _lock = old.filter(|_| cfg!(unix));
    let previous = set_aside(path, &random_id()?).map_err(failed)?;
    copy.put_in_place().map_err(failed)?;
    Ok(Restored { previous, approvals_withdrawn })
}

fn file_of<'a>(store: &'a OsStr, other_tool: &str) -> Result<&'a Path, StoreError> {
    match Location::parse(store).map_err(StoreError::new)? {
        Location::File(path) => Ok(path),
        Location::Postgres(_) => Err(StoreError::new(format!(
            "this is for SQLite stores; for PostgreSQL use `{other_tool}`"
        ))),
    }
}

/// A store whose pages are whole, so that no damage is copied unnoticed.
fn open_to_read(path: &Path) -> Result<SqliteStore, StoreError> {
    let store = SqliteStore::open(path, &Options::new().read_only(true))?;
    store.0.file.read(|Tables(db)| {
        match db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))? {
            found if found == "ok" => Ok(()),
            found => Err(SqliteError::unreadable(&format!("it is damaged: {found}"))),
        }
    })?;
    Ok(store)
}

/// A copy under a name of its own. It is removed unless it is put in place.
struct PartialCopy {
    path: PathBuf,
    target: PathBuf,
}

impl PartialCopy {
    fn of(store: &SqliteStore, what: &str, target: &Path) -> Result<Self, StoreError> {
        let failed = |cause| private::error(what, target, cause);
        // SQLite would read a relative name that starts with `file:` as a URI.
        let absolute = std::path::absolute(target).map_err(failed)?;
        let path = with_ending(&absolute, &format!(".partial-{}", random_id()?));
        schema::find_file(&path, true).map_err(failed)?;
        let copy = Self { path, target: absolute };
        let name =
            copy.path.to_str().ok_or_else(|| failed(io::Error::other("its name is not UTF-8")))?;
        store.0.file.read(|Tables(db)| Ok(db.execute("VACUUM INTO ?1", [name])?))?;
        Ok(copy)
    }

    fn put_in_place(self) -> io::Result<()> {
        private::options().open(&self.path)?.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        private::sync_folder_of(&self.target)
    }
}

impl Drop for PartialCopy {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Locks every other connection out of a store, and moves its write-ahead log into its file.
/// `None` if it is too damaged for that.
fn take_alone(path: &Path) -> Result<Option<Connection>, SqliteError> {
    let was_a_store = SIDE_FILES.iter().any(|end| with_ending(path, end).exists());
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    db.busy_timeout(std::time::Duration::from_millis(500))?;
    // In this mode the lock is kept, and is refused while any other connection is open.
    match db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT") {
        Ok(()) => {}
        Err(error) => {
            return match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseCorrupt) => Ok(None),
                Some(ErrorCode::NotADatabase) if was_a_store => Ok(None),
                Some(ErrorCode::NotADatabase) => Err(SqliteError::unreadable(
                    "it is not a SQLite database; if it is a damaged store, move it away first",
                )),
                _ => Err(error.into()),
            };
        }
    }
    schema::stored_version(&db)?;
    // If this fails, the log is set aside with the file.
    let _ = db.pragma_update(None, "journal_mode", "delete");
    Ok(Some(db))
}

/// An approval is for one call, once. So it stands only if the old store shows that it is unspent.
fn withdraw_approvals(copy: &Path, old: Option<&Connection>) -> Result<usize, SqliteError> {
    let mut db = Connection::open_with_flags(copy, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let change = db.transaction()?;
    let mut withdrawn = 0;
    for (group, ticket) in Tables(&change).heads(TICKETS, TICKETS, usize::MAX)? {
        let in_old = old.and_then(|old| Tables(old).row(&group, HEAD).ok()?);
        if let Some(pending) = without_approval(&group, &ticket)
            && in_old.is_none_or(|it| it.encode() != ticket.encode())
        {
            Tables(&change).apply(&pending)?;
            withdrawn += 1;
        }
    }
    change.commit()?;
    Ok(withdrawn)
}

/// Gives the old file a second name, so that the store's own is never missing, and moves away the
/// files beside it, which would be read as a part of the new one.
fn set_aside(path: &Path, id: &str) -> io::Result<Option<PathBuf>> {
    let kept = with_ending(path, &format!(".before-restore-{}", id.get(..8).unwrap_or(id)));
    let exists = path.try_exists()?;
    if exists {
        fs::hard_link(path, &kept)?;
        private::restrict(&kept)?;
    }
    for ending in ["-wal", "-shm", "-journal"] {
        let (from, to) = (with_ending(path, ending), with_ending(&kept, ending));
        if from.try_exists()? {
            fs::rename(from, &to)?;
            private::restrict(&to)?;
        }
    }
    Ok(exists.then_some(kept))
}
