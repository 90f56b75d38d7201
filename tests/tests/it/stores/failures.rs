//! Each failure has its true kind, and `health` follows the store.

use std::error::Error;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use capcard::store::StoreError;
use capcard::store::StoreErrorKind::{self, Refused, TimedOut, Unreachable, Unreadable};
use capcard::{Dispatcher, block_on};
use capcard_store::{AuditFile, AuditLog, Options};

use super::bank::*;
use super::grants::{as_app, grant_as_documented, roles};
use super::site::{Ran, Site, eventually};

on_stores!([sqlite, postgres][a_store_that_cannot_be_read_or_changed]);

fn hasty() -> Options {
    Options::new().timeout(Duration::from_secs(1))
}

fn sources(error: &StoreError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

#[track_caller]
fn is_not_ready(gate: &Dispatcher, kind: StoreErrorKind) -> StoreError {
    let health = block_on(gate.health());
    assert!(!health.is_ready());
    let error = health.store_error().unwrap().clone();
    assert_eq!(error.kind(), kind, "{error}");
    error
}

#[track_caller]
fn is_ready_again(gate: &Dispatcher) {
    eventually(|| block_on(gate.health()).store_error().cloned().map_or(Ok(()), Err));
    assert_eq!(send(&chat(gate, "s"), pay("a", 1)), "ran");
}

fn a_store_that_cannot_be_read_or_changed(site: Site) {
    let missing = Options::new().create(false).open(&site.location).unwrap_err();
    assert_eq!(missing.kind(), if site.is_postgres() { Unreadable } else { Unreachable });
    let gate = Bank::default().gate(site.open());
    is_not_ready(&Bank::default().gate(site.open_with(&Options::new().read_only(true))), Refused);

    site.set_version(99);
    is_not_ready(&gate, Unreadable);
    assert_eq!(capcard_store::open(&site.location).unwrap_err().kind(), Unreadable);
    site.set_version(2);
    site.sql("ALTER TABLE capcard_rows RENAME TO elsewhere");
    is_not_ready(&gate, Unreadable);
    site.sql("ALTER TABLE elsewhere RENAME TO capcard_rows");
    is_ready_again(&gate);

    site.sql("UPDATE capcard_rows SET value = 'a secret'");
    let error = site.open().list("").unwrap_err();
    assert_eq!(error.kind(), Unreadable);
    assert!(!format!("{error:?}").contains("secret"));
}

#[test]
#[cfg(unix)]
fn sqlite_that_is_locked_gone_or_damaged() {
    let site = Site::sqlite();
    let gate = Bank::default().gate(site.open_with(&hasty()));
    let rival = rusqlite::Connection::open(&site.location).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    is_not_ready(&gate, TimedOut);
    drop(rival);

    fs::rename(&site.location, site.path("moved")).unwrap();
    is_not_ready(&gate, Unreachable);
    fs::rename(site.path("moved"), &site.location).unwrap();
    is_ready_again(&gate);
    fs::remove_file(&site.location).unwrap();
    is_not_ready(&gate, Unreachable);

    fs::write(site.path("text"), "not a database ".repeat(100)).unwrap();
    let error = capcard_store::open(site.path("text")).unwrap_err();
    assert_eq!(error.kind(), Unreadable);
    assert!(sources(&error).any(|cause| cause.is::<rusqlite::Error>()));
}

#[test]
fn an_audit_file_that_is_missing_locked_or_something_else() {
    let site = Site::memory();
    let error = AuditLog::open(site.path("log")).unwrap_err();
    assert_eq!(error.kind(), Unreachable);
    assert!(sources(&error).any(|cause| cause.is::<std::io::Error>()));

    fs::write(site.path("log"), "a note\n").unwrap();
    assert_eq!(AuditFile::open(site.path("log")).unwrap_err().kind(), Unreadable);
    let line = AuditLog::file(site.path("log")).records().unwrap().next().unwrap();
    assert_eq!(line.unwrap_err().kind(), Unreadable);
    let rival = fs::File::open(site.path("log")).unwrap();
    rival.lock().unwrap();
    assert_eq!(AuditFile::open_with(site.path("log"), &hasty()).unwrap_err().kind(), TimedOut);
}

#[test]
fn a_server_that_is_silent() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = hasty().open(format!("postgres://app@{}/db", silent.local_addr().unwrap()));
    assert_eq!(error.unwrap_err().kind(), TimedOut);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_refusals_keep_the_drivers_error_but_no_row_or_password() {
    let site = Site::postgres();
    assert_eq!(send(&chat(&Bank::default().gate(site.open()), "s"), pay("a", 1)), "ran");
    let error = capcard_store::open(format!("{}&password=hunter2", site.location)).unwrap_err();
    assert_eq!(error.kind(), Refused);
    assert!(format!("{:?}", sources(&error).last()).contains("E28P01"), "{error:?}");
    assert!(!format!("{error:?}").contains("hunter2"));

    // The server's detail quotes the row that breaks a constraint.
    site.sql("ALTER TABLE capcard_audit ADD CHECK (seq < 0) NOT VALID");
    let log = AuditLog::open_with(&site.location, &Options::new()).unwrap();
    let error = log.trim_through(&log.verify(None).unwrap().head(), "operator").unwrap_err();
    assert_eq!(error.kind(), Refused, "{error}");
    assert!(!format!("{error:?}").contains("Failing row"), "{error:?}");
    assert_eq!(log.records().unwrap().count(), 2);
}

/// Ends the server's time as a standby, also if the test fails.
struct Standby(PathBuf);

impl Drop for Standby {
    fn drop(&mut self) {
        Ran::of(Command::new(std::env::var_os("CAPCARD_POSTGRES_CTL").unwrap()).arg("promote"));
        let _ = fs::remove_file(&self.0);
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn health_follows_postgres_for_a_role_with_the_least_rights() {
    let mut site = Site::postgres();
    let server = site.take_server();
    drop(site.open());
    let prefix = roles(&site, "");
    grant_as_documented(&site, &prefix);
    let gate = Bank::default().gate(capcard_store::open(as_app(&site, &prefix)).unwrap());
    is_ready_again(&gate);

    site.sql(&format!("REVOKE INSERT ON capcard_audit FROM {prefix}_app"));
    assert!(is_not_ready(&gate, Refused).to_string().contains("lacks INSERT on capcard_audit"));
    grant_as_documented(&site, &prefix);
    is_ready_again(&gate);

    site.sql(&format!("ALTER ROLE {prefix}_app SET default_transaction_read_only = on"));
    server.crash();
    let error = is_not_ready(&gate, Unreachable);
    assert!(sources(&error).any(|cause| cause.is::<std::io::Error>()));
    server.start();
    assert!(is_not_ready(&gate, Refused).to_string().contains("read-only"));
    site.sql(&format!("ALTER ROLE {prefix}_app RESET default_transaction_read_only"));
    is_ready_again(&gate);

    let folder = PathBuf::from(std::env::var_os("CAPCARD_POSTGRES_CERTIFICATES").unwrap());
    server.crash();
    let standby = Standby(folder.join("stores/standby.signal"));
    fs::write(&standby.0, "").unwrap();
    server.start();
    assert!(is_not_ready(&gate, Refused).to_string().contains("read-only"));
    drop(standby);
    is_ready_again(&gate);
}
