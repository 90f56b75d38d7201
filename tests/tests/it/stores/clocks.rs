//! One replica's clock is wrong, and the others' are right.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use capcard::store::{Entry, Lock, Store, StoreError, Work};
use capcard::{Dispatcher, block_on};
use serde_json::json;

use super::bank::*;
use super::site::Site;

on_stores!([memory, sqlite, postgres] [
    a_clock_that_is_ahead_neither_empties_nor_freezes_a_budget,
    a_clock_that_is_ahead_deletes_no_session_and_no_ticket,
    a_clock_that_is_behind_shortens_nothing,
    a_clock_that_stands_still_keeps_its_spends,
    a_transcript_that_goes_back_finds_its_spends_again,
    a_clock_that_is_ahead_sees_a_call_that_has_just_begun_as_running,
    spends_in_the_future_count_for_one_real_window,
    each_clock_has_its_own_pages_of_spends,
    counters_agree_with_a_list_of_spends_under_any_clocks,
]);

const YEARS: i64 = 14 * 365 * 24 * 3600;

/// A store whose own clock the test moves.
struct Timed {
    store: Arc<dyn Store>,
    start: SystemTime,
    seconds: AtomicU64,
}

impl Store for Timed {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.store.get(group, item)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.store.list(prefix)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.store.transact(groups, work)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.store.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.store.prune(now)
    }

    /// Pruning then ends before the call that began it.
    fn blocks(&self) -> bool {
        false
    }

    fn now(&self) -> SystemTime {
        self.start + Duration::from_secs(self.seconds.load(SeqCst))
    }
}

fn timed(site: &Site) -> Arc<Timed> {
    Arc::new(Timed { store: site.open(), start: SystemTime::now(), seconds: 0.into() })
}

impl Timed {
    fn wait(&self, time: Duration) {
        self.seconds.fetch_add(time.as_secs(), SeqCst);
    }
}

/// A replica whose clock is this many seconds ahead of the store's.
fn replica(store: &Arc<Timed>, ahead: i64) -> Dispatcher {
    let (time, by) = (Arc::clone(store), Duration::from_secs(ahead.unsigned_abs()));
    let clock = move || if ahead < 0 { time.now() - by } else { time.now() + by };
    Bank::default().builder(card(), store.clone()).clock(clock).build().unwrap()
}

fn a_clock_that_is_ahead_neither_empties_nor_freezes_a_budget(site: Site) {
    let store = timed(&site);
    let (right, wrong) = (replica(&store, 0), replica(&store, YEARS));
    let now = || chat(&right, "right");
    assert_eq!(send(&now(), pay("a", 100)), "ran");
    store.wait(HOUR);
    assert_eq!(send(&chat(&wrong, "wrong"), pay("a", 7)), "ran");
    assert_eq!(send(&chat(&wrong, "wrong"), pay("nobody", 50)), "failed");
    assert_eq!(spent(&now()), 107);
    store.wait(HOUR);
    assert_eq!(send(&now(), pay("a", 20)), "ran");

    store.wait(HOUR * 22);
    let totals = [(); 3].map(|()| {
        let total = spent(&now());
        store.wait(HOUR);
        total
    });
    assert_eq!(totals, [27, 20, 0]);
}

fn a_clock_that_is_ahead_deletes_no_session_and_no_ticket(site: Site) {
    let store = timed(&site);
    let (right, wrong) = (replica(&store, 0), replica(&store, YEARS));
    let session = chat(&right, "s");
    let [approved, rejected] = [150, 160].map(|amount| ask(&session, pay("a", amount)));
    approve(&right, &approved);
    reject(&right, &rejected);
    let tainted = chat(&right, "tainted");
    block_on(tainted.document("a receipt")).unwrap();

    for amount in [150, 160] {
        assert_eq!(send(&chat(&wrong, "s"), pay("a", amount)), "pending over_limit");
    }
    assert_eq!(redeem(&chat(&wrong, "s"), &approved), "denied approval_expired");
    assert_eq!(send(&chat(&wrong, "tainted"), pay("a", 1)), "pending untrusted_source");

    assert_eq!(send(&session, pay("a", 160)), "denied approval_rejected");
    assert_eq!(send(&session, pay("a", 150)), "ran");
    assert_eq!(send(&tainted, pay("b", 1)), "pending untrusted_source");
}

fn a_clock_that_is_behind_shortens_nothing(site: Site) {
    let store = timed(&site);
    let (right, wrong) = (replica(&store, 0), replica(&store, -YEARS));
    let session = chat(&right, "s");
    assert_eq!(send(&session, pay("a", 100)), "ran");
    assert_eq!(send(&chat(&wrong, "s"), pay("a", 1)), "ran");
    store.prune(store.now()).unwrap();
    assert_eq!(spent(&session), 100);
}

fn a_clock_that_stands_still_keeps_its_spends(site: Site) {
    let (store, bank) = (timed(&site), Bank::default());
    let session = chat(&bank.gate(store.clone()), "s");
    assert_eq!(send(&session, pay("a", 100)), "ran");
    store.wait(HOUR * 48);
    assert_eq!(spent(&session), 100);
    bank.wait(HOUR * 24);
    assert_eq!(spent(&session), 0);
}

fn a_transcript_that_goes_back_finds_its_spends_again(site: Site) {
    let card = card_with(|card| card["budgets"]["daily"]["max"] = 100.into());
    let mut replay =
        capcard::replay::Replay::new(Dispatcher::builder(card).store(site.open())).unwrap();
    let mut apply = |event: serde_json::Value| {
        block_on(replay.apply(&event.to_string().parse().unwrap())).unwrap()
    };
    let reasons = [("01T00", 100), ("03T00", 1), ("01T01", 50)].map(|(time, amount)| {
        apply(json!({"clock": format!("2020-01-{time}:00:00Z")}));
        apply(json!({"facts": {"customer": "c-1"}}));
        let arguments = json!({"to": "a", "amount": amount});
        let step = apply(json!({"tool": "pay", "arguments": arguments, "source": "user"}));
        step.unwrap().verdict().reason().to_owned()
    });
    assert_eq!(reasons, ["ok", "ok", "budget_exceeded"]);
}

fn a_clock_that_is_ahead_sees_a_call_that_has_just_begun_as_running(site: Site) {
    let store = timed(&site);
    let (right, wrong) = (replica(&store, 0), replica(&store, YEARS));
    let _permit = block_on(chat(&right, "s").authorize(pay("a", 1))).unwrap();
    assert!(block_on(wrong.recovery().list()).unwrap()[0].may_be_running());
}

fn each_clock_has_its_own_pages_of_spends(site: Site) {
    let store = timed(&site);
    let replicas =
        [0, YEARS, 2 * YEARS].map(|ahead| chat(&replica(&store, ahead), &ahead.to_string()));
    // A page holds 64 spends.
    for _ in 0..66 {
        for (session, amount) in replicas.iter().zip([1, 2, 3]) {
            assert_eq!(send(session, pay("a", amount)), "ran");
        }
        store.wait(HOUR / 60);
    }
    // The first ten minutes' spends leave.
    store.wait(HOUR * 24 - HOUR / 60 * 57);
    assert_eq!(spent(&replicas[0]), 56 * 6);
}

fn spends_in_the_future_count_for_one_real_window(site: Site) {
    let store = timed(&site);
    let right = chat(&replica(&store, 0), "right");
    let by_transcript = |event: serde_json::Value| {
        let mut replay =
            capcard::replay::Replay::new(Dispatcher::builder(card()).store(store.clone())).unwrap();
        let events = [
            event,
            json!({"facts": {"customer": "c-1"}}),
            json!({"tool": "pay", "arguments": {"to": "a", "amount": 501}, "source": "user"}),
        ];
        let steps =
            events.map(|it| block_on(replay.apply(&it.to_string().parse().unwrap())).unwrap());
        let step = steps.into_iter().flatten().next().unwrap();
        step.verdict().details().find(|(name, _)| *name == "spent").unwrap().1.to_owned()
    };
    // More clocks than a counter has logs for, and the first comes true within the test.
    for days in 2..22 {
        let wrong = replica(&store, days * days * 12 * 3600);
        assert_eq!(send(&chat(&wrong, &days.to_string()), pay("a", 1)), "ran");
    }
    assert_eq!(spent(&right), 20);
    for _ in 0..3 {
        store.wait(HOUR * 24);
        // `capcard decide` is a replay that sets no clock.
        assert_eq!((spent(&right), &*by_transcript(json!({"user": "Hello"}))), (0, "0"));
    }
}

/// Enough spends to fill pages, from replicas that are right, a little ahead and far ahead.
fn counters_agree_with_a_list_of_spends_under_any_clocks(site: Site) {
    let (store, mut random) = (timed(&site), fastrand::Rng::with_seed(11));
    let replicas = [0, 7200, YEARS].map(|ahead| chat(&replica(&store, ahead), &ahead.to_string()));
    let mut spends = Vec::new();
    for _ in 0..if site.is_postgres() { 150 } else { 450 } {
        store.wait(Duration::from_secs(if random.u8(..200) == 0 {
            90_000
        } else {
            random.u64(..700)
        }));
        let now = store.seconds.load(SeqCst);
        let session = random.choice(&replicas).unwrap();
        match random.u8(..5) {
            0 => assert_eq!(send(session, pay("nobody", 1)), "failed"),
            _ => {
                assert_eq!(send(session, pay("a", 1)), "ran");
                spends.push(now);
            }
        }
        // The spends of a clock that is a little ahead may count for that much longer.
        let within = |seconds| spends.iter().filter(|&&at| now < at + seconds).count() as u32;
        let (total, window) = (spent(&replicas[0]), (HOUR * 24).as_secs());
        assert!((within(window)..=within(window + 7200)).contains(&total), "{total} at {now}");
    }
}

#[test]
fn a_replay_in_the_future_leaves_a_live_budget_alone() {
    let site = Site::sqlite();
    let live = Bank::default().builder(card(), site.open()).clock(SystemTime::now).build().unwrap();
    let session = chat(&live, "s");
    assert_eq!(send(&session, pay("a", 100)), "ran");
    let events = [
        json!({"clock": "2140-01-01T00:00:00Z"}),
        json!({"session": {"facts": {"customer": "c-1"}}}),
        json!({"tool": "pay", "arguments": {"to": "a", "amount": 5}, "source": "user", "expect": {"decision": "allow"}}),
    ];
    std::fs::write(site.path("events"), events.map(|it| it.to_string()).join("\n")).unwrap();
    let card = fixture("card.json").display().to_string();
    site.capcard(&["replay", &card, "events", "--store", &site.location]).exits(0);
    assert_eq!(spent(&session), 105);
}
