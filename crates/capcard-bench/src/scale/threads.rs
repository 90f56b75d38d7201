//! Whether threads on one dispatcher get in each other's way.

use std::time::{Duration, Instant};

use capcard::Dispatcher;

use super::desk::{self, JsonSink, builder, card, chat, refund};
use super::probe::Probe;
use super::{Bench, Unit, row};
use crate::Result;
use crate::timing::median;

const TURNS: usize = 7;

pub(super) fn threads(bench: Bench) -> Result<()> {
    let millis = bench.time().as_millis() as u64 / 4;
    for (what, dispatch) in [("checks", false), ("dispatches with audit", true)] {
        let (mut apart, mut together) = (Vec::new(), Vec::new());
        for _ in 0..TURNS {
            apart.push(on_two_threads(|_| Probe::Rate { millis, dispatch }.ask(""))?);
            let desk = desk()?;
            together.push(on_two_threads(|customer| rate(&desk, customer, millis, dispatch))?);
        }
        let figures = [median(apart), median(together)];
        row(&format!("{what}, two at once"), ["processes", "threads"], Unit::CallsASecond, figures);
    }
    Ok(())
}

/// The sum of two rates, each for a customer of its own.
fn on_two_threads(rate: impl Fn(&str) -> Result<f64> + Sync) -> Result<f64> {
    std::thread::scope(|scope| {
        let rate = &rate;
        let workers = ["c-1", "c-2"].map(|customer| scope.spawn(move || rate(customer)));
        workers.into_iter().map(|worker| worker.join().map_err(|_| "a thread panicked")?).sum()
    })
}

pub(super) fn desk() -> Result<Dispatcher> {
    Ok(builder(&card()?)?.audit(JsonSink).build()?)
}

/// Refunds a second, in one session.
pub(super) fn rate(desk: &Dispatcher, customer: &str, millis: u64, dispatch: bool) -> Result<f64> {
    const BATCH: u32 = 64;
    let (chat, refund) = (chat(desk, customer)?, refund(customer));
    let send = if dispatch { desk::dispatch } else { desk::check };
    desk::dispatch(&chat, &refund);
    let (began, mut calls) = (Instant::now(), 0);
    while calls == 0 || began.elapsed() < Duration::from_millis(millis) {
        (0..BATCH).for_each(|_| send(&chat, &refund));
        calls += BATCH;
    }
    Ok(f64::from(calls) / began.elapsed().as_secs_f64())
}
