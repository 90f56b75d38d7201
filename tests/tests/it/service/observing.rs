//! What observers and serialised outcomes say.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use capcard::audit::{MemoryLog, Record, RecordKind};
use capcard::{HandlerError, Observation, Trust, block_on};
use serde_json::{Value, json};

use super::Switchable;
use crate::gate::rig::{Rig, call, pay, pay_tool};

fn card() -> Value {
    let rules =
        json!([{"require": "args.amount <= facts.most['pay']", "else": "ask", "reason": "big"}]);
    let most = json!({"type": "object", "additionalProperties": {"type": "number"}});
    json!({"name": "bank", "facts": {"most": most}, "tools": [pay_tool(json!({"rules": rules, "lock": "'a'"}))]})
}

fn most(_: String) -> Option<u32> {
    std::thread::sleep(Duration::from_millis(2));
    Some(10)
}

#[test]
fn each_call_is_observed_once_after_its_last_record() {
    let (seen, log) = (Arc::<Mutex<Vec<String>>>::default(), MemoryLog::new(99));
    let (noted, records, store) = (seen.clone(), log.clone(), Arc::new(Switchable::default()));
    let observer = move |it: &Observation| {
        let count = records
            .records()
            .iter()
            .filter(|record| record.call.as_deref() == Some(it.call()))
            .count();
        let (tool, reason, run) = (it.tool(), it.verdict().reason(), it.run_reason());
        let waits = it.waiting_for_lock() + it.looking_up();
        assert_eq!(it.elapsed(), it.deciding() + waits + it.handling().unwrap_or_default());
        let (handled, looked) =
            (it.handling().is_some(), it.looking_up() >= Duration::from_millis(2));
        noted
            .lock()
            .unwrap()
            .push(format!("{tool:?} {} {reason} {run:?} {count} {handled} {looked}", it.outcome()));
    };
    let rig = Rig::with(card(), Trust::Stated, |it| {
        let it = it.observe(|_| panic!("a broken observer")).observe(observer);
        it.lookup("most", most).also_audit(log).store(store.clone())
    });
    rig.allows(pay(1));
    rig.denies(call("made_up", json!({})), "unknown_tool");
    let ticket = rig.asks(pay(11), "big");
    rig.approve(&ticket);
    rig.replies(Err(HandlerError::nothing_happened("closed")));
    assert_eq!(rig.redeem(&ticket).label(), "failed");
    drop(block_on(rig.chat.authorize(pay(2))).unwrap());
    store.is_down.store(true, Ordering::SeqCst);
    rig.denied(|| block_on(rig.chat.dispatch(call("pay", json!({})))), "unavailable");
    assert_eq!(
        *seen.lock().unwrap(),
        [
            r#"Some("pay") ran ok None 2 true true"#,
            "None denied unknown_tool None 1 false false",
            r#"Some("pay") pending big None 1 false true"#,
            r#"Some("pay") failed ok None 2 true true"#,
            r#"Some("pay") unknown ok Some("dropped") 2 true true"#,
            r#"Some("pay") denied unavailable None 1 false false"#,
        ]
    );
}

#[test]
fn a_call_is_observed_even_if_a_sink_panics_at_its_outcome() {
    let (observed, seen) = std::sync::mpsc::channel();
    let sink = |record: &Record| {
        assert_ne!(record.kind, RecordKind::Outcome, "a broken sink");
        Ok(())
    };
    let rig = Rig::with(card(), Trust::Stated, |it| {
        let it = it.lookup("most", most).audit(sink);
        it.observe(move |call| observed.send(call.outcome()).unwrap())
    });
    assert_eq!(block_on(rig.chat.dispatch(pay(1))).label(), "ran");
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), ["ran"]);
}

#[test]
fn outcomes_serialise() {
    let rig = Rig::with(card(), Trust::Stated, |it| it.lookup("most", most));
    let ran = rig.send(pay(1));
    assert_eq!(
        json!(ran),
        json!({"outcome": "ran", "verdict": ran.verdict(), "for_model": "done", "output": "done"})
    );
    let pending = rig.send(pay(11));
    assert_eq!(json!(pending)["ticket"]["id"], pending.ticket().unwrap().id());
    rig.replies(Err(HandlerError::nothing_happened("closed")));
    let failed = rig.send(pay(1));
    assert_eq!(
        json!(failed),
        json!({"outcome": "failed", "verdict": failed.verdict(), "for_model": "The tool failed.",
            "failure": "nothing_happened", "error": "closed"})
    );
}
