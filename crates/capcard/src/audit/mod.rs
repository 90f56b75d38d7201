//! The audit trail: one [`Record`] for each decision, answer and outcome.

mod record;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

pub use record::{Record, RecordKind};

use crate::base::store_error::StoreError;

/// Takes audit records. If it fails to take a call's decision, the call is denied.
///
/// Any `Fn(&Record) -> Result<(), StoreError>` is a sink. Methods added later will have defaults.
pub trait AuditSink: Send + Sync + 'static {
    /// Keeps a record, as durably as it ever will, before returning.
    fn record(&self, record: &Record) -> Result<(), StoreError>;

    /// Whether [`Self::record`] may wait for I/O, and so must run on a thread pool.
    fn blocks(&self) -> bool {
        true
    }

    /// A lasting secret for the digests in records, so that they compare across processes.
    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(None)
    }
}

impl<F: Fn(&Record) -> Result<(), StoreError> + Send + Sync + 'static> AuditSink for F {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        self(record)
    }
}

/// Gives each record to several sinks in turn, until one fails.
pub(crate) struct Sinks(Vec<Arc<dyn AuditSink>>);

impl Sinks {
    pub(crate) fn joined(mut sinks: Vec<Arc<dyn AuditSink>>) -> Option<Arc<dyn AuditSink>> {
        if sinks.len() > 1 { Some(Arc::new(Self(sinks))) } else { sinks.pop() }
    }
}

impl AuditSink for Sinks {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        self.0.iter().try_for_each(|sink| sink.record(record))
    }

    fn blocks(&self) -> bool {
        self.0.iter().any(|sink| sink.blocks())
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        self.0.iter().find_map(|sink| sink.digest_key().transpose()).transpose()
    }
}

/// A sink that keeps the latest records in memory. Clones share them.
#[derive(Debug, Clone)]
pub struct MemoryLog {
    capacity: usize,
    records: Arc<Mutex<VecDeque<Record>>>,
}

impl MemoryLog {
    /// Keeps the latest `capacity` records.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, records: Arc::default() }
    }

    /// The records, oldest first.
    pub fn records(&self) -> Vec<Record> {
        self.records.lock().iter().cloned().collect()
    }
}

impl AuditSink for MemoryLog {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        let mut records = self.records.lock();
        records.push_back(record.clone());
        if records.len() > self.capacity {
            records.pop_front();
        }
        Ok(())
    }

    fn blocks(&self) -> bool {
        false
    }
}
