//! Stores and logs in format 1, which every later version must open. Never rewrite them.

use std::fs;

use capcard::audit::RecordKind;
use capcard::{Answer, Settlement, TicketState, Trust, block_on};
use capcard_store::{AuditFile, AuditLog};

use super::bank::*;
use super::site::{Site, records};

on_stores!([sqlite, postgres] [format_1_opens, today_writes_what_the_fixtures_hold]);

const RECORDS: u64 = 150;

/// Leaves every kind of row and record.
pub fn fill(site: &Site) {
    let bank = Bank::default();
    let file = AuditFile::open(site.path("audit.jsonl")).unwrap();
    let gate = bank.builder(card(), site.open()).audit(file).build().unwrap();
    let chat = chat(&gate, "s");
    block_on(chat.user_message("Pay the plumber, or lost")).unwrap();
    block_on(chat.load_skill("reports")).unwrap();
    assert_eq!(send(&chat, call("payees")), "ran");
    for n in 0..68 {
        assert_eq!(send(&chat, if n == 0 { keyed("plumber") } else { pay("landlord", 1) }), "ran");
        bank.wait(HOUR / 3_600);
    }
    assert_eq!([keyed("lost"), pay("lost", 1)].map(|call| send(&chat, call)), ["unknown"; 2]);
    let open = block_on(gate.recovery().list()).unwrap();
    let unkeyed = open.iter().find(|call| call.idempotency_key() != "lost").unwrap();
    block_on(gate.recovery().settle(unkeyed.id(), Settlement::Ran, "operator")).unwrap();
    let [_, approved, rejected] = [101, 102, 103].map(|amount| ask(&chat, pay("plumber", amount)));
    block_on(gate.approvals().answer(&approved, Answer::approve("manager").comment("é"))).unwrap();
    reject(&gate, &rejected);
    assert_eq!(send(&chat, call("unheard_of")), "denied unknown_tool");
}

fn keyed(to: &str) -> capcard::Call<'static> {
    pay(to, 1).idempotency_key(to)
}

/// Uses everything that the store should hold.
pub fn check(site: &Site) {
    check_log(&site.log());
    check_state(site);
}

pub fn check_state(site: &Site) {
    let bank = Bank::default();
    bank.wait(HOUR);
    let gate = bank.gate(site.open());
    block_on(gate.session("s", Trust::Tracked).resume()).unwrap();
    let chat = chat(&gate, "s");
    let tickets = block_on(gate.approvals().list()).unwrap();
    let ticket = |state| tickets.iter().find(|ticket| ticket.state() == state).unwrap();
    assert_eq!(ticket(TicketState::Approved).comment(), Some("é"));
    assert_eq!(ask(&chat, pay("plumber", 101)), ticket(TicketState::Pending).id());
    assert_eq!(send(&chat, pay("plumber", 103)), "denied approval_rejected");
    assert_eq!(send(&chat, pay("stranger", 1)), "pending untrusted_source");
    assert_eq!(
        ["plumber", "lost"].map(|to| send(&chat, keyed(to))),
        ["ran repeated", "unknown repeated"]
    );
    assert_eq!((spent(&chat), bank.payments()), (70, 0));

    let open = block_on(gate.recovery().list()).unwrap();
    block_on(gate.recovery().settle(open[0].id(), Settlement::NothingHappened, "operator"))
        .unwrap();
    assert_eq!(redeem(&chat, ticket(TicketState::Approved).id()), "ran");
    assert_eq!([pay("landlord", 1), call("report")].map(|call| send(&chat, call)), ["ran"; 2]);
    bank.wait(HOUR * 23 + HOUR / 360);
    assert_eq!(spent(&chat), 70 - 1 + 102 + 1 - 11);
    assert!(site.log().verify(None).unwrap().is_intact());
}

fn check_log(log: &AuditLog) {
    let (found, records) = (log.verify(None).unwrap(), records(log));
    assert!(found.is_intact());
    assert_eq!([found.head().seq(), records.len() as u64], [RECORDS; 2]);
    let count = |kind| records.iter().filter(|record| record.kind == kind).count();
    assert_eq!(
        [RecordKind::Outcome, RecordKind::Answer, RecordKind::Settlement].map(count),
        [71, 2, 1]
    );
    assert_eq!(records[3].arguments["amount"], 1);
}

/// Puts the store that the first release wrote at the site.
pub fn restore_format_1(site: &Site) {
    restore(site, "v1");
}

pub fn restore(site: &Site, version: &str) {
    if site.is_postgres() {
        site.sql(&fs::read_to_string(fixture(&format!("{version}.postgres.sql"))).unwrap());
    } else {
        fs::copy(fixture(&format!("{version}.sqlite")), &site.location).unwrap();
    }
}

fn format_1_opens(site: Site) {
    restore_format_1(&site);
    check(&site);
}

#[test]
fn an_audit_file_in_format_1_opens_and_grows() {
    let site = Site::memory();
    fs::copy(fixture("v1.audit.jsonl"), site.path("log")).unwrap();
    let file = AuditFile::open(site.path("log")).unwrap();
    let log = AuditLog::file(site.path("log"));
    check_log(&log);
    let gate = Bank::default().builder(card(), site.open()).audit(file).build().unwrap();
    assert_eq!(send(&chat(&gate, "s"), pay("a", 1)), "ran");
    let found = log.verify(None).unwrap();
    assert_eq!((found.is_intact(), found.head().seq()), (true, RECORDS + 2));
}

fn today_writes_what_the_fixtures_hold(site: Site) {
    fill(&site);
    check(&site);
}
