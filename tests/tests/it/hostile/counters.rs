//! A sliding window, over enough spends to fill its pages, against a plain list of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use capcard::store::MemoryStore;
use capcard::{Call, HandlerError, block_on};
use serde_json::json;

use super::{builder, open, pick, seeds};
use crate::stores::watched::Watched;

#[test]
fn a_counter_holds_exactly_what_was_spent_in_its_window_and_not_given_back() {
    let (mut refused, mut given_back) = (0, 0);
    for mut random in seeds(8) {
        let window = pick(&mut random, &[Some(40), Some(100), Some(200), None]);
        let max = window.unwrap_or(500) * 2;
        let mut budget = json!({"max": max, "of": "args.n", "per": "'all'"});
        if let Some(seconds) = window {
            budget["window"] = format!("{seconds}s").into();
        }
        let tools = json!([{"name": "t", "args": ["n"]}]);
        let card = json!({"name": "c", "tools": tools, "budgets": {"b": budget}});
        let clock = Arc::new(AtomicU64::new(0));
        let read = Arc::clone(&clock);
        let time = move || UNIX_EPOCH + Duration::from_secs(read.load(Ordering::Relaxed));
        let session = open(builder(&card).clock(time));
        let call = |amount: u64| Call::new("t", json!({"n": amount}));
        let (mut spends, mut running) = (Vec::<(u64, u64)>::new(), Vec::new());
        for _ in 0..500 {
            let pause = if random.u16(..250) == 0 { random.u64(..300) } else { random.u64(..3) };
            let now = clock.fetch_add(pause, Ordering::Relaxed) + pause;
            let counted = spends.iter().filter(|(at, _)| window.is_none_or(|it| now < at + it));
            let left = max - counted.map(|(_, amount)| amount).sum::<u64>();
            assert_eq!(session.check_blocking(call(left)).reason(), "ok");
            assert_eq!(session.check_blocking(call(left + 1)).reason(), "budget_exceeded");
            let amount = random.u64(..7);
            let passed = block_on(session.authorize(call(amount)));
            assert_eq!(passed.is_ok(), amount <= left);
            refused += usize::from(passed.is_err());
            if let Ok(permit) = passed {
                running.push((spends.len(), permit));
                spends.push((now, amount));
            }
            if !running.is_empty() && random.bool() {
                let (spend, permit) = running.swap_remove(random.usize(..running.len()));
                let mut error = HandlerError::failed("it may have paid");
                if random.u8(..3) == 0 {
                    (error, spends[spend].1) = (HandlerError::nothing_happened("it did not"), 0);
                    given_back += 1;
                }
                assert_eq!(block_on(permit.report(Err(error))).label(), "failed");
            }
        }
    }
    assert!(refused > 100 && given_back > 100, "{refused} refused, {given_back} given back");
}

/// Thousands of spends leave a window by their stored sums, without being read.
#[test]
fn a_burst_leaves_its_window_exactly() {
    const WINDOW: u64 = 20_000;
    const MAX: u64 = 1_000_000;
    let budget =
        json!({"max": MAX, "of": "args.n", "per": "'all'", "window": format!("{WINDOW}s")});
    let card =
        json!({"name": "c", "tools": [{"name": "t", "args": ["n"]}], "budgets": {"b": budget}});
    let clock = Arc::new(AtomicU64::new(0));
    let read = Arc::clone(&clock);
    let time = move || UNIX_EPOCH + Duration::from_secs(read.load(Ordering::Relaxed));
    let store = Watched::new(Arc::new(MemoryStore::new()));
    let session = open(builder(&card).clock(time).store(store.clone()));
    let call = |amount: u64| Call::new("t", json!({"n": amount}));
    let (mut spends, mut running) = (Vec::new(), Vec::new());
    for second in 0..8_400 {
        clock.store(second, Ordering::Relaxed);
        let permit = block_on(session.authorize(call(1 + second % 7))).unwrap();
        let is_given_back = second % 1_000 == 3;
        spends.push(if is_given_back { 0 } else { 1 + second % 7 });
        running.extend(is_given_back.then_some(permit));
        // Some go back while their sum is still growing, and some after it is stored.
        for permit in running.extract_if(.., |_| second % 2_100 == 2_099) {
            let _ = block_on(permit.report(Err(HandlerError::nothing_happened("it did not"))));
        }
    }
    for last_gone in [0, 63, 64, 4_094, 4_095, 4_096, 5_000, 8_190, 8_191, 8_192, 8_398] {
        clock.store(WINDOW + last_gone, Ordering::Relaxed);
        let left = MAX - spends[last_gone as usize + 1..].iter().sum::<u64>();
        let reasons = [left, left + 1].map(|n| session.check_blocking(call(n)).reason().to_owned());
        assert_eq!(reasons, ["ok", "budget_exceeded"], "{last_gone}");
    }
    // The spends that have now left fill more than 128 pages.
    let (verdict, reads) = store.counting(|| session.check_blocking(call(MAX)));
    assert_eq!(verdict.reason(), "budget_exceeded");
    assert!((1..20).contains(&reads), "{reads} rows were read");
}
