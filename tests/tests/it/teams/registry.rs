//! Registered approvers, their tokens and their sign-ins.

use std::time::Duration;

use capcard::store::Store;
use capcard::{
    Answer, AnswerRefusal, ApprovalError, ApproverRegistry, RegistryError, TicketState, block_on,
};

use super::{load, rig};
use crate::gate::rig::pay;

const CARD: &str = "name: c
approvers: {finance: {roles: [finance]}}
tools: [{name: pay, args: [amount], permission: ask, approvers: finance}]";
const HOUR: Duration = Duration::from_hours(1);

#[test]
fn a_token_signs_in_until_its_holder_is_removed_and_is_never_stored() {
    let rig = rig(load(CARD, &[]).unwrap());
    let registry = ApproverRegistry::new(rig.store.clone());
    let token = block_on(registry.add(" User-2 ", ["finance"])).unwrap();
    assert!(matches!(
        block_on(registry.add("user-2", ["owner"])),
        Err(RegistryError::Registered(_))
    ));
    assert!(matches!(
        block_on(registry.add("a\u{202e}", ["owner"])),
        Err(RegistryError::BadName(_))
    ));
    let sign_in = |token: &str, lifetime| block_on(registry.sign_in(token, lifetime)).unwrap();
    let is_in = |secret: &str| block_on(registry.signed_in(secret)).unwrap().is_some();
    let [(kept, approver), (ended, _), (expired, _)] =
        [HOUR, HOUR, Duration::ZERO].map(|it| sign_in(&token, it).unwrap());
    block_on(registry.sign_out(&ended)).unwrap();
    assert_eq!([&kept, &ended, &expired, &token].map(|it| is_in(it)), [true, false, false, false]);
    assert!(sign_in(&kept, HOUR).is_none());
    let stored: String = rig
        .store
        .list("p")
        .unwrap()
        .iter()
        .map(|(name, row)| name.clone() + &row.encode())
        .collect();
    assert!(stored.contains("User-2") && !stored.contains(&token) && !stored.contains(&kept));

    let ticket = rig.asks(pay(1), "approval_required");
    let answer = |answer| block_on(rig.desk.approvals().answer(ticket.id(), answer));
    block_on(registry.remove("USER-2")).unwrap();
    assert!(matches!(
        answer(Answer::approve("user-2").as_registered()),
        Err(ApprovalError::Refused(AnswerRefusal::NoRole))
    ));
    block_on(registry.add("user-2", ["finance"])).unwrap();
    assert!(!is_in(&kept) && sign_in(&token, HOUR).is_none());
    let late = answer(Answer::approve("").signed_in_as(&approver));
    assert!(matches!(late, Err(ApprovalError::Refused(AnswerRefusal::NotRegistered))));
    assert_eq!(
        answer(Answer::approve("user-2").as_registered()).unwrap().state(),
        TicketState::Approved
    );
}

#[test]
fn whoever_is_signed_in_answers_under_their_own_name() {
    let rig = rig(load(CARD, &[]).unwrap());
    let registry = ApproverRegistry::new(rig.store.clone());
    let token = block_on(registry.add("user-2", ["finance"])).unwrap();
    let (_, approver) = block_on(registry.sign_in(&token, HOUR)).unwrap().unwrap();
    let ticket = rig.asks(pay(1), "approval_required");
    let answer = Answer::approve("user-3").signed_in_as(&approver);
    let ticket = block_on(rig.desk.approvals().answer(ticket.id(), answer)).unwrap();
    assert_eq!((ticket.state(), ticket.votes()[0].by()), (TicketState::Approved, "user-2"));
}
