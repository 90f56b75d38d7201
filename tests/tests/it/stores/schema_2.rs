//! The fixtures of schema 2: all that those of schema 1 hold, and what is new since. Never rewrite
//! them: for a new schema, set `CAPCARD_NEW_FIXTURES` to a folder, and add what `today_writes…`
//! leaves there.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use capcard::store::Entry;
use capcard::{
    Answer, ApproverRegistry, Call, Card, Dispatcher, FateState, HandlerError, Operations, Session,
    Settlement, TicketQuery, Trust, block_on,
};
use capcard_store::{AuditLog, Options};
use serde_json::{Value, json};

use super::bank::{Bank, HOUR, ask, call, fixture, patient, redeem, send};
use super::fixtures::{self, restore};
use super::site::Site;
use super::unchained::leave_unchained;

on_stores!([sqlite, postgres] [schema_2_opens, today_writes_what_the_fixtures_hold]);

/// The last record of the chain. The first two were trimmed.
const RECORDS: u64 = 166;

fn shop(site: &Site) -> (Dispatcher, Session) {
    let handler = |call: Value| match call["to"].as_str() {
        Some("lost") => Err(HandlerError::unknown("no answer")),
        _ => Ok("done"),
    };
    let (card, now) = (Card::load(fixture("v2.card.yaml")).unwrap(), Bank::default().now() + HOUR);
    let builder = Dispatcher::builder(card).store(site.open()).limits(patient());
    let gate = builder.clock(move || now).fallback(handler).build().unwrap();
    let chat = gate.session("acme", Trust::Stated).facts(json!({"tenant": "acme"}));
    let chat = block_on(chat.open()).unwrap();
    (gate, chat)
}

fn credit(amount: u32) -> Call<'static> {
    Call::new("credit", json!({"amount": amount})).source("user")
}

fn ship(to: &str) -> Call<'static> {
    Call::new("ship", json!({"to": to})).source("user")
}

fn vote(gate: &Dispatcher, ticket: &str, name: &str) {
    block_on(gate.approvals().answer(ticket, Answer::approve(name).as_registered())).unwrap();
}

fn fill(site: &Site) {
    fixtures::fill(site);
    let (registry, (gate, chat)) = (ApproverRegistry::new(site.open()), shop(site));
    for name in ["finance-1", "finance-2"] {
        block_on(registry.add(name, ["finance"])).unwrap();
    }
    let paid = ask(&chat, credit(30));
    vote(&gate, &paid, "finance-1");
    vote(&gate, &paid, "finance-2");
    assert_eq!(redeem(&chat, &paid), "ran");
    vote(&gate, &ask(&chat, credit(60)), "finance-1");
    assert_eq!([call("look"), ship("lost")].map(|call| send(&chat, call)), ["ran", "unknown"]);
    block_on(Operations::new(site.open()).suspend("shop", &["wipe".into()], "operator")).unwrap();
    let log = AuditLog::open_with(&site.location, &Options::new()).unwrap();
    log.archive(..=2, site.path("archive")).unwrap();
    log.trim_archived(site.path("archive"), "operator").unwrap();
    assert_eq!(send(&chat, call("post").source("user")), "denied private_data");
    if site.is_postgres() {
        drop((log, registry, gate, chat));
        leave_unchained(site);
    }
}

fn check(site: &Site) {
    let (found, unchained) = (site.log().verify(None).unwrap(), 2 * u64::from(site.is_postgres()));
    assert!(found.is_intact());
    assert_eq!((found.start().seq(), found.head().seq()), (2, RECORDS));
    assert_eq!(found.unchained(), Some(unchained));
    let (gate, chat) = shop(site);
    assert_eq!(site.log().verify(Some(&found.head())).unwrap().head().seq(), RECORDS + unchained);

    let approvals = gate.approvals();
    let of_acme = TicketQuery::new().principal("tenant", "acme");
    let history = block_on(approvals.history(&of_acme)).unwrap();
    let mut fates: Vec<_> =
        history.into_iter().map(|it| (it.answers().len(), it.state())).collect();
    fates.sort_by_key(|fate| fate.0);
    assert_eq!(fates, [(1, FateState::Pending), (2, FateState::Ran)]);
    let inbox: Vec<_> = block_on(approvals.inbox(&of_acme)).unwrap().into_iter().collect();
    let [half] = &inbox[..] else { panic!("{inbox:?}") };
    assert_eq!(half.votes()[0].by(), "finance-1");
    vote(&gate, half.id(), "finance-2");
    assert_eq!(redeem(&chat, half.id()), "ran");
    assert_eq!(send(&chat, credit(11)), "denied budget_exceeded");

    assert_eq!(send(&chat, call("post").source("user")), "denied private_data");
    assert_eq!(send(&chat, call("wipe").source("user")), "denied unavailable");
    assert_eq!([ship("lost"), ship("a")].map(|it| send(&chat, it)), ["denied unavailable", "ran"]);
    let open = block_on(gate.recovery().list()).unwrap();
    let lost = open.iter().find(|call| call.session() == "acme").unwrap();
    block_on(gate.recovery().settle(lost.id(), Settlement::Ran, "operator")).unwrap();
    fixtures::check_state(site);
}

fn schema_2_opens(site: Site) {
    restore(&site, "v2");
    assert_eq!(site.version(), 2);
    check(&site);
}

fn today_writes_what_the_fixtures_hold(site: Site) {
    fill(&site);
    if let Some(folder) = std::env::var_os("CAPCARD_NEW_FIXTURES").map(PathBuf::from) {
        if site.is_postgres() {
            fs::write(folder.join("new.postgres.sql"), site.dump()).unwrap();
        } else {
            site.sql(&format!("VACUUM INTO '{}'", folder.join("new.sqlite").display()));
        }
    }
    check(&site);
}

#[test]
fn every_row_and_record_is_written_again_byte_for_byte() {
    let site = Site::sqlite();
    restore(&site, "v2");
    let db = rusqlite::Connection::open(&site.location).unwrap();
    let mut select = db.prepare("SELECT ltrim(value) FROM capcard_rows").unwrap();
    let mut kinds = BTreeSet::new();
    for text in select.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        assert_eq!(Entry::decode(&text).unwrap().encode(), text);
        kinds.extend(
            text.split('"').find(|it| !it.contains('{') && *it != "schema_2").map(str::to_owned),
        );
    }
    // The one other kind, a full page of spends, is in the fixtures of schema 1.
    assert_eq!(kinds.len(), 15, "{kinds:?}");
    for logged in site.log().records().unwrap().map(Result::unwrap) {
        let members = serde_json::to_string(logged.record()).unwrap();
        assert!(logged.line().contains(&members[1..members.len() - 1]), "{}", logged.line());
    }
}
