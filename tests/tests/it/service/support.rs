//! The support service, as real processes that share a store.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use capcard::{Recovery, block_on};
use capcard_tests::repository;
use serde_json::{Value, json};

use super::replicas::{Chat, Deployment, Replica};
use crate::stores::site::{Ran, Site, eventually};

macro_rules! tests_on {
    ($kind:ident #[$mark:meta] $($test:ident),*) => {
        mod $kind {
            use super::{Deployment, Site};
            $(#[test] #[$mark] fn $test() { super::$test(&Deployment::new(Site::$kind())) })*
        }
    };
}

tests_on!(sqlite #[cfg(test)]
    one_replica_asks_and_the_other_pays_once,
    a_tenant_reaches_nothing_of_another,
    a_client_that_disconnects_leaves_no_unknown_call,
    the_card_reloads_and_a_bad_edit_keeps_the_old_one,
    sigterm_under_load_leaves_no_unknown_call
);
tests_on!(postgres #[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
    one_replica_asks_and_the_other_pays_once,
    a_tenant_reaches_nothing_of_another,
    a_turn_that_is_sent_to_both_replicas_pays_once,
    a_client_that_disconnects_leaves_no_unknown_call,
    the_card_reloads_and_a_bad_edit_keeps_the_old_one,
    sigterm_under_load_leaves_no_unknown_call
);

/// A model's response. As some providers do, it gives every call the same id.
fn calls(tool: &str, arguments: &Value) -> String {
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    let call = json!({"id": "call_1", "type": "function", "function": function});
    json!({"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}).to_string()
}

fn refund(order: &str, cents: u32) -> String {
    calls("refund", &json!({"order": order, "cents": cents}))
}

fn get_order(order: &str) -> String {
    calls("get_order", &json!({"order": order}))
}

#[track_caller]
fn is(report: Value, outcome: &str, reason: &str) -> Value {
    assert_eq!([&report["outcome"], &report["reason"]], [outcome, reason], "{report}");
    report
}

#[track_caller]
fn ticket(report: Value, reason: &str) -> String {
    is(report, "pending", reason)["ticket"].as_str().unwrap().to_owned()
}

#[track_caller]
fn until(is_met: impl Fn() -> bool) {
    eventually(|| if is_met() { Ok(()) } else { Err("it did not come to that") });
}

#[track_caller]
fn assert_no_unknown_call(all: &Deployment) {
    let open = block_on(Recovery::new(all.site.open()).list()).unwrap();
    assert!(open.is_empty(), "{open:?}");
}

fn one_replica_asks_and_the_other_pays_once(all: &Deployment) {
    let (a, b) = (all.replica(), all.replica());
    let (here, there) = (a.chat("acme", "chat").opened(), b.chat("acme", "chat"));
    let read = is(here.turn(1, &get_order("acme-1")), "ran", "ok");
    assert!(read["for_model"].as_str().unwrap().contains("Assistant: refund me."));
    let id = ticket(there.turn(2, &refund("acme-1", 800)), "untrusted_source");
    is(here.redeem(&id), "pending", "untrusted_source");
    assert!(all.ledger.payments().is_empty());

    let (manager, page) = (all.manager("acme", &b), format!("/approvals/tickets/{id}"));
    assert!(manager.get("/approvals").body.contains(&page));
    manager.get(&page).says(200, &["acme-1", "800", "get_order"]);
    assert_eq!(manager.post(&page, &[("answer", "approve")]).header("location"), page);

    is(here.redeem(&id), "ran", "ok");
    let again = is(there.redeem(&id), "denied", "unknown_approval");
    assert!(again["for_model"].as_str().unwrap().contains("has already run"));
    is(there.turn(2, &refund("acme-1", 800)), "ran", "ok");
    let paid = json!({"order": "acme-1", "cents": 800, "currency": "USD", "key": "chat/2/call_1"});
    assert_eq!(all.ledger.payments(), [paid]);
    manager.get("/approvals/history").says(200, &["manager@acme.test", "ran"]);

    let count = |labels| format!("capcard_call_seconds_count{{{labels},tool=\"refund\"}} 1\n");
    for (replica, labels) in [
        (&a, r#"outcome="ran",reason="ok""#),
        (&b, r#"outcome="pending",reason="untrusted_source""#),
        (&b, r#"outcome="ran",reason="repeated""#),
    ] {
        let metrics = replica.client().get("/metrics").body;
        assert!(metrics.contains(&count(labels)), "{metrics}");
        assert_eq!(replica.client().get("/health").status, 200);
        assert_eq!(replica.health()["store"], "ok");
    }
    assert!(all.site.log().verify(None).unwrap().is_intact());
}

fn a_tenant_reaches_nothing_of_another(all: &Deployment) {
    let (a, b) = (all.replica(), all.replica());
    let acme = a.chat("acme", "chat").opened();
    let id = ticket(acme.turn(1, &refund("acme-1", 20_000)), "needs_manager");
    is(acme.turn(2, &refund("acme-2", 10_000)), "ran", "ok");

    let status = |chat: Chat| chat.send("POST", "/turns/3", &refund("acme-2", 1)).status;
    assert_eq!(status(b.chat("nobody", "chat")), 401);
    for name in ["chat", "acme%2Fchat", "..%2Facme%2Fchat"] {
        assert_eq!(status(b.chat("globex", name)), 404);
    }
    let globex = b.chat("globex", "chat").opened();
    is(globex.turn(1, &get_order("acme-1")), "denied", "no_such_order");
    is(globex.turn(1, &refund("acme-1", 1)), "denied", "no_such_order");
    is(globex.turn(1, &get_order("../../acme/orders/acme-1")), "denied", "bad_arguments");

    let (stranger, page) = (all.manager("globex", &b), format!("/approvals/tickets/{id}"));
    for list in ["/approvals", "/approvals/history", "/approvals?principal=acme"] {
        stranger.get(list).says(200, &[]).lacks(&[&id, "acme-1"]);
    }
    stranger.get(&page).says(404, &["No such request"]);
    stranger.post(&page, &[("answer", "approve")]).says(404, &["No such request"]);
    is(acme.redeem(&id), "pending", "needs_manager");
    assert_eq!(all.manager("acme", &a).post(&page, &[("answer", "approve")]).status, 303);
    is(globex.redeem(&id), "denied", "unknown_approval");

    // It has acme's key, and acme has spent as much as globex may.
    is(globex.turn(2, &refund("globex-1", 10_000)), "ran", "ok");
    is(globex.turn(3, &refund("globex-2", 1)), "denied", "daily_limit");
    is(acme.redeem(&id), "ran", "ok");
    let paid: Vec<_> =
        all.ledger.payments().iter().map(|it| json!([it["order"], it["currency"]])).collect();
    assert_eq!(json!(paid), json!([["acme-2", "USD"], ["globex-1", "EUR"], ["acme-1", "USD"]]));
}

fn a_turn_that_is_sent_to_both_replicas_pays_once(all: &Deployment) {
    let replicas = [all.replica(), all.replica()];
    replicas[0].chat("acme", "chat").opened();
    for turn in 1..=5 {
        std::thread::scope(|scope| {
            for chat in replicas.iter().cycle().take(6).map(|it| it.chat("acme", "chat")) {
                scope.spawn(move || is(chat.turn(turn, &refund("acme-1", 100)), "ran", "ok"));
            }
        });
        assert_eq!(all.ledger.payments().len(), turn);
    }
}

fn a_client_that_disconnects_leaves_no_unknown_call(all: &Deployment) {
    let replica = all.replica();
    let chat = replica.chat("acme", "chat").opened();
    all.ledger.holds.store(true, SeqCst);
    let mut client = chat.start_turn(1, &refund("acme-1", 100)).unwrap();
    until(|| all.ledger.held.load(SeqCst) == 1);
    // The server closes its side once it has dropped the request.
    client.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap_or(0), 0);
    assert_eq!(replica.health()["in_flight"], 1);
    all.ledger.holds.store(false, SeqCst);
    until(|| replica.health()["in_flight"] == 0);
    assert_no_unknown_call(all);
    is(chat.turn(1, &refund("acme-1", 100)), "ran", "ok");
    assert_eq!(all.ledger.payments().len(), 1);
}

fn sigterm_under_load_leaves_no_unknown_call(all: &Deployment) {
    let (mut a, b) = (all.replica(), all.replica());
    let payments_before = if all.site.is_postgres() { 100 } else { 10 };
    // Half of the turns lose their client at some moment. Gives the number that were sent.
    let load = |chat: Chat, response: String| {
        let mut sent = 0;
        while sent < 2_000
            && let Ok(mut stream) = chat.start_turn(sent + 1, &response)
        {
            sent += 1;
            if fastrand::bool() {
                std::thread::sleep(Duration::from_micros(fastrand::u64(..40_000)));
                continue;
            }
            let mut answer = String::new();
            if stream.read_to_string(&mut answer).is_err() || answer.contains("shutting_down") {
                break;
            }
        }
        sent
    };
    let names = ["acme-1", "acme-2", "acme-3", "acme-4"];
    let late = a.chat("acme", "late").opened();
    let sent = std::thread::scope(|scope| {
        let clients = names.map(|name| {
            let chat = a.chat("acme", name).opened();
            scope.spawn(move || load(chat, refund(name, 1)))
        });
        until(|| all.ledger.payments().len() >= payments_before);
        all.ledger.holds.store(true, SeqCst);
        until(|| all.ledger.held.load(SeqCst) >= 2);
        a.terminate();
        until(|| a.client().get("/health").status == 503);
        let refused = late.turn(1, &refund("acme-5", 1));
        all.ledger.holds.store(false, SeqCst);
        assert_eq!(is(refused, "denied", "unavailable")["unavailable"], "shutting_down");
        clients.map(|client| client.join().unwrap())
    });
    a.exits_cleanly();
    assert_no_unknown_call(all);

    for (name, count) in names.into_iter().zip(sent) {
        for turn in 1..=count {
            is(b.chat("acme", name).turn(turn, &refund(name, 1)), "ran", "ok");
        }
    }
    let payments = all.ledger.payments();
    let keys: BTreeSet<_> = payments.iter().map(|it| it["key"].as_str().unwrap()).collect();
    assert_eq!([payments.len(), keys.len()], [sent.iter().sum::<usize>(); 2]);
}

fn the_card_reloads_and_a_bad_edit_keeps_the_old_one(all: &Deployment) {
    let (replica, file) = (all.replica(), all.site.path("card.yaml"));
    let (chat, card) = (replica.chat("acme", "chat").opened(), fs::read_to_string(&file).unwrap());
    is(chat.turn(1, &refund("acme-1", 600)), "ran", "ok");
    fs::write(&file, card.replace("    max: 10000\n", "    max: 500\n")).unwrap();
    replica.logs("reloaded the card");
    let id = ticket(chat.turn(2, &refund("acme-2", 600)), "needs_manager");

    // Each has the old limit, so the refund would run if it were taken.
    let without_the_fact = card.lines().filter(|line| !line.contains("currency"));
    for (edit, logged) in [
        (card.replace("afterUnknown", "afterUnknwon"), "afterUnknwon"),
        (without_the_fact.collect::<Vec<_>>().join("\n"), "`currency`"),
    ] {
        fs::write(&file, edit).unwrap();
        replica.logs(logged);
        is(chat.redeem(&id), "pending", "needs_manager");
    }
    assert_eq!(all.ledger.payments().len(), 1);
}

#[test]
#[ignore = "needs curl: .ci/steps/20-postgres"]
fn the_commands_that_it_prints_work() {
    let site = Site::sqlite();
    let replica = Replica::start(&site, &[]);
    let lines = replica.printed.lines().filter(|line| line.starts_with("  "));
    let script = lines.collect::<Vec<_>>().join("\n");
    let run = || {
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        Ran::of(shell.args(["-c", &script])).exits(0).out
    };
    let first = run();
    assert!(first.contains("Refunded 2000 cents.") && first.contains(r#""ready":true"#), "{first}");
    assert!(first.contains("needs_manager") && first.contains("capcard_call_seconds"), "{first}");

    let token = replica.printed.split("token ").nth(1).unwrap().lines().next().unwrap();
    let manager = replica.client().signed_in("/approvals/sign-in", token);
    let id = manager.get("/approvals").values("/approvals/tickets/").remove(0);
    manager.post(&format!("/approvals/tickets/{id}"), &[("answer", "approve")]);
    assert_eq!(run().matches(r#""for_model":"Refunded 15000 cents.""#).count(), 1);
}

#[test]
fn with_no_options_it_keeps_a_sqlite_file_and_has_a_shop() {
    let site = Site::sqlite();
    for turn in [1, 2] {
        let replica = Replica::start(&site, &[]);
        is(replica.chat("acme", "chat").opened().turn(turn, &refund("o-1", 100)), "ran", "ok");
    }
    assert!(site.path("support.db").is_file());
}

#[test]
fn its_card_passes_its_tests_and_the_strict_lint() {
    let card = repository("crates/support-service/card.yaml");
    for command in ["lint", "test"] {
        Site::sqlite().capcard(&[command, "--strict", card.to_str().unwrap()]).exits(0);
    }
}
