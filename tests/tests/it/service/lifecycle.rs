//! Shutting down, health, and telling the causes of `unavailable` apart.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use capcard::audit::{Record, RecordKind};
use capcard::store::{StoreError, StoreErrorKind};
use capcard::{Limits, Trust, Unavailable, block_on};
use serde_json::json;

use super::{Barrier, Switchable};
use crate::gate::rig::{Rig, pay, pay_tool};

const PATIENCE: Duration = Duration::from_mins(1);

fn card(more: serde_json::Value) -> serde_json::Value {
    json!({"name": "bank", "tools": [pay_tool(more)]})
}

fn held(limits: Limits) -> (Rig, Barrier) {
    let barrier = Barrier::default();
    let held = barrier.clone();
    let handler = move || {
        held.arrive_and_wait();
        Ok(())
    };
    let card = card(json!({"lock": "'account'"}));
    (Rig::with(card, Trust::Stated, |it| it.limits(limits).handler("pay", handler)), barrier)
}

#[test]
fn a_shutdown_waits_for_handlers_and_refuses_the_rest() {
    let (rig, barrier) = held(Limits::default());
    thread::scope(|scope| {
        let running = scope.spawn(|| block_on(rig.chat.dispatch(pay(1))));
        barrier.wait_for(1);
        let waiting = scope.spawn(|| block_on(rig.chat.dispatch(pay(2))));
        assert_eq!(block_on(rig.desk.shutdown(Duration::ZERO)).unwrap_err().in_flight(), 1);
        for refused in [waiting.join().unwrap(), block_on(rig.chat.dispatch(pay(3)))] {
            let verdict = rig.denied(|| refused, "unavailable");
            assert_eq!(verdict.unavailable(), Some(Unavailable::ShuttingDown));
        }
        assert!(!block_on(rig.desk.health()).is_ready());

        barrier.open();
        block_on(rig.desk.shutdown(PATIENCE)).unwrap();
        let outcomes = rig.log.records().into_iter().filter(|it| it.kind == RecordKind::Outcome);
        assert_eq!((outcomes.count(), rig.desk.in_flight()), (1, 0));
        assert_eq!(running.join().unwrap().label(), "ran");
    });
    assert!(block_on(rig.desk.recovery().list()).unwrap().is_empty());
}

#[test]
fn a_sync_handler_past_its_limit_and_a_permit_are_in_flight() {
    let (rig, barrier) = held(Limits::default().handler_time(Duration::from_millis(200)));
    let permit = block_on(rig.chat.authorize(pay(1))).unwrap();
    assert_eq!(rig.desk.in_flight(), 1);
    assert_eq!(block_on(permit.run()).label(), "unknown");
    barrier.wait_for(1);
    assert_eq!(block_on(rig.desk.shutdown(Duration::ZERO)).unwrap_err().in_flight(), 1);
    barrier.open();
    block_on(rig.desk.shutdown(PATIENCE)).unwrap();
}

#[test]
fn a_shutdown_keeps_approvals_and_does_not_deny_a_call_that_ran() {
    let rig = Rig::new(card(
        json!({"rules": [{"require": "args.amount < 9", "else": "ask", "reason": "big"}]}),
    ));
    rig.allows(pay(1).idempotency_key("k"));
    let ticket = rig.asks(pay(9), "big");
    rig.approve(&ticket);
    drop(rig.desk.shutdown(PATIENCE));

    let again = block_on(rig.chat.dispatch(pay(1).idempotency_key("k")));
    assert_eq!((again.run().unwrap().reason(), rig.runs()), (Some("repeated"), 1));
    rig.denied(|| rig.redeem(&ticket), "unavailable");
    let other = Rig::with(
        card(json!({"rules": [{"require": "args.amount < 9", "else": "ask", "reason": "big"}]})),
        Trust::Stated,
        |it| it.store(rig.store.clone()),
    );
    assert_eq!((other.redeem(&ticket).label(), other.runs()), ("ran", 1));
}

#[test]
fn a_busy_lock_is_not_an_outage() {
    let limits = Limits::default().lock_time(Duration::from_millis(1));
    let rig = Rig::with(card(json!({"lock": "'account'"})), Trust::Stated, |it| it.limits(limits));
    let _holder = block_on(rig.chat.authorize(pay(1))).unwrap();
    let verdict = rig.denied(|| block_on(rig.chat.dispatch(pay(2))), "unavailable");
    assert_eq!(json!(verdict)["unavailable"], "lock_busy");
    assert!(block_on(rig.desk.health()).is_ready());
}

#[test]
fn an_outage_has_a_kind_and_a_source() {
    let store = Arc::new(Switchable::default());
    let rig = Rig::with(card(json!({})), Trust::Stated, |it| it.store(store.clone()));
    let health = || json!(block_on(rig.desk.health()));
    assert_eq!(
        health(),
        json!({"ready": true, "shutting_down": false, "in_flight": 0, "store": "ok"})
    );

    store.is_down.store(true, Ordering::SeqCst);
    let verdict = rig.denied(|| block_on(rig.chat.dispatch(pay(1))), "unavailable");
    assert_eq!(verdict.unavailable(), Some(Unavailable::Store));
    assert_eq!(
        health(),
        json!({"ready": false, "shutting_down": false, "in_flight": 0, "store": "unreachable"})
    );
    let error = block_on(rig.desk.health()).store_error().unwrap().clone();
    assert_eq!(error.source().unwrap().to_string(), "no route to db.test");
}

#[test]
fn every_sink_must_take_a_decision() {
    let second = capcard::audit::MemoryLog::new(9);
    let rig = Rig::with(card(json!({})), Trust::Stated, |it| it.also_audit(second.clone()));
    rig.allows(pay(1));
    assert_eq!((rig.log.records().len(), json!(rig.log.records())), (2, json!(second.records())));

    let full = |_: &Record| Err(StoreError::new("the disk is full"));
    let rig =
        Rig::with(card(json!({"permission": "ask"})), Trust::Stated, |it| it.also_audit(full));
    let verdict = rig.denied(|| block_on(rig.chat.dispatch(pay(1))), "unavailable");
    assert_eq!(verdict.unavailable(), Some(Unavailable::Store));
    let io = StoreError::from(std::io::Error::from(std::io::ErrorKind::TimedOut));
    assert_eq!(io.kind(), StoreErrorKind::TimedOut);
}
