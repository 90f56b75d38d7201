//! A store whose clock the test moves and whose reads it counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use capcard::store::{Entry, Lock, Store, StoreError, Work};

pub struct Watched {
    store: Arc<dyn Store>,
    seconds: AtomicU64,
    rows_read: AtomicUsize,
}

impl Watched {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, seconds: 0.into(), rows_read: 0.into() })
    }

    pub fn wait(&self, time: Duration) {
        self.seconds.fetch_add(time.as_secs(), SeqCst);
    }

    pub fn prune_now(&self) {
        self.store.prune(self.now()).unwrap();
    }

    /// The result of `work`, and how many rows it read outside a transaction.
    pub fn counting<T>(&self, work: impl FnOnce() -> T) -> (T, usize) {
        self.rows_read.store(0, SeqCst);
        (work(), self.rows_read.load(SeqCst))
    }
}

impl Store for Watched {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.rows_read.fetch_add(1, SeqCst);
        self.store.get(group, item)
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
        let heads = self.store.list_page(prefix, after, limit)?;
        self.rows_read.fetch_add(heads.len(), SeqCst);
        Ok(heads)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.store.transact(groups, work)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.store.try_lock(name)
    }

    /// Only [`Watched::prune_now`] prunes.
    fn prune(&self, _: SystemTime) -> Result<(), StoreError> {
        Ok(())
    }

    fn now(&self) -> SystemTime {
        self.store.now() + Duration::from_secs(self.seconds.load(SeqCst))
    }

    fn blocks(&self) -> bool {
        self.store.blocks()
    }
}
