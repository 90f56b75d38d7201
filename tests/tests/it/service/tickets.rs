//! Finding a ticket's call again, before and after it is redeemed.

use capcard::{HandlerError, block_on};
use serde_json::json;

use crate::gate::rig::{Rig, pay, pay_tool};

fn rig() -> Rig {
    Rig::new(json!({"name": "bank", "tools": [pay_tool(json!({"permission": "ask"}))]}))
}

#[test]
fn a_ticket_and_its_fate_name_the_call() {
    let rig = rig();
    let asked = rig.asks(pay(1).id("toolu_1").idempotency_key("k-1"), "approval_required");
    let ticket = block_on(rig.desk.approvals().get(asked.id())).unwrap();
    assert_eq!((ticket.call_id(), ticket.idempotency_key()), (Some("toolu_1"), Some("k-1")));
    rig.approve(&ticket);
    assert_eq!(rig.redeem(&ticket).label(), "ran");
    let fate = json!(block_on(rig.desk.approvals().fate(ticket.id())).unwrap());
    let said = ["state", "session", "call_id", "idempotency_key"].map(|key| fate[key].clone());
    assert_eq!(said, ["ran", "chat", "toolu_1", "k-1"]);
}

#[test]
fn redeeming_again_says_what_happened_to_its_own_session_only() {
    let mut rig = rig();
    let replies =
        [(Ok(json!(1)), "has already run"), (Err(HandlerError::unknown("lost")), "is not known")];
    for (amount, (reply, said)) in replies.into_iter().enumerate() {
        rig.switch("chat", json!({}));
        let ticket = rig.asks(pay(amount), "approval_required");
        rig.approve(&ticket);
        rig.replies(reply);
        assert!(rig.redeem(&ticket).run().is_some());
        assert!(rig.denied(|| rig.redeem(&ticket), "unknown_approval").message().contains(said));
        rig.switch("other", json!({}));
        assert!(!rig.denied(|| rig.redeem(&ticket), "unknown_approval").message().contains(said));
    }
}
