//! Approvers who are registered for one tenant.

use capcard::{Answer, AnswerRefusal, ApprovalError, RegistryError, TicketState, block_on};
use serde_json::json;

use super::client::Client;
use super::fixture::Shop;

fn person_for(shop: &Shop, name: &str, principal: &[(&str, &str)]) -> Client {
    let token = block_on(shop.registry().add_for(name, ["finance", "operator"], principal));
    shop.client.signed_in("/sign-in", &token.unwrap())
}

fn globex_mail(shop: &Shop) -> String {
    shop.ask("globex", "send_mail", json!({"to": "help@globex.example", "body": "Hello"}))
}

#[test]
fn no_list_holds_another_tenants_request() {
    let shop = Shop::new();
    let theirs = [shop.refund("c-1"), shop.mail("Secret"), shop.mail("Ended")];
    block_on(shop.gate.approvals().answer(&theirs[2], Answer::reject("owner"))).unwrap();
    let (own, globex) = (globex_mail(&shop), person_for(&shop, "lead", &[("tenant", "globex")]));
    for list in ["/", "/history"] {
        assert!(globex.get(list).body.contains(&own));
        for filter in
            ["", "principal=acme", "principal=tenant%3Dacme", "tool=refund", "others=true"]
        {
            let page = globex.get(&format!("{list}?{filter}"));
            page.says(200, &[]).lacks(&theirs.each_ref().map(String::as_str));
        }
    }
    // The count of what else is waiting is theirs too.
    let page = format!("/tickets/{own}");
    let before = globex.get(&page).text();
    assert!(!before.contains("more"), "{before}");
    assert!(shop.person("all", "finance").get(&page).text().contains("2 more"));
}

#[test]
fn another_tenants_request_is_like_one_that_never_existed() {
    let shop = Shop::new();
    let (open, rejected, void) = (shop.mail("Open"), shop.mail("Rejected"), shop.mail("Void"));
    block_on(shop.gate.approvals().answer(&rejected, Answer::reject("owner"))).unwrap();
    block_on(shop.gate.approvals().void(&void)).unwrap();
    let globex = person_for(&shop, "lead", &[("tenant", "globex")]);
    let replies = |id: &str| {
        let answers = [("approve", ""), ("reject", "No"), ("reject", "")];
        let answers = answers.map(|(answer, comment)| globex.answer(id, answer, comment));
        let all = answers.into_iter().chain([globex.get(&format!("/tickets/{id}"))]);
        all.map(|reply| (reply.status, reply.body)).collect::<Vec<_>>()
    };
    let invented = replies(&"0".repeat(32));
    assert!(invented.iter().all(|(status, _)| *status == 404));
    for id in [&open, &rejected, &void] {
        assert_eq!(replies(id), invented);
    }
    shop.assert_unanswered(&open);
    let own = globex_mail(&shop);
    assert_eq!(globex.answer(&own, "approve", "").status, 303);
    assert_eq!(shop.ticket(&own).state(), TicketState::Approved);
}

#[test]
fn a_request_must_have_every_value_that_the_approver_is_kept_to() {
    let shop = Shop::new();
    let page = format!("/tickets/{}", shop.mail("Hello"));
    for (name, principal, status) in [
        ("a", &[("tenant", "acme")][..], 200),
        ("b", &[("tenant", "Acme")], 404),
        ("c", &[("tenant", "acme"), ("zone", "eu")], 404),
    ] {
        assert_eq!(person_for(&shop, name, principal).get(&page).status, status);
    }
    for bad in [&[("tenant", "")][..], &[("", "acme")], &[("tenant", "a"), ("tenant", "b")]] {
        let added = block_on(shop.registry().add_for("d", ["finance"], bad));
        assert!(matches!(added, Err(RegistryError::BadPrincipal(_))), "{added:?}");
    }
}

#[test]
fn the_store_refuses_the_answer_wherever_it_comes_from() {
    let shop = Shop::new();
    let id = shop.mail("Hello");
    person_for(&shop, "lead", &[("tenant", "globex")]);
    for answer in [Answer::approve("lead"), Answer::reject("LEAD")] {
        let answered = block_on(shop.gate.approvals().answer(&id, answer.as_registered()));
        assert!(matches!(answered, Err(ApprovalError::Refused(AnswerRefusal::OtherPrincipal))));
    }
    shop.assert_unanswered(&id);
}

#[test]
fn a_tenants_approver_is_no_operator() {
    let shop = Shop::new();
    let globex = person_for(&shop, "lead", &[("tenant", "globex")]);
    globex.get("/").lacks(&["/operations"]);
    globex.get("/operations").says(403, &["the whole store"]);
    let form = [("card", "shop"), ("tool", "refund"), ("call", "1"), ("outcome", "ran")];
    for action in ["settle", "suspend", "lift"] {
        globex.post(&format!("/operations/{action}"), &form).says(403, &["the whole store"]);
    }
    assert!(block_on(shop.gate.operations().suspensions()).unwrap().is_empty());
}
