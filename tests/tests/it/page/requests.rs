//! The inbox, a request, answering it, and its history.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use capcard::{TicketState, block_on};
use serde_json::json;

use super::fixture::Shop;

const APPROVE: &str = "value=\"approve\"";

#[test]
fn the_inbox_puts_first_what_i_can_answer_and_filters() {
    let shop = Shop::new();
    shop.refund("c-17");
    shop.ask("globex", "send_mail", json!({"to": "help@globex.example", "body": "hello"}));
    let manager = shop.person("manager", "manager");
    let inbox = manager.get("/");
    inbox.says(200, &["Customer c-17 Dollars 2400", "tenant acme", "0 of 2 from finance"]);
    inbox.says(200, &["asked just now", "expires in 23 h"]);
    let text = inbox.text();
    let places = ["Waiting for you", "hello", "Waiting for others", "c-17"].map(|it| text.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");

    for query in ["tool=refund", "principal=tenant%3Dacme", "card=shop&tool=&principal=acme"] {
        manager.get(&format!("/?{query}")).says(200, &["c-17"]).lacks(&["hello"]);
    }
    manager.get("/?card=%22%3E%3Cb%3E").says(200, &["Nothing"]).lacks(&["c-17", "\"><b>"]);
}

#[test]
fn paging_reaches_each_request_once() {
    let shop = Shop::new();
    let ids = (0..30).flat_map(|n| [shop.mail(&n.to_string()), shop.refund(&n.to_string())]);
    let mut unseen: HashSet<_> = ids.collect();
    shop.ask("globex", "send_mail", json!({"to": "a", "body": "b"}));
    let manager = shop.person("manager", "manager");
    let (mut next, mut pages) = (Some("/?principal=acme".to_owned()), 0);
    while let Some(path) = next {
        let page = manager.get(&path);
        assert!(page.values("href=\"/tickets/").iter().all(|id| unseen.remove(id)));
        (next, pages) = (page.values("rel=\"next\" href=\"").pop(), pages + 1);
    }
    assert_eq!((unseen.len(), pages), (0, 3));
    manager.get("/?after=nonsense").says(400, &["Not understood"]);
}

#[test]
fn two_people_approve_and_the_history_says_that_it_ran() {
    let shop = Shop::new();
    let id =
        shop.ask("acme", "refund", json!({"customer": "c-17", "dollars": 2400, "note": "torn"}));
    let path = format!("/tickets/{id}");
    let [first, second, late] = ["first", "second", "late"].map(|it| shop.person(it, "finance"));
    let shown =
        ["need two people from finance", "args.dollars 2400", "note torn", "Approve Reject"];
    first.get(&path).says(200, &shown).lacks(&["Warning"]);

    assert_eq!(first.answer(&id, "approve", "Photo\r\nchecked").header("location"), path);
    assert_eq!(shop.ticket(&id).votes()[0].comment(), Some("Photo\nchecked"));
    first.get(&path).says(200, &["waiting for someone else", "1 of 2"]).lacks(&[APPROVE]);
    first.answer(&id, "approve", "").says(403, &["not counted", "already approved"]);
    second.get(&path).says(200, &["first approved just now Photo checked"]);
    assert_eq!(second.answer(&id, "approve", "").status, 303);
    late.answer(&id, "approve", "").says(409, &["not counted", "second approved"]);

    assert_eq!(block_on(shop.session("acme").redeem(&id)).label(), "ran");
    for path in [&*path, "/history"] {
        let page = late.get(path);
        page.says(200, &["the call ran", "first approved", "second approved"]);
        page.lacks(&["torn", "c-17", "late</bdi></b>", APPROVE]);
    }
    late.answer(&id, "reject", "No").says(409, &["not counted", "the call ran"]);
}

#[test]
fn it_says_why_i_may_not_answer() {
    let shop = Shop::new();
    let id = shop.refund("c-17");
    for (name, role, why) in [("manager", "manager", "roles"), ("Clerk", "finance", "involved")] {
        let person = shop.person(name, role);
        person.get(&format!("/tickets/{id}")).says(200, &["cannot approve", why]).lacks(&[APPROVE]);
        let form = [("answer", "approve"), ("by", "other"), ("roles", "finance")];
        person.post(&format!("/tickets/{id}"), &form).says(403, &["not counted", why]);
    }
    shop.assert_unanswered(&id);
}

#[test]
fn a_rejection_needs_a_comment_and_erases_the_arguments() {
    let shop = Shop::new();
    let id = shop.refund("c-17");
    let [first, second] = ["first", "second"].map(|name| shop.person(name, "finance"));
    first.answer(&id, "reject", " ").says(400, &["Write a comment"]);
    shop.assert_unanswered(&id);
    assert_eq!(first.answer(&id, "reject", "No receipt").status, 303);
    assert_eq!(shop.ticket(&id).state(), TicketState::Rejected);
    let late = second.answer(&id, "approve", "");
    late.says(409, &["not counted", "first rejected just now No receipt"]).lacks(&["c-17"]);
}

#[test]
fn an_expired_request_says_so() {
    let shop = Shop::new();
    let id = shop.mail("private");
    shop.store.hours_ahead.store(25, SeqCst);
    let person = shop.person("manager", "manager");
    person.get("/").says(200, &["Nothing is waiting"]);
    person.get(&format!("/tickets/{id}")).says(200, &["expired"]).lacks(&["private", APPROVE]);
    person.answer(&id, "approve", "").says(410, &["not counted", "expired"]);
}

#[test]
fn a_request_after_a_document_carries_a_warning() {
    let shop = Shop::new();
    block_on(shop.session("acme").document("receipt.pdf")).unwrap();
    let id = shop.ask("acme", "refund", json!({"customer": "c-17", "dollars": 80}));
    let person = shop.person("manager", "manager");
    person.get("/").says(200, &["May come from a document"]);
    person.get(&format!("/tickets/{id}")).says(200, &["Warning: a document", "receipt.pdf"]);
}

#[test]
fn a_models_text_stays_text_and_is_shown_in_full() {
    let shop = Shop::new();
    let markup = "<img src=x onerror=alert(1)></textarea>\u{202e}\u{200b}\u{e0041}";
    let long = format!("{markup}{}END", "word ".repeat(20_000));
    let id = shop.ask(markup, "refund", json!({"customer": long, "dollars": 2400}));
    let person = shop.person("first", "finance");
    assert_eq!(person.answer(&id, "approve", markup).status, 303);
    let pages = ["/", &format!("/tickets/{id}"), "/history"].map(|path| person.get(path));
    for page in &pages {
        page.says(200, &[r"\u202e\u200b\udb40\udc41", "&#60;img src=x"]);
        page.lacks(&["<img src=x", "\u{202e}", "\u{200b}", "\u{e0041}"]);
    }
    assert!(pages[0].body.len() < 10_000);
    assert!(pages[1].body.contains(&format!("{}END", "word ".repeat(20_000))));
    let arguments = pages[1].text().split_once("Arguments").unwrap().1.to_owned();
    assert!(arguments.starts_with(" dollars 2400"));
}

#[test]
fn a_store_that_is_down_gives_a_clear_page_and_reports_no_answer() {
    let shop = Shop::new();
    let (id, token) = (shop.mail("hello"), shop.register("manager", "operator"));
    let person = shop.client.signed_in("/sign-in", &token);
    shop.store.fails_writes.store(true, SeqCst);
    for reply in [
        shop.client.post("/sign-in", &[("token", &token)]),
        person.post("/sign-out", &[]),
        person.post("/operations/suspend", &[("card", "shop"), ("tool", "ship")]),
    ] {
        assert_eq!(reply.says(503, &["store is unavailable"]).header("set-cookie"), "");
    }
    let reply = person.answer(&id, "approve", "Looks right");
    reply.says(503, &["store is unavailable", "Looks right"]).lacks(&["approved"]);
    shop.store.fails_reads.store(true, SeqCst);
    for path in ["/", &format!("/tickets/{id}"), "/history", "/operations"] {
        person.get(path).says(503, &["store is unavailable"]).lacks(&["db.internal"]);
    }

    shop.store.fails_reads.store(false, SeqCst);
    shop.store.fails_writes.store(false, SeqCst);
    shop.assert_unanswered(&id);
    assert_eq!(person.answer(&id, "approve", "").status, 303);
}
