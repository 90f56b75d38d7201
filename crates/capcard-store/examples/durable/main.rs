//! Measures a store: durable dispatches beside bare commits, and a budget check as its counter grows.
//!
//! `cargo run --release -p capcard-store --features postgres --example durable -- [--rates] PATH|URL…`
//!
//! Give it new SQLite files, or empty databases. `--rates` leaves out the budget check, which is slow
//! to set up.

mod bare;
mod counter;
mod delay;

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
const ROUND: Duration = Duration::from_millis(500);

/// What is added to each round trip to stand for a network.
const DELAY: Duration = Duration::from_millis(5);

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

/// The median rate of each side, and the spread of the first's over the second's.
fn compare(first: &mut [Client], second: &mut [Client]) -> Fallible<(f64, f64, [f64; 3])> {
    // A round that does not count opens the connections.
    rate(first)?;
    rate(second)?;
    let mut rounds = [(0.0, 0.0); ROUNDS];
    // In turns, so that whatever else the machine does falls on both.
    for round in &mut rounds {
        *round = (rate(first)?, rate(second)?);
    }
    let [[_, first, _], [_, second, _], ratios] = [
        rounds.map(|(first, _)| first),
        rounds.map(|(_, second)| second),
        rounds.map(|(first, second)| first / second),
    ]
    .map(spread);
    Ok((first, second, ratios))
}

/// Each has a customer and a session of its own, and refunds one order again and again.
fn clients(gate: &Dispatcher, name: &str, count: usize) -> Fallible<Vec<Client>> {
    let client = |n| {
        let chat = session(gate, &format!("{name}-{count}-{n}"))?;
        Ok(Box::new(move || dispatch(&chat)) as Client)
    };
    (0..count).map(client).collect()
}

fn is_postgres(location: &str) -> bool {
    location.starts_with("postgres") && location.contains("://")
}

fn measure(location: &str, has_counters: bool) -> Fallible<()> {
    let store = capcard_store::open(location)?;
    if !store.list("")?.is_empty() {
        return Err("this store is in use; name a new one".into());
    }
    let kind = if is_postgres(location) { "PostgreSQL" } else { "SQLite" };
    let gate = builder(store.clone())?.build()?;
    for count in [1, 8] {
        let (dispatches, commits, ratios) =
            compare(&mut clients(&gate, "near", count)?, &mut bare::clients(location, count)?)?;
        let [lowest, ratio, highest] = ratios.map(|ratio| ratio * 2.0);
        println!(
            "{kind}, {count} clients: {dispatches:.0} dispatches/s, {commits:.0} bare commits/s, \
             {ratio:.2} of the rate of two commits ({lowest:.2} to {highest:.2})"
        );
    }
    if is_postgres(location) {
        let gate = builder(capcard_store::open(delay::start(location, DELAY)?)?)?.build()?;
        let (many, one, [lowest, ratio, highest]) =
            compare(&mut clients(&gate, "far", 32)?, &mut clients(&gate, "far", 1)?)?;
        println!(
            "{kind}, {DELAY:?} away: {many:.0} dispatches/s with 32 clients, {one:.1} with one, \
             {ratio:.1} times ({lowest:.1} to {highest:.1})"
        );
    }
    let found = store.audit_log().verify(None)?;
    if !found.is_intact() || found.unchained() != Some(0) {
        return Err(format!("the audit log is not whole: {found:?}").into());
    }
    if has_counters { counter::measure(store) } else { Ok(()) }
}

fn main() -> Fallible<()> {
    let (flags, locations): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|it| it == "--rates");
    if locations.is_empty() {
        return Err("name a new SQLite file or a PostgreSQL URL".into());
    }
    locations.iter().try_for_each(|location| measure(location, flags.is_empty()))
}
