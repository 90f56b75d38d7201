//! Processes race on a refund that needs two people from finance.

use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use capcard::audit::{Record, RecordKind};
use capcard::store::Changes;
use capcard::{
    Answer, Approvals, ApproverRegistry, Call, Card, Dispatcher, HandlerError, TicketState, Trust,
    block_on,
};
use serde_json::json;

use super::{Desk, WITH_APPROVERS, is_late};
use crate::stores::bank::{ask, patient};
use crate::stores::site::{Ran, Site, eventually, records, spawn};

on_stores!([sqlite, postgres] [
    of_two_last_votes_one_counts,
    a_vote_races_a_rejection,
    a_vote_races_expiry,
    a_vote_races_the_removal_of_its_approver,
]);

const TICKET_LIFE: Duration = Duration::from_hours(1);

/// One refund of $1,500, with a customer and an order of its own.
struct Race<'a> {
    desk: Desk<'a>,
    number: usize,
    ticket: String,
}

impl<'a> Race<'a> {
    /// The ticket expires at `expires`, however long this takes, since its clock stands still.
    fn open(desk: Desk<'a>, number: usize, expires: SystemTime, voters: &[&str]) -> Self {
        let text = |name| std::fs::read_to_string(desk.0.path(name)).unwrap();
        let card = Card::loader().file("refund-desk.json", text("refund-desk.json"));
        let card = card.file("life.yaml", "name: life\napprovalTtl: 1h").base("life.yaml");
        let card = card.name("approvers.yaml").parse(&text("approvers.yaml")).unwrap();
        let customer = format!("c-{number}");
        let order = json!({"customer": customer, "total": 9000, "refunded": 0});
        let gate = Dispatcher::builder(card).store(desk.0.open()).limits(patient());
        let gate =
            gate.lookup("orders", move |_: String| Ok::<_, HandlerError>(Some(order.clone())));
        let gate = gate.clock(move || expires - TICKET_LIFE).build_without_handlers().unwrap();
        let chat = gate.session(format!("s-{number}"), Trust::Stated);
        let chat = block_on(chat.facts(json!({"customer": customer})).open()).unwrap();
        let arguments = json!({"order_id": format!("o-{number}"), "amount": 1500});
        let ticket = ask(&chat, Call::new("issue_refund", arguments).source("user"));
        for &name in voters {
            block_on(gate.approvals().answer(&ticket, Answer::approve(name).as_registered()))
                .unwrap();
        }
        Self { desk, number, ticket }
    }

    fn lasting(desk: Desk<'a>, number: usize, voters: &[&str]) -> Self {
        Self::open(desk, number, SystemTime::now() + TICKET_LIFE, voters)
    }

    /// Starts `capcard …` or a step of the desk, with this ticket in place of `TICKET`.
    fn start(&self, words: &str) -> Child {
        let (site, n) = (self.desk.0, self.number);
        let words = words.replace("TICKET", &self.ticket);
        if let Some(words) = words.strip_prefix("capcard ") {
            let mut command = capcard_tests::capcard();
            return spawn(command.env("CAPCARD_STORE", &site.location).args(words.split(' ')));
        }
        let chat = format!(" --session s-{n} --customer c-{n}");
        let chat = if words.starts_with("pay") { &*chat } else { "" };
        self.desk.start(&format!("{words}{chat} {WITH_APPROVERS}"))
    }

    fn finish(&self, words: &str, child: Child) -> Ran {
        let mut first = Some(child);
        eventually(|| {
            let ran = Ran::after(first.take().unwrap_or_else(|| self.start(words)));
            if is_late(&ran) { Err(ran) } else { Ok(ran) }
        })
    }

    fn run(&self, words: &str) -> Ran {
        self.finish(words, self.start(words))
    }

    /// Holds the sessions and the registrations during `wait`, so that the commands queue for them
    /// and go on together. Each race starts them in another order.
    fn at_once<const N: usize>(&self, commands: [&str; N], wait: impl Fn()) -> [Ran; N] {
        let store = self.desk.0.open();
        let heads = ["p/", "s/"].into_iter().flat_map(|prefix| store.list(prefix).unwrap());
        let mut groups: Vec<_> = heads.map(|(group, _)| group).collect();
        groups.sort();
        let groups: Vec<_> = groups.iter().map(String::as_str).collect();
        let mut children = commands.map(|_| None);
        let holding = store.transact(&groups, &mut |_| {
            for at in (0..N).map(|step| (step + self.number) % N) {
                children[at] = Some(self.start(commands[at]));
            }
            wait();
            Ok(Changes::default())
        });
        holding.unwrap();
        std::array::from_fn(|at| self.finish(commands[at], children[at].take().unwrap()))
    }

    fn payments(&self) -> usize {
        let order = format!("o-{}", self.number);
        self.desk.ledger().iter().filter(|paid| paid["order_id"] == order).count()
    }

    /// Tries to pay once more, and checks the ledger and the log against the approvals that were
    /// acknowledged. Returns how often the refund was paid.
    #[track_caller]
    fn close(&self, voters: &[&str]) -> usize {
        self.run(PAY);
        let log = self.desk.0.log();
        assert!(log.verify(None).unwrap().is_intact());
        let mut records = records(&log);
        records.retain(|it| it.ticket.as_ref() == Some(&self.ticket));
        let allows = |it: &Record| it.reason.as_deref() == Some("ok");
        let before = records.iter().take_while(|it| !allows(it));
        let counted: Vec<_> = before
            .filter(|it| is_counted_vote(it))
            .map(|it| it.approver.as_deref().unwrap())
            .collect();
        assert_eq!(counted, voters, "{records:#?}");
        let payments = self.payments();
        assert_eq!(records.iter().filter(|it| allows(it)).count(), payments, "{records:#?}");
        assert!(payments == 0 || (payments == 1 && voters.len() == 2), "{records:#?}");
        payments
    }
}

const PAY: &str = "pay TICKET";
const SECOND_VOTE: &str = "approve TICKET --by finance-2";

fn is_counted_vote(record: &Record) -> bool {
    record.kind == RecordKind::Answer
        && record.decision == Some(capcard::Decision::Allow)
        && record.outcome.as_deref() != Some("refused")
}

fn counts(ran: &Ran) -> bool {
    ran.code == Some(0)
}

/// The voters, if the first has voted and this was the second's attempt.
fn voters(vote: &Ran) -> &'static [&'static str] {
    if counts(vote) { &["finance-1", "finance-2"] } else { &["finance-1"] }
}

/// The desk, and about how long a few processes take to reach the store.
fn prepare(site: &Site) -> (Desk<'_>, Duration) {
    let desk = Desk(site);
    desk.add_approvers();
    desk.seed(4, |n| format!("o-{n}:c-{n}:9000"));
    let began = Instant::now();
    desk.run(&format!("approve none {WITH_APPROVERS}"));
    (desk, (began.elapsed() * 3).min(Duration::from_millis(700)))
}

fn of_two_last_votes_one_counts(site: Site) {
    let (desk, start_up) = prepare(&site);
    let third_vote = "capcard approvals approve TICKET --by finance-3";

    let race = Race::lasting(desk, 0, &[]);
    let again = "capcard approvals approve TICKET --by FINANCE-2";
    let [vote, again, pay] = race.at_once([SECOND_VOTE, again, PAY], || sleep(start_up));
    assert_ne!(counts(&vote), counts(&again), "{vote:?} {again:?}");
    pay.exits(3);
    assert_eq!(race.close(&[if counts(&vote) { "finance-2" } else { "FINANCE-2" }]), 0);

    for number in 1..3 {
        let race = Race::lasting(desk, number, &["finance-1"]);
        let [second, third, ..] =
            race.at_once([SECOND_VOTE, third_vote, PAY, PAY], || sleep(start_up));
        assert_ne!(counts(&second), counts(&third), "{second:?} {third:?}");
        let last = if counts(&second) { "finance-2" } else { "finance-3" };
        assert_eq!(race.close(&["finance-1", last]), 1);
    }
}

fn a_vote_races_a_rejection(site: Site) {
    let (desk, start_up) = prepare(&site);
    let rejection = "capcard approvals reject TICKET --by finance-3";
    for number in 0..3 {
        let race = Race::lasting(desk, number, &["finance-1"]);
        let [vote, pay, rejection] =
            race.at_once([SECOND_VOTE, PAY, rejection], || sleep(start_up));
        // Only a payment that came first can keep a rejection from counting.
        assert_ne!(counts(&pay), counts(&rejection), "{pay:?} {rejection:?}");
        assert_eq!(race.close(voters(&vote)), usize::from(!counts(&rejection)));
    }
}

fn a_vote_races_expiry(site: Site) {
    let (desk, start_up) = prepare(&site);
    let store = site.open();
    let sleep_until =
        |time: SystemTime| sleep(time.duration_since(store.now()).unwrap_or_default());
    // Each process estimates a server's clock for itself.
    let margin = Duration::from_millis(250);

    // The vote is sent in time, and reaches the ticket too late.
    let expires = store.now() + start_up * 2;
    let race = Race::open(desk, 0, expires, &["finance-1"]);
    let [vote, _] = race.at_once([SECOND_VOTE, PAY], || sleep_until(expires + margin));
    assert_eq!(vote.exits(1).json()["why"], "the ticket has expired");
    assert_eq!(race.close(&["finance-1"]), 0);

    for (number, lead) in [(1, Duration::from_millis(5)), (2, Duration::from_millis(100))] {
        let expires = store.now() + start_up * 2 + lead;
        let race = Race::open(desk, number, expires, &["finance-1"]);
        let [vote, pay] = race.at_once([SECOND_VOTE, PAY], || sleep_until(expires - lead));
        sleep_until(expires + margin);
        if !counts(&pay) {
            let ticket = block_on(Approvals::new(store.clone()).get(&race.ticket)).unwrap();
            assert_eq!(ticket.state(), TicketState::Expired);
            assert_eq!(ticket.votes().len(), voters(&vote).len());
            assert!(ticket.votes().iter().all(|vote| vote.at() < ticket.expires()));
        }
        assert_eq!(race.close(voters(&vote)), usize::from(counts(&pay)));
    }
}

fn a_vote_races_the_removal_of_its_approver(site: Site) {
    let (desk, start_up) = prepare(&site);
    let removal = "capcard approvers remove finance-2";
    for number in 0..3 {
        let race = Race::lasting(desk, number, &["finance-1"]);
        let [vote, removed, _] = race.at_once([SECOND_VOTE, removal, PAY], || sleep(start_up));
        removed.exits(0);
        let records = records(&site.log());
        let voted = records.iter().rposition(|it| it.kind == RecordKind::Answer).unwrap();
        let removed = records.iter().rposition(|it| it.kind == RecordKind::Approver).unwrap();
        assert_eq!(counts(&vote), voted < removed, "{records:#?}");
        if !counts(&vote) {
            let why = vote.json()["why"].to_string();
            assert!(why.contains("none of the roles"), "{why}");
        }
        assert_eq!(race.close(voters(&vote)), usize::from(counts(&vote)));
        block_on(ApproverRegistry::new(site.open()).add("finance-2", ["finance"])).unwrap();
    }

    // Whoever is removed gives no more votes, and those that they gave stand.
    let race = Race::lasting(desk, 3, &["finance-1"]);
    race.run(removal).exits(0);
    race.run("capcard approvers remove finance-1").exits(0);
    race.run(SECOND_VOTE).exits(1);
    race.run(PAY).exits(3);
    race.run("approve TICKET --by finance-3").exits(0);
    assert_eq!(race.close(&["finance-1", "finance-3"]), 1);
}
