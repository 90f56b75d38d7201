//! The `capcard` command of the first release, on a store that is upgraded under it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::bank::fixture;
use super::site::{Ran, Site, records, spawn};
use super::upgrading::{Transaction, await_blocked};

const REFUSAL: &str = "version 2, from a newer capcard";

fn old(site: &Site, words: &[&str]) -> Command {
    let program = std::env::var_os("CAPCARD_FIRST_RELEASE").expect("CAPCARD_FIRST_RELEASE is set");
    let mut command = Command::new(program);
    command.args(words).args(["--store", &site.location]).current_dir(&site.folder);
    command
}

/// A `replay` that stays running, and decides each call as it is sent.
struct Running {
    process: Child,
    verdicts: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(site: &Site) -> Self {
        let card = fixture("card.json").display().to_string();
        let mut command = old(site, &["replay", &card, "--format=json"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let verdicts = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut running = Self { process, verdicts };
        running.send(&json!({"session": {"id": "s", "facts": {"customer": "c-1"}}}));
        running
    }

    fn send(&mut self, event: &Value) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{event}").unwrap();
    }

    fn verdict(&mut self) -> Value {
        serde_json::from_str(&self.verdicts.next().unwrap().unwrap()).unwrap()
    }

    fn decide(&mut self, call: &Value) -> Value {
        self.send(call);
        self.verdict()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn payment(amount: u32) -> Value {
    json!({"tool": "pay", "arguments": {"to": "a", "amount": amount}, "source": "user"})
}

#[track_caller]
fn assert_refused(verdict: &Value) {
    assert_eq!([&verdict["decision"], &verdict["reason"]], ["deny", "unavailable"], "{verdict}");
}

fn refuses_an_upgraded_store(site: &Site) {
    let mut running = Running::start(site);
    assert_eq!(running.decide(&payment(90))["decision"], "allow");
    assert_eq!(running.decide(&payment(300))["decision"], "needs_approval");
    let listed = site.capcard(&["approvals", "list", "--format=json"]).exits(0).json();
    let ticket = listed[0]["id"].as_str().unwrap();
    site.capcard(&["unknown", "list"]).exits(0);
    site.capcard(&["audit", "verify"]).exits(0);
    assert_eq!(running.decide(&payment(90))["decision"], "allow");

    site.capcard(&["approvals", "approve", ticket, "--by=manager"]).exits(0);
    let recorded = records(&site.log()).len();
    for call in [payment(1), payment(300), json!({"tool": "payees"})] {
        assert_refused(&running.decide(&call));
    }
    for words in
        [&["approvals", "reject", ticket, "--by=clerk"][..], &["approvals", "list"], &["prune"]]
    {
        Ran::of(&mut old(site, words)).fails_with(REFUSAL);
    }
    assert_eq!(records(&site.log()).len(), recorded);

    // The approval and the spends of the first release both count.
    std::fs::write(site.path("facts.json"), r#"{"customer": "c-1"}"#).unwrap();
    let card = fixture("card.json").display().to_string();
    let decide = |amount| {
        let call = payment(amount).to_string();
        let options = ["--facts=facts.json", "--session=s", "--store", &site.location];
        site.capcard(&[&["decide", &card, &call][..], &options].concat())
    };
    decide(300).exits(0);
    assert_eq!(decide(21).exits(1).json()["reason"], "budget_exceeded");
    decide(20).exits(0);
    assert!(site.log().verify(None).unwrap().is_intact());
}

#[test]
#[ignore = "needs the first release: .ci/release-steps/70-upgrade"]
fn it_refuses_an_upgraded_file() {
    refuses_an_upgraded_store(&Site::sqlite());
}

#[test]
#[ignore = "needs the first release: .ci/release-steps/70-upgrade"]
fn it_refuses_an_upgraded_database() {
    refuses_an_upgraded_store(&Site::postgres());
}

#[test]
#[ignore = "needs the first release: .ci/release-steps/70-upgrade"]
fn the_upgrade_waits_for_its_open_transaction() {
    let site = Site::postgres();
    let mut running = Running::start(&site);
    assert_eq!(running.decide(&payment(1))["decision"], "allow");
    let pause = Transaction::begin(&site, "LOCK TABLE capcard_audit_head");
    running.send(&payment(2));
    await_blocked(&site, "AccessShareLock");
    let upgrading = spawn(capcard_tests::capcard().args(["prune", "--store", &site.location]));
    await_blocked(&site, "AccessExclusiveLock");
    pause.commit();
    Ran::after(upgrading).exits(0);

    // Its intent came before the upgrade, and its outcome after.
    assert_eq!(running.verdict()["decision"], "allow");
    let unknown = site.capcard(&["unknown", "list", "--format=json"]).exits(0).json();
    assert_eq!(unknown.as_array().unwrap().len(), 1, "{unknown}");
    assert_refused(&running.decide(&payment(3)));
}
