//! On PostgreSQL no commit waits for the chain's head, and no record stays out of the chain.

use std::collections::HashSet;
use std::time::Duration;

use capcard::audit::{Record, RecordKind};
use capcard::store::Changes;
use capcard::{Trust, block_on};
use capcard_store::{AuditLog, Options};
use serde_json::json;

use super::bank::*;
use super::grants::{as_app, roles};
use super::site::{Site, eventually, records};
use super::upgrading::Transaction;

on_stores!([sqlite, postgres, pgbouncer][concurrent_calls_make_one_chain_in_their_order]);

mod crashed {
    use super::{each_kind_of_write_chains_them, readers_see_them_and_say_so};

    on_stores!([postgres, pgbouncer] [readers_see_them_and_say_so, each_kind_of_write_chains_them]);
}

fn hold_head(site: &Site) -> Transaction {
    Transaction::begin(site, "SELECT seq FROM capcard_audit_head FOR UPDATE")
}

fn queued(site: &Site) -> i64 {
    site.number("SELECT count(*) FROM capcard_rows WHERE grp = 'unchained'")
}

/// Runs a call in a process that ends while the head is held, and so leaves its two records behind.
pub fn leave_unchained(site: &Site) {
    let head = hold_head(site);
    std::fs::write(site.path("card.yaml"), "name: left\ntools: [{name: look, writes: false}]")
        .unwrap();
    let decide = ["decide", "card.yaml", r#"{"tool": "look"}"#, "--store", &site.location];
    site.capcard(&decide).exits(0);
    // A statement that was sent before its process ended must not chain them.
    site.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE mode = 'RowShareLock'
         AND relation = 'capcard_audit_head'::regclass AND cardinality(pg_blocking_pids(pid)) > 0",
    );
    head.commit();
    assert_eq!(queued(site), 2);
}

fn lines(log: &AuditLog) -> Vec<(String, bool)> {
    let records = log.records().unwrap().map(Result::unwrap);
    records.map(|it| (it.line().to_owned(), it.is_chained())).collect()
}

fn readers_see_them_and_say_so(site: Site) {
    assert_eq!(send(&chat(&Bank::default().gate(site.open()), "s"), pay("a", 1)), "ran");
    leave_unchained(&site);
    let before = lines(&site.log());
    assert_eq!(before.iter().map(|it| it.1).collect::<Vec<_>>(), [true, true, false, false]);
    assert_eq!(site.log().records_after(1).unwrap().count(), 1);
    let shown = site.capcard(&["audit", "show"]).exits(0);
    assert!(
        shown.out.contains("look") && shown.err.contains("from 3 on are not yet chained"),
        "{shown:?}"
    );
    let verified = site.capcard(&["audit", "verify"]).exits(0).out;
    assert!(
        verified.contains("up to record 2")
            && verified.contains("not yet chained, and not checked: 2"),
        "{verified}"
    );

    site.capcard(&["prune"]).exits(0);
    assert_eq!(lines(&site.log()), before.into_iter().map(|it| (it.0, true)).collect::<Vec<_>>());
    let verified = site.capcard(&["audit", "verify", "--format=json"]).exits(0).json();
    assert_eq!([&verified["records"], &verified["unchained"]], [4, 0]);
}

fn each_kind_of_write_chains_them(site: Site) {
    let (bank, store) = (Bank::default(), site.open());
    let running = chat(&bank.gate(store.clone()), "s");
    let writes: [&dyn Fn(); 3] =
        [&|| drop(site.open()), &|| store.prune(store.now()).unwrap(), &|| {
            assert_eq!(send(&running, pay("a", 1)), "ran")
        }];
    for write in writes {
        leave_unchained(&site);
        write();
        eventually(|| if queued(&site) == 0 { Ok(()) } else { Err("still queued") });
    }
    let tools: Vec<_> = records(&site.log()).into_iter().map(|it| it.tool.unwrap()).collect();
    assert_eq!(tools, [["look"; 6].as_slice(), &["pay"; 2]].concat());
    assert!(site.log().verify(None).unwrap().is_intact());
}

/// Pairs of clients share a lock, and two stores stand for two processes.
fn concurrent_calls_make_one_chain_in_their_order(site: Site) {
    let bank = Bank::default();
    let gates = [(); 2].map(|()| {
        bank.builder(card(), site.open()).limits(patient().lock_time(HOUR)).build().unwrap()
    });
    std::thread::scope(|scope| {
        for (client, gate) in gates.iter().cycle().take(12).enumerate() {
            scope.spawn(move || {
                let name = format!("c-{client}");
                let session = gate.session(&name, Trust::Tracked).facts(json!({"customer": name}));
                let chat = block_on(session.open()).unwrap();
                for _ in 0..10 {
                    assert_eq!(send(&chat, pay(&format!("to-{}", client / 2), 1)), "ran");
                }
            });
        }
    });
    let found = eventually(|| {
        Some(site.log().verify(None).unwrap()).filter(|it| it.unchained() == Some(0)).ok_or(())
    });
    assert_eq!((found.is_intact(), found.head().seq()), (true, 240));
    let mut held_locks = HashSet::new();
    for record in records(&site.log()) {
        let lock = record.session[2..].parse::<usize>().unwrap() / 2;
        let is_in_order = match record.kind {
            RecordKind::Decision => held_locks.insert(lock),
            _ => held_locks.remove(&lock),
        };
        assert!(is_in_order, "{record:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_process_that_cannot_chain_denies_until_it_can() {
    let (site, bank) = (Site::postgres(), Bank::default());
    let gate = bank.gate(site.open_with(&Options::new().timeout(Duration::from_secs(2))));
    let (chat, head) = (chat(&gate, "s"), hold_head(&site));
    assert_eq!(send(&chat, pay("a", 1)), "ran");
    eventually(|| if block_on(gate.health()).is_ready() { Err("still ready") } else { Ok(()) });
    assert_eq!((&*send(&chat, pay("b", 1)), bank.payments()), ("denied unavailable", 1));
    head.commit();
    eventually(|| if queued(&site) == 0 { Ok(()) } else { Err("still queued") });
    assert_eq!(send(&chat, pay("b", 1)), "ran");
    assert!(site.log().verify(None).unwrap().is_intact());
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_call_that_ran_keeps_its_outcome_while_the_chain_is_stuck() {
    let refuses = "ALTER TABLE capcard_audit ADD CONSTRAINT shut CHECK (seq < 0)";
    let hangs = "CREATE FUNCTION hang() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(60); END' LANGUAGE plpgsql;
                 CREATE TRIGGER shut BEFORE INSERT ON capcard_audit FOR EACH ROW EXECUTE FUNCTION hang()";
    for fault in [None, Some(refuses), Some(hangs)] {
        let (site, bank) = (Site::postgres(), Bank::default());
        let gate = bank.gate(site.open_with(&Options::new().timeout(Duration::from_secs(2))));
        fault.inspect(|sql| site.sql(sql));
        let (chat, mut head) = (chat(&gate, "s"), Some(hold_head(&site)));
        let permit = block_on(chat.authorize(pay("a", 1))).unwrap();
        eventually(|| if block_on(gate.health()).is_ready() { Err("still ready") } else { Ok(()) });
        if let Some(head) = head.take_if(|_| fault.is_some()) {
            head.commit();
        }
        assert_eq!(brief(block_on(permit.run())), "ran");
        let outcomes: Vec<_> = records(&site.log()).into_iter().map(|it| it.outcome).collect();
        assert_eq!((queued(&site), outcomes), (2, vec![None, Some("ran".into())]), "{fault:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_pass_over_large_records_takes_only_a_few() {
    let site = Site::postgres();
    let (store, mut changes) = (site.open(), Changes::default());
    for n in 0..6 {
        let mut record = Record::default();
        record.note = Some(n.to_string().repeat(600_000));
        changes.push_record(record);
    }
    store.transact(&[], &mut |_| Ok(std::mem::take(&mut changes))).unwrap();
    eventually(|| if queued(&site) == 0 { Ok(()) } else { Err("still queued") });
    assert_eq!(site.number("SELECT count(DISTINCT xmin::text) FROM capcard_audit"), 3);
    assert!(site.log().verify(None).unwrap().is_intact());
    let firsts = records(&site.log()).into_iter().map(|it| it.note.unwrap().remove(0));
    assert_eq!(firsts.collect::<String>(), "012345");
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_reader_misses_no_record_when_a_part_of_the_queue_is_chained_meanwhile() {
    let site = Site::postgres();
    drop(site.open());
    leave_unchained(&site);
    let reading = site.log().records().unwrap();
    site.sql("UPDATE capcard_rows SET grp = 'aside' WHERE grp = 'unchained' AND value LIKE '%\"outcome\"%'");
    drop(site.open());
    site.sql("UPDATE capcard_rows SET grp = 'unchained' WHERE grp = 'aside'");
    let read = reading.map(Result::unwrap).map(|it| (it.record().kind, it.is_chained()));
    assert_eq!(Vec::from_iter(read), [(RecordKind::Decision, true), (RecordKind::Outcome, false)]);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_shutdown_leaves_no_queue_and_no_lock() {
    let site = Site::postgres();
    let gate = Bank::default().gate(site.open());
    assert_eq!(send(&chat(&gate, "s"), pay("a", 1)), "ran");
    leave_unchained(&site);
    block_on(gate.shutdown(HOUR)).unwrap();
    assert_eq!((queued(&site), site.number("SELECT count(*) FROM capcard_locks")), (0, 0));
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn more_records_than_one_pass_takes_keep_their_order() {
    let site = Site::postgres();
    let (store, mut changes) = (site.open(), Changes::default());
    let notes: Vec<_> = (0..2_500).map(|n| Some(format!("é \"{n}\" \\"))).collect();
    for note in &notes {
        let mut record = Record::default();
        record.note.clone_from(note);
        changes.push_record(record);
    }
    store.transact(&[], &mut |_| Ok(std::mem::take(&mut changes))).unwrap();
    eventually(|| if queued(&site) == 0 { Ok(()) } else { Err("still queued") });
    assert!(site.log().verify(None).unwrap().is_intact());
    assert!(records(&site.log()).into_iter().map(|it| it.note).eq(notes));
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_role_that_reads_only_the_chain_is_told_what_it_cannot_see() {
    let site = Site::postgres();
    assert_eq!(send(&chat(&Bank::default().gate(site.open()), "s"), pay("a", 1)), "ran");
    let prefix =
        roles(&site, "GRANT SELECT ON capcard_audit, capcard_audit_head, capcard_meta TO @_app");
    let verified = site.capcard(&["audit", "verify", &as_app(&site, &prefix)]).exits(0).out;
    assert!(
        verified.contains("up to record 2") && verified.contains("cannot see whether"),
        "{verified}"
    );
}
