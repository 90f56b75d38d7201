//! A dispatcher whose handler notes every call that reaches it, on a clock that tests turn.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use capcard::audit::MemoryLog;
use capcard::store::MemoryStore;
use capcard::{
    Answer, Builder, Call, Card, Context, Dispatcher, HandlerError, Outcome, Session, Ticket,
    Trust, Verdict, block_on,
};
use serde_json::{Value, json};

pub(crate) fn card(card: &Value) -> Card {
    Card::parse(&serde_json::to_string_pretty(card).unwrap()).unwrap()
}

/// The schema of an object with these required properties.
pub(crate) fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// A write that takes a numeric `amount`, with `more` keys.
pub(crate) fn pay_tool(more: Value) -> Value {
    let args = object(json!({"amount": {"type": "number"}}));
    let mut tool = json!({"name": "pay", "writes": true, "output": "trusted", "args": args});
    tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    tool
}

pub(crate) fn call(tool: &str, arguments: Value) -> Call<'static> {
    Call::new(tool.to_owned(), arguments).source("user")
}

pub(crate) fn pay(amount: impl Into<Value>) -> Call<'static> {
    call("pay", json!({"amount": amount.into()}))
}

pub(crate) struct Rig {
    pub(crate) desk: Dispatcher,
    pub(crate) chat: Session,
    pub(crate) log: MemoryLog,
    pub(crate) store: Arc<MemoryStore>,
    ran: Arc<Mutex<Vec<Value>>>,
    reply: Arc<Mutex<Result<Value, HandlerError>>>,
    now: Arc<Mutex<SystemTime>>,
}

impl Rig {
    pub(crate) fn new(json: Value) -> Self {
        Self::with(json, Trust::Stated, |builder| builder)
    }

    pub(crate) fn with(json: Value, trust: Trust, more: impl FnOnce(Builder) -> Builder) -> Self {
        Self::of(card(&json), trust, more)
    }

    pub(crate) fn of(card: Card, trust: Trust, more: impl FnOnce(Builder) -> Builder) -> Self {
        let (ran, reply) =
            (Arc::<Mutex<Vec<_>>>::default(), Arc::new(Mutex::new(Ok(json!("done")))));
        let now = Arc::new(Mutex::new(SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_000)));
        let (log, store) = (MemoryLog::new(10_000), Arc::new(MemoryStore::new()));
        let (noted, replies, time) = (Arc::clone(&ran), Arc::clone(&reply), Arc::clone(&now));
        let builder = Dispatcher::builder(card)
            .fallback(move |arguments: Value, _: Context| {
                noted.lock().unwrap().push(arguments);
                std::future::ready(replies.lock().unwrap().clone())
            })
            .clock(move || *time.lock().unwrap())
            .store(store.clone())
            .audit(log.clone());
        let desk = more(builder).build().unwrap();
        let chat = block_on(desk.session("chat", trust).open()).unwrap();
        Self { desk, chat, log, store, ran, reply, now }
    }

    /// Goes on in another session.
    pub(crate) fn switch(&mut self, id: &str, facts: Value) {
        self.chat = block_on(self.desk.session(id, Trust::Stated).facts(facts).open()).unwrap();
    }

    pub(crate) fn replies(&self, reply: Result<Value, HandlerError>) {
        *self.reply.lock().unwrap() = reply;
    }

    pub(crate) fn wait(&self, time: Duration) {
        *self.now.lock().unwrap() += time;
    }

    /// Nothing is pruned that is live by the real clock.
    pub(crate) fn go_back_to_1970(&self) {
        *self.now.lock().unwrap() = SystemTime::UNIX_EPOCH;
    }

    pub(crate) fn runs(&self) -> usize {
        self.ran.lock().unwrap().len()
    }

    /// Dispatches, and checks that the preview agreed.
    pub(crate) fn send<'a>(&self, call: impl Into<Call<'a>>) -> Outcome {
        let call = call.into();
        let preview = self.chat.check_blocking(call.clone());
        let outcome = block_on(self.chat.dispatch(call.clone()));
        assert_eq!(&preview, outcome.verdict());
        outcome
    }

    /// Returns what the handler got.
    #[track_caller]
    pub(crate) fn allows<'a>(&self, call: impl Into<Call<'a>>) -> Value {
        let (before, outcome) = (self.runs(), self.send(call));
        assert_eq!((outcome.verdict().reason(), self.runs()), ("ok", before + 1), "{outcome:?}");
        self.ran.lock().unwrap().last().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn denies<'a>(&self, call: impl Into<Call<'a>>, reason: &str) -> Verdict {
        self.denied(|| self.send(call), reason)
    }

    #[track_caller]
    pub(crate) fn denied(&self, act: impl FnOnce() -> Outcome, reason: &str) -> Verdict {
        let (before, outcome) = (self.runs(), act());
        let Outcome::Denied(verdict) = outcome else { panic!("not denied: {outcome:?}") };
        assert_eq!((verdict.reason(), self.runs()), (reason, before), "{verdict:?}");
        verdict
    }

    #[track_caller]
    pub(crate) fn asks<'a>(&self, call: impl Into<Call<'a>>, reason: &str) -> Ticket {
        self.pending(|| self.send(call), reason)
    }

    #[track_caller]
    pub(crate) fn pending(&self, act: impl FnOnce() -> Outcome, reason: &str) -> Ticket {
        let (before, outcome) = (self.runs(), act());
        let Outcome::Pending(ticket) = outcome else { panic!("not pending: {outcome:?}") };
        assert_eq!((ticket.verdict().reason(), self.runs()), (reason, before));
        ticket
    }

    pub(crate) fn approve(&self, ticket: &Ticket) {
        block_on(self.desk.approvals().answer(ticket.id(), Answer::approve("manager"))).unwrap();
    }

    pub(crate) fn reject(&self, ticket: &Ticket) {
        block_on(self.desk.approvals().answer(ticket.id(), Answer::reject("manager"))).unwrap();
    }

    pub(crate) fn redeem(&self, ticket: &Ticket) -> Outcome {
        block_on(self.chat.redeem(ticket.id()))
    }
}
