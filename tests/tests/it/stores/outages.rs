//! A store that is locked, full or down denies in bounded time, and serves again when it is back.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use capcard::{Session, TicketState, Trust, block_on};
use capcard_store::{AuditFile, Options};
use serde_json::json;

use super::bank::*;
use super::site::{Site, eventually};

on_stores!([sqlite, postgres] [a_locked_store, a_store_that_takes_no_record]);

fn hasty() -> Options {
    Options::new().timeout(Duration::from_secs(2))
}

/// A session with an approved ticket, which no outage may use up.
struct Waiting {
    bank: Bank,
    chat: Session,
    ticket: String,
}

impl Waiting {
    fn at(site: &Site) -> Self {
        let bank = Bank::default();
        let gate = bank.gate(site.open());
        let ticket = ask(&chat(&gate, "s"), pay("a", 150));
        approve(&gate, &ticket);
        let gate = bank.gate(site.open_with(&hasty()));
        let resume =
            || gate.session("s", Trust::Tracked).facts(json!({"customer": "c-1"})).resume();
        let chat = eventually(|| block_on(resume()));
        Self { bank, chat, ticket }
    }

    #[track_caller]
    fn is_refused(&self) {
        assert_eq!(redeem(&self.chat, &self.ticket), "denied unavailable");
        assert_eq!(self.bank.payments(), 0);
    }

    #[track_caller]
    fn is_served(&self) {
        let outcome = eventually(|| {
            Some(redeem(&self.chat, &self.ticket)).filter(|it| it != "denied unavailable").ok_or(())
        });
        assert_eq!((&*outcome, self.bank.payments(), spent(&self.chat)), ("ran", 1, 150));
    }
}

fn a_locked_store(site: Site) {
    let waiting = Waiting::at(&site);
    if site.is_postgres() {
        let mut psql = site.psql();
        writeln!(psql.stdin.as_mut().unwrap(), "BEGIN; LOCK capcard_rows; SELECT 'held';").unwrap();
        let answer = BufReader::new(psql.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(answer.unwrap().unwrap(), "held");
        waiting.is_refused();
        psql.wait().unwrap();
    } else {
        let rival = rusqlite::Connection::open(&site.location).unwrap();
        rival.execute_batch("BEGIN IMMEDIATE").unwrap();
        waiting.is_refused();
    }
    waiting.is_served();
}

/// The last statement of the admission fails, so all before it must be undone.
fn a_store_that_takes_no_record(site: Site) {
    let waiting = Waiting::at(&site);
    let (fill, empty) = match site.is_postgres() {
        true => (
            "CREATE FUNCTION is_full() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
             CREATE TRIGGER is_full BEFORE INSERT ON capcard_audit EXECUTE FUNCTION is_full()",
            "DROP TRIGGER is_full ON capcard_audit",
        ),
        false => (
            "CREATE TRIGGER is_full BEFORE INSERT ON capcard_audit BEGIN SELECT RAISE(FAIL, 'full'); END",
            "DROP TRIGGER is_full",
        ),
    };
    site.sql(fill);
    waiting.is_refused();
    site.sql(empty);
    waiting.is_served();
    assert!(site.log().verify(None).unwrap().is_intact());
}

#[test]
#[cfg(unix)]
fn a_sqlite_file_that_cannot_grow() {
    let site = Site::sqlite();
    let arguments = json!({"to": "a", "amount": 150, "memo": "m".repeat(1 << 20)});
    let event = json!({"tool": "pay", "arguments": arguments, "source": "user"});
    std::fs::write(site.path("call.json"), event.to_string()).unwrap();
    std::fs::write(site.path("facts.json"), r#"{"customer": "c-1"}"#).unwrap();
    let decide = |limit: &str| {
        let script = r#"trap '' XFSZ; ulimit -f $0; "$1" decide "$2" call.json --facts facts.json --store store.db"#;
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", script, limit])
            .arg(capcard_tests::binary("capcard"))
            .arg(fixture("card.json"));
        super::site::Ran::of(shell.current_dir(&site.folder))
    };
    assert_eq!(decide("512").exits(1).json()["reason"], "unavailable");
    assert_eq!(site.capcard(&["approvals", "list"]).out, "0 waiting for an answer\n");
    assert_eq!(decide("65536").exits(3).json()["reason"], "over_limit");
    site.capcard(&["audit", "verify"]).exits(0);
}

#[test]
fn a_locked_audit_file() {
    let (site, bank) = (Site::memory(), Bank::default());
    let file = AuditFile::open_with(site.path("log"), &hasty()).unwrap();
    let chat = chat(&bank.builder(card(), site.open()).audit(file).build().unwrap(), "s");
    let rival = std::fs::File::open(site.path("log")).unwrap();
    rival.lock().unwrap();
    assert_eq!((&*send(&chat, pay("a", 1)), bank.payments()), ("denied unavailable", 0));
    rival.unlock().unwrap();
    assert_eq!((&*send(&chat, pay("a", 1)), spent(&chat)), ("ran", 1));
}

#[test]
fn a_server_that_never_answers() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = hasty().open(format!("postgres://app@{}/db", silent.local_addr().unwrap()));
    assert!(error.unwrap_err().to_string().contains("no answer in 2s"));
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_goes_down_and_comes_back() {
    let mut site = Site::postgres();
    let server = site.take_server();
    let waiting = Waiting::at(&site);
    let (approvals, ticket) = (waiting.bank.gate(site.open()).approvals(), &waiting.ticket);
    server.crash();
    waiting.is_refused();
    let heard = std::thread::scope(|scope| {
        scope.spawn(|| server.start());
        block_on(approvals.wait(ticket, HOUR / 30)).unwrap()
    });
    assert_eq!(heard.state(), TicketState::Approved);
    waiting.is_served();
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_keeps_a_live_holders_lock_through_a_crash() {
    let mut site = Site::postgres();
    let (server, bank) = (site.take_server(), Bank::default());
    let holder = chat(&bank.gate(site.open()), "holder");
    // Longer than the time after which an absent holder is taken for dead.
    let limits = patient().lock_time(Duration::from_secs(5));
    let rival = chat(&bank.builder(card(), site.open()).limits(limits).build().unwrap(), "rival");
    let permit = block_on(holder.authorize(pay("a", 1))).unwrap();
    server.crash();
    server.start();
    assert_eq!(send(&rival, pay("b", 1)), "ran");
    assert_eq!((&*send(&rival, pay("a", 1)), bank.payments()), ("denied unavailable", 1));
    assert_eq!(brief(block_on(permit.run())), "ran");
    assert_eq!(send(&rival, pay("a", 1)), "ran");
    assert!(block_on(bank.gate(site.open()).recovery().list()).unwrap().is_empty());
}

#[cfg(unix)]
#[test]
fn a_sqlite_file_that_is_deleted_takes_no_more_calls() {
    let (site, bank) = (Site::sqlite(), Bank::default());
    let chat = chat(&bank.gate(site.open()), "s");
    assert_eq!(send(&chat, pay("a", 1)), "ran");
    std::fs::remove_file(&site.location).unwrap();
    assert_eq!((&*send(&chat, pay("a", 1)), bank.payments()), ("denied unavailable", 1));
}
