//! Races, panics and hangs, with real threads.

use std::future::pending;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use capcard::{Answer, HandlerError, Limits, Outcome, Ticket, Trust, block_on};
use futures_lite::future::poll_once;
use serde_json::{Value, json};

use super::rig::{Rig, card, pay, pay_tool};

const SOON: Duration = Duration::from_millis(50);

/// The sorted reasons of `count` calls that start together.
fn race(count: usize, act: impl Fn(usize) -> Outcome + Sync) -> Vec<String> {
    let (start, act) = (&Barrier::new(count), &act);
    let mut reasons: Vec<_> = thread::scope(|scope| {
        let racers = (0..count).map(|racer| {
            scope.spawn(move || {
                start.wait();
                act(racer).verdict().reason().to_owned()
            })
        });
        racers.collect::<Vec<_>>().into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    reasons.sort();
    reasons
}

fn paying(more: Value) -> Value {
    json!({"name": "c", "facts": {"left": {"type": "object"}}, "tools": [pay_tool(more)]})
}

#[test]
fn ten_parallel_calls_on_a_budget_of_three_run_three() {
    for (budget, sessions) in [(json!({"max": 3}), 1), (json!({"max": 3, "per": "1"}), 10)] {
        for _ in 0..10 {
            let rig = Rig::new(
                json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": {"b": budget}}),
            );
            let reasons = race(10, |racer| {
                let session = rig.desk.session(format!("s-{}", racer % sessions), Trust::Stated);
                block_on(async { session.open().await.unwrap().dispatch(pay(1)).await })
            });
            assert_eq!(reasons, [&["budget_exceeded"; 7][..], &["ok"; 3]].concat());
            assert_eq!(rig.runs(), 3);
        }
    }
}

#[test]
fn eight_redemptions_of_one_ticket_run_once() {
    for _ in 0..20 {
        let rig = Rig::new(paying(json!({"permission": "ask"})));
        let ticket = rig.asks(pay(1), "approval_required");
        rig.approve(&ticket);
        assert_eq!(
            race(8, |_| rig.redeem(&ticket)),
            [&["ok"][..], &["unknown_approval"; 7]].concat()
        );
        rig.approve(&rig.asks(pay(2), "approval_required"));
        let resent = race(8, |_| block_on(rig.chat.dispatch(pay(2))));
        assert_eq!(resent, [&["approval_required"; 7][..], &["ok"]].concat());
        assert_eq!(rig.runs(), 2);
    }
}

#[test]
fn parallel_calls_pass_neither_a_count_nor_a_call_limit() {
    for _ in 0..10 {
        let rig = Rig::new(paying(
            json!({"rules": [{"require": "called('pay') < 2", "reason": "often"}]}),
        ));
        assert_eq!(
            race(8, |_| block_on(rig.chat.dispatch(pay(1)))),
            [&["often"; 6][..], &["ok"; 2]].concat()
        );
        let rig = Rig::new(
            json!({"name": "c", "halt": {"afterCalls": 3}, "tools": [pay_tool(json!({}))]}),
        );
        assert_eq!(
            race(8, |_| block_on(rig.chat.dispatch(pay(1)))),
            [&["halted"; 5][..], &["ok"; 3]].concat()
        );
        assert_eq!(rig.runs(), 3);
    }
}

fn locked() -> Value {
    let rules = json!([{"require": "args.amount <= facts.left.order", "reason": "exceeds"}]);
    paying(json!({"lock": "'order'", "rules": rules}))
}

#[test]
fn two_parallel_refunds_of_a_whole_order_pay_once() {
    let paid = Arc::new(AtomicU64::new(0));
    let (read, written) = (Arc::clone(&paid), Arc::clone(&paid));
    let rig = Rig::with(locked(), Trust::Stated, |builder| {
        builder.lookup("left", move |_: String| Some(80 - read.load(SeqCst))).handler(
            "pay",
            move || {
                thread::sleep(SOON);
                Ok(written.fetch_add(80, SeqCst))
            },
        )
    });
    let reasons = race(2, |racer| {
        let session = rig.desk.session(format!("s-{racer}"), Trust::Stated);
        block_on(async { session.open().await.unwrap().dispatch(pay(80)).await })
    });
    assert_eq!((reasons, paid.load(SeqCst)), (vec!["exceeds".into(), "ok".into()], 80));
}

/// Whether a call can take the lock. It waits, so a lock that is never freed fails the test.
fn assert_lock_is_free(rig: &Rig) {
    assert_eq!(block_on(rig.chat.dispatch(pay(999))).verdict().reason(), "exceeds");
}

fn plenty(_: String) -> std::future::Ready<Result<Option<u8>, HandlerError>> {
    std::future::ready(Ok(Some(80)))
}

#[test]
fn a_handler_that_panics_or_is_stopped_is_unknown_and_frees_its_lock() {
    type Reply = Result<(), HandlerError>;
    type Register = Box<dyn FnOnce(capcard::Builder) -> capcard::Builder>;
    async fn panics() -> Reply {
        panic!("async")
    }
    let handlers: [(Register, _); 3] = [
        (Box::new(|it| it.handler("pay", || -> Reply { panic!("sync") })), "panicked"),
        (Box::new(|it| it.handler("pay", panics)), "panicked"),
        (Box::new(|it| it.handler("pay", pending::<Reply>)), "timed_out"),
    ];
    for (register, reason) in handlers {
        let limits =
            Limits::default().handler_time(if reason == "panicked" { Duration::MAX } else { SOON });
        let rig = Rig::with(locked(), Trust::Stated, |it| {
            register(it.limits(limits).lookup("left", plenty))
        });
        let Outcome::Unknown(run) = block_on(rig.chat.dispatch(pay(1))) else {
            panic!("not unknown")
        };
        assert_eq!(run.reason(), Some(reason));
        assert_lock_is_free(&rig);
    }
}

#[test]
fn a_lookup_that_panics_or_hangs_allows_nothing_and_frees_its_lock() {
    let calls = Arc::new(AtomicU64::new(0));
    let lookup = move |key| {
        let call = calls.fetch_add(1, SeqCst);
        async move {
            assert_ne!(call, 0, "a broken lookup");
            if call == 1 { pending().await } else { plenty(key).await }
        }
    };
    let limits = Limits::default().lookup_time(SOON);
    let rig = Rig::with(locked(), Trust::Stated, |it| it.limits(limits).lookup("left", lookup));
    for _ in 0..2 {
        rig.denied(|| block_on(rig.chat.dispatch(pay(1))), "fact_unavailable");
    }
    assert_lock_is_free(&rig);
}

#[test]
fn an_approver_that_panics_or_hangs_allows_nothing_and_frees_its_lock() {
    let approver = |ticket: Ticket| async move {
        assert_ne!(ticket.arguments()["amount"], 1, "a broken approver");
        pending::<Result<Answer, HandlerError>>().await
    };
    let (mut card, limits) = (locked(), Limits::default().approver_time(SOON));
    card["tools"][0]["permission"] = json!("ask");
    let rig = Rig::with(card, Trust::Stated, |it| {
        it.limits(limits).lookup("left", plenty).approver(approver)
    });
    for amount in [1, 2] {
        rig.denied(|| block_on(rig.chat.dispatch(pay(amount))), "unavailable");
    }
    assert_lock_is_free(&rig);
}

#[test]
fn a_sync_handler_keeps_its_lock_when_its_caller_is_dropped() {
    let ((started, has_started), (finish, may_finish)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_finish = Mutex::new(may_finish);
    let handler = move || Ok(started.send(()).map(|()| may_finish.lock().unwrap().recv())??);
    let limits = Limits::default().lock_time(SOON);
    let rig = Rig::with(locked(), Trust::Stated, |it| {
        it.limits(limits).lookup("left", plenty).handler("pay", handler)
    });
    let mut first = Box::pin(rig.chat.dispatch(pay(1)));
    assert!(block_on(poll_once(&mut first)).is_none());
    has_started.recv().unwrap();
    drop(first);
    rig.denied(|| block_on(rig.chat.dispatch(pay(999))), "unavailable");
    finish.send(()).unwrap();
    let freed = |_| block_on(rig.chat.dispatch(pay(999))).verdict().reason() == "exceeds";
    assert!((0..400).any(freed));
}

#[test]
fn a_call_that_waited_for_its_lock_is_decided_on_the_card_of_now() {
    let rig = Rig::with(locked(), Trust::Stated, |builder| builder.lookup("left", plenty));
    let holder = block_on(rig.chat.authorize(pay(1))).unwrap();
    let mut waiting = Box::pin(rig.chat.dispatch(pay(2)));
    assert!(block_on(poll_once(&mut waiting)).is_none());
    rig.desk.reload(card(&paying(json!({"permission": "deny"})))).unwrap();
    assert_eq!(block_on(holder.report(Ok(json!("done")))).label(), "ran");
    rig.denied(|| block_on(waiting), "denied");
}
