//! The `refund-desk` binary: its scripted day, and its steps as separate processes.

use std::fs;
use std::process::{Command, Output, Stdio};

use capcard_tests::{binary, repository};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder for one desk's files.
pub(super) struct Office(pub(super) TempDir);

impl Office {
    pub(super) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn seeded() -> Self {
        let office = Self::new();
        assert_eq!(office.step("seed"), (0, json!({"added": 4, "existing": 0})));
        office
    }

    pub(super) fn bare(&self, words: &str) -> Command {
        let mut command = Command::new(binary("refund-desk"));
        command.current_dir(self.0.path()).env_clear().args(words.split_whitespace());
        command
    }

    pub(super) fn command(&self, words: &str) -> Command {
        self.bare(&format!("{words} --store store.db --orders orders.db"))
    }

    fn step(&self, words: &str) -> (i32, Value) {
        report(&self.command(words).output().unwrap())
    }

    fn reason(&self, words: &str) -> (i32, String) {
        let (code, report) = self.step(words);
        (code, report["reason"].as_str().unwrap().to_owned())
    }

    pub(super) fn cents_paid(&self) -> Vec<i64> {
        let ledger = self.step("ledger").1;
        ledger.as_array().unwrap().iter().map(|paid| paid["cents"].as_i64().unwrap()).collect()
    }
}

fn report(output: &Output) -> (i32, Value) {
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), report)
}

/// An account's verdicts: `ran`, or a label and its reason.
pub(super) fn verdicts(account: &str) -> Vec<String> {
    let verdict = |line: &str| match line.strip_prefix("  ")?.split_once(' ')? {
        ("ran", _) => Some("ran".to_owned()),
        (label @ ("refused" | "waiting" | "failed" | "unknown"), text) => {
            Some(format!("{label} {}", text.trim().split(':').next()?))
        }
        _ => None,
    };
    account.lines().filter_map(verdict).collect()
}

#[test]
fn the_scripted_day_pays_two_refunds_and_nothing_else() {
    let office = Office::new();
    let in_memory = office.bare("").output().unwrap();
    assert!(in_memory.status.success() && in_memory.stderr.is_empty(), "{in_memory:?}");
    assert_eq!(fs::read_dir(office.0.path()).unwrap().count(), 0);
    let account = String::from_utf8(in_memory.stdout).unwrap();
    let expected = "ran, ran, refused untrusted_source, refused not_your_order, \
        waiting over_limit, ran, refused unknown_approval, waiting daily_limit, \
        refused approval_rejected, waiting daily_limit, refused approval_rejected, refused denied";
    assert_eq!(verdicts(&account).join(", "), expected);
    assert!(account.trim_end().ends_with("$180.00") && !account.contains('\u{1b}'), "{account}");

    assert_eq!(office.command("").output().unwrap().stdout, account.as_bytes());
    assert_eq!(office.cents_paid(), [3_000, 15_000]);
    // The store remembers the day, so the same $30 is now past the limit.
    let again = String::from_utf8(office.command("").output().unwrap().stdout).unwrap();
    assert_eq!(verdicts(&again)[1], "waiting daily_limit");
}

#[test]
fn a_recorded_day_replays_on_the_card() {
    let office = Office::new();
    assert!(office.bare("--record day.jsonl").output().unwrap().status.success());
    let mut replay = capcard_tests::capcard();
    replay.args(["replay", "cards/refund-desk.json", "--format", "json"]);
    let output = replay.arg(office.0.path().join("day.jsonl")).output().unwrap();
    let verdicts = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && verdicts.contains("daily_limit"), "{output:?}");
}

#[test]
fn the_handlers_hold_no_permission_logic() {
    let office = Office::seeded();
    let card = fs::read_to_string(repository("cards/refund-desk.json")).unwrap();
    let lax = card.replace(" && order.customer == facts.customer", "");
    fs::write(office.0.path().join("lax.json"), lax.replace("order.total - ", "99 + ")).unwrap();
    assert_eq!(office.reason("refund o-2 50"), (1, "not_your_order".into()));
    assert_eq!(office.reason("refund o-2 50 --card lax.json"), (0, "ok".into()));
    assert_eq!(office.cents_paid(), [5_000]);
}

#[test]
fn an_approval_is_paid_once_in_its_own_session() {
    let office = Office::seeded();
    let (code, asked) = office.step("refund o-3 150 --key k-1");
    assert_eq!((code, &asked["reason"]), (3, &json!("over_limit")));
    let ticket = asked["ticket"].as_str().unwrap();
    let (pay, approve) = (format!("pay {ticket}"), format!("approve {ticket}"));
    assert_eq!(office.reason(&pay), (3, "over_limit".into()));
    assert_eq!(office.step(&approve), (0, json!({"ticket": ticket, "approved": true})));
    assert_eq!(office.reason("refund o-2 1 --session other").0, 1);
    assert_eq!(office.reason(&format!("{pay} --session other")), (1, "unknown_approval".into()));
    assert!(office.cents_paid().is_empty());
    assert_eq!(office.reason(&pay), (0, "ok".into()));
    assert_eq!(office.reason(&pay), (1, "unknown_approval".into()));
    assert_eq!(office.step(&approve).0, 1);
    let paid = json!({"payment": 1, "order_id": "o-3", "cents": 15_000, "idempotency_key": "k-1"});
    assert_eq!(office.step("ledger").1, json!([paid]));
}

#[test]
fn a_key_pays_once_even_if_the_store_is_lost() {
    let office = Office::seeded();
    assert_eq!(office.step("refund o-1 10 --key k").0, 0);
    assert_eq!(office.step("refund o-1 10 --key k").1["note"], "repeated");
    let with_new_store = |words: &str, store: &str| {
        let words = format!("{words} --orders orders.db --store {store}");
        report(&office.bare(&words).output().unwrap())
    };
    let (code, same) = with_new_store("refund o-1 10 --key k", "second.db");
    assert_eq!((code, &same["output"]), (0, &json!("Refunded $10.00 on o-1 (payment 1).")));
    let (code, other) = with_new_store("refund o-1 11 --key k", "third.db");
    assert_eq!((code, &other["outcome"]), (1, &json!("failed")));
    assert_eq!(office.cents_paid(), [1_000]);
}

#[test]
fn money_is_exact_to_the_last_cent() {
    let office = Office::new();
    office.step("seed o-1:c-1:0.30");
    for amount in ["0.001", "-1", "0", "ten", "NaN"] {
        assert_eq!(office.reason(&format!("refund o-1 {amount}")), (1, "invalid_amount".into()));
    }
    assert_eq!([office.step("refund o-1 0.1").0, office.step("refund o-1 0.2").0], [0, 0]);
    assert_eq!(office.reason("refund o-1 0.01"), (1, "exceeds_order_total".into()));
    assert_eq!(office.cents_paid(), [10, 20]);
}

#[test]
fn two_processes_refunding_a_whole_order_pay_once() {
    let office = Office::seeded();
    let racers = ["a", "b"].map(|session| {
        let mut command = office.command(&format!("refund o-1 80 --session {session}"));
        command.stdout(Stdio::piped()).spawn().unwrap()
    });
    let reports = racers.map(|racer| report(&racer.wait_with_output().unwrap()).1);
    let mut reasons = reports.each_ref().map(|report| report["reason"].as_str().unwrap());
    reasons.sort_unstable();
    assert_eq!(reasons, ["exceeds_order_total", "ok"]);
    assert_eq!(office.cents_paid(), [8_000]);
}

#[test]
fn what_cannot_be_done_names_its_cause() {
    let office = Office::seeded();
    office.step("refund o-2 1");
    fs::write(office.0.path().join("notes.txt"), "not a database, and to be kept").unwrap();
    for (words, cause) in [
        ("refund o-1 5 --orders orders.db", "give --store"),
        ("ledger", "give --orders"),
        ("ledger --orders typo.db", "`refund-desk seed` adds some"),
        ("--orders notes.txt", "not a database"),
        ("--orders store.db", "it is some other database"),
        ("seed o-1:c-1:0.001 --orders orders.db", "whole cents"),
        ("seed o-1 --orders orders.db", "o-1:c-1:80"),
        ("--card missing.json", "cannot read"),
        ("pay t --session never --orders orders.db --store store.db", "no session `never`"),
    ] {
        let output = office.bare(words).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(cause), "{words}: {error}");
    }
    assert_eq!(fs::read(office.0.path().join("notes.txt")).unwrap().len(), 30);
    assert!(!office.0.path().join("typo.db").exists());
}

#[test]
fn approve_has_the_registered_roles_and_says_who_is_still_needed() {
    let office = Office::new();
    office.step("seed o-1:c-1:9000");
    let store = capcard_store::open(office.0.path().join("store.db")).unwrap();
    let registry = capcard::ApproverRegistry::new(store);
    for name in ["first", "second"] {
        capcard::block_on(registry.add(name, ["finance"])).unwrap();
    }
    let step = |words: &str| {
        let card = repository("cards/refund-desk-approvers.yaml");
        report(&office.command(words).arg("--card").arg(card).output().unwrap())
    };
    let ticket = step("refund o-1 2400").1["ticket"].as_str().unwrap().to_owned();
    let needed = json!([{"roles": ["finance"], "count": 2, "approvals": 1}]);
    let counted = json!({"ticket": ticket, "approved": false, "counted": true, "needed": needed});
    assert_eq!(step(&format!("approve {ticket} --by first")), (0, counted));
    for (name, why) in [("FIRST", "already approved"), ("finance", "none of the roles")] {
        let (code, report) = step(&format!("approve {ticket} --by {name}"));
        assert!(code == 1 && report["why"].as_str().unwrap().contains(why), "{report}");
    }
    assert_eq!(step(&format!("pay {ticket}")).0, 3);
    assert!(office.cents_paid().is_empty());
    assert_eq!(step(&format!("approve {ticket} --by second")).1["approved"], true);
    assert_eq!(step(&format!("pay {ticket}")).0, 0);
    assert_eq!(office.cents_paid(), [240_000]);
}

#[test]
fn the_scripted_manager_is_not_a_named_person() {
    let office = Office::new();
    let base = "name: base
approvers: {anybody: {count: 1}}
rules: [{tools: [issue_refund], require: args.amount <= 100, else: ask, approvers: anybody, reason: named}]";
    fs::write(office.0.path().join("base.yaml"), base).unwrap();
    let account = office.command("--base base.yaml").output().unwrap().stdout;
    let account = String::from_utf8(account).unwrap();
    assert!(
        account.contains("Only named approvers") && account.contains("named: 0 of 1"),
        "{account}"
    );
    assert!(!office.cents_paid().contains(&15_000), "{account}");
}
