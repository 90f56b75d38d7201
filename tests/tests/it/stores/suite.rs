//! What every store must do. A new `gate` is a restart, or another replica.

use std::collections::VecDeque;
use std::sync::Barrier;
use std::time::Duration;

use capcard::store::{Changes, StoreError};
use capcard::{
    Answer, ApprovalError, Card, RecoveryError, SessionError, Settlement, TicketState, Trust,
    block_on,
};
use serde_json::json;

use super::bank::*;
use super::site::{Site, eventually};

on_stores!([memory, sqlite, postgres, pgbouncer] [
    a_session_outlives_its_process,
    an_unknown_session_is_never_resumed,
    a_ticket_outlives_its_process_and_is_spent_once,
    a_ticket_that_ends_loses_its_arguments,
    a_waiter_hears_an_answer_from_elsewhere,
    a_budget_slides_and_gives_back,
    a_key_runs_once,
    an_unknown_call_keeps_its_budget_until_it_is_settled,
    a_lock_holds_across_replicas,
    replicas_racing_never_overspend,
    a_sink_that_fails_undoes_the_whole_admission,
    a_transaction_is_all_or_nothing,
    expired_state_is_pruned,
    a_dry_run_spends_nothing,
    a_dry_run_reads_on_no_real_approval,
    an_approval_covers_no_default_that_came_later,
    any_text_can_be_stored,
]);

fn a_session_outlives_its_process(site: Site) {
    let bank = Bank::default();
    let again = || chat(&bank.gate(site.open()), "s");
    block_on(again().user_message("Pay the plumber")).unwrap();
    block_on(again().load_skill("reports")).unwrap();
    assert_eq!(send(&again(), call("payees")), "ran");

    let resumed = again();
    assert_eq!(send(&resumed, pay("plumber", 1)), "ran");
    assert_eq!(send(&resumed, pay("landlord", 1)), "ran");
    assert_eq!(send(&resumed, pay("stranger", 1)), "pending untrusted_source");
    assert_eq!(send(&resumed, call("report")), "ran");

    let gate = bank.gate(site.open());
    block_on(gate.session("s", Trust::Tracked).on_loop("reading").resume()).unwrap();
    assert_eq!(send(&resumed, pay("plumber", 1)), "denied write_not_on_this_loop");
    assert_eq!(send(&again(), call("shell")), "denied denied");
    assert_eq!(send(&resumed, call("payees")), "denied halted");
    let status = block_on(again().status()).unwrap();
    assert_eq!((status.calls(), status.tainted_by(), bank.payments()), (8, Some("payees"), 2));
    let widened = block_on(gate.session("s", Trust::Stated).open());
    assert!(matches!(widened, Err(SessionError::OtherTrust(Trust::Tracked))));
}

fn an_unknown_session_is_never_resumed(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let (ended, idle) = (chat(&gate, "ended"), chat(&gate, "idle"));
    block_on(ended.end()).unwrap();
    let is_unknown = |id| {
        matches!(block_on(gate.session(id, Trust::Tracked).resume()), Err(SessionError::Unknown(_)))
    };
    assert_eq!(["never", "ended", "idle"].map(is_unknown), [true, true, false]);
    bank.wait(HOUR * 24 * 30);
    assert!(is_unknown("idle"));
    assert_eq!(send(&idle, pay("a", 1)), "denied halted");
    assert_eq!(bank.payments(), 0);
}

fn a_ticket_outlives_its_process_and_is_spent_once(site: Site) {
    let bank = Bank::default();
    let again = || chat(&bank.gate(site.open()), "s");
    let ticket = ask(&again(), pay("a", 150));
    assert_eq!(ask(&again(), pay("a", 150)), ticket);
    assert_eq!(redeem(&again(), &ticket), "pending over_limit");
    let gate = bank.gate(site.open());
    let [listed] = &block_on(gate.approvals().list()).unwrap()[..] else { panic!() };
    assert_eq!(listed.arguments(), &json!({"to": "a", "amount": 150}));
    assert_eq!(
        (listed.asks()[0].reason(), listed.expires()),
        ("over_limit", bank.now() + HOUR * 24)
    );

    approve(&gate, &ticket);
    assert_eq!(redeem(&chat(&gate, "other"), &ticket), "denied unknown_approval");
    assert_eq!(redeem(&again(), &ticket), "ran");
    assert_eq!(redeem(&again(), &ticket), "denied unknown_approval");
    assert_ne!(ask(&again(), pay("a", 150)), ticket);
    assert_eq!((bank.payments(), spent(&again())), (1, 150));
}

fn a_ticket_that_ends_loses_its_arguments(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let (chat, approvals) = (chat(&gate, "s"), gate.approvals());
    let [rejected, late] = [150, 160].map(|amount| ask(&chat, pay("a", amount)));
    reject(&gate, &rejected);
    approve(&gate, &late);
    assert_eq!(send(&chat, pay("a", 150)), "denied approval_rejected");
    let flipped = block_on(approvals.answer(&rejected, Answer::approve("clerk")));
    assert!(matches!(flipped, Err(ApprovalError::Answered(TicketState::Rejected))));
    assert!(block_on(approvals.get(&rejected)).unwrap().arguments().is_null());
    bank.wait(HOUR * 24);
    assert_eq!(redeem(&chat, &late), "denied approval_expired");
    assert!(block_on(approvals.get(&late)).unwrap().arguments().is_null());
    assert_eq!(bank.payments(), 0);
}

fn a_waiter_hears_an_answer_from_elsewhere(site: Site) {
    let bank = Bank::default();
    let (ours, theirs) = (bank.gate(site.open()), bank.gate(site.open()));
    let ticket = ask(&chat(&ours, "s"), pay("a", 150));
    let wait = |patience| block_on(ours.approvals().wait(&ticket, patience)).unwrap();
    assert_eq!(wait(Duration::from_millis(10)).state(), TicketState::Pending);
    let heard = std::thread::scope(|scope| {
        scope.spawn(|| approve(&theirs, &ticket));
        wait(Duration::from_mins(2))
    });
    assert_eq!((heard.state(), heard.answered_by()), (TicketState::Approved, Some("manager")));
}

fn a_budget_slides_and_gives_back(site: Site) {
    let bank = Bank::default();
    let first = chat(&bank.gate(site.open()), "first");
    // More than a page of spends, a minute apart.
    for _ in 0..70 {
        assert_eq!(send(&first, pay("a", 7)), "ran");
        bank.wait(HOUR / 60);
    }
    let later = chat(&bank.gate(site.open()), "later");
    assert_eq!(send(&later, pay("nobody", 10)), "failed");
    assert_eq!(send(&later, pay("broken", 10)), "failed");
    assert_eq!(send(&later, pay("a", 1)), "denied budget_exceeded");
    bank.wait(HOUR * 24 - HOUR * 70 / 60 - Duration::from_secs(1));
    assert_eq!(spent(&later), 500);
    bank.wait(Duration::from_secs(1));
    assert_eq!(spent(&later), 493);
    bank.wait(HOUR * 66 / 60);
    assert_eq!(send(&later, pay("a", 1)), "ran");
    assert_eq!(spent(&first), 3 * 7 + 10 + 1);
}

fn a_key_runs_once(site: Site) {
    let bank = Bank::default();
    let again =
        |to, key| send(&chat(&bank.gate(site.open()), "s"), pay(to, 5).idempotency_key(key));
    for (to, first, second, runs) in [
        ("a", "ran", "ran repeated", 1),
        ("broken", "failed", "failed repeated", 2),
        ("lost", "unknown", "unknown repeated", 3),
        ("nobody", "failed", "failed", 5),
    ] {
        assert_eq!([again(to, to), again(to, to)], [first, second]);
        assert_eq!(bank.payments(), runs);
    }
    assert_eq!(again("b", "a"), "denied bad_arguments");
    bank.wait(HOUR * 24 * 29);
    site.open().prune(bank.now()).unwrap();
    assert_eq!((&*again("a", "a"), bank.payments()), ("ran repeated", 5));
}

fn an_unknown_call_keeps_its_budget_until_it_is_settled(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let (chat, recovery) = (chat(&gate, "s"), bank.gate(site.open()).recovery());
    let keyed = || pay("a", 40).idempotency_key("k");
    // A process that dies runs no destructor, and its locks are no matter here.
    std::mem::forget(block_on(chat.authorize(pay("b", 2))).unwrap());
    bank.wait(Duration::from_secs(1));
    drop(block_on(chat.authorize(keyed())).unwrap());
    let [crashed, dropped] = block_on(recovery.list()).unwrap().try_into().unwrap();
    assert_eq!((dropped.idempotency_key(), spent(&chat)), ("k", 42));
    assert_eq!(send(&chat, keyed()), "unknown repeated");

    let settle = |id, found| block_on(recovery.settle(id, found, "operator"));
    for id in [crashed.id(), dropped.id()] {
        assert!(matches!(settle(id, Settlement::Ran), Err(RecoveryError::MayBeRunning)));
    }
    bank.wait(HOUR);
    settle(crashed.id(), Settlement::Ran).unwrap();
    settle(dropped.id(), Settlement::NothingHappened).unwrap();
    let twice = settle(dropped.id(), Settlement::NothingHappened);
    assert!(matches!(twice, Err(RecoveryError::Unknown)));
    assert_eq!((spent(&chat), bank.payments()), (2, 0));
    assert_eq!(send(&chat, keyed()), "ran");
}

fn a_lock_holds_across_replicas(site: Site) {
    let bank = Bank::default();
    let holder = chat(&bank.gate(site.open()), "holder");
    let hasty = patient().lock_time(Duration::from_millis(50));
    let rival = chat(&bank.builder(card(), site.open()).limits(hasty).build().unwrap(), "rival");
    let permit = block_on(holder.authorize(pay("a", 1))).unwrap();
    assert_eq!(send(&rival, pay("a", 1)), "denied unavailable");
    assert_eq!(bank.payments(), 0);
    assert_eq!(send(&rival, pay("b", 1)), "ran");
    assert_eq!(brief(block_on(permit.run())), "ran");
    assert_eq!(send(&chat(&bank.gate(site.open()), "later"), pay("a", 1)), "ran");
}

fn replicas_racing_never_overspend(site: Site) {
    let (bank, start) = (Bank::default(), Barrier::new(8));
    let chats = (0..8).map(|n| (format!("to-{n}"), chat(&bank.gate(site.open()), &n.to_string())));
    let chats: Vec<_> = chats.collect();
    std::thread::scope(|scope| {
        for (to, chat) in &chats {
            scope.spawn(|| {
                start.wait();
                for _ in 0..3 {
                    let outcome = send(chat, pay(to, 60));
                    assert!(outcome == "ran" || outcome == "denied budget_exceeded", "{outcome}");
                }
            });
        }
    });
    assert_eq!((bank.payments(), spent(&chats[0].1)), (8, 480));
}

fn a_sink_that_fails_undoes_the_whole_admission(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let ticket = ask(&chat(&gate, "s"), pay("a", 150));
    approve(&gate, &ticket);
    let full = |_: &capcard::audit::Record| Err(StoreError::new("full"));
    let failing = bank.builder(card(), site.open()).audit(full).build().unwrap();
    assert_eq!(redeem(&chat(&failing, "s"), &ticket), "denied unavailable");
    assert_eq!((bank.payments(), spent(&chat(&gate, "s"))), (0, 0));
    assert!(block_on(gate.recovery().list()).unwrap().is_empty());
    assert_eq!(redeem(&chat(&gate, "s"), &ticket), "ran");
}

fn a_transaction_is_all_or_nothing(site: Site) {
    let store = site.open();
    chat(&Bank::default().gate(store.clone()), "s");
    let (_, entry) = store.list("s/").unwrap().remove(0);
    let write = |rows: &[(&str, bool)], is_failing: bool| {
        store.transact(&["x"], &mut |_| {
            let mut changes = Changes::default();
            rows.iter()
                .for_each(|&(item, is_put)| changes.push("x", item, is_put.then(|| entry.clone())));
            if is_failing { Err(StoreError::new("no")) } else { Ok(changes) }
        })
    };
    let present = || ["", "a", "b"].map(|item| store.get("x", item).unwrap().is_some());
    write(&[("", true), ("a", true)], false).unwrap();
    assert_eq!(write(&[("a", false), ("b", true)], true).unwrap_err().to_string(), "no");
    assert_eq!(present(), [true, true, false]);
    write(&[("", false), ("b", true)], false).unwrap();
    assert_eq!(present(), [false, false, true]);
}

fn expired_state_is_pruned(site: Site) {
    let (bank, store) = (Bank::in_the_past(), site.open());
    let gate = bank.gate(store.clone());
    let old = chat(&gate, "old");
    block_on(old.user_message("hello")).unwrap();
    ask(&old, pay("a", 150));
    assert_eq!(send(&old, pay("a", 5).idempotency_key("k")), "ran");
    assert_eq!(send(&old, pay("lost", 5)), "unknown");
    let kinds = || ["s/", "t/", "b/", "k/", "r/", "u/"].map(|kind| store.list(kind).unwrap().len());
    store.prune(bank.now()).unwrap();
    assert_eq!(kinds(), [1; 6]);

    bank.wait(HOUR * 24 * 31);
    // The dispatcher prunes by itself. On disk an unknown call waits for an operator.
    let open = usize::from(store.blocks());
    let left = [1, 0, 0, 0, open, open];
    eventually(|| {
        bank.wait(HOUR);
        chat(&gate, "new");
        Some(kinds()).filter(|kinds| *kinds == left).ok_or_else(kinds)
    });
    assert!(store.get("s/bank/old", "p/0").unwrap().is_none());
}

fn a_dry_run_spends_nothing(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let real = chat(&gate, "s");
    let ticket = ask(&real, pay("a", 400));
    approve(&gate, &ticket);
    assert_eq!(send(&real, pay("a", 50)), "ran");
    let dry = chat(&bank.builder(card(), site.open()).dry_run(true).build().unwrap(), "s");
    assert_eq!(redeem(&dry, &ticket), "ran dry_run");
    assert_eq!(redeem(&dry, &ticket), "denied unknown_approval");
    assert_eq!(send(&dry, pay("a", 51)), "denied budget_exceeded");
    assert_eq!((bank.payments(), spent(&real)), (1, 50));
    assert_eq!(redeem(&real, &ticket), "ran");
}

fn a_dry_run_reads_on_no_real_approval(site: Site) {
    let card = card_with(|card| card["tools"][1]["permission"] = "ask".into());
    let bank = Bank::default();
    let [real, dry] = [false, true]
        .map(|is_dry| bank.builder(card.clone(), site.open()).dry_run(is_dry).build().unwrap());
    let ticket = ask(&chat(&real, "s"), call("payees"));
    approve(&real, &ticket);
    assert_eq!(chat(&dry, "s").check_blocking(call("payees")).reason(), "approval_required");
    assert_eq!(redeem(&chat(&dry, "s"), &ticket), "denied unknown_approval");
    let own = ask(&chat(&dry, "s"), call("payees"));
    approve(&dry, &own);
    assert_eq!(redeem(&chat(&dry, "s"), &own), "ran");
    assert_eq!(redeem(&chat(&real, "s"), &ticket), "ran");
}

fn an_approval_covers_no_default_that_came_later(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let chat = chat(&gate, "s");
    let ticket = ask(&chat, pay("a", 150));
    approve(&gate, &ticket);
    let memo = json!({"type": "string", "default": "unseen"});
    gate.reload(card_with(|card| card["tools"][0]["args"]["properties"]["memo"] = memo)).unwrap();
    assert_eq!((&*redeem(&chat, &ticket), bank.payments()), ("denied unknown_approval", 0));
    assert!(block_on(gate.approvals().list()).unwrap().is_empty());
    assert_ne!(ask(&chat, pay("a", 150)), ticket);
}

fn any_text_can_be_stored(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let text = format!("'); DROP TABLE capcard_rows; --\0\n\\%/#\u{202e}é😀{}", "x".repeat(9_000));
    let chat = chat(&gate, &text);
    chat.set_facts(json!({"customer": text})).unwrap();
    let ticket = ask(&chat, pay(&text, 150).idempotency_key(&text));
    let answer = Answer::approve(&text).comment(&text);
    let answered = block_on(gate.approvals().answer(&ticket, answer)).unwrap();
    assert_eq!((answered.session(), &answered.arguments()["to"]), (&*text, &json!(text)));
    assert_eq!(redeem(&chat, &ticket), "ran");
    assert_eq!(send(&chat, pay(&text, 150).idempotency_key(&text)), "ran repeated");
    assert_eq!(spent(&chat), 150);
}

/// Long enough to fill chapters, with bursts that leave the window at once and late give-backs.
#[test]
fn a_counter_agrees_with_a_plain_list_of_spends() {
    const WINDOW: u64 = 11_000;
    let mut card: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(fixture("card.json")).unwrap()).unwrap();
    card["budgets"]["daily"]["window"] = format!("{WINDOW}s").into();
    card["budgets"]["daily"]["max"] = 1_000_000.into();
    card["tools"][0].as_object_mut().unwrap().remove("lock");
    let (bank, mut random) = (Bank::default(), fastrand::Rng::with_seed(5));
    let gate = bank.builder(Card::parse(&card.to_string()).unwrap(), Site::memory().open());
    let chat = chat(&gate.build().unwrap(), "s");
    let (mut spends, mut held, mut now) = (VecDeque::new(), VecDeque::new(), 0);
    for step in 1..=21_000 {
        let pause = if step % 10_000 == 0 { 9_500 } else { 1 };
        bank.wait(Duration::from_secs(pause));
        now += pause;
        if step % 500 == 0 {
            let verdict = chat.check_blocking(pay("a", 2_000_000));
            let total: u32 = spends.iter().filter(|(at, _)| at + WINDOW > now).map(|it| it.1).sum();
            assert_eq!(verdict.details().next(), Some(("spent", &*total.to_string())), "{step}");
        }
        let amount = random.u32(1..10);
        let permit = block_on(chat.authorize(pay("a", amount))).unwrap();
        spends.push_back((now, amount));
        if random.u8(..100) > 0 {
            assert_eq!(brief(block_on(permit.report(Ok(json!(1))))), "ran");
            continue;
        }
        held.push_back((now, permit));
        if held.len() > 20 {
            let (at, permit) = held.remove(random.usize(..held.len())).unwrap();
            let nothing = Err(capcard::HandlerError::nothing_happened("no"));
            assert_eq!(brief(block_on(permit.report(nothing))), "failed");
            spends.retain(|spend| spend.0 != at);
        }
    }
}
