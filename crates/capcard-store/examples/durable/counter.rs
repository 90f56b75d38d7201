//! The cost of a budget check, by how many calls are in its window.
//!
//! A million synced commits take too long, so the calls run in memory and their rows are copied.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use capcard::Decision;
use capcard::store::{Changes, Entry, Lock, MemoryStore, Store, StoreError, Work};

use crate::{Fallible, ROUNDS, builder, dispatch, refund, session, spread};

/// A memory store that also collects the rows of counters.
#[derive(Default)]
struct Collecting {
    store: MemoryStore,
    counters: Mutex<BTreeMap<(String, String), Option<Entry>>>,
}

impl Store for Collecting {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.store.get(group, item)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.store.list(prefix)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.store.transact(groups, &mut |rows| {
            let changes = work(rows)?;
            let mut counters = self.counters.lock().unwrap_or_else(PoisonError::into_inner);
            for row in changes.rows().iter().filter(|row| row.group().starts_with("b/")) {
                counters.insert((row.group().into(), row.item().into()), row.entry().cloned());
            }
            Ok(changes)
        })
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.store.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.store.prune(now)
    }

    fn now(&self) -> SystemTime {
        self.store.now()
    }

    fn blocks(&self) -> bool {
        false
    }
}

/// Makes `calls` calls, evenly over the day from `start`.
fn fill(store: &dyn Store, calls: u32, start: SystemTime) -> Fallible<()> {
    let (memory, step) = (Arc::new(Collecting::default()), Duration::from_hours(24) / calls);
    let made = Arc::new(AtomicU64::new(0));
    let seen = Arc::clone(&made);
    let clock = move || start + step.mul_f64(seen.load(Ordering::Relaxed) as f64);
    let chat = session(&builder(memory.clone())?.clock(clock).build()?, &calls.to_string())?;
    while made.fetch_add(1, Ordering::Relaxed) < calls.into() {
        dispatch(&chat)?;
    }
    let rows = Vec::from_iter(std::mem::take(&mut *memory.counters.lock().map_err(|_| "a panic")?));
    for batch in rows.chunks(200) {
        store.transact(&[], &mut |_| {
            let mut changes = Changes::default();
            batch
                .iter()
                .for_each(|((group, item), entry)| changes.push(group, item, entry.clone()));
            Ok(changes)
        })?;
    }
    Ok(())
}

pub(crate) fn measure(store: Arc<dyn Store>) -> Fallible<()> {
    const SIZES: [u32; 2] = [1_000, 1_000_000];
    const CHECKS: u32 = 100;
    let start = SystemTime::now();
    SIZES.iter().try_for_each(|&calls| fill(&*store, calls, start))?;
    for (case, hours) in [("all in the window", 24), ("after 23 idle hours", 47)] {
        let gate =
            builder(store.clone())?.clock(move || start + Duration::from_hours(hours)).build()?;
        let chats = [session(&gate, "1000")?, session(&gate, "1000000")?];
        let mut rounds = [[0.0; 2]; ROUNDS];
        for (micros, chat) in rounds.iter_mut().flatten().zip(chats.iter().cycle()) {
            let began = Instant::now();
            if (0..CHECKS).any(|_| chat.check_blocking(refund(chat)).decision() != Decision::Allow)
            {
                return Err("a check was refused".into());
            }
            *micros = began.elapsed().as_secs_f64() * 1e6 / f64::from(CHECKS);
        }
        let [[_, few, _], [_, many, _]] =
            [rounds.map(|[few, _]| few), rounds.map(|[_, many]| many)].map(spread);
        println!(
            "a check, {case}: {few:.0} µs after a thousand calls, {many:.0} µs after a million"
        );
    }
    Ok(())
}
