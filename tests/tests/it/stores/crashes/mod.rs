//! The refund desk as real processes, which race and are killed.

mod flow;
mod threads;
mod votes;

use std::process::{Child, Command};
use std::time::Duration;

use capcard::{
    ApproverRegistry, Call, Card, CounterQuery, Dispatcher, Operations, Recovery, Trust, block_on,
};
use serde_json::{Value, json};

use super::bank::{patient, send};
use super::site::{Ran, Site, eventually, spawn};

on_stores!([sqlite, postgres, pgbouncer] [
    eight_processes_race_on_one_budget,
    eight_processes_race_on_one_ticket,
    eight_processes_race_on_one_order,
    eight_processes_race_on_one_key,
    a_killed_call_frees_its_lock_and_waits_for_an_operator,
]);

/// The option for the card that [`Desk::add_approvers`] provides.
const WITH_APPROVERS: &str = "--card approvers.yaml";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What the one counter of the budget `all` holds.
fn spent_by_all(site: &Site) -> String {
    let query = CounterQuery::new().budget("all");
    let counters: Vec<_> =
        block_on(Operations::new(site.open()).counters(&query)).unwrap().into_iter().collect();
    let [counter] = &counters[..] else { panic!("{counters:?}") };
    counter.spent().to_owned()
}

/// On a busy machine the store may time out, and a host would try again.
fn is_late(ran: &Ran) -> bool {
    ["no answer in", "still locked"].iter().any(|it| ran.err.contains(it) || ran.out.contains(it))
}

/// The `refund-desk` command, on a site's store.
#[derive(Clone, Copy)]
struct Desk<'a>(&'a Site);

impl Desk<'_> {
    fn start(self, words: &str) -> Child {
        let mut command = Command::new(capcard_tests::binary("refund-desk"));
        command.args(["--store", &self.0.location, "--orders", "orders.db"]);
        spawn(command.args(words.split(' ')).current_dir(&self.0.folder))
    }

    fn run(self, words: &str) -> Ran {
        Ran::after(self.start(words))
    }

    fn seed(self, count: usize, order: impl Fn(usize) -> String) {
        self.run(&format!("seed {}", (0..count).map(order).collect::<Vec<_>>().join(" "))).exits(0);
    }

    /// Registers three people from finance, and copies the card that needs two of them.
    fn add_approvers(self) {
        for (card, copy) in [
            ("refund-desk.json", "refund-desk.json"),
            ("refund-desk-approvers.yaml", "approvers.yaml"),
        ] {
            std::fs::copy(capcard_tests::repository("cards").join(card), self.0.path(copy))
                .unwrap();
        }
        let registry = ApproverRegistry::new(self.0.open());
        for name in ["finance-1", "finance-2", "finance-3"] {
            block_on(registry.add(name, ["finance"])).unwrap();
        }
    }

    fn ledger(self) -> Vec<Value> {
        self.run("ledger").exits(0).json().as_array().unwrap().clone()
    }

    fn cents(self) -> Vec<u64> {
        self.ledger().iter().map(|paid| paid["cents"].as_u64().unwrap()).collect()
    }

    /// The reasons that eight processes get at once, sorted.
    fn race(self, words: impl Fn(usize) -> String) -> Vec<String> {
        let children: Vec<_> = (0..8).map(|n| self.start(&words(n))).collect();
        let reason = |(n, child)| {
            let mut first = Some(Ran::after(child));
            let report = eventually(|| {
                let ran = first.take().unwrap_or_else(|| self.run(&words(n)));
                if is_late(&ran) { Err(ran) } else { Ok(ran.json()) }
            });
            report.get("note").unwrap_or(&report["reason"]).as_str().unwrap().to_owned()
        };
        let mut reasons: Vec<_> = children.into_iter().enumerate().map(reason).collect();
        reasons.sort();
        assert!(self.0.log().verify(None).unwrap().is_intact());
        reasons
    }
}

/// They also create the store at the same moment.
fn eight_processes_race_on_one_budget(site: Site) {
    let desk = Desk(&site);
    desk.seed(8, |n| format!("o-{n}:c-1:80"));
    let reasons = desk.race(|n| format!("refund o-{n} 60 --session s-{n}"));
    assert_eq!(reasons, [["daily_limit"; 5].as_slice(), &["ok"; 3]].concat());
    assert_eq!(desk.cents(), [6_000; 3]);
}

fn eight_processes_race_on_one_ticket(site: Site) {
    let desk = Desk(&site);
    desk.seed(1, |_| "o-1:c-1:9000".into());
    let ticket = desk.run("refund o-1 150").exits(3).json()["ticket"].as_str().unwrap().to_owned();
    desk.run(&format!("approve {ticket}")).exits(0);
    let reasons = desk.race(|_| format!("pay {ticket}"));
    assert_eq!(reasons, [["ok"].as_slice(), &["unknown_approval"; 7]].concat());
    assert_eq!(desk.cents(), [15_000]);
}

fn eight_processes_race_on_one_order(site: Site) {
    let desk = Desk(&site);
    desk.seed(1, |_| "o-1:c-1:20".into());
    let reasons = desk.race(|n| format!("refund o-1 20 --session s-{n}"));
    assert_eq!(reasons, [["exceeds_order_total"; 7].as_slice(), &["ok"]].concat());
    assert_eq!(desk.cents(), [2_000]);
}

fn eight_processes_race_on_one_key(site: Site) {
    let desk = Desk(&site);
    desk.seed(1, |_| "o-1:c-1:9000".into());
    let reasons = desk.race(|n| format!("refund o-1 5 --key k --session s-{n}"));
    assert_eq!(reasons, [["ok"].as_slice(), &["repeated"; 7]].concat());
    assert_eq!(desk.cents(), [500]);
}

fn a_killed_call_frees_its_lock_and_waits_for_an_operator(site: Site) {
    let desk = Desk(&site);
    desk.seed(3, |n| format!("o-{n}:c-1:9000"));
    let card = Card::load(capcard_tests::repository("cards/refund-desk.json")).unwrap();
    let limits = patient().lock_time(Duration::from_millis(100));
    let gate = Dispatcher::builder(card).store(site.open()).limits(limits);
    let facts = json!({"customer": "c-1", "orders": {}});
    let rival = gate.build_without_handlers().unwrap().session("rival", Trust::Stated);
    let rival = block_on(rival.facts(facts).open()).unwrap();
    let refund =
        || Call::new("issue_refund", json!({"order_id": "o-1", "amount": 1})).source("user");

    // Its handler waits for the ledger, with its intent stored and its lock held.
    let ledger = rusqlite::Connection::open(site.path("orders.db")).unwrap();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (mut victim, recovery) = (desk.start("refund o-1 100 --key k"), Recovery::new(site.open()));
    let call = eventually(|| block_on(recovery.list()).unwrap().pop().ok_or(()));
    assert_eq!(send(&rival, refund()), "denied unavailable");
    victim.kill().unwrap();
    assert_eq!(Ran::after(victim).code, None);
    drop(ledger);

    assert_eq!(desk.run("refund o-1 100 --key k").exits(4).json()["note"], "repeated");
    assert_eq!(desk.run("refund o-1 99").exits(3).json()["reason"], "approval_required");
    desk.run("refund o-2 99").exits(0);
    assert_eq!(desk.run("refund o-2 2").exits(3).json()["reason"], "daily_limit");
    let listed = site.capcard(&["unknown", "list", "--format", "json"]).json();
    assert_eq!((&listed[0]["id"], &listed[0]["idempotency_key"]), (&json!(call.id()), &json!("k")));
    let summary = site.capcard(&["audit", "show", "--summary", "--format", "json"]).json();
    assert_eq!(summary["outcomes"], json!({"ran": 1, "unknown": 1}));

    let settle = ["unknown", "settle", call.id(), "--as", "nothing-happened", "--by", "operator"];
    site.capcard(&settle).fails_with("--force");
    site.capcard(&[&settle[..], &["--force"]].concat()).exits(0);
    site.capcard(&settle).fails_with("no call with this id");
    desk.run("refund o-1 100 --key k").exits(0);
    assert_eq!(desk.cents(), [9_900, 10_000]);
}
