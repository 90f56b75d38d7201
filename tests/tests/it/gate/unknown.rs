//! Errors that leave a call's outcome unknown, and what the next call gets.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use capcard::replay::Replay;
use capcard::{Dispatcher, Failure, HandlerError, Limits, Settlement, Trust, block_on};
use futures_lite::future::poll_once;
use serde_json::{Value, json};

use super::rig::{Rig, card, pay, pay_tool};

fn locked(after_unknown: &str) -> Value {
    let tool = pay_tool(json!({"lock": "args.amount > 0", "afterUnknown": after_unknown}));
    json!({"name": "c", "tools": [tool], "budgets": {"b": {"max": 100}}})
}

#[test]
fn a_write_that_passes_on_a_time_out_is_unknown() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let never = async { tokio::time::timeout(Duration::ZERO, std::future::pending::<()>()).await };
    let elapsed = HandlerError::from(runtime.block_on(never).unwrap_err());
    let timed_out = || io::Error::from(io::ErrorKind::TimedOut);
    for (error, writes, failure) in [
        (elapsed.clone(), true, Failure::Unknown),
        (timed_out().into(), true, Failure::Unknown),
        (io::Error::other(timed_out()).into(), true, Failure::Unknown),
        ("status: DEADLINE_EXCEEDED".into(), true, Failure::Unknown),
        ("Deadline expired before the operation could complete".into(), true, Failure::Unknown),
        ("Kind(TimedOut)".into(), true, Failure::Unknown),
        (elapsed, false, Failure::Failed),
        (HandlerError::failed(timed_out()), true, Failure::Failed),
        (HandlerError::nothing_happened(timed_out()), true, Failure::NothingHappened),
        ("declined".into(), true, Failure::Failed),
    ] {
        let rig = Rig::new(json!({"name": "c", "tools": [pay_tool(json!({"writes": writes}))]}));
        rig.replies(Err(error.clone()));
        assert_eq!(rig.send(pay(1)).failure(), Some(failure), "{error}");
    }
}

#[test]
fn a_host_says_once_what_its_errors_mean() {
    let card = json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": {"b": {"max": 4}}});
    let rig = Rig::with(card, Trust::Stated, |builder| {
        builder.classify_errors(|error| match error.downcast_ref::<io::Error>()?.kind() {
            io::ErrorKind::ConnectionRefused => Some(Failure::NothingHappened),
            io::ErrorKind::ConnectionReset => Some(Failure::Unknown),
            io::ErrorKind::Unsupported => panic!("a broken classifier"),
            _ => None,
        })
    });
    for (kind, label, failure) in [
        (io::ErrorKind::ConnectionRefused, "failed", Failure::NothingHappened),
        (io::ErrorKind::ConnectionReset, "unknown", Failure::Unknown),
        (io::ErrorKind::Unsupported, "unknown", Failure::Unknown),
        (io::ErrorKind::TimedOut, "unknown", Failure::Unknown),
        (io::ErrorKind::InvalidData, "failed", Failure::Failed),
    ] {
        rig.replies(Err(io::Error::from(kind).into()));
        let outcome = rig.send(pay(1));
        assert_eq!((outcome.label(), outcome.failure()), (label, Some(failure)), "{kind}");
    }
    // Only the first gave its budget back.
    rig.denies(pay(1), "budget_exceeded");
}

#[test]
fn a_spawned_write_outlives_its_caller() {
    let (spawned, tasks) = mpsc::channel();
    let rig = Rig::with(locked("deny"), Trust::Stated, |it| {
        it.spawner(move |task| drop(spawned.send(task)))
    });
    assert!(block_on(poll_once(rig.chat.dispatch(pay(1)))).is_none());
    block_on(tasks.try_recv().unwrap());
    assert_eq!(rig.log.records().last().unwrap().outcome.as_deref(), Some("ran"));
    assert_eq!((rig.runs(), block_on(rig.desk.recovery().list()).unwrap().len()), (1, 0));

    // As when the runtime has shut down.
    drop(tasks);
    assert_eq!(block_on(rig.chat.dispatch(pay(1))).failure(), Some(Failure::Unknown));
    assert_eq!(rig.runs(), 1);
}

#[test]
fn an_approval_covers_only_the_unknown_calls_that_it_showed() {
    let rig = Rig::new(locked("ask"));
    rig.replies(Err(HandlerError::unknown("no answer")));
    assert_eq!(rig.send(pay(1)).label(), "unknown");
    rig.allows(pay(0));
    let [second, third] = [2, 3].map(|amount| rig.asks(pay(amount), "approval_required"));
    rig.approve(&second);
    rig.approve(&third);
    assert_eq!(rig.redeem(&second).label(), "unknown");
    let again = rig.pending(|| rig.redeem(&third), "approval_required");
    assert_eq!(again.asks()[0].details().count(), 2);

    let recovery = rig.desk.recovery();
    for call in block_on(recovery.list()).unwrap() {
        block_on(recovery.settle(call.id(), Settlement::Failed, "operator")).unwrap();
    }
    rig.replies(Ok(json!("done")));
    rig.allows(pay(4));
    rig.allows(pay(4));
}

#[test]
fn a_call_that_is_merely_running_is_not_unknown_to_a_check() {
    let rig = Rig::new(locked("deny"));
    let running = block_on(rig.chat.authorize(pay(1))).unwrap();
    assert_eq!(rig.chat.check_blocking(pay(1)).reason(), "ok");
    assert_eq!(block_on(running.report(Err(HandlerError::unknown("lost")))).label(), "unknown");
    rig.denies(pay(1), "unavailable");
}

#[test]
fn a_recording_says_which_calls_were_unknown() {
    for (after_unknown, reason) in [("ask", "approval_required"), ("deny", "unavailable")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rig =
            Rig::with(locked(after_unknown), Trust::Stated, |it| it.record(file.reopen().unwrap()));
        rig.replies(Err(HandlerError::unknown("no answer")));
        assert_eq!(
            [1, 2].map(|amount| rig.send(pay(amount)).verdict().reason().to_owned()),
            ["ok", reason]
        );

        let mut replay = Replay::new(Dispatcher::builder(card(&locked(after_unknown)))).unwrap();
        let events = std::fs::read_to_string(&file).unwrap();
        let steps = events
            .lines()
            .filter_map(|line| block_on(replay.apply(&line.parse().unwrap())).unwrap());
        assert_eq!(
            steps.map(|step| step.verdict().reason().to_owned()).collect::<Vec<_>>(),
            ["ok", reason]
        );
    }
}

#[test]
fn check_and_dispatch_agree_when_a_lock_uses_up_the_steps() {
    let rules = json!([{"require": "args.amount > 5", "reason": "small"}]);
    let lock = "[1, 2, 3, 4, 5, 6].map(a, [1, 2, 3, 4, 5, 6].map(b, a + b))";
    let card = json!({"name": "c", "tools": [pay_tool(json!({"lock": lock, "rules": rules}))]});
    let rig = Rig::with(card, Trust::Stated, |it| it.limits(Limits::default().steps(40)));
    rig.denies(pay(1), "small");
    rig.denies(pay(6), "rule_error");
}

#[test]
fn a_write_under_a_budget_that_only_warns_still_holds_back_the_next() {
    let mut card = locked("deny");
    card["budgets"]["b"]["else"] = "warn".into();
    let rig = Rig::new(card);
    rig.replies(Err(HandlerError::unknown("the reply was lost")));
    assert_eq!(rig.send(pay(1)).label(), "unknown");
    rig.denies(pay(2), "unavailable");
}
