//! What a long life costs: remembered values, counters, transcripts and sessions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use capcard::replay::{Event, Replay};
use capcard::{Builder, HandlerError, Limits, block_on};
use serde_json::{Value, json};

use super::desk::{self, builder, call, card, chat, checking, open, refund};
use super::probe::{Probe, peak_memory};
use super::{Bench, Unit, row};
use crate::Result;

const HOUR: u64 = 3_600_000;

pub(super) fn seen(bench: Bench) -> Result<()> {
    let card = json!({"name": "bank", "tools": [
        {"name": "list_payees", "remember": {"payees": "result"}},
        {"name": "pay", "args": ["to"],
         "rules": [{"require": "args.to in seen.payees", "reason": "unknown_payee"}]}
    ]});
    let payee = |number: usize| format!("payee-{number:05}");
    bench.compare("`in seen`, by values", bench.sizes(50, 50_000), |count| {
        let list =
            move || async move { Ok::<Value, HandlerError>((0..count).map(payee).collect()) };
        let bank = builder(&card)?.handler("list_payees", list).build()?;
        let chat = open(&bank, "chat", json!({}))?;
        desk::dispatch(&chat, &call("list_payees", json!({})));
        let pay = |number| call("pay", json!({"to": payee(number)}));
        Ok(checking(chat, [0, count / 2, count - 1].map(pay).into()))
    })
}

/// Gives the dispatcher a clock that the caller moves, in milliseconds.
fn with_clock(builder: Builder) -> (Builder, Arc<AtomicU64>) {
    // It starts in the past, since nothing is pruned that is live by the real clock.
    let start = SystemTime::now() - Duration::from_hours(24 * 365 * 10);
    let passed = Arc::new(AtomicU64::new(0));
    let read = Arc::clone(&passed);
    (builder.clock(move || start + Duration::from_millis(read.load(Ordering::Relaxed))), passed)
}

pub(super) fn budget(bench: Bench) -> Result<()> {
    bench.compare(
        "budget check, by calls in the window",
        bench.sizes(1_000, 1_000_000),
        |calls| {
            let (builder, clock) = with_clock(builder(&card()?)?);
            let (chat, refund) = (chat(&builder.build()?, "c-1")?, refund("c-1"));
            for _ in 0..calls {
                // Spends at one time would be stored as one.
                clock.fetch_add(1, Ordering::Relaxed);
                desk::dispatch(&chat, &refund);
            }
            Ok(checking(chat, vec![refund]))
        },
    )?;
    // The budget is full, so after the quiet hours a refund fits only because older ones have left.
    let [_, calls] = bench.sizes(1_000, 1_000_000).map(|calls| calls as u64);
    bench.compare("budget check, by idle hours", [0, 23], |hours| {
        let mut card = card()?;
        card["budgets"]["daily-refunds"]["max"] = (30 * (calls + u64::from(hours == 0))).into();
        let (builder, clock) = with_clock(builder(&card)?);
        let (chat, refund) = (chat(&builder.build()?, "c-1")?, refund("c-1"));
        for _ in 0..calls {
            clock.fetch_add(24 * HOUR / calls, Ordering::Relaxed);
            desk::dispatch(&chat, &refund);
        }
        clock.fetch_add(hours as u64 * HOUR, Ordering::Relaxed);
        Ok(checking(chat, vec![refund]))
    })
}

pub(super) fn replay(bench: Bench) -> Result<()> {
    let sizes = bench.sizes(10_000, 100_000);
    let facts = json!({"customer": "c-1", "orders": {
        "o-1": {"customer": "c-1", "total": 1e9, "refunded": 0}
    }});
    // In turn: a refund, one that waits for approval, a read, and a refusal.
    let event = |number: usize| {
        let (tool, arguments, decision) = match number % 4 {
            0 => ("issue_refund", json!({"order_id": "o-1", "amount": 1}), "allow"),
            1 => (
                "issue_refund",
                json!({"order_id": "o-1", "amount": 100 + number}),
                "needs_approval",
            ),
            2 => ("lookup_order", json!({"order_id": "o-1"}), "allow"),
            _ => ("lookup_order", json!({"order_id": "o-2"}), "deny"),
        };
        let expect = json!({"decision": decision});
        json!({"tool": tool, "arguments": arguments, "source": "user", "expect": expect})
    };
    bench.compare("replay, by events", sizes, |count| {
        let events =
            [json!({"session": {"facts": facts}})].into_iter().chain((0..count).map(event));
        let (card, lines): (_, Vec<_>) = (card()?, events.map(|it| it.to_string()).collect());
        Ok(Box::new(move || play(&card, &lines).expect("the transcript plays")))
    })
}

fn play(card: &Value, lines: &[String]) -> Result<()> {
    let mut replay = Replay::new(builder(card)?)?;
    for line in lines {
        let step = block_on(replay.apply(&line.parse::<Event>()?))?;
        step.and_then(|step| step.unmet()).map_or(Ok(()), Err)?;
    }
    Ok(())
}

pub(super) fn sessions(bench: Bench) -> Result<()> {
    let sizes = bench.sizes(100_000, 1_000_000);
    for (what, abandon) in [("ended", false), ("abandoned", true)] {
        let memory = |count| Probe::Sessions { count, abandon }.ask("");
        let figures = [memory(sizes[0])?, memory(sizes[1])?];
        row(&format!("peak memory, by sessions {what}"), sizes, Unit::Bytes, figures);
    }
    Ok(())
}

/// Every ten seconds a new customer comes, is refunded, and goes.
pub(super) fn memory_for_sessions(count: usize, abandon: bool) -> Result<f64> {
    let limits = Limits::default().session_idle(Duration::from_hours(1));
    let (builder, clock) = with_clock(builder(&card()?)?.limits(limits));
    let desk = builder.build()?;
    for number in 0..count {
        clock.fetch_add(10_000, Ordering::Relaxed);
        let customer = format!("c-{number}");
        let chat = chat(&desk, &customer)?;
        desk::dispatch(&chat, &refund(&customer));
        if !abandon {
            block_on(chat.end())?;
        }
    }
    peak_memory()
}
