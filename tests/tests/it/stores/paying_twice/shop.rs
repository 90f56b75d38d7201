//! The refund desk's card over a payment service whose answers can be late or lost.

use std::future::{Future, pending};
use std::pin::pin;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use capcard::store::Store;
use capcard::{
    Builder, Call, Card, Context, Dispatcher, HandlerError, Limits, Session, Trust, block_on,
};
use futures_lite::future::poll_once;
use serde_json::{Value, json};

pub const TOTAL: u64 = 80;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Next {
    #[default]
    Pays,
    /// The service takes the request and pays later, and no answer comes.
    Hangs,
    /// As `Hangs`, but the handler gives up with its client's own error.
    GivesUp,
    Refuses,
}

#[derive(Clone)]
pub struct Payment {
    pub key: String,
    order: String,
    amount: u64,
}

#[derive(Default)]
pub struct State {
    pub next: Next,
    pub started: usize,
    pub paid: Vec<Payment>,
    /// Taken by the service, and not yet paid.
    pub in_transit: Vec<Payment>,
    /// Grows when the sync handlers that hang may go on.
    releases: usize,
    pub hanging: usize,
}

#[derive(Clone, Default)]
pub struct Shop(Arc<(Mutex<State>, Condvar)>);

pub fn desk_card(after_unknown: &str) -> Card {
    let text = std::fs::read(capcard_tests::repository("cards/refund-desk.json")).unwrap();
    let mut card: Value = serde_json::from_slice(&text).unwrap();
    let tools = card["tools"].as_array_mut().unwrap();
    let refund = tools.iter_mut().find(|tool| tool["name"] == "issue_refund").unwrap();
    refund["afterUnknown"] = after_unknown.into();
    Card::parse(&card.to_string()).unwrap()
}

pub fn refund(order: &str, amount: u64) -> Call<'static> {
    Call::new("issue_refund", json!({"order_id": order, "amount": amount})).source("user")
}

/// Each order belongs to the customer of the same name.
pub fn chat(gate: &Dispatcher, order: &str) -> Session {
    block_on(gate.session(order, Trust::Stated).facts(json!({"customer": order})).open()).unwrap()
}

impl Shop {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap()
    }

    pub fn paid(&self, order: &str) -> u64 {
        self.state().paid.iter().filter(|it| it.order == order).map(|it| it.amount).sum()
    }

    /// Every late payment is made, and every sync handler that hangs goes on to make its own.
    pub fn catch_up(&self) {
        let mut state = self.state();
        let late = std::mem::take(&mut state.in_transit);
        state.paid.extend(late);
        state.releases += 1;
        self.0.1.notify_all();
        // A handler that starts late must not hang, or this would wait for it for ever.
        state.next = Next::Pays;
        drop(self.0.1.wait_while(state, |state| state.hanging > 0).unwrap());
    }

    /// Polls `call` until a handler has started or `polls` are used up, and drops it there.
    pub fn drop_midway<T>(&self, call: impl Future<Output = T>, polls: usize) {
        let (mut call, before) = (pin!(call), self.state().started);
        for _ in 0..polls {
            if block_on(poll_once(&mut call)).is_some() || self.state().started > before {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// `None` if the call hangs.
    fn start(&self, cx: &Context, is_sync: bool) -> Option<Result<(), HandlerError>> {
        let (key, arguments) = (cx.idempotency_key().to_owned(), cx.arguments());
        let order = arguments["order_id"].as_str().unwrap().to_owned();
        let payment = Payment { key, order, amount: arguments["amount"].as_u64().unwrap() };
        let mut state = self.state();
        state.started += 1;
        match std::mem::take(&mut state.next) {
            Next::Pays => state.paid.push(payment),
            Next::Refuses => return Some(Err(HandlerError::nothing_happened("declined"))),
            Next::GivesUp => {
                state.in_transit.push(payment);
                return Some(Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()));
            }
            Next::Hangs if is_sync => {
                let releases = state.releases;
                state.hanging += 1;
                let mut state = self.0.1.wait_while(state, |it| it.releases == releases).unwrap();
                state.paid.push(payment);
                state.hanging -= 1;
                self.0.1.notify_all();
            }
            Next::Hangs => {
                state.in_transit.push(payment);
                return None;
            }
        }
        Some(Ok(()))
    }

    /// The clock stands still in the future, so that no deadline passes while the machine is busy.
    pub fn builder(
        &self,
        card: Card,
        store: Arc<dyn Store>,
        limits: Limits,
        is_sync: bool,
    ) -> Builder {
        static NOW: LazyLock<SystemTime> =
            LazyLock::new(|| SystemTime::now() + Duration::from_hours(24));
        let (facts, shop) = (self.clone(), self.clone());
        let order = move |id: String| {
            Some(json!({"total": TOTAL, "refunded": facts.paid(&id), "customer": id}))
        };
        let builder = Dispatcher::builder(card)
            .store(store)
            .clock(|| *NOW)
            .limits(limits.store_time(Duration::from_mins(2)))
            .lookup("orders", order)
            .fallback(|| Ok(()));
        if is_sync {
            return builder.handler("issue_refund", move |_: Value, cx: Context| {
                shop.start(&cx, true).unwrap()
            });
        }
        builder.handler("issue_refund", move |_: Value, cx: Context| {
            let answer = shop.start(&cx, false);
            async move {
                match answer {
                    Some(answer) => answer,
                    None => pending().await,
                }
            }
        })
    }
}
