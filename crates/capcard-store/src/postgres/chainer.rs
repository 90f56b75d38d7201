//! The thread that empties the [queue](super::chain) of unchained records, and a reader's view of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use capcard::store::StoreError;
use parking_lot::Mutex;

use super::chain::{CHAIN, WAIT_FOR_HEAD};
use super::connection::{COMMIT, Connection, column};
use super::error::PgError;
use super::{Connections, transaction};
use crate::Head;
use crate::wait::Deadline;

/// How long records gather before the thread chains them.
const GATHER: Duration = Duration::from_millis(20);

/// How long the thread waits after a failure.
const RETRY: Duration = Duration::from_secs(1);

/// How long a reader, or a store that is closing, waits for records to be chained.
const PATIENCE: Duration = Duration::from_secs(1);

/// The last place in the queue, unless it is empty.
const NEWEST: &str = "SELECT max(reverse(item)) FROM capcard_rows WHERE grp = 'unchained'";

/// The handle on the thread that chains what commits have left in the queue.
pub(super) struct Chainer {
    state: Arc<ChainerState>,
    /// Dropping this ends the thread.
    wake: Option<Sender<()>>,
    ended: Mutex<Receiver<()>>,
}

struct ChainerState {
    pool: Arc<Connections>,
    is_due: AtomicBool,
    /// Why the last pass failed.
    failure: Mutex<Option<StoreError>>,
}

impl Chainer {
    pub(super) fn start(pool: Arc<Connections>) -> Result<Self, StoreError> {
        let state =
            Arc::new(ChainerState { pool, is_due: false.into(), failure: Mutex::default() });
        let ((wake, woken), (ending, ended)) = (channel(), channel());
        let shared = Arc::clone(&state);
        std::thread::Builder::new().name("capcard-chain".into()).spawn(move || {
            shared.serve(&woken);
            drop(ending);
        })?;
        Ok(Self { state, wake: Some(wake), ended: Mutex::new(ended) })
    }

    /// Whether the thread is about to chain, so that a commit need not try.
    pub(super) fn is_due(&self) -> bool {
        self.state.is_due.load(SeqCst)
    }

    pub(super) fn chain_soon(&self) {
        if !self.state.is_due.swap(true, SeqCst)
            && let Some(wake) = &self.wake
        {
            let _ = wake.send(());
        }
    }

    pub(super) fn chain_now(&self) -> Result<(), StoreError> {
        self.state.chain()
    }

    /// Fails from a pass that failed until the queue has been emptied. It takes only a part of the
    /// time-out, so that a transaction which follows has the rest.
    pub(super) fn check(&self) -> Result<(), StoreError> {
        let Some(failure) = self.state.failure.lock().clone() else { return Ok(()) };
        let pool = &self.state.pool;
        let deadline = Deadline::after(pool.server.timeout / 4);
        if let Ok(true) = pool.run_until(deadline, async |db| chain_oldest(db, false).await) {
            *self.state.failure.lock() = None;
            return Ok(());
        }
        self.chain_soon();
        Err(failure)
    }
}

impl Drop for Chainer {
    /// Lets the last records be chained, so that a clean exit leaves no queue.
    fn drop(&mut self) {
        self.wake = None;
        let _ = self.ended.get_mut().recv_timeout(PATIENCE);
    }
}

impl ChainerState {
    fn serve(&self, woken: &Receiver<()>) {
        while woken.recv().is_ok() {
            let mut pause = GATHER;
            loop {
                let is_closing = woken.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
                // This comes first, so that a commit which the pass misses asks for another.
                self.is_due.store(false, SeqCst);
                if self.chain().is_ok() || is_closing {
                    break;
                }
                pause = RETRY;
            }
        }
    }

    fn chain(&self) -> Result<(), StoreError> {
        loop {
            match self.pool.run(async |db| chain_oldest(db, true).await) {
                Ok(false) => {}
                ended => {
                    *self.failure.lock() = ended.as_ref().err().cloned();
                    return ended.map(drop);
                }
            }
        }
    }
}

/// Returns whether it emptied the queue. Unless it `waits`, it chains nothing while the head is held.
async fn chain_oldest(db: &mut Connection, waits: bool) -> Result<bool, PgError> {
    if newest(db).await?.is_none() {
        return Ok(true);
    }
    transaction::begin_upkeep(db).await?;
    let queries: &[_] = if waits { &[WAIT_FOR_HEAD, CHAIN, COMMIT] } else { &[CHAIN, COMMIT] };
    let mut answers = db.pipeline(queries).await?.into_iter();
    if waits {
        column::<i64>(&answers.next().unwrap_or_default(), 0)?;
    }
    column(&answers.next().unwrap_or_default(), 0)
}

async fn newest(db: &mut Connection) -> Result<Option<String>, PgError> {
    column(&db.query((NEWEST, &[])).await?, 0)
}

/// As `AuditTable::unchained`. It changes nothing.
pub(super) fn unchained(pool: &Connections) -> Result<Option<Vec<String>>, StoreError> {
    let may_read = "SELECT has_table_privilege('capcard_rows', 'SELECT')";
    if !pool.run(async |db| column(&db.query((may_read, &[])).await?, 0))? {
        return Ok(None);
    }
    let Some(last) = pool.run(newest)? else { return Ok(Some(Vec::new())) };
    let sql = "SELECT seq, hash, ARRAY(
                   SELECT value FROM capcard_rows WHERE grp = 'unchained' AND reverse(item) <= $1
                   ORDER BY reverse(item))
               FROM capcard_audit_head";
    let read = || {
        std::thread::sleep(GATHER);
        pool.run(async |db| {
            let row = db.query((sql, &[&last])).await?;
            let mut head = Head::stored(column(&row, 0)?, &column::<String>(&row, 1)?)?;
            let records: Vec<String> = column(&row, 2)?;
            Ok(records.iter().map(|members| head.append(members)).collect::<Vec<_>>())
        })
    };
    Deadline::after(PATIENCE).retry(read, |it| it.as_ref().is_ok_and(|it| !it.is_empty())).map(Some)
}
