//! A shop whose every tool asks, on a store whose clock the test moves and whose reads it counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use capcard::store::{Entry, Lock, Store, StoreError, Work};
use capcard::{
    Answer, Approvals, Builder, Call, Card, Dispatcher, HandlerError, Session, Trust, block_on,
};
use serde_json::{Value, json};

use super::bank::patient;
use super::site::Site;

const CARD: &str = r#"
name: shop
facts: {tenant: {type: string}}
principal: [tenant]
approvalTtl: 1h
denied: [shell]
approvers:
  finance: {roles: [finance], count: 2}
budgets:
  stamps: {tools: [stamp], max: 1}
tools:
  - {name: pay, args: [to], writes: true, output: trusted, permission: ask}
  - {name: stamp, args: [to], writes: true, output: trusted, permission: ask}
  - {name: give_credit, args: [to], writes: true, output: trusted, permission: ask, approvers: finance}
  - {name: look, args: [to], writes: false, output: trusted, permission: ask}
"#;

pub struct Watched {
    store: Arc<dyn Store>,
    seconds: AtomicU64,
    rows_read: AtomicUsize,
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

    /// Only [`Shop::prune`] prunes.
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

pub struct Shop {
    pub store: Arc<Watched>,
    pub gate: Dispatcher,
    pub approvals: Approvals,
}

impl Shop {
    pub fn on(site: &Site) -> Self {
        let store =
            Arc::new(Watched { store: site.open(), seconds: 0.into(), rows_read: 0.into() });
        let gate = Self::builder(store.clone()).build().unwrap();
        Self { gate, approvals: Approvals::new(store.clone()), store }
    }

    /// A call to `nobody` changes nothing, one to `lost` has no known outcome, and one to `broken` fails.
    pub fn builder(store: Arc<dyn Store>) -> Builder {
        let handler = |call: Value| match call["to"].as_str() {
            Some("nobody") => Err(HandlerError::nothing_happened("no")),
            Some("lost") => Err(HandlerError::unknown("no")),
            Some("broken") => Err(HandlerError::failed("no")),
            _ => Ok("done"),
        };
        Dispatcher::builder(Card::parse(CARD).unwrap())
            .store(store)
            .limits(patient())
            .fallback(handler)
    }

    pub fn chat(&self, tenant: &str) -> Session {
        chat(&self.gate, tenant)
    }

    pub fn answer(&self, ticket: &str, answer: Answer) {
        block_on(self.approvals.answer(ticket, answer)).unwrap();
    }

    pub fn wait(&self, time: Duration) {
        self.store.seconds.fetch_add(time.as_secs(), SeqCst);
    }

    pub fn prune(&self) {
        self.store.store.prune(self.store.now()).unwrap();
    }

    /// The result of `work`, and how many rows it read.
    pub fn counting<T>(&self, work: impl FnOnce() -> T) -> (T, usize) {
        self.store.rows_read.store(0, SeqCst);
        (work(), self.store.rows_read.load(SeqCst))
    }
}

pub fn chat(gate: &Dispatcher, tenant: &str) -> Session {
    block_on(gate.session(tenant, Trust::Tracked).facts(json!({"tenant": tenant})).open()).unwrap()
}

/// The ticket of a call.
#[track_caller]
pub fn ask(chat: &Session, tool: &'static str, to: &str) -> String {
    super::bank::ask(chat, Call::new(tool, json!({"to": to})))
}

pub fn from_finance(name: &str) -> Answer {
    Answer::approve(name).roles(["finance"])
}
