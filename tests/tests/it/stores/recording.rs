//! A recording, replayed on the same card, gives the same verdicts.

use std::fs;

use capcard::replay::Replay;
use capcard::{Answer, Call, Card, Dispatcher, HandlerError, Session, Ticket, Trust, block_on};
use capcard_store::RecordingFile;
use serde_json::json;

use super::bank::*;
use super::site::Site;

fn recorded(site: &Site, bank: &Bank, card: Card) -> capcard::Builder {
    bank.builder(card, site.open()).record(RecordingFile::open(site.path("events")).unwrap())
}

/// The reason of each step, marked where it is not what was recorded.
fn replayed(site: &Site, card: Card) -> Vec<String> {
    let mut replay = Replay::new(Dispatcher::builder(card)).unwrap();
    let events = fs::read_to_string(site.path("events")).unwrap();
    let steps = events.lines().filter_map(|line| {
        let step = block_on(replay.apply(&line.parse().unwrap())).unwrap()?;
        assert!(line.contains(r#""expect":"#), "{line}");
        Some(
            step.unmet()
                .map_or(step.verdict().reason().into(), |unmet| format!("! {unmet}: {line}")),
        )
    });
    steps.collect()
}

fn any_call(random: &mut fastrand::Rng) -> Call<'static> {
    let to =
        random.choice(["plumber", "landlord", "stranger", "nobody", "broken", "lost"]).unwrap();
    match random.u8(..24) {
        0 => call("payees"),
        1 => call("report"),
        2 => Call::text(r#"{"name": "pay", "arguments": {"to": "a", "amount": 1, "amount": 2}}"#),
        3 => Call::text("{\"name\": \"pay\",\n\"arguments\": {\"to\": \"\u{202e}"),
        4 => Call::json(
            json!({"type": "tool_use", "name": "pay", "input": {"to": to, "amount": "1"}}),
        ),
        5 => pay(to, 1).source("retrieved_document"),
        6..10 => {
            Call::new("close", json!({"account": random.choice(["a-1", "a-2", "a-3", "down"])}))
        }
        10 if random.u8(..8) == 0 => call("shell"),
        11..15 => pay(to, 70),
        _ => pay(random.choice(["plumber", "stranger"]).unwrap(), 150),
    }
}

/// Two processes, one of which has an approver, serve three sessions at random.
fn traffic(site: &Site, card: &Card, seed: u64) {
    let (bank, mut random) = (Bank::default(), fastrand::Rng::with_seed(seed));
    let approver = |ticket: Ticket| {
        let is_liked = ticket.arguments()["to"] == "plumber";
        Ok::<_, HandlerError>(if is_liked {
            Answer::approve("manager")
        } else {
            Answer::reject("manager")
        })
    };
    let plain = recorded(site, &bank, card.clone()).build().unwrap();
    let attended = recorded(site, &bank, card.clone()).approver(approver).build().unwrap();
    let mut tickets: Vec<(Session, String)> = Vec::new();
    for _ in 0..250 {
        let chat =
            chat(if random.u8(..6) == 0 { &attended } else { &plain }, &random.u8(..3).to_string());
        let known = random.choice(tickets.iter().rev().take(4)).cloned();
        let outcome = match (random.u8(..40), known) {
            (0, _) => block_on(chat.user_message("Pay the plumber")).map(|()| None).unwrap(),
            (1, _) => block_on(chat.document("a receipt")).map(|()| None).unwrap(),
            (2, _) => block_on(chat.load_skill("reports")).map(|()| None).unwrap(),
            (3, _) => block_on(chat.end()).map(|()| None).unwrap(),
            (4, _) if random.bool() => {
                block_on(plain.session(chat.id(), Trust::Tracked).on_loop("reading").open())
                    .unwrap();
                None
            }
            (4..8, _) => {
                bank.wait(HOUR * random.u32(..14));
                None
            }
            (8..15, Some((_, ticket))) => {
                let answer =
                    if random.u8(..4) > 0 { Answer::approve("m") } else { Answer::reject("m") };
                block_on(plain.approvals().answer(&ticket, answer))
                    .map(|_| None)
                    .unwrap_or_default()
            }
            (15..20, Some((owner, ticket))) => Some((block_on(owner.redeem(&ticket)), owner)),
            (20, Some((_, ticket))) => Some((block_on(chat.redeem(&ticket)), chat)),
            (21, _) => {
                let child = match random.u8(..3) {
                    0 => chat.child().read_only(),
                    1 => chat.child().tools(["close"]),
                    _ => chat.child().on_loop("reading"),
                };
                let child = child.open().unwrap();
                Some((block_on(child.dispatch(pay("plumber", 70))), chat))
            }
            _ => Some((block_on(chat.dispatch(any_call(&mut random))), chat)),
        };
        if let Some((capcard::Outcome::Pending(ticket), chat)) = outcome {
            tickets.push((chat, ticket.id().to_owned()));
        }
    }
}

#[test]
fn random_traffic_replays_to_the_same_verdicts() {
    let counting = card_with(|card| card["halt"]["afterCalls"] = 12.into());
    let mut reasons = std::collections::BTreeSet::new();
    // In seed 45 one call spends an approval and asks for another.
    let seeds = std::env::var("CAPCARD_SEEDS").map_or(12, |it| it.parse().unwrap());
    for seed in (0..seeds).chain([45]) {
        let (site, card) = (Site::memory(), if seed % 3 == 0 { counting.clone() } else { card() });
        traffic(&site, &card, seed);
        let steps = replayed(&site, card);
        assert_eq!(steps.iter().find(|step| step.starts_with('!')), None, "seed {seed}");
        reasons.extend(steps);
    }
    let expected = "approval_expired approval_rejected bad_arguments budget_exceeded denied \
                    fact_unavailable halted malformed_call not_open ok over_limit unknown_approval \
                    unknown_tool untrusted_source write_not_on_this_loop";
    assert_eq!(Vec::from_iter(reasons).join(" "), expected);
}

#[test]
fn calls_are_recorded_in_the_order_they_were_decided() {
    let (site, bank) = (Site::memory(), Bank::default());
    let lax = card_with(|card| card["tools"][0]["rules"] = json!([]));
    let gate = recorded(&site, &bank, lax.clone()).build().unwrap();
    let slow = block_on(chat(&gate, "slow").authorize(pay("a", 400))).unwrap();
    assert_eq!(send(&chat(&gate, "quick"), pay("b", 200)), "denied budget_exceeded");
    drop(slow);
    assert_eq!(replayed(&site, lax), ["ok", "budget_exceeded"]);
}

#[test]
fn a_new_card_reads_what_the_old_one_left_unread() {
    let (site, bank) = (Site::memory(), Bank::default());
    let chat = chat(&recorded(&site, &bank, card()).build().unwrap(), "s");
    assert_eq!(send(&chat, Call::new("close", json!({"account": "a-1"}))), "ran");
    assert_eq!(send(&chat, pay("a-1", 1)), "ran");
    let stricter = card_with(|card| {
        card["facts"]["accounts"]["additionalProperties"]["properties"]["frozen"] =
            json!({"type": "boolean"});
        card["tools"][2]["rules"] =
            json!([{"require": "!facts.accounts[args.account].frozen", "reason": "frozen"}]);
        card["tools"][0]["rules"] =
            json!([{"require": "args.to in facts.accounts", "reason": "no_account"}]);
    });
    let steps = replayed(&site, stricter);
    assert!(steps[0].contains("but got deny with the reason `frozen`"), "{steps:?}");
    assert!(steps[1].contains("but got deny with the reason `fact_unavailable`"), "{steps:?}");
}

#[test]
fn a_recording_is_not_replayed_into_itself() {
    let site = Site::memory();
    // Empty, so that the replay would end even if it were not refused.
    fs::write(site.path("events"), "").unwrap();
    let card = fixture("card.json").display().to_string();
    site.capcard(&["replay", &card, "events", "--record", "./events"]).fails_with("--record");
}
