//! An elicitation names nobody, so it meets no `approvers`.

use capcard::{Answer, Approvals, TicketState, block_on};
use serde_json::{Value, json};

use super::rig::*;

/// `send` needs two people from finance. In a tainted session it also needs anybody's yes.
fn start(client_era: &'static str, options: &[&str]) -> Rig {
    let mut card = card();
    card["approvers"] = json!({"finance": {"roles": ["finance"], "count": 2}});
    card["tools"][3]["rules"] = json!([
        {"require": "args.to == 'sales'", "else": "ask", "approvers": "finance", "reason": "outside"},
    ]);
    let capabilities = json!({"elicitation": {}});
    Setup { card, client_era, options, capabilities, ..Setup::default() }.start()
}

/// Sends to the bank, says yes to the one question, and returns the response.
fn say_yes(rig: &mut Rig, era: &str) -> Value {
    let yes = json!({"action": "accept", "content": {"approve": true}});
    let mut params = json!({"name": "send", "arguments": {"to": "bank"}});
    if era == STATELESS {
        let state =
            rig.client.request("tools/call", params.clone())["result"]["requestState"].take();
        merge(&mut params, json!({"requestState": state, "inputResponses": {"approval": yes}}));
        return rig.client.request("tools/call", params);
    }
    let id = rig.client.send("tools/call", params);
    let question = rig.client.end.expect("elicitation/create");
    rig.client.end.reply(&question, yes);
    rig.client.response(id)
}

#[test]
fn after_a_yes_the_ticket_still_waits_for_named_people() {
    for era in ERAS {
        let mut rig = start(era, &["--store", "store.db"]);
        assert_error(&say_yes(&mut rig, era), "again later");
        let approvals = Approvals::new(capcard_store::open(rig.path("store.db")).unwrap());
        let [ticket] = &block_on(approvals.list()).unwrap()[..] else { panic!("not one ticket") };
        let needs: Vec<_> = ticket.requirements().iter().map(ToString::to_string).collect();
        assert_eq!(ticket.state(), TicketState::Pending);
        assert_eq!(needs, ["1 of 1", "0 of 2 from finance"]);

        for name in ["finance-1", "finance-2"] {
            // The user is not asked again, since their yes would count toward nothing.
            assert_error(&rig.client.call("send", json!({"to": "bank"})), "again later");
            rig.assert_nothing_passed();
            let answer = Answer::approve(name).roles(["finance"]);
            block_on(approvals.answer(ticket.id(), answer)).unwrap();
        }
        let (call, _) = rig.run("send", json!({"to": "bank"}), text_result("sent"));
        assert_eq!(call["arguments"], json!({"to": "bank"}));
    }
}

#[test]
fn with_no_store_a_yes_ends_in_a_refusal_that_says_why() {
    for era in ERAS {
        let mut rig = start(era, &[]);
        assert_error(&say_yes(&mut rig, era), "It needs named approvers");
        rig.assert_nothing_passed();
    }
}
