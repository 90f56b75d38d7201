//! What every request shares.

use std::sync::Arc;

use capcard::audit::{AuditSink, Record};
use capcard::store::{Store, StoreError};
use capcard::{Approvals, ApproverRegistry, Operations, Recovery};

use crate::address::Addresses;
use crate::rate_limit::RateLimit;
use crate::single_sign_on::SingleSignOn;

pub(crate) struct Site {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) approvals: Approvals,
    pub(crate) registry: ApproverRegistry,
    pub(crate) operations: Operations,
    pub(crate) recovery: Recovery,
    pub(crate) addresses: Addresses,
    pub(crate) single_sign_on: Option<SingleSignOn>,
    pub(crate) wrong_tokens: RateLimit,
}

impl Site {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            approvals: Approvals::new(store.clone()),
            registry: ApproverRegistry::new(store.clone()),
            operations: Operations::new(store.clone()),
            recovery: Recovery::new(store.clone()),
            store,
            addresses: Addresses::default(),
            single_sign_on: None,
            wrong_tokens: RateLimit::default(),
        }
    }

    pub(crate) fn audit(self, sink: impl AuditSink) -> Self {
        let sink = SharedSink(Arc::new(sink));
        Self {
            approvals: self.approvals.audit(sink.clone()),
            operations: self.operations.audit(sink.clone()),
            recovery: self.recovery.audit(sink),
            ..self
        }
    }
}

#[derive(Clone)]
struct SharedSink(Arc<dyn AuditSink>);

impl AuditSink for SharedSink {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        self.0.record(record)
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        self.0.digest_key()
    }
}
