//! A dispatcher for the fixtures' card, with a clock that the test moves.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use capcard::store::Store;
use capcard::{
    Builder, Call, Card, Dispatcher, HandlerError, Limits, Outcome, Session, Trust, block_on,
};
use serde_json::{Value, json};

pub const HOUR: Duration = Duration::from_hours(1);

/// The first second of 2100, so that nothing here expires by the real clock.
const START: u64 = 4_102_444_800;

pub fn fixture(name: &str) -> PathBuf {
    capcard_tests::repository("tests/fixtures/stores").join(name)
}

pub fn card() -> Card {
    static CARD: LazyLock<Card> = LazyLock::new(|| Card::load(fixture("card.json")).unwrap());
    CARD.clone()
}

pub fn card_with(edit: impl FnOnce(&mut Value)) -> Card {
    let mut card = serde_json::from_slice(&std::fs::read(fixture("card.json")).unwrap()).unwrap();
    edit(&mut card);
    Card::parse(&card.to_string()).unwrap()
}

/// What outlives a dispatcher. Clones share it.
#[derive(Clone, Default)]
pub struct Bank {
    payments: Arc<AtomicUsize>,
    seconds: Arc<AtomicU64>,
    is_in_the_past: bool,
}

impl Bank {
    /// Its clock starts in 1970, so that what expires by it may be pruned.
    pub fn in_the_past() -> Self {
        Self { is_in_the_past: true, ..Self::default() }
    }

    /// How often `pay` has started.
    pub fn payments(&self) -> usize {
        self.payments.load(SeqCst)
    }

    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH
            + Duration::from_secs(
                if self.is_in_the_past { 0 } else { START } + self.seconds.load(SeqCst),
            )
    }

    pub fn wait(&self, time: Duration) {
        self.seconds.fetch_add(time.as_secs(), SeqCst);
    }

    /// A payment to `nobody` changes nothing, one to `lost` has no known outcome, and one to
    /// `broken` fails.
    pub fn builder(&self, card: Card, store: Arc<dyn Store>) -> Builder {
        let (clock, payments) = (self.clone(), self.payments.clone());
        let pay = move |payment: Value| {
            payments.fetch_add(1, SeqCst);
            match payment["to"].as_str() {
                Some("nobody") => Err(HandlerError::nothing_happened(payment.to_string())),
                Some("lost") => Err(HandlerError::unknown(payment.to_string())),
                Some("broken") => Err(HandlerError::failed(payment.to_string())),
                _ => Ok(payment),
            }
        };
        let account = |id: String| match &*id {
            "down" => Err(HandlerError::failed("no answer")),
            "a-1" | "a-2" => Ok(Some(json!({"open": id == "a-1", "frozen": true}))),
            _ => Ok(None),
        };
        Dispatcher::builder(card)
            .store(store)
            .clock(move || clock.now())
            .limits(patient())
            .lookup("accounts", account)
            .handler("pay", pay)
            .fallback(|| Ok::<_, HandlerError>(json!([{"name": "landlord"}])))
    }

    pub fn gate(&self, store: Arc<dyn Store>) -> Dispatcher {
        self.builder(card(), store).build().unwrap()
    }
}

pub fn patient() -> Limits {
    Limits::default().store_time(Duration::from_mins(2))
}

pub fn chat(gate: &Dispatcher, id: &str) -> Session {
    let builder = gate.session(id, Trust::Tracked).facts(json!({"customer": "c-1"}));
    block_on(builder.open()).unwrap()
}

pub fn pay(to: &str, amount: u32) -> Call<'static> {
    Call::new("pay", json!({"to": to, "amount": amount}))
}

pub fn call(tool: &'static str) -> Call<'static> {
    Call::new(tool, json!({}))
}

/// Such as `ran`, `ran repeated` or `denied halted`.
pub fn brief(outcome: Outcome) -> String {
    let why = match &outcome {
        Outcome::Ran(run) | Outcome::Failed(run) | Outcome::Unknown(run) => run.reason(),
        _ => Some(outcome.verdict().reason()),
    };
    format!("{} {}", outcome.label(), why.unwrap_or_default()).trim_end().to_owned()
}

pub fn send(chat: &Session, call: Call<'_>) -> String {
    brief(block_on(chat.dispatch(call)))
}

pub fn redeem(chat: &Session, ticket: &str) -> String {
    brief(block_on(chat.redeem(ticket)))
}

/// The ticket of a call that must ask.
#[track_caller]
pub fn ask(chat: &Session, call: Call<'_>) -> String {
    match block_on(chat.dispatch(call)) {
        Outcome::Pending(ticket) => ticket.id().to_owned(),
        other => panic!("{other:?}"),
    }
}

pub fn approve(gate: &Dispatcher, ticket: &str) {
    block_on(gate.approvals().answer(ticket, capcard::Answer::approve("manager"))).unwrap();
}

pub fn reject(gate: &Dispatcher, ticket: &str) {
    block_on(gate.approvals().answer(ticket, capcard::Answer::reject("manager"))).unwrap();
}

/// What the customer's daily budget holds.
pub fn spent(chat: &Session) -> u32 {
    let verdict = chat.check_blocking(pay("landlord", 501));
    assert_eq!(verdict.reason(), "budget_exceeded", "{verdict:?}");
    verdict.details().find(|(name, _)| *name == "spent").unwrap().1.parse().unwrap()
}
