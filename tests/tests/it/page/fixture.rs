//! A shop whose page is served from this process, on a store that can fail and whose clock moves.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, SystemTime};

use capcard::store::{Entry, Lock, MemoryStore, Store, StoreError, Work};
use capcard::{
    ApproverRegistry, Call, Card, Dispatcher, HandlerError, Outcome, Session, Ticket, TicketState,
    Trust, block_on,
};
use capcard_approvals::ApprovalsPage;
use capcard_tests::repository;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::client::Client;

#[derive(Default)]
pub(super) struct TestStore {
    rows: MemoryStore,
    pub(super) fails_reads: AtomicBool,
    pub(super) fails_writes: AtomicBool,
    pub(super) hours_ahead: AtomicU64,
    pub(super) transactions: AtomicUsize,
}

fn unless(fails: &AtomicBool) -> Result<(), StoreError> {
    if fails.load(SeqCst) { Err(StoreError::new("db.internal is down")) } else { Ok(()) }
}

impl Store for TestStore {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        unless(&self.fails_reads)?;
        self.rows.get(group, item)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        unless(&self.fails_reads)?;
        self.rows.list(prefix)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        unless(&self.fails_writes)?;
        self.transactions.fetch_add(1, SeqCst);
        self.rows.transact(groups, work)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.rows.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.rows.prune(now)
    }

    fn now(&self) -> SystemTime {
        SystemTime::now() + Duration::from_secs(self.hours_ahead.load(SeqCst) * 3_600)
    }

    fn blocks(&self) -> bool {
        false
    }
}

pub(super) struct Shop {
    pub(super) store: Arc<TestStore>,
    pub(super) gate: Dispatcher,
    /// Not signed in.
    pub(super) client: Client,
    /// The server stops when this is dropped.
    _stop: oneshot::Sender<()>,
}

impl Shop {
    pub(super) fn new() -> Self {
        Self::with(|page| page)
    }

    pub(super) fn with(options: impl FnOnce(ApprovalsPage) -> ApprovalsPage) -> Self {
        Self::served_by(|page, listener| options(page).serve(listener))
    }

    pub(super) fn served_by<F: Future<Output = std::io::Result<()>> + Send + 'static>(
        serve: impl FnOnce(ApprovalsPage, TcpListener) -> F,
    ) -> Self {
        let store = Arc::new(TestStore::default());
        let card = Card::load(repository("tests/page/card.yaml")).unwrap();
        let mut builder = Dispatcher::builder(card).store(store.clone());
        for tool in ["refund", "send_mail", "ship"] {
            builder = builder.handler(tool, || Ok::<_, HandlerError>("Done."));
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Client::new(listener.local_addr().unwrap());
        let serving = serve(ApprovalsPage::new(store.clone()), listener);
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(async { serving.await.unwrap() });
            let _ = runtime.block_on(stopped);
        });
        Self { store, gate: builder.build().unwrap(), client, _stop: stop }
    }

    pub(super) fn registry(&self) -> ApproverRegistry {
        ApproverRegistry::new(self.store.clone())
    }

    pub(super) fn register(&self, name: &str, role: &str) -> String {
        block_on(self.registry().add(name, [role])).unwrap()
    }

    pub(super) fn person(&self, name: &str, role: &str) -> Client {
        self.client.signed_in("/sign-in", &self.register(name, role))
    }

    /// The tenant's one session, whose user is `clerk`.
    pub(super) fn session(&self, tenant: &str) -> Session {
        let session = self.gate.session(format!("chat-{tenant}"), Trust::Tracked);
        block_on(session.facts(json!({"tenant": tenant, "user": "clerk"})).open()).unwrap()
    }

    pub(super) fn ask(&self, tenant: &str, tool: &str, arguments: Value) -> String {
        match block_on(self.session(tenant).dispatch(Call::new(tool, arguments))) {
            Outcome::Pending(ticket) => ticket.id().to_owned(),
            other => panic!("{other:?}"),
        }
    }

    /// It needs two people from finance.
    pub(super) fn refund(&self, customer: &str) -> String {
        self.ask("acme", "refund", json!({"customer": customer, "dollars": 2400}))
    }

    /// It takes anybody's answer.
    pub(super) fn mail(&self, body: &str) -> String {
        self.ask("acme", "send_mail", json!({"to": "help@acme.example", "body": body}))
    }

    pub(super) fn ticket(&self, id: &str) -> Ticket {
        block_on(self.gate.approvals().get(id)).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_unanswered(&self, id: &str) {
        let ticket = self.ticket(id);
        assert_eq!((ticket.state(), ticket.votes().len()), (TicketState::Pending, 0));
    }
}
