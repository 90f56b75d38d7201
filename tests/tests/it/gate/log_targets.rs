//! Hosts filter on the targets of spans and events, so those stay as released.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use capcard::audit::{Record, RecordKind};
use capcard::store::{Entry, Lock, MemoryStore, Store, StoreError, Work};
use capcard::{Trust, block_on};
use serde_json::json;
use tracing::span::{self, Attributes, Id};

use super::rig::{Rig, pay, pay_tool};

#[derive(Clone, Default)]
struct Targets(Arc<Mutex<BTreeSet<&'static str>>>);

impl tracing::Subscriber for Targets {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().insert(span.metadata().target());
        Id::from_u64(1)
    }
    fn event(&self, event: &tracing::Event<'_>) {
        self.0.lock().unwrap().insert(event.metadata().target());
    }
    fn record(&self, _: &Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

struct Unprunable(MemoryStore);

impl Store for Unprunable {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.0.get(group, item)
    }
    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.0.list(prefix)
    }
    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.0.transact(groups, work)
    }
    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.0.try_lock(name)
    }
    fn prune(&self, _: SystemTime) -> Result<(), StoreError> {
        Err(StoreError::new("read-only"))
    }
    fn now(&self) -> SystemTime {
        self.0.now()
    }
    fn blocks(&self) -> bool {
        false
    }
}

struct NoOutcomes;

impl capcard::audit::AuditSink for NoOutcomes {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        if record.kind == RecordKind::Outcome { Err(StoreError::new("full")) } else { Ok(()) }
    }
    fn blocks(&self) -> bool {
        false
    }
}

#[test]
fn spans_and_warnings_keep_their_targets() {
    // With one subscriber only, `tracing` takes another thread's lack of one for everyone's.
    let _second = tracing::Dispatch::new(Targets::default());
    let targets = Targets::default();
    tracing::subscriber::with_default(targets.clone(), || {
        let card = json!({"name": "c", "tools": [pay_tool(json!({}))]});
        let rig = Rig::with(card, Trust::Stated, |builder| {
            let full = std::io::Cursor::new([0; 0]);
            builder.store(Arc::new(Unprunable(MemoryStore::new()))).audit(NoOutcomes).record(full)
        });
        assert_eq!(block_on(rig.chat.dispatch(pay(1))).label(), "ran");
    });
    let released = [
        "capcard::dispatch::permit",
        "capcard::dispatch::telemetry",
        "capcard::event::recorder",
        "capcard::state::books",
    ];
    assert_eq!(*targets.0.lock().unwrap(), released.into());
}

#[test]
fn a_dropped_call_whose_outcome_is_not_stored_is_a_warning() {
    let _second = tracing::Dispatch::new(Targets::default());
    let card = json!({"name": "c", "tools": [pay_tool(json!({}))]});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.audit(NoOutcomes));
    let (permit, targets) = (block_on(rig.chat.authorize(pay(1))).unwrap(), Targets::default());
    tracing::subscriber::with_default(targets.clone(), || drop(permit));
    assert_eq!(*targets.0.lock().unwrap(), ["capcard::dispatch::permit"].into());
}
