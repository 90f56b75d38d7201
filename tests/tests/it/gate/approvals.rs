//! An approval is for one call, once. It unlocks ask, never deny.

use std::time::Duration;

use capcard::{Answer, ApprovalError, Call, Outcome, Ticket, TicketState, Trust, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, card, pay, pay_tool};

fn ruled(rules: Value) -> Value {
    let facts = json!({"cap": {"type": "number"}, "open": {"type": "boolean"}});
    json!({"name": "c", "approvalTtl": "1h", "facts": facts, "tools": [pay_tool(json!({"rules": rules}))]})
}

fn ask(require: &str, reason: &str) -> Value {
    json!({"require": require, "else": "ask", "reason": reason})
}

fn capped() -> Rig {
    let rules = json!([ask("args.amount <= facts.cap", "big"), {"require": "facts.open", "reason": "closed"}]);
    Rig::with(ruled(rules), Trust::Tracked, |it| it.facts(json!({"cap": 10, "open": true})))
}

#[test]
fn the_same_call_shares_a_ticket_and_redeems_it_once() {
    let rig = capped();
    let ticket = rig.asks(pay(20), "big");
    assert_eq!(rig.asks(pay(20.0), "big").id(), ticket.id());
    assert_eq!(rig.pending(|| rig.redeem(&ticket), "big").id(), ticket.id());
    assert!(!Outcome::Pending(ticket.clone()).for_model().contains(ticket.id()));
    rig.approve(&ticket);
    assert_ne!(rig.asks(pay(21), "big").id(), ticket.id());
    rig.allows(pay(20));
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    assert_ne!(rig.asks(pay(20), "big").id(), ticket.id());
    let spent = rig.log.records().into_iter().find(|record| record.reason.as_deref() == Some("ok"));
    assert_eq!(spent.unwrap().approver.as_deref(), Some("manager"));
}

#[test]
fn an_approved_ticket_takes_no_second_approval() {
    let rig = capped();
    let ticket = rig.asks(pay(20), "big");
    rig.approve(&ticket);
    let again = block_on(rig.desk.approvals().answer(ticket.id(), Answer::approve("owner")));
    assert!(matches!(again, Err(ApprovalError::Answered(TicketState::Approved))));
}

#[test]
fn a_ticket_is_bound_to_its_session_and_its_source() {
    let mut rig = capped();
    let (ticket, own) = (rig.asks(pay(20), "big"), rig.chat.clone());
    rig.approve(&ticket);
    assert_ne!(rig.asks(Call::new("pay", json!({"amount": 20})), "big").id(), ticket.id());
    rig.switch("other", json!({}));
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    rig.asks(pay(20), "big");
    rig.chat = own;
    assert_eq!(rig.redeem(&ticket).label(), "ran");
}

#[test]
fn a_ticket_dies_with_its_session() {
    let mut rig = capped();
    let ticket = rig.asks(pay(20), "big");
    rig.approve(&ticket);
    block_on(rig.chat.end()).unwrap();
    rig.switch("chat", json!({}));
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    assert!(block_on(rig.desk.approvals().list()).unwrap().is_empty());
}

#[test]
fn redeeming_checks_again_and_a_deny_spends_the_ticket() {
    for by_id in [true, false] {
        let rig = capped();
        let ticket = rig.asks(pay(20), "big");
        rig.approve(&ticket);
        rig.chat.set_facts(json!({"open": false})).unwrap();
        rig.denied(|| if by_id { rig.redeem(&ticket) } else { rig.send(pay(20)) }, "closed");
        rig.chat.set_facts(json!({"open": true})).unwrap();
        rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    }
}

#[test]
fn an_ask_that_was_not_shown_asks_again() {
    let rig = capped();
    let ticket = rig.asks(pay(20), "big");
    rig.approve(&ticket);
    block_on(rig.chat.document("receipt.pdf")).unwrap();
    let again = rig.pending(|| rig.redeem(&ticket), "untrusted_source");
    assert_eq!(again.asks().len(), 2);
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    rig.approve(&again);
    assert_eq!(rig.redeem(&again).label(), "ran");
}

#[test]
fn an_ask_is_known_by_its_content_and_not_its_reason() {
    let rig = Rig::new(ruled(json!([ask("args.amount <= 10", "big")])));
    let tickets = [20, 30].map(|amount| rig.asks(pay(amount), "big"));
    tickets.iter().for_each(|ticket| rig.approve(ticket));
    rig.desk.reload(card(&ruled(json!([ask("(args.amount<=10)", "renamed")])))).unwrap();
    assert_eq!(rig.redeem(&tickets[0]).label(), "ran");
    rig.desk.reload(card(&ruled(json!([ask("args.amount != 30", "big")])))).unwrap();
    rig.pending(|| rig.redeem(&tickets[1]), "big");
}

#[test]
fn a_call_that_runs_voids_its_open_tickets() {
    let rig = capped();
    let ticket = rig.asks(pay(20), "big");
    rig.chat.set_facts(json!({"cap": 20})).unwrap();
    rig.allows(Call::new("pay", json!({"amount": 20})));
    let answered = block_on(rig.desk.approvals().answer(ticket.id(), Answer::approve("late")));
    assert!(matches!(answered, Err(ApprovalError::Unknown)));
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
}

#[test]
fn a_rejection_stands_until_expiry_even_if_the_call_no_longer_asks() {
    let rig = capped();
    let ticket = rig.asks(pay(20), "big");
    rig.approve(&ticket);
    rig.reject(&ticket);
    let approvals = rig.desk.approvals();
    let overruled = block_on(approvals.answer(ticket.id(), Answer::approve("other")));
    assert!(matches!(overruled, Err(ApprovalError::Answered(TicketState::Rejected))));
    assert!(block_on(approvals.get(ticket.id())).unwrap().arguments().is_null());
    rig.chat.set_facts(json!({"cap": 20})).unwrap();
    rig.wait(Duration::from_hours(1) - Duration::from_micros(1));
    rig.denies(pay(20), "approval_rejected");
    rig.denies(Call::new("pay", json!({"amount": 20})), "approval_rejected");
    rig.denied(|| rig.redeem(&ticket), "approval_rejected");
    rig.wait(Duration::from_micros(1));
    rig.allows(pay(20));
}

#[test]
fn a_ticket_ends_at_exactly_its_duration() {
    let rig = capped();
    let [early, late, unanswered] = [20, 30, 40].map(|amount| rig.asks(pay(amount), "big"));
    rig.wait(Duration::from_hours(1) - Duration::from_micros(1));
    [&early, &late].into_iter().for_each(|ticket| rig.approve(ticket));
    assert_eq!(rig.redeem(&early).label(), "ran");
    let younger = rig.asks(pay(50), "big");
    rig.wait(Duration::from_micros(1));
    rig.denied(|| rig.redeem(&late), "approval_expired");
    assert_ne!(rig.asks(pay(30), "big").id(), late.id());
    assert_eq!(rig.asks(pay(50), "big").id(), younger.id());
    let answered = block_on(rig.desk.approvals().answer(unanswered.id(), Answer::approve("late")));
    assert!(matches!(answered, Err(ApprovalError::Expired)));
}

#[test]
fn an_approver_answers_on_the_spot_and_one_that_fails_has_not_approved() {
    let approver = |ticket: Ticket| match ticket.arguments()["amount"].as_u64() {
        Some(20) => Ok(Answer::approve("manager")),
        Some(30) => Ok(Answer::reject("manager")),
        _ => Err("the chat is down".into()),
    };
    let mut card = ruled(json!([ask("args.amount <= 10", "big")]));
    card["halt"] = json!({"afterCalls": 3});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.approver(approver));
    let send = |amount| block_on(rig.chat.dispatch(pay(amount)));
    rig.denied(|| send(30), "approval_rejected");
    rig.denied(|| send(40), "unavailable");
    assert_eq!((send(20).label(), rig.runs()), ("ran", 1));
    rig.denied(|| send(20), "halted");
    let left = block_on(rig.desk.approvals().list()).unwrap();
    assert_eq!(left.iter().map(Ticket::state).collect::<Vec<_>>(), [TicketState::Rejected]);
}

#[cfg(unix)]
#[test]
fn an_approval_does_not_follow_a_link_that_was_moved() {
    let root = tempfile::tempdir().unwrap();
    let point_at = |name: &str| {
        std::fs::write(root.path().join(name), "").unwrap();
        let _ = std::fs::remove_file(root.path().join("current"));
        std::os::unix::fs::symlink(name, root.path().join("current")).unwrap();
    };
    let tool = json!({"name": "write", "args": ["path"], "permission": "ask"});
    let card = json!({"name": "c", "pathAllow": ["**"], "tools": [tool]});
    let rig = Rig::with(card, capcard::Trust::Stated, |builder| builder.root(&root));
    point_at("v1");
    let ticket =
        rig.asks(super::rig::call("write", json!({"path": "current"})), "approval_required");
    assert_eq!(Vec::from_iter(ticket.verdict().details()), [("resolved", r#""current" is "v1""#)]);
    rig.approve(&ticket);
    point_at("v2");
    let again = rig.pending(|| rig.redeem(&ticket), "approval_required");
    rig.approve(&again);
    assert_eq!((rig.redeem(&again).label(), rig.runs()), ("ran", 1));
}

#[test]
fn an_approval_past_one_budget_does_not_cover_another() {
    let budget = |max: u8, reason: &str| json!({"of": "args.amount", "max": max, "else": "ask", "reason": reason});
    let budgets = json!({"low": budget(10, "low"), "high": budget(25, "high")});
    let rig = Rig::new(json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": budgets}));
    let ticket = rig.asks(pay(20), "low");
    rig.approve(&ticket);
    rig.allows(pay(10));
    rig.pending(|| rig.redeem(&ticket), "high");
}

#[test]
fn a_child_that_lacks_the_tool_spends_an_approval_only_by_redeeming_it() {
    let tools = json!([pay_tool(json!({"permission": "ask"})), {"name": "read", "writes": false}]);
    let rig = Rig::new(json!({"name": "c", "tools": tools}));
    let ticket = rig.asks(pay(1), "approval_required");
    rig.approve(&ticket);
    let child = rig.chat.child().tools(["read"]).open().unwrap();
    rig.denied(|| capcard::block_on(child.dispatch(pay(1))), "unknown_tool");
    rig.denied(|| capcard::block_on(child.redeem(ticket.id())), "unknown_tool");
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
}

#[test]
fn an_approval_that_an_edit_outdates_is_spent_beside_the_new_calls_ticket() {
    let old = json!({"name": "c", "tools": [pay_tool(json!({"permission": "ask"}))]});
    let mut new = old.clone();
    new["tools"][0]["args"]["properties"]["fee"] = json!({"type": "number", "default": 9});
    let rig = Rig::new(old.clone());
    let ticket = rig.asks(pay(1), "approval_required");
    rig.approve(&ticket);
    rig.desk.reload(card(&new)).unwrap();
    rig.asks(pay(1), "approval_required");
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
    rig.desk.reload(card(&old)).unwrap();
    rig.denied(|| rig.redeem(&ticket), "unknown_approval");
}

#[test]
fn a_budgets_approvers_are_needed_beside_a_rule_that_takes_any_answer() {
    let mut card = ruled(json!([{"require": "args.amount < 5", "else": "ask", "reason": "big"}]));
    card["approvers"] = json!({"finance": {"roles": ["finance"]}});
    card["budgets"] =
        json!({"b": {"of": "args.amount", "max": 5, "else": "ask", "approvers": "finance"}});
    let rig = Rig::new(card);
    let ticket = block_on(rig.chat.dispatch(pay(9))).ticket().unwrap().clone();
    rig.approve(&ticket);
    assert_eq!((rig.redeem(&ticket).label(), rig.runs()), ("pending", 0));
    block_on(rig.desk.approvals().answer(ticket.id(), Answer::approve("clerk").roles(["finance"])))
        .unwrap();
    assert_eq!((rig.redeem(&ticket).label(), rig.runs()), ("ran", 1));
}
