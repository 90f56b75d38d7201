//! Two refunds of $80 on an $80 order, when the first one's answer is late or lost.

mod shop;

use std::time::{Duration, SystemTime};

use capcard::{Dispatcher, Limits, OpenCall, Outcome, RecoveryError, Settlement, block_on};

use self::shop::{Next, Shop, TOTAL, chat, desk_card, refund};
use super::bank::{approve, ask, redeem, send};
use super::site::{Site, eventually};

on_stores!([memory, sqlite, postgres] [
    a_sync_handler_keeps_its_lock_and_its_key_until_it_returns,
    a_dropped_write_keeps_its_lock_until_it_is_settled,
    a_dropped_write_keeps_its_lock_no_longer_than_its_time,
    after_a_time_out_the_next_refund_waits_for_a_person,
    after_a_crash_the_next_refund_waits_for_a_person,
    a_permit_that_is_held_past_its_deadline_is_not_settled,
    a_write_that_is_queued_past_its_deadline_is_not_settled,
    no_wrong_clock_lets_a_running_call_be_settled,
    a_repeat_of_a_write_that_holds_the_lock_is_never_denied,
    no_mix_of_faults_pays_more_than_the_order,
]);

const SOON: Duration = Duration::from_millis(40);
const SYNC: bool = true;
const ASYNC: bool = false;

fn hasty() -> Limits {
    Limits::default().handler_time(SOON).lock_time(SOON)
}

fn gate(
    site: &Site,
    shop: &Shop,
    after_unknown: &str,
    limits: Limits,
    is_sync: bool,
) -> Dispatcher {
    shop.builder(desk_card(after_unknown), site.open(), limits, is_sync).build().unwrap()
}

fn open_call(gate: &Dispatcher) -> OpenCall {
    let [call] = block_on(gate.recovery().list()).unwrap().try_into().unwrap();
    call
}

/// Another process, whose clock says that every deadline has passed.
fn later(site: &Site, shop: &Shop, after_unknown: &str) -> Dispatcher {
    let builder = shop.builder(desk_card(after_unknown), site.open(), Limits::default(), ASYNC);
    builder.clock(|| SystemTime::now() + Duration::from_hours(48)).build().unwrap()
}

fn a_sync_handler_keeps_its_lock_and_its_key_until_it_returns(site: Site) {
    let shop = Shop::default();
    let (operator, rival) =
        (later(&site, &shop, "allow"), gate(&site, &shop, "allow", hasty(), ASYNC));
    let first = gate(&site, &shop, "allow", Limits::default().handler_time(5 * SOON), SYNC);
    for (order, is_dropped) in [("waited", false), ("dropped", true)] {
        let (session, call) = (chat(&first, order), refund(order, 80).idempotency_key(order));
        shop.state().next = Next::Hangs;
        if is_dropped {
            shop.drop_midway(session.dispatch(call), usize::MAX);
        } else {
            assert_eq!(send(&session, call), "unknown timed_out");
        }
        eventually(|| (shop.state().hanging == 1).then_some(()).ok_or("not started"));
        eventually(|| open_call(&operator).may_be_running().then_some(()).ok_or("not marked"));
        std::thread::sleep(5 * SOON);
        assert_eq!(send(&chat(&rival, order), refund(order, 80)), "denied unavailable");
        let id = open_call(&operator).id().to_owned();
        let settle = |found| block_on(operator.recovery().settle(&id, found, "operator"));
        assert!(matches!(settle(Settlement::NothingHappened), Err(RecoveryError::MayBeRunning)));

        shop.catch_up();
        assert_eq!(send(&session, refund(order, 80)), "denied exceeds_order_total");
        settle(Settlement::Ran).unwrap();
        assert_eq!(shop.paid(order), 80);
    }
}

fn a_dropped_write_keeps_its_lock_until_it_is_settled(site: Site) {
    let shop = Shop::default();
    let first = gate(&site, &shop, "allow", Limits::default().handler_time(Duration::MAX), ASYNC);
    let rival = gate(&site, &shop, "allow", hasty(), ASYNC);
    shop.state().next = Next::Hangs;
    shop.drop_midway(chat(&first, "o").dispatch(refund("o", 80)), usize::MAX);
    for _ in 0..3 {
        assert_eq!(send(&chat(&rival, "o"), refund("o", 80)), "denied unavailable");
    }
    assert_eq!(send(&chat(&first, "other"), refund("other", 80)), "ran");

    shop.catch_up();
    let call = open_call(&rival);
    assert!(call.may_be_running());
    block_on(rival.recovery().assume_stopped().settle(call.id(), Settlement::Ran, "operator"))
        .unwrap();
    assert_eq!(send(&chat(&first, "o"), refund("o", 80)), "denied exceeds_order_total");
    assert_eq!(shop.paid("o"), 80);
}

fn a_dropped_write_keeps_its_lock_no_longer_than_its_time(site: Site) {
    let shop = Shop::default();
    let gate = gate(&site, &shop, "ask", Limits::default().handler_time(SOON), ASYNC);
    let session = chat(&gate, "o");
    drop(block_on(session.authorize(refund("o", 80))).unwrap());
    assert_eq!(send(&session, refund("o", 80)), "pending approval_required");
    assert!(!open_call(&gate).may_be_running());
    assert_eq!(shop.state().started, 0);
}

#[test]
fn a_dropped_write_keeps_its_lock_even_if_the_store_is_not_told() {
    let (site, shop) = (Site::memory(), Shop::default());
    let fails = |record: &capcard::audit::Record| match record.outcome {
        Some(_) => Err(capcard::store::StoreError::new("the disk is full")),
        None => Ok(()),
    };
    let limits = Limits::default().handler_time(Duration::from_hours(1));
    let builder = shop.builder(desk_card("allow"), site.open(), limits, ASYNC);
    let first = builder.audit(fails).build().unwrap();
    let rival = gate(&site, &shop, "allow", hasty(), ASYNC);
    shop.state().next = Next::Hangs;
    shop.drop_midway(chat(&first, "o").dispatch(refund("o", 80)), usize::MAX);
    assert_eq!(send(&chat(&rival, "o"), refund("o", 80)), "denied unavailable");
    shop.catch_up();
    assert_eq!(shop.paid("o"), 80);
}

fn after_a_time_out_the_next_refund_waits_for_a_person(site: Site) {
    let (shop, limits) = (Shop::default(), Limits::default().handler_time(SOON));
    let [asking, denying] = ["ask", "deny"].map(|it| gate(&site, &shop, it, limits, ASYNC));
    for (order, next) in [("slow", Next::Hangs), ("impatient", Next::GivesUp)] {
        let session = chat(&asking, order);
        shop.state().next = next;
        assert_eq!(block_on(session.dispatch(refund(order, 80))).label(), "unknown");
        let (unknown, started) = (open_call(&asking), shop.state().started);

        let preview = session.check_blocking(refund(order, 80));
        assert_eq!(preview.details().collect::<Vec<_>>(), [("unknown call", unknown.id())]);
        let ticket = ask(&session, refund(order, 80));
        approve(&asking, &ticket);
        assert_eq!(redeem(&chat(&denying, order), &ticket), "denied unavailable");

        shop.catch_up();
        block_on(asking.recovery().settle(unknown.id(), Settlement::Ran, "operator")).unwrap();
        assert_eq!(redeem(&session, &ticket), "denied exceeds_order_total");
        assert_eq!(shop.paid(order), 80);
        assert_eq!(shop.state().started, started);
    }
}

fn after_a_crash_the_next_refund_waits_for_a_person(site: Site) {
    let shop = Shop::default();
    // A sink that fails from the outcome on leaves the store as a killed process would.
    let dies = |record: &capcard::audit::Record| match record.outcome {
        Some(_) => Err(capcard::store::StoreError::new("killed")),
        None => Ok(()),
    };
    let builder = shop.builder(desk_card("ask"), site.open(), Limits::default(), ASYNC);
    assert_eq!(send(&chat(&builder.audit(dies).build().unwrap(), "o"), refund("o", 10)), "ran");

    let restarted = gate(&site, &shop, "ask", Limits::default(), ASYNC);
    assert_eq!(send(&chat(&restarted, "o"), refund("o", 10)), "pending approval_required");
    assert_eq!(shop.paid("o"), 10);
}

fn a_permit_that_is_held_past_its_deadline_is_not_settled(site: Site) {
    let shop = Shop::default();
    let host = gate(&site, &shop, "allow", Limits::default().handler_time(SOON), ASYNC);
    let operator = later(&site, &shop, "allow");
    // The calls share a timer, which must be set again for each.
    for round in ["first", "second"] {
        let permits = ["a", "b", "c"].map(|order| {
            let order = format!("{round}-{order}");
            block_on(chat(&host, &order).authorize(refund(&order, 80))).unwrap()
        });
        eventually(|| {
            let open = block_on(operator.recovery().list()).unwrap();
            (open.iter().filter(|call| call.may_be_running()).count() == 3)
                .then_some(())
                .ok_or(open)
        });
        for permit in permits {
            assert_eq!(block_on(permit.report(Ok("paid".into()))).label(), "ran");
        }
    }
    assert!(block_on(operator.recovery().list()).unwrap().is_empty());
}

/// One thread fires every timer in order, and a store in memory is written on that thread. So the
/// order of two marks shows when the first was due, however slow the machine is.
#[test]
fn a_running_call_is_marked_once_half_of_its_time_has_passed() {
    let (site, shop) = (Site::memory(), Shop::default());
    let operator = later(&site, &shop, "allow");
    let is_marked = |key: &str| {
        let open = block_on(operator.recovery().list()).unwrap();
        open.iter().any(|call| call.idempotency_key() == key && call.may_be_running())
    };
    let [first, second] = [("a", 10 * SOON), ("b", 5 * SOON)].map(|(order, time)| {
        chat(&gate(&site, &shop, "allow", Limits::default().handler_time(time), ASYNC), order)
    });
    let _first = block_on(first.authorize(refund("a", 80).idempotency_key("first"))).unwrap();
    std::thread::sleep(5 * SOON);
    let _second = block_on(second.authorize(refund("b", 80).idempotency_key("second"))).unwrap();
    eventually(|| is_marked("second").then_some(()).ok_or("not marked"));
    assert!(is_marked("first"));
}

fn a_write_that_is_queued_past_its_deadline_is_not_settled(site: Site) {
    let (shop, (spawned, queue)) = (Shop::default(), std::sync::mpsc::channel());
    let builder =
        shop.builder(desk_card("ask"), site.open(), Limits::default().handler_time(SOON), ASYNC);
    let host = builder.spawner(move |task| drop(spawned.send(task))).build().unwrap();
    let session = chat(&host, "o");
    let operator = later(&site, &shop, "ask");
    std::thread::scope(|scope| {
        let caller = scope.spawn(|| send(&session, refund("o", 80)));
        let task = queue.recv().unwrap();
        eventually(|| open_call(&operator).may_be_running().then_some(()).ok_or("not marked"));
        block_on(task);
        assert_eq!(caller.join().unwrap(), "ran");
    });
}

fn no_wrong_clock_lets_a_running_call_be_settled(site: Site) {
    let (shop, limits) = (Shop::default(), Limits::default().handler_time(Duration::from_hours(1)));
    let [behind, right, ahead] = [0, 24, 48].map(|hours| {
        let builder = shop.builder(desk_card("ask"), site.open(), limits, ASYNC);
        let shift = move |now| now + Duration::from_hours(hours) - Duration::from_hours(24);
        builder.clock(move || shift(SystemTime::now() - Duration::from_mins(1))).build().unwrap()
    });
    for (order, writer, settler) in [("a", &behind, &right), ("b", &right, &ahead)] {
        let permit = block_on(chat(writer, order).authorize(refund(order, 80))).unwrap();
        assert!(open_call(settler).may_be_running(), "{order}");
        assert_eq!(block_on(permit.report(Ok("paid".into()))).label(), "ran");
    }
}

fn a_repeat_of_a_write_that_holds_the_lock_is_never_denied(site: Site) {
    let shop = Shop::default();
    for (order, is_sync) in [("sync", SYNC), ("async", ASYNC)] {
        let first =
            gate(&site, &shop, "ask", Limits::default().handler_time(Duration::MAX), is_sync);
        // Behind a dropped write it does not even wait.
        let limits = Limits::default().lock_time(if is_sync { SOON } else { Duration::MAX });
        let retry = chat(&gate(&site, &shop, "ask", limits, ASYNC), order);
        shop.state().next = Next::Hangs;
        shop.drop_midway(
            chat(&first, order).dispatch(refund(order, 80).idempotency_key(order)),
            usize::MAX,
        );
        assert_eq!(send(&retry, refund(order, 80).idempotency_key(order)), "unknown repeated");
        assert_eq!(send(&retry, refund(order, 5).idempotency_key(order)), "denied unavailable");
        shop.catch_up();
        assert_eq!(shop.paid(order), 80);
    }
}

/// Settles what the store says has stopped, by what the payment service then shows.
fn settle_honestly(gate: &Dispatcher, shop: &Shop, random: &mut fastrand::Rng) -> usize {
    let open = block_on(gate.recovery().list()).unwrap();
    let stopped: Vec<_> = open.iter().filter(|call| !call.may_be_running()).collect();
    for call in &stopped {
        let (mut state, key) = (shop.state(), call.idempotency_key());
        let late: Vec<_> = state.in_transit.extract_if(.., |it| it.key == key).collect();
        state.paid.extend(late.into_iter().filter(|_| random.bool()));
        let has_paid = state.paid.iter().any(|it| it.key == key);
        drop(state);
        let found = if has_paid { Settlement::Ran } else { Settlement::NothingHappened };
        block_on(gate.recovery().settle(call.id(), found, "operator")).unwrap();
    }
    stopped.len()
}

fn no_mix_of_faults_pays_more_than_the_order(site: Site) {
    let shop = Shop::default();
    let limits = Limits::default().handler_time(SOON / 4).lock_time(SOON / 8);
    let replicas = [SYNC, ASYNC].map(|is_sync| gate(&site, &shop, "ask", limits, is_sync));
    let (mut unknown, mut pending, mut settled) = (0, 0, 0);
    for seed in 0..std::env::var("CAPCARD_SEEDS").map_or(24, |it| it.parse().unwrap()) {
        let (mut random, order) = (fastrand::Rng::with_seed(seed), format!("o-{seed}"));
        for _ in 0..10 {
            let gate = random.choice(&replicas).unwrap();
            let (session, mut call) = (chat(gate, &order), refund(&order, 40 * random.u64(1..3)));
            if random.bool() {
                call = call.idempotency_key(format!("{order}/{}", random.u8(..2)));
            }
            let next = [Next::Hangs, Next::Hangs, Next::GivesUp, Next::Refuses, Next::Pays];
            shop.state().next = random.choice(next).unwrap();
            match random.u8(..10) {
                0 => shop.catch_up(),
                1..4 => settled += settle_honestly(gate, &shop, &mut random),
                4..6 => shop.drop_midway(session.dispatch(call), random.usize(1..12)),
                _ => match block_on(session.dispatch(call)) {
                    Outcome::Unknown(_) => unknown += 1,
                    Outcome::Pending(_) => pending += 1,
                    _ => {}
                },
            }
        }
        shop.catch_up();
        assert!(shop.paid(&order) <= TOTAL, "seed {seed} paid {}", shop.paid(&order));
    }
    assert!(unknown > 0 && pending > 0 && settled > 0, "{unknown}, {pending}, {settled}");
}
