//! Measures a store: durable dispatches beside bare commits, and a budget check as its counter grows.
//!
//! `cargo run --release -p capcard-store --features postgres --example durable -- PATH|URL`
//!
//! Give it a new SQLite file, or an empty database.

mod bare;
mod counter;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use capcard::store::Store;
use capcard::{Call, Card, Dispatcher, HandlerError, Outcome, Session, Trust, block_on};
use serde_json::{Value, json};

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// One client's unit of work.
type Client = Box<dyn FnMut() -> Fallible<()> + Send>;

const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_secs(1);

const CARD: &str = r#"{
  "name": "bench",
  "facts": {"customer": {"type": "string"}},
  "tools": [{
    "name": "refund",
    "args": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}, "required": ["order", "amount"]},
    "writes": true, "output": "trusted", "lock": "args.order", "log": ["amount"],
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }],
  "budgets": {"daily": {"of": "args.amount", "per": "facts.customer", "window": "24h", "max": 1000000000}}
}"#;

fn builder(store: Arc<dyn Store>) -> Fallible<capcard::Builder> {
    let refund = |_: Value| async { Ok::<_, HandlerError>("Refunded.") };
    Ok(Dispatcher::builder(Card::parse(CARD)?).store(store).handler("refund", refund))
}

fn session(gate: &Dispatcher, customer: &str) -> Fallible<Session> {
    let builder = gate.session(customer, Trust::Tracked).facts(json!({"customer": customer}));
    Ok(block_on(builder.open())?)
}

fn refund(chat: &Session) -> Call<'static> {
    Call::new("refund", json!({"order": chat.id(), "amount": 30}))
}

fn dispatch(chat: &Session) -> Fallible<()> {
    match block_on(chat.dispatch(refund(chat))) {
        Outcome::Ran(_) => Ok(()),
        other => Err(format!("{other:?}").into()),
    }
}

/// Units of work a second, with a thread for each client.
fn rate(clients: &mut [Client]) -> Fallible<f64> {
    let began = Instant::now();
    let work = |client: &mut Client| {
        let mut done = 0_u32;
        while began.elapsed() < ROUND {
            client()?;
            done += 1;
        }
        Fallible::Ok(done)
    };
    let done = std::thread::scope(|scope| {
        let threads: Vec<_> = clients.iter_mut().map(|it| scope.spawn(|| work(it))).collect();
        threads
            .into_iter()
            .map(|it| it.join().map_err(|_| "a client panicked")?)
            .sum::<Fallible<u32>>()
    });
    Ok(f64::from(done?) / began.elapsed().as_secs_f64())
}

/// The lowest, the median and the highest.
fn spread(mut values: [f64; ROUNDS]) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [values[0], values[ROUNDS / 2], values[ROUNDS - 1]]
}

fn main() -> Fallible<()> {
    let location = std::env::args().nth(1).ok_or("name a new SQLite file or a PostgreSQL URL")?;
    let store = capcard_store::open(&location)?;
    if !store.list("")?.is_empty() {
        return Err("this store is in use; name a new one".into());
    }
    let gate = builder(store.clone())?.build()?;
    for count in [1, 8] {
        let client = |n| {
            let chat = session(&gate, &format!("client-{n}"))?;
            Ok(Box::new(move || dispatch(&chat)) as Client)
        };
        let mut gated = (0..count).map(client).collect::<Fallible<Vec<_>>>()?;
        let mut bare = bare::clients(&location, count)?;
        let mut rounds = [(0.0, 0.0); ROUNDS];
        // In turns, so that whatever else the machine does falls on both.
        for round in &mut rounds {
            *round = (rate(&mut gated)?, rate(&mut bare)?);
        }
        let [[_, dispatches, _], [_, commits, _], [lowest, ratio, highest]] = [
            rounds.map(|(dispatches, _)| dispatches),
            rounds.map(|(_, commits)| commits),
            rounds.map(|(dispatches, commits)| dispatches / (commits / 2.0)),
        ]
        .map(spread);
        println!(
            "{count} clients: {dispatches:.0} dispatches/s, {commits:.0} bare commits/s, \
             {ratio:.2} of the rate of two commits ({lowest:.2} to {highest:.2})"
        );
    }
    counter::measure(store)
}
