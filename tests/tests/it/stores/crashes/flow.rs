//! Asks, approves and pays refunds while processes are killed or the server crashes.
//!
//! `CAPCARD_KILLS` sets how many kills land, and `CAPCARD_SEED` when they are sent.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use capcard::audit::RecordKind;
use capcard::{Approvals, Recovery, RecoveryError, Settlement, TicketState, Vote, block_on};
use serde_json::{Value, json};

use super::{Desk, WITH_APPROVERS, setting, spent_by_all};
use crate::stores::site::{Ran, Site, eventually, records};

on_stores!([sqlite, postgres][kills_lose_nothing_and_pay_nothing_twice]);

const WORKERS: u64 = 3;
const ORDERS: usize = 2_000;

/// Who approves this order. Half of the orders need two people.
fn approvers(order: usize) -> &'static [&'static str] {
    if matches!(order % 4, 1 | 2) { &["finance-1", "finance-2"] } else { &["manager"] }
}

/// Gives both cards, through their base, one budget for all customers.
fn share_a_budget(site: &Site) {
    let base = site.path("refund-desk.json");
    let mut card: Value = serde_json::from_slice(&std::fs::read(&base).unwrap()).unwrap();
    card["budgets"]["all"] = json!({
        "tools": ["issue_refund"], "of": "args.amount", "per": "'all'", "window": "24h", "max": 1e9,
    });
    std::fs::write(base, card.to_string()).unwrap();
}

/// What the workers share.
struct Trial<'a> {
    desk: Desk<'a>,
    approvals: Approvals,
    recovery: Recovery,
    is_killing: bool,
    is_over: AtomicBool,
    orders: AtomicUsize,
    kills: AtomicUsize,
    /// Steps that ended with `unavailable` or could not open the store.
    refusals: AtomicUsize,
    settled_paid: AtomicUsize,
    settled_unpaid: AtomicUsize,
}

struct Worker<'a> {
    trial: &'a Trial<'a>,
    random: fastrand::Rng,
    /// How long the last step took that was not killed.
    usual: Duration,
}

impl Worker<'_> {
    /// Repeats a step until it is neither killed nor refused by an outage.
    fn step(&mut self, words: &str) -> Value {
        eventually(|| {
            let (mut child, began) = (self.trial.desk.start(words), Instant::now());
            if self.trial.is_killing && self.random.u8(..3) > 0 {
                // Half of them fall in the later part, where the store is in use.
                let from = if self.random.bool() { 0.0 } else { 0.6 };
                std::thread::sleep(self.usual.mul_f64(from + self.random.f64() * (1.1 - from)));
                child.kill().unwrap();
            } else {
                while child.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                // A wait for a dead holder's lock is not usual.
                self.usual = began.elapsed().min(self.usual * 2);
            }
            let ran = Ran::after(child);
            let failures = match ran.code {
                None => &self.trial.kills,
                Some(code) if code == 2 || ran.json()["reason"] == "unavailable" => {
                    &self.trial.refusals
                }
                Some(_) => return Ok(ran.json()),
            };
            failures.fetch_add(1, SeqCst);
            Err(ran)
        })
    }

    /// The order is large enough that no rule would stop a second payment.
    fn refund(&mut self, n: usize) {
        let names = approvers(n);
        let (dollars, asks, card) = match names {
            [_] => (150, 1, " --card refund-desk.json".to_owned()),
            _ => (1500, 3, format!(" {WITH_APPROVERS}")),
        };
        let chat = format!("--session s-{n} --customer c-{n}{card}");
        let key = if n.is_multiple_of(2) { format!(" --key k-{n}") } else { String::new() };
        loop {
            let asked = self.step(&format!("refund o-{n} {dollars} {chat}{key}"));
            // A budget that was not given back would add `daily_limit`.
            let ticket = asked["ticket"].as_str().unwrap_or_else(|| panic!("{asked}"));
            let stored = || eventually(|| block_on(self.trial.approvals.get(ticket)));
            assert_eq!((stored().state(), stored().asks().len()), (TicketState::Pending, asks));
            for (earlier, name) in names.iter().enumerate() {
                assert_eq!(stored().state(), TicketState::Pending);
                let answered = self.step(&format!("approve {ticket} --by {name}{card}"));
                let votes = stored().votes();
                let voters: Vec<_> = votes.iter().map(Vote::by).collect();
                assert_eq!(voters, names[..=earlier], "{answered}");
            }
            assert_eq!(stored().state(), TicketState::Approved);

            let paid = self.step(&format!("pay {ticket} {chat}"));
            assert!(paid["outcome"] == "ran" || paid["reason"] == "unknown_approval", "{paid}");
            if eventually(|| self.trial.reconcile(n)) {
                return;
            }
        }
    }
}

impl Trial<'_> {
    /// Does what an operator would about an unknown call, and says whether the order is paid.
    fn reconcile(&self, n: usize) -> Result<bool, RecoveryError> {
        let open = block_on(self.recovery.list())?;
        let ledger = self.desk.ledger();
        for call in open.iter().filter(|call| call.session() == format!("s-{n}")) {
            let (found, count) =
                match ledger.iter().any(|it| it["idempotency_key"] == call.idempotency_key()) {
                    true => (Settlement::Ran, &self.settled_paid),
                    false => (Settlement::NothingHappened, &self.settled_unpaid),
                };
            block_on(self.recovery.settle(call.id(), found, "operator"))?;
            count.fetch_add(1, SeqCst);
        }
        Ok(ledger.iter().any(|paid| paid["order_id"] == format!("o-{n}")))
    }

    /// Keeps the workers busy until `trouble` returns.
    fn run(site: &Site, is_killing: bool, trouble: impl FnOnce(&Trial<'_>)) {
        let (desk, store) = (Desk(site), site.open());
        desk.seed(ORDERS, |n| format!("o-{n}:c-{n}:9000"));
        desk.add_approvers();
        share_a_budget(site);
        let [orders, kills, refusals, settled_paid, settled_unpaid] = Default::default();
        let trial = &Trial {
            desk,
            approvals: Approvals::new(store.clone()),
            recovery: Recovery::new(store).assume_stopped(),
            is_killing,
            is_over: AtomicBool::new(false),
            orders,
            kills,
            refusals,
            settled_paid,
            settled_unpaid,
        };
        std::thread::scope(|scope| {
            for worker in 0..WORKERS {
                let random =
                    fastrand::Rng::with_seed(setting("CAPCARD_SEED", 1) * WORKERS + worker);
                let mut worker = Worker { trial, random, usual: Duration::from_millis(50) };
                scope.spawn(move || {
                    let _ending = Ending(trial);
                    while !trial.is_over.load(SeqCst) {
                        worker.refund(trial.orders.fetch_add(1, SeqCst));
                    }
                });
            }
            let _ending = Ending(trial);
            trouble(trial);
        });
        trial.check_books();
    }

    fn until(&self, count: &AtomicUsize, more: usize) {
        let goal = count.load(SeqCst) + more;
        while count.load(SeqCst) < goal && !self.is_over.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn check_books(&self) {
        let (log, ledger) = (self.desk.0.log(), self.desk.ledger());
        assert!(log.verify(None).unwrap().is_intact());
        assert!(block_on(self.recovery.list()).unwrap().is_empty());
        let orders: HashSet<_> = ledger.iter().map(|paid| paid["order_id"].as_str()).collect();
        assert_eq!([ledger.len(), orders.len()], [self.orders.load(SeqCst); 2]);
        let cents: u64 = self.desk.cents().iter().sum();
        assert_eq!(spent_by_all(self.desk.0), (cents / 100).to_string());

        let records = records(&log);
        let allowed = || records.iter().filter(|it| it.reason.as_deref() == Some("ok"));
        let ran = || records.iter().filter(|it| it.outcome.as_deref() == Some("ran"));
        for paid in &ledger {
            let key = paid["idempotency_key"].as_str();
            let intent =
                allowed().rfind(|it| it.idempotency_key.as_deref().or(it.call.as_deref()) == key);
            let intent = intent.unwrap_or_else(|| panic!("{paid} has no record"));
            assert_eq!(intent.arguments["order_id"], paid["order_id"]);
            let names = approvers(paid["order_id"].as_str().unwrap()[2..].parse().unwrap());
            assert_eq!(intent.approver.as_deref(), names.last().copied());
            // A vote that was repeated after a kill is recorded as refused, and counts once.
            let answers = records.iter().filter(|it| it.kind == RecordKind::Answer);
            let counted = answers.filter(|it| {
                it.ticket == intent.ticket && it.outcome.as_deref() != Some("refused")
            });
            assert_eq!(counted.filter_map(|it| it.approver.as_deref()).collect::<Vec<_>>(), names);
            assert!(ran().any(|end| end.call == intent.call), "{paid} has no outcome");
        }
        assert_eq!(ran().count(), ledger.len());
        for answer in records.iter().filter(|it| it.kind == RecordKind::Answer) {
            assert_eq!(allowed().filter(|it| it.ticket == answer.ticket).count(), 1, "{answer:?}");
        }
        println!(
            "{} refunds, {:?} kills, {:?} steps refused; unknown calls: {:?} paid, {:?} not paid",
            ledger.len(),
            self.kills,
            self.refusals,
            self.settled_paid,
            self.settled_unpaid
        );
    }
}

/// Ends the trial, also when a thread panics.
struct Ending<'a>(&'a Trial<'a>);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

fn kills_lose_nothing_and_pay_nothing_twice(site: Site) {
    Trial::run(&site, true, |trial| {
        trial.until(&trial.kills, setting("CAPCARD_KILLS", 24) as usize)
    });
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_crashes_under_load() {
    let mut site = Site::postgres();
    let server = site.take_server();
    Trial::run(&site, false, |trial| {
        for _ in 0..setting("CAPCARD_KILLS", 24).div_ceil(20) {
            trial.until(&trial.orders, 4);
            server.crash();
            trial.until(&trial.refusals, 1);
            server.start();
        }
        trial.until(&trial.orders, 2);
    });
}
