//! Kills a process whose calls overlap, so that its commits are shared or its records are queued.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;

use capcard::audit::RecordKind;
use capcard::{Call, Card, Dispatcher, HandlerError, Recovery, Trust, block_on};
use serde_json::{Value, json};

use super::{setting, spent_by_all};
use crate::stores::bank::{patient, send};
use crate::stores::site::{Ran, Site, eventually, records, spawn};

/// Set in the process that is killed, which is this test again.
const STORE: &str = "CAPCARD_VICTIMS_STORE";

const CARD: &str = r#"
name: overlapping
budgets: {all: {tools: [pay], per: "'all'", window: 24h, max: 1000000000}}
tools:
  - {name: pay, args: [order], writes: true, output: trusted, lock: args.order, log: [order]}
  - {name: note, args: [order], writes: true, output: trusted, lock: args.order, log: [order]}
"#;

#[test]
fn sqlite_loses_nothing_that_was_acknowledged() {
    kill_repeatedly(Site::sqlite, "sqlite");
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_loses_nothing_that_was_acknowledged() {
    kill_repeatedly(Site::postgres, "postgres");
}

/// Prints when each handler starts, and when each call has returned.
fn call_until_killed(location: &str) {
    let handler = |call: Value| {
        println!("started {}", call["order"].as_str().unwrap());
        Ok::<_, HandlerError>("done")
    };
    let store = eventually(|| capcard_store::open(location));
    let gate = Dispatcher::builder(Card::parse(CARD).unwrap()).store(store).limits(patient());
    let gate = gate.fallback(handler).build().unwrap();
    std::thread::scope(|scope| {
        for tool in ["pay", "note"].repeat(4) {
            let name = || format!("{:x}", fastrand::u128(..));
            let chat = block_on(gate.session(name(), Trust::Stated).open()).unwrap();
            scope.spawn(move || {
                loop {
                    let order = name();
                    if send(&chat, Call::new(tool, json!({"order": order})).source("user")) == "ran"
                    {
                        println!("returned {order}");
                    }
                }
            });
        }
    });
}

fn kill_repeatedly(site: fn() -> Site, kind: &str) {
    if let Ok(location) = std::env::var(STORE) {
        return call_until_killed(&location);
    }
    let (site, kills, mut printed) = (site(), setting("CAPCARD_KILLS", 24).div_ceil(8), Vec::new());
    let test = format!("stores::crashes::threads::{kind}_loses_nothing_that_was_acknowledged");
    for _ in 0..kills {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([&test, "--exact", "--include-ignored", "--nocapture", "--quiet"]);
        let mut victim = spawn(command.env(STORE, &site.location));
        let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
        printed.extend(lines.by_ref().take(fastrand::usize(30..70)));
        std::thread::sleep(Duration::from_micros(fastrand::u64(..5_000)));
        victim.kill().unwrap();
        printed.extend(lines);
        let ended = Ran::after(victim);
        assert_eq!(ended.code, None, "{ended:?}");
    }

    // The server may still be committing what the last process sent.
    let (records, unknown) = eventually(|| {
        let (store, head) = (site.open(), site.log().verify(None).unwrap().head());
        let unknown = block_on(Recovery::new(store).list()).unwrap().len();
        let (spent, records) = (spent_by_all(&site), records(&site.log()));
        let found = site.log().verify(None).unwrap();
        if found.head() != head || found.unchained() != Some(0) {
            return Err(format!("{found:?}"));
        }
        assert!(found.is_intact());
        let payments = records
            .iter()
            .filter(|it| it.reason.as_deref() == Some("ok") && it.tool.as_deref() == Some("pay"));
        assert_eq!(spent, payments.count().to_string());
        Ok((records, unknown))
    });
    let outcomes = records.iter().filter(|it| it.kind == RecordKind::Outcome);
    let ended: HashSet<_> = outcomes.map(|it| &it.call).collect();
    let intents: Vec<_> = records.iter().filter(|it| it.reason.as_deref() == Some("ok")).collect();
    assert_eq!(intents.len(), ended.len() + unknown);
    let mut returned = 0;
    for (event, order) in printed.iter().filter_map(|line| line.split_once(' ')) {
        if matches!(event, "started" | "returned") {
            let intent = intents.iter().find(|it| it.arguments["order"] == order);
            let intent = intent.unwrap_or_else(|| panic!("{order} {event} with no record"));
            assert!(event == "started" || ended.contains(&intent.call), "{order} has no outcome");
            returned += usize::from(event == "returned");
        }
    }
    assert!(returned > 0, "{printed:?}");
    println!("{kills} kills of eight clients: {returned} calls returned, {unknown} are unknown");
}
