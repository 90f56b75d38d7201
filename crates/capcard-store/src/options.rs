//! The settings that a store is opened with.

use std::time::Duration;

/// How to open a store.
#[derive(Debug, Clone)]
pub struct Options {
    create: bool,
    pub(crate) read_only: bool,
    pub(crate) timeout: Duration,
    pub(crate) connections: usize,
    #[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only PostgreSQL has one"))]
    pub(crate) lock_grace: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            create: true,
            read_only: false,
            timeout: Duration::from_secs(5),
            connections: 16,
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

    /// Whether to only read. Then the store is neither created nor upgraded, so an older capcard
    /// can go on using it, and every transaction, lock and pruning is an error. Default: false.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    pub(crate) fn creates(&self) -> bool {
        self.create && !self.read_only
    }

    /// How long one use waits for a store that is locked or silent. Keep it under the
    /// dispatcher's `store_time`. Default: 5 seconds; at most an hour.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(Duration::from_millis(1), Duration::from_hours(1));
        self
    }

    /// The size of the connection pool, which fills only as calls overlap. One more connection writes
    /// (SQLite) or holds the locks (PostgreSQL, and two through a pooler). Default: 16; from 1 to 1,024.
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
}
