//! `approvers` and `show`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use capcard::audit::RecordKind;
use capcard::replay::Replay;
use capcard::store::{HEAD, Store};
use capcard::{
    Answer, AnswerRefusal, ApprovalError, Card, Dispatcher, Ticket, TicketState, Trust, block_on,
};
use serde_json::json;

use super::{assert_has, error, load, rig, under};
use crate::gate::rig::{Rig, pay};

/// A card whose one tool has `keys`, and whose approvers `two` are `two`.
fn text(two: &str, keys: &str, more: &str) -> String {
    format!(
        "name: team
facts: {{user: {{}}, rate: {{type: number}}}}
approvers: {{two: {two}, legal: {{roles: [legal]}}}}
tools: [{{name: pay, writes: true, args: [amount], {keys}}}]
{more}"
    )
}

fn card(two: &str, keys: &str) -> Card {
    load(&text(two, keys, ""), &[]).unwrap()
}

const TWO: &str = "{roles: [finance], count: 2, notBy: facts.user}";
const ASKS: &str = "permission: ask, approvers: two";

fn for_user(card: Card) -> Rig {
    let rig = rig(card);
    rig.chat.set_facts(json!({"user": "user-1", "rate": 1})).unwrap();
    rig
}

fn give(rig: &Rig, ticket: &Ticket, answer: Answer) -> Result<TicketState, AnswerRefusal> {
    match block_on(rig.desk.approvals().answer(ticket.id(), answer)) {
        Ok(ticket) => Ok(ticket.state()),
        Err(ApprovalError::Refused(refusal)) => Err(refusal),
        Err(other) => panic!("{other}"),
    }
}

fn finance(name: &str) -> Answer {
    Answer::approve(name).roles(["finance"])
}

fn approve_by_two(rig: &Rig, ticket: &Ticket) {
    assert_eq!(give(rig, ticket, finance("user-2")), Ok(TicketState::Pending));
    assert_eq!(give(rig, ticket, finance("user-3")), Ok(TicketState::Approved));
}

#[test]
fn an_answer_that_counts_toward_nothing_is_refused_and_recorded() {
    let rig = for_user(card(TWO, ASKS));
    let ticket = rig.asks(pay(1), "approval_required");
    assert_eq!(give(&rig, &ticket, finance("Zoë 2").comment("Fine")), Ok(TicketState::Pending));
    for (answer, refusal) in [
        (finance(" USER-1\t"), AnswerRefusal::Excluded),
        (finance("user\u{200b}-1"), AnswerRefusal::Excluded),
        (finance("ZOE\u{308}  ２"), AnswerRefusal::Repeated),
        (finance(" \u{200b}"), AnswerRefusal::NoName),
        (finance("user-4").without_name(), AnswerRefusal::NoName),
        (Answer::approve("user-4").roles(["Finance"]), AnswerRefusal::NoRole),
        (Answer::reject("user-4").roles(["legal"]), AnswerRefusal::NoRole),
    ] {
        assert_eq!(give(&rig, &ticket, answer), Err(refusal));
        let record = rig.log.records().pop().unwrap();
        assert_eq!(
            (record.outcome.as_deref(), record.reason.as_deref()),
            (Some("refused"), Some(refusal.as_str()))
        );
    }
    let waiting = rig.pending(|| rig.redeem(&ticket), "approval_required");
    assert_eq!(waiting.requirements()[0].to_string(), "1 of 2 from finance");
    assert_eq!(serde_json::to_value(&waiting).unwrap()["votes"][0]["by"], "Zoë 2");
    let first = rig.log.records().into_iter().find(|it| it.kind == RecordKind::Answer).unwrap();
    assert_eq!(
        (first.outcome.unwrap(), first.roles, first.note.unwrap()),
        ("pending".into(), vec!["finance".into()], "Fine".into())
    );
    let row = rig.store.get(&format!("t/{}", ticket.id()), HEAD).unwrap().unwrap().encode();
    assert!(row.starts_with(r#"{"schema_2":"#) && !row.contains("user-1"), "{row}");
    assert_eq!(give(&rig, &ticket, finance("user-3")), Ok(TicketState::Approved));
    assert_eq!((rig.redeem(&ticket).label(), rig.runs()), ("ran", 1));
}

#[test]
fn a_ticket_tells_its_host_who_has_approved_and_how_many_must() {
    let rig = for_user(card(TWO, ASKS));
    let ticket = rig.asks(pay(1), "approval_required");
    assert_eq!(ticket.requirements()[0].approvals(), 0);
    let answer = finance("user-2").comment("Fine");
    let ticket = block_on(rig.desk.approvals().answer(ticket.id(), answer)).unwrap();
    let (needs, votes) = (ticket.requirements(), ticket.votes());
    assert_eq!((needs[0].approvals(), needs[0].count(), needs[0].is_met()), (1, 2, false));
    assert_eq!((votes[0].by(), votes[0].comment()), ("user-2", Some("Fine")));
    assert_eq!(votes[0].roles(), ["finance"]);
    assert_eq!((Vec::from_iter(needs[0].roles()), needs[0].needs_name()), (vec!["finance"], true));

    let plain = for_user(card(TWO, "permission: ask")).asks(pay(1), "approval_required");
    assert!(!plain.requirements()[0].needs_name());
}

#[test]
fn a_tools_approvers_cover_its_own_files_asks_and_no_layers() {
    let keys = "approvers: legal, rules: [{require: 'false', else: ask, reason: own}, {require: '1 > 2', else: ask, reason: named, approvers: two}]";
    let more = "budgets: {b: {max: 0, else: ask}}\nrules: [{tools: [pay], require: '2 > 3', else: ask, reason: shared}]";
    let base = "name: base\nrules: [{tools: [pay], require: 'false', else: ask, reason: layer}]";
    let rig = under(&text("{count: 2}", keys, more), base);
    let ticket = rig.asks(pay(1), "shared");
    let needs: Vec<_> = ticket.requirements().iter().map(ToString::to_string).collect();
    let legal = "0 of 1 from legal";
    assert_eq!(needs, [legal, legal, "0 of 2", "0 of 1", legal]);
    assert_eq!(rig.log.records()[0].asks, ["shared", "own", "named", "layer", "budget_exceeded"]);
    assert_eq!(
        give(&rig, &ticket, Answer::approve("a client").without_name()),
        Ok(TicketState::Pending)
    );
    assert_eq!(give(&rig, &ticket, Answer::approve("user-2")), Ok(TicketState::Pending));
    assert_eq!(give(&rig, &ticket, Answer::approve("user-3")), Ok(TicketState::Pending));
    assert_eq!(give(&rig, &ticket, Answer::approve("user-4")), Err(AnswerRefusal::NotNeeded));
    assert_eq!(
        give(&rig, &ticket, Answer::approve("user-4").roles(["legal"])),
        Ok(TicketState::Approved)
    );
    rig.allows(pay(1));
}

#[test]
fn an_edit_to_the_requirement_or_another_requester_asks_again() {
    for two in [
        "{roles: [finance], count: 3, notBy: facts.user}",
        "{roles: [owner], count: 2, notBy: facts.user}",
        "{roles: [finance], count: 2}",
    ] {
        let rig = for_user(card(TWO, ASKS));
        let ticket = rig.asks(pay(1), "approval_required");
        approve_by_two(&rig, &ticket);
        rig.desk.reload(card(two, ASKS)).unwrap();
        assert_ne!(rig.pending(|| rig.redeem(&ticket), "approval_required").id(), ticket.id());
    }
    let rig = for_user(card(TWO, "permission: ask"));
    let plain = rig.asks(pay(1), "approval_required");
    rig.approve(&plain);
    rig.desk.reload(card(TWO, ASKS)).unwrap();
    let ticket = rig.pending(|| rig.redeem(&plain), "approval_required");
    approve_by_two(&rig, &ticket);
    rig.chat.set_facts(json!({"user": "user-2"})).unwrap();
    rig.pending(|| rig.redeem(&ticket), "approval_required");
}

#[test]
fn not_by_gives_names_or_denies() {
    let rig = rig(card(TWO, ASKS));
    for user in [json!(null), json!(" "), json!(1.5), json!(true), json!(["a", null])] {
        rig.chat.set_facts(json!({"user": user})).unwrap();
        rig.denies(pay(1), "rule_error");
    }
    rig.chat.set_facts(json!({"user": [7, "user-1"]})).unwrap();
    let ticket = rig.asks(pay(1), "approval_required");
    assert_eq!(give(&rig, &ticket, finance("7")), Err(AnswerRefusal::Excluded));
    assert_eq!(give(&rig, &ticket, Answer::reject("7")), Ok(TicketState::Rejected));
}

#[test]
fn a_budgets_not_by_is_evaluated_only_when_the_budget_asks() {
    let budget = "budgets: {b: {max: 1, else: ask, approvers: two}}";
    let card =
        load(&text("{notBy: facts.user.owner}", "show: {Sum: args.amount}", budget), &[]).unwrap();
    let lookups = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&lookups);
    let lookup = move |_: String| Some(format!("user-{}", counted.fetch_add(1, SeqCst).min(1)));
    let rig = Rig::of(card, Trust::Stated, |it| it.lookup("user", lookup));
    rig.allows(pay(1));
    assert_eq!(lookups.load(SeqCst), 0);
    let ticket = rig.asks(pay(2), "budget_exceeded");
    assert_eq!(Vec::from_iter(ticket.summary()), [("Sum", "2")]);
    assert_eq!(give(&rig, &ticket, Answer::approve("user-1")), Err(AnswerRefusal::Excluded));
    assert_eq!(give(&rig, &ticket, Answer::approve("user-2")), Ok(TicketState::Approved));
    rig.allows(pay(2));
}

const RULE: &str = "rules: [{require: args.amount * facts.rate < 5, else: ask, reason: large}]";

#[test]
fn an_approval_ends_with_the_show_that_stood_for_its_facts() {
    let rig = for_user(card(
        TWO,
        &format!("show: {{Amount: args.amount, All: '[args, 1.50, \"a\"]'}}, {RULE}"),
    ));
    let ticket = rig.asks(pay(9), "large");
    assert_eq!(
        Vec::from_iter(ticket.summary()),
        [("Amount", "9"), ("All", r#"[{"amount": 9}, 1.5, "a"]"#)]
    );
    rig.approve(&ticket);
    rig.desk.reload(card(TWO, RULE)).unwrap();
    rig.chat.set_facts(json!({"rate": 1000})).unwrap();
    let again = rig.pending(|| rig.redeem(&ticket), "large");
    assert_eq!(again.summary().count(), 0);
}

#[test]
fn a_long_text_inside_a_show_is_shown_and_bound_whole() {
    let rig = for_user(card(TWO, "permission: ask, show: {Who: '[facts.user]'}"));
    let [shown, other] = ["a", "b"].map(|last| "x".repeat(500) + last);
    rig.chat.set_facts(json!({"user": shown})).unwrap();
    let ticket = rig.asks(pay(1), "approval_required");
    assert_eq!(Vec::from_iter(ticket.summary()), [("Who", &*format!(r#"["{shown}"]"#))]);
    rig.approve(&ticket);
    rig.chat.set_facts(json!({"user": other})).unwrap();
    rig.pending(|| rig.redeem(&ticket), "approval_required");
}

#[test]
fn a_show_that_fails_denies_only_a_call_that_would_ask_and_keeps_its_approval() {
    let keys = "show: {Dollars: args.amount * facts.rate}, rules: [{require: args.amount < 5, else: ask, reason: large}]";
    let rig = rig(card(TWO, keys));
    rig.allows(pay(1));
    rig.denies(pay(9), "fact_unavailable");
    rig.chat.set_facts(json!({"rate": 2})).unwrap();
    let ticket = rig.asks(pay(9), "large");
    rig.approve(&ticket);
    rig.chat.set_facts(json!({"rate": null})).unwrap();
    rig.denied(|| rig.redeem(&ticket), "fact_unavailable");
    rig.chat.set_facts(json!({"rate": 2})).unwrap();
    assert_eq!(rig.redeem(&ticket).label(), "ran");
}

#[test]
fn an_approver_on_the_spot_is_asked_once_and_counts_once() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&asked);
    let approver =
        move |_: Ticket| Ok(finance(&format!("user-{}", 2 + counted.fetch_add(1, SeqCst))));
    let rig = Rig::of(card("{count: 2}", ASKS), Trust::Stated, |it| it.approver(approver));
    let ticket = rig.pending(|| block_on(rig.chat.dispatch(pay(1))), "approval_required");
    assert_eq!((ticket.votes().len(), asked.load(SeqCst)), (1, 1));
}

#[test]
fn approvers_that_would_do_nothing_do_not_load() {
    for (two, keys, says) in [
        ("{roles: []}", ASKS, "nobody could approve"),
        ("{count: 1.5}", ASKS, "`count`"),
        ("{notBy: 'true'}", ASKS, "`notBy`"),
        ("{notBy: facts.usr}", "permission: ask", "no fact `usr`"),
        (TWO, "rules: [{require: 'true', reason: r, approvers: two}]", "does not ask"),
        (TWO, "show: {Age: 'string(now)'}", "may not read `now`"),
    ] {
        assert_has(&error(load(&text(two, keys, ""), &[])), &[says]);
    }
    let base = "name: base\nrules: [{tools: [pay], require: 'false', else: ask, reason: r, approvers: two}]";
    assert_has(
        &error(load(&text(TWO, ASKS, "extends: b.yaml"), &[("b.yaml", base)])),
        &["b.yaml:2", "no approvers `two`"],
    );
}

#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_recording_of_a_quorum_replays() {
    for halt in ["", "halt: {afterCalls: 9}"] {
        let (card, recording) = (load(&text(TWO, ASKS, halt), &[]).unwrap(), Recording::default());
        let rig = Rig::of(card.clone(), Trust::Stated, |it| it.record(recording.clone()));
        rig.chat.set_facts(json!({"user": "user-1"})).unwrap();
        let [redeemed, repeated] = [1, 2].map(|amount| rig.asks(pay(amount), "approval_required"));
        approve_by_two(&rig, &redeemed);
        approve_by_two(&rig, &repeated);
        assert_eq!(rig.redeem(&redeemed).label(), "ran");
        rig.allows(pay(2));
        let mut replay = Replay::new(Dispatcher::builder(card)).unwrap();
        let lines = String::from_utf8(recording.0.lock().unwrap().clone()).unwrap();
        let steps = lines
            .lines()
            .filter_map(|line| block_on(replay.apply(&line.parse().unwrap())).unwrap());
        let labels: Vec<_> = steps.map(|step| step.outcome().label()).collect();
        assert_eq!(labels, ["pending", "pending", "ran", "ran"], "{lines}");
    }
}

#[test]
fn a_ticket_says_that_its_session_was_tainted_even_if_no_ask_does() {
    let rig = Rig::of(card(TWO, "tainted: allow, permission: ask"), Trust::Tracked, |it| it);
    assert!(!rig.asks(pay(1), "approval_required").is_tainted());
    block_on(rig.chat.document("receipt.pdf")).unwrap();
    let ticket = rig.asks(pay(2), "approval_required");
    assert!(block_on(rig.desk.approvals().get(ticket.id())).unwrap().is_tainted());
}

#[test]
fn the_tickets_of_ended_sessions_hide_no_other_in_the_inbox() {
    let mut rig = rig(card(TWO, "permission: ask"));
    for amount in 0..260 {
        drop(block_on(rig.chat.dispatch(pay(amount))));
    }
    block_on(rig.chat.end()).unwrap();
    rig.wait(std::time::Duration::from_secs(1));
    rig.switch("later", json!({}));
    let ticket = rig.asks(pay(1), "approval_required");
    let inbox = block_on(rig.desk.approvals().inbox(&capcard::TicketQuery::new())).unwrap();
    assert_eq!(Vec::from_iter(inbox.items().iter().map(Ticket::id)), [ticket.id()]);
}
