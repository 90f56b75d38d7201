//! From schema 1 to schema 2, on the stores that the first release wrote.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command};
use std::time::Duration;

use capcard::store::Changes;
use capcard_store::Options;

use super::bank::*;
use super::fixtures::{check, restore_format_1};
use super::site::{Ran, Site, eventually, spawn};

on_stores!([sqlite, postgres] [
    commands_that_read_take_both_schemas_and_upgrade_neither,
    each_command_that_writes_upgrades,
    a_store_that_is_opened_to_read_refuses_every_change,
    eight_processes_upgrade_at_once,
    a_store_that_goes_back_to_schema_1_is_not_written,
]);

fn prune(site: &Site) -> Child {
    spawn(capcard_tests::capcard().args(["prune", "--store", &site.location]))
}

fn first_id(site: &Site, command: &str) -> String {
    let listed = site.capcard(&[command, "list", "--format=json"]).exits(0).json();
    listed[0]["id"].as_str().unwrap().to_owned()
}

fn commands_that_read_take_both_schemas_and_upgrade_neither(site: Site) {
    restore_format_1(&site);
    let ticket = first_id(&site, "approvals");
    let read_all = || {
        [
            &["approvals", "list", "--all"][..],
            &["approvals", "show", &ticket],
            &["unknown", "list"],
            &["audit", "show"],
            &["audit", "show", "--summary"],
            &["audit", "verify"],
        ]
        .map(|words| site.capcard(&[words, &["--format=json"]].concat()).exits(0).out)
    };
    let before = read_all();
    site.capcard(&["audit", "diff", &site.location]);
    assert_eq!(site.version(), 1);
    assert!(before[1].contains("plumber") && before[2].contains("lost"), "{before:?}");
    if !site.is_postgres() {
        let bytes = std::fs::read(&site.location).unwrap();
        assert!(bytes == std::fs::read(fixture("v1.sqlite")).unwrap(), "the file has changed");
    }
    drop(site.open());
    assert_eq!((site.version(), read_all()), (2, before));
}

fn each_command_that_writes_upgrades(site: Site) {
    restore_format_1(&site);
    let (ticket, call) = (first_id(&site, "approvals"), first_id(&site, "unknown"));
    let card = fixture("card.json").display().to_string();
    for words in [
        &["prune"][..],
        &["approvals", "approve", &ticket, "--by=manager"],
        &["approvals", "reject", &ticket, "--by=manager"],
        &["unknown", "settle", &call, "--as=ran", "--by=operator", "--force"],
        &["decide", &card, r#"{"tool": "payees"}"#, "--store", &site.location],
        &["replay", &card, "--store", &site.location],
    ] {
        site.set_version(1);
        site.capcard(words).exits(0);
        assert_eq!(site.version(), 2, "{words:?}");
    }
}

fn a_store_that_is_opened_to_read_refuses_every_change(site: Site) {
    restore_format_1(&site);
    for version in [1, 2] {
        let store = site.open_with(&Options::new().read_only(true));
        for refused in [
            store.transact(&[], &mut |_| Ok(Changes::default())),
            store.try_lock("a").map(drop),
            store.prune(Bank::default().now() + HOUR * 24 * 365),
        ] {
            assert!(refused.unwrap_err().to_string().contains("opened only to read"));
        }
        assert_eq!(site.version(), version);
        drop(site.open());
    }
    check(&site);
}

fn eight_processes_upgrade_at_once(site: Site) {
    restore_format_1(&site);
    for process in [(); 8].map(|()| prune(&site)) {
        Ran::after(process).exits(0);
    }
    assert_eq!(site.version(), 2);
    check(&site);
}

fn a_store_that_goes_back_to_schema_1_is_not_written(site: Site) {
    let (bank, store) = (Bank::default(), site.open());
    let running = chat(&bank.gate(store.clone()), "s");
    site.set_version(1);
    let refused = store.transact(&[], &mut |_| Ok(Changes::default()));
    assert!(refused.unwrap_err().to_string().contains("open it again to upgrade it"));
    assert_eq!((&*send(&running, pay("a", 1)), bank.payments()), ("denied unavailable", 0));
}

#[test]
#[cfg(unix)]
fn sqlite_is_whole_after_a_kill_in_the_middle_of_the_upgrade() {
    let site = Site::sqlite();
    restore_format_1(&site);
    // This connection keeps the shared memory in being, so the upgrade is the first thing written.
    let other = rusqlite::Connection::open(&site.location).unwrap();
    other.execute_batch("PRAGMA journal_mode = wal; SELECT count(*) FROM capcard_meta").unwrap();
    // The system kills a process that writes past this limit, which is less than one page.
    let script = r#"ulimit -c 0; ulimit -f 2; exec "$0" prune --store "$1""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(capcard_tests::binary("capcard")).arg(&site.location);
    assert_eq!(Ran::of(&mut shell).code, None);
    let torn = site.path("store.db-wal").metadata().unwrap().len();
    assert!((1..4096).contains(&torn), "{torn}");

    assert_eq!(site.version(), 1);
    check(&site);
    assert_eq!(site.version(), 2);
}

/// An open transaction on the site's server.
pub struct Transaction(Child);

impl Transaction {
    pub fn begin(site: &Site, statements: &str) -> Self {
        let mut psql = site.psql();
        writeln!(psql.stdin.as_mut().unwrap(), "BEGIN; {statements}; SELECT 'begun';").unwrap();
        let mut lines = BufReader::new(psql.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "begun"));
        Self(psql)
    }

    pub fn commit(mut self) {
        writeln!(self.0.stdin.as_mut().unwrap(), "COMMIT;").unwrap();
        assert!(self.0.wait().unwrap().success());
    }
}

/// Waits until a connection has this kind of lock on the site's `capcard_meta`, and waits for one.
pub fn await_blocked(site: &Site, mode: &str) {
    let blocked = format!(
        "SELECT count(*) FROM pg_locks WHERE relation = 'capcard_meta'::regclass
         AND mode = '{mode}' AND cardinality(pg_blocking_pids(pid)) > 0"
    );
    eventually(|| if site.number(&blocked) > 0 { Ok(()) } else { Err(mode) });
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_is_whole_after_a_kill_in_the_middle_of_the_upgrade() {
    let site = Site::postgres();
    restore_format_1(&site);
    // The upgrade stops once it has written the version, for as long as `pause` is locked.
    site.sql(
        "CREATE TABLE pause ();
         CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN LOCK TABLE pause; RETURN NULL; END';
         CREATE TRIGGER pause AFTER UPDATE ON capcard_meta EXECUTE FUNCTION pause();",
    );
    let pause = Transaction::begin(&site, "LOCK TABLE pause");
    let mut victim = prune(&site);
    await_blocked(&site, "RowExclusiveLock");
    victim.kill().unwrap();
    assert_eq!(Ran::after(victim).code, None);
    pause.commit();

    assert_eq!(site.version(), 1);
    check(&site);
    assert_eq!(site.version(), 2);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_is_not_upgraded_under_a_transaction_that_saw_schema_1() {
    let site = Site::postgres();
    restore_format_1(&site);
    let older = Transaction::begin(&site, "SELECT version FROM capcard_meta");
    assert!(Options::new().timeout(Duration::from_secs(1)).open(&site.location).is_err());
    assert_eq!(site.version(), 1);
    older.commit();
    check(&site);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_keeps_a_newer_schema_that_came_while_the_upgrade_waited() {
    let site = Site::postgres();
    restore_format_1(&site);
    let newer = Transaction::begin(&site, "UPDATE capcard_meta SET version = 3");
    let waiting = prune(&site);
    await_blocked(&site, "AccessExclusiveLock");
    newer.commit();
    Ran::after(waiting).fails_with("version 3, from a newer capcard");
    assert_eq!(site.version(), 3);
}
