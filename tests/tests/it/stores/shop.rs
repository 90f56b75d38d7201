//! A shop whose every tool asks, on a store whose clock the test moves and whose reads it counts.

use std::sync::Arc;
use std::time::Duration;

use capcard::store::Store;
use capcard::{
    Answer, Approvals, Builder, Call, Card, Dispatcher, HandlerError, Session, Trust, block_on,
};
use serde_json::{Value, json};

use super::bank::patient;
use super::site::Site;
use super::watched::Watched;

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

pub struct Shop {
    pub store: Arc<Watched>,
    pub gate: Dispatcher,
    pub approvals: Approvals,
}

impl Shop {
    pub fn on(site: &Site) -> Self {
        let store = Watched::new(site.open());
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
        self.store.wait(time);
    }

    pub fn prune(&self) {
        self.store.prune_now();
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
