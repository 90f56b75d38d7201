//! The one connection that writes, and how concurrent transactions share a commit.
//!
//! The first transaction begins a *batch* and then queues for the connection again. Those that are
//! waiting run meanwhile, each under a savepoint, and then the first commits for all. None
//! of them returns before that, so nothing is acknowledged until it is on disk.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use capcard::store::StoreError;
use rusqlite::Connection;

use super::tables::Tables;
use super::{SqliteError, retry_while_busy, schema};
use crate::wait::{Deadline, Pool};

/// How long an erasure waits for other connections to leave the write-ahead log.
const ERASE_WAIT: Duration = Duration::from_millis(500);

/// How often the first queues once more, so that those who came meanwhile join too. With nobody
/// waiting it costs nothing.
const EXTRA_TURNS: usize = 3;

pub(super) struct Writer {
    turn: Pool<Writing>,
    /// The write-ahead log may still hold an erased value.
    log_holds_erased: AtomicBool,
}

struct Writing {
    db: Connection,
    /// The batch that the connection's open transaction holds.
    batch: Option<Arc<Batch>>,
}

#[derive(Default)]
struct Batch {
    has_erased: AtomicBool,
    committed: OnceLock<Result<(), SqliteError>>,
}

impl Writer {
    pub(super) fn new(db: Connection) -> Self {
        let turn = Pool::new(1);
        *turn.take_when_free() = Some(Writing { db, batch: None });
        Self { turn, log_holds_erased: AtomicBool::new(false) }
    }

    /// Has the next commit empty the write-ahead log.
    pub(super) fn suspect_erased(&self) {
        self.log_holds_erased.store(true, Ordering::Relaxed);
    }

    /// Runs one transaction. `change` says whether it erased a confidential value.
    pub(super) fn write(
        &self,
        deadline: Deadline,
        connect: impl FnMut() -> Result<Connection, SqliteError>,
        change: impl FnOnce(Tables<'_>) -> Result<bool, SqliteError>,
    ) -> Result<(), SqliteError> {
        let mut slot = self.turn.take(deadline).ok_or(SqliteError::Busy)?;
        let mut writing = match slot.take() {
            Some(writing) => writing,
            None => Writing { db: retry_while_busy(deadline, connect)?, batch: None },
        };
        let is_first = writing.batch.is_none();
        let joined = catch_unwind(AssertUnwindSafe(|| {
            if is_first { writing.begin(deadline, change) } else { writing.join(change) }
        }));
        *slot = if matches!(joined, Ok(Ok(_))) { Some(writing) } else { writing.undo_last() };
        drop(slot);

        let batch = joined.unwrap_or_else(|panic| resume_unwind(panic))?;
        if is_first {
            self.commit(&batch, deadline);
        }
        batch.committed.wait().clone()
    }

    fn commit(&self, batch: &Arc<Batch>, deadline: Deadline) {
        for _ in 0..EXTRA_TURNS {
            drop(self.turn.take_when_free());
        }
        // Giving up here would leave the batch open.
        let mut slot = self.turn.take_when_free();
        let is_ours = |it: &mut Writing| it.batch.as_ref().is_some_and(|it| Arc::ptr_eq(it, batch));
        let Some(mut writing) = slot.take_if(is_ours) else { return };
        writing.batch = None;
        let result = run(&writing.db, "COMMIT");
        let has_erased = batch.has_erased.load(Ordering::Relaxed);
        if result.is_ok() && (has_erased || self.log_holds_erased.load(Ordering::Relaxed)) {
            let wait = if has_erased { ERASE_WAIT.min(deadline.left()) } else { Duration::ZERO };
            self.empty_log(&writing.db, wait);
        }
        *slot = if result.is_ok() { Some(writing) } else { writing.undo_last() };
        drop(slot);
        let _ = batch.committed.set(result);
    }

    /// `secure_delete` zeroes a value in the file, but its old pages stay in the write-ahead log.
    /// The commit stands whatever happens here, and later commits try again.
    fn empty_log(&self, db: &Connection, wait: Duration) {
        let blocked = || db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        let blocked = Deadline::after(wait).retry(blocked, |blocked| blocked == &Ok(true));
        self.log_holds_erased.store(blocked != Ok(false), Ordering::Relaxed);
    }
}

impl Writing {
    fn begin(
        &mut self,
        deadline: Deadline,
        change: impl FnOnce(Tables<'_>) -> Result<bool, SqliteError>,
    ) -> Result<Arc<Batch>, SqliteError> {
        retry_while_busy(deadline, || run(&self.db, "BEGIN IMMEDIATE"))?;
        schema::check_writable(&self.db)?;
        let has_erased = change(Tables(&self.db))?.into();
        Ok(Arc::clone(self.batch.insert(Arc::new(Batch { has_erased, ..Batch::default() }))))
    }

    fn join(
        &self,
        change: impl FnOnce(Tables<'_>) -> Result<bool, SqliteError>,
    ) -> Result<Arc<Batch>, SqliteError> {
        let batch = self.batch.clone().ok_or_else(rolled_back)?;
        run(&self.db, "SAVEPOINT one")?;
        let has_erased = change(Tables(&self.db))?;
        run(&self.db, "RELEASE one")?;
        batch.has_erased.fetch_or(has_erased, Ordering::Relaxed);
        Ok(batch)
    }

    /// Undoes the transaction that has just failed. If that cannot be done, the connection is
    /// closed, and closing rolls back.
    fn undo_last(self) -> Option<Self> {
        let Some(batch) = &self.batch else {
            return (self.db.is_autocommit() || run(&self.db, "ROLLBACK").is_ok()).then_some(self);
        };
        if self.db.execute_batch("ROLLBACK TO one; RELEASE one").is_ok() {
            return Some(self);
        }
        // SQLite itself ends the whole transaction when the disk is full or fails.
        let _ = batch.committed.set(Err(rolled_back()));
        None
    }
}

fn run(db: &Connection, sql: &str) -> Result<(), SqliteError> {
    db.prepare_cached(sql)?.execute([])?;
    Ok(())
}

pub(super) fn rolled_back() -> SqliteError {
    StoreError::new("the transaction was rolled back, as happens when the disk is full or fails")
        .into()
}
