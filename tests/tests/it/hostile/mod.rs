//! Seeded property tests, the limits, and what fuzzing and mutation found.

mod counters;
mod exercise;
mod fuzzed;
mod language;
mod limits;
#[cfg(unix)]
mod paths;
mod patterns;
mod policy;
mod schemas;

use capcard::{Builder, Card, Dispatcher, Session, Trust, block_on};
use fastrand::Rng;
use serde_json::Value;

/// One generator for each case. `CAPCARD_ROUNDS=100` tries a hundred times as many.
fn seeds(cases: u64) -> impl Iterator<Item = Rng> {
    let rounds = std::env::var("CAPCARD_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..cases * rounds).map(Rng::with_seed)
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    random.choice(choices).unwrap().clone()
}

fn builder(card: &Value) -> Builder {
    Dispatcher::builder(Card::parse(&card.to_string()).unwrap())
}

fn open(builder: Builder) -> Session {
    let dispatcher = builder.build_without_handlers().unwrap();
    block_on(dispatcher.session("chat", Trust::Tracked).open()).unwrap()
}
