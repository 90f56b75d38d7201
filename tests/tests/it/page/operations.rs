//! What operators do.

use capcard::{Call, Recovery, block_on};
use serde_json::json;

use super::fixture::Shop;

const SHIP: [(&str, &str); 2] = [("card", "shop"), ("tool", "ship")];

fn ship(shop: &Shop) -> String {
    let outcome = block_on(shop.session("acme").dispatch(Call::new("ship", json!({}))));
    outcome.verdict().reason().to_owned()
}

#[test]
fn only_an_operator_operates() {
    let shop = Shop::new();
    let person = shop.person("manager", "finance");
    person.get("/").lacks(&["Operations"]);
    person.get("/operations").says(403, &["role operator"]);
    for action in ["suspend", "lift", "settle"] {
        person.post(&format!("/operations/{action}"), &SHIP).says(403, &["role operator"]);
    }
    assert_eq!(ship(&shop), "ok");
}

#[test]
fn an_operator_who_is_removed_while_sending_a_form_changes_nothing() {
    let shop = Shop::new();
    let person = shop.person("on-call", "operator");
    let reply =
        person.send_slowly("POST", "/operations/suspend", "Content-Length: 19\r\n\r\n", || {
            // A whole request in between gives the server time to take the headers.
            person.get("/operations").says(200, &["Operations"]);
            capcard::block_on(shop.registry().remove("on-call")).unwrap();
            "card=shop&tool=ship"
        });
    reply.says(401, &["nothing was changed"]);
    assert_eq!(ship(&shop), "ok");
}

#[test]
fn a_tool_is_suspended_and_lifted_and_its_budget_is_shown() {
    let shop = Shop::new();
    let person = shop.person("on-call", "operator");
    person.post("/operations/suspend", &[("card", "shop"), ("tool", " ")]).says(400, &["missing"]);
    assert_eq!(person.post("/operations/suspend", &SHIP).status, 303);
    assert_eq!(ship(&shop), "unavailable");
    person.get("/operations").says(200, &["suspended by on-call", "Lift"]);
    assert_eq!(person.post("/operations/lift", &SHIP).status, 303);
    assert_eq!(ship(&shop), "ok");
    person.get("/operations").says(200, &["parcels 1 of 4 (25%)", "acme"]).lacks(&["Lift"]);
}

#[test]
fn a_call_with_an_unknown_outcome_is_settled() {
    let shop = Shop::new();
    let person = shop.person("on-call", "operator");
    // As after a crash, nothing reports what became of the call.
    std::mem::forget(
        block_on(shop.session("acme").authorize(Call::new("ship", json!({})))).unwrap(),
    );
    let open = || block_on(Recovery::new(shop.store.clone()).list()).unwrap();
    let page = person.get("/operations");
    page.says(200, &[open()[0].idempotency_key(), "May still be running"]);
    let call = page.values(r#"name="call" value=""#).remove(0);
    let form = [("call", &*call), ("outcome", "nothing_happened"), ("stopped", "true")];
    person.post("/operations/settle", &form[..2]).says(409, &["may still be running"]);
    assert_eq!(open().len(), 1);
    assert_eq!(person.post("/operations/settle", &form).status, 303);
    assert_eq!(open().len(), 0);
    person.get("/operations").says(200, &["nothing to settle"]).lacks(&["1 of 4"]);
}
