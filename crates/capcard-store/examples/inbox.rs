//! Measures the inbox's first page on SQLite, with 1,000 open tickets and with 100,000.
//!
//! `cargo run --release -p capcard-store --example inbox -- FOLDER [TICKETS]`
//!
//! It makes two stores in the folder, which must not exist.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use capcard::store::{Changes, HEAD, MemoryStore, Store};
use capcard::{Approvals, Call, Card, Dispatcher, Outcome, TicketQuery, Trust, block_on};
use serde_json::json;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const FEW: usize = 1_000;
const ROUNDS: usize = 21;

/// The tickets of one session, which are written in one transaction.
const BATCH: usize = 500;

const CARD: &str = "
name: bench
facts: {tenant: {type: string}}
principal: [tenant]
approvalTtl: 24h
approvers: {finance: {roles: [finance]}}
tools: [{name: refund, args: [order], writes: true, permission: ask, approvers: finance}]
";

/// Opens `count` tickets at the time `at`. They are opened in memory and copied, since a synced
/// commit for each would take too long. History and notices are not copied: the inbox reads neither.
fn fill(store: &dyn Store, count: usize, at: SystemTime) -> Fallible<()> {
    let card = Card::parse(CARD)?;
    for batch in 0..count / BATCH {
        let memory = Arc::new(MemoryStore::new());
        let builder = Dispatcher::builder(card.clone()).store(memory.clone());
        let gate = builder
            .clock(move || at + Duration::from_millis(batch as u64))
            .fallback(|| Ok(""))
            .build()?;
        let id = format!("chat-{}-{batch}", at.duration_since(SystemTime::UNIX_EPOCH)?.as_secs());
        let tenant = json!({"tenant": format!("tenant-{}", batch % 2)});
        let chat = block_on(gate.session(&id, Trust::Tracked).facts(tenant).open())?;
        let (session, mut changes) = (format!("s/bench/{id}"), Changes::default());
        for order in 0..BATCH {
            let Outcome::Pending(ticket) =
                block_on(chat.dispatch(Call::new("refund", json!({"order": order}))))
            else {
                return Err("a refund did not ask".into());
            };
            let body = format!("a/{}", ticket.id());
            changes.push(&session, &body, memory.get(&session, &body)?);
        }
        for kind in ["s/", "t/", "i/o/"] {
            for (group, head) in memory.list_page(kind, None, usize::MAX)? {
                changes.push(&group, HEAD, Some(head));
            }
        }
        store.transact(&[], &mut |_| Ok(std::mem::take(&mut changes)))?;
    }
    Ok(())
}

/// A store with `open` tickets. A tenth as many, in whole batches, have expired and are not pruned.
fn approvals(path: &Path, open: usize) -> Fallible<Approvals> {
    let store = capcard_store::open(path)?;
    fill(&*store, open / 10, store.now() - Duration::from_hours(48))?;
    fill(&*store, open, store.now())?;
    Ok(Approvals::new(store))
}

fn milliseconds(approvals: &Approvals, query: &TicketQuery, expected: usize) -> Fallible<f64> {
    let began = Instant::now();
    let found = block_on(approvals.inbox(query))?.items().len();
    if found != expected {
        return Err(format!("the page has {found} tickets, not {expected}").into());
    }
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

fn median(mut values: [f64; ROUNDS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

fn main() -> Fallible<()> {
    let folder = std::env::args().nth(1).ok_or("name a new folder")?;
    let many = std::env::args().nth(2).map_or(Ok(100_000), |count| count.parse())?;
    std::fs::create_dir(&folder)?;
    let small = approvals(&Path::new(&folder).join("few.db"), FEW)?;
    let large = approvals(&Path::new(&folder).join("many.db"), many)?;
    let (all, finance) = (TicketQuery::new, ["finance".to_owned()]);
    for (name, query, expected) in [
        ("all", all(), 50),
        ("what I can answer", all().answerable_by("approver", &finance), 50),
        ("one tenant's", all().principal("tenant", "tenant-1"), 50),
        ("no match", all().not_answerable_by("approver", &finance), 0),
    ] {
        let mut rounds = [(0.0, 0.0); ROUNDS];
        // In turns, so that whatever else the machine does falls on both.
        for round in &mut rounds {
            *round =
                (milliseconds(&small, &query, expected)?, milliseconds(&large, &query, expected)?);
        }
        let (few, more) = (median(rounds.map(|it| it.0)), median(rounds.map(|it| it.1)));
        println!(
            "{name}: {few:.1} ms with {FEW} tickets, {more:.1} ms with {many}, ratio {:.2}",
            more / few
        );
    }
    Ok(())
}
