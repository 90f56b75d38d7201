//! Clients that go, cards that change, limits and shutdown, over HTTP.

use serde_json::json;

use super::web::WebClient;
use super::{Shop, deny_paying, mount, until};
use crate::mcp::rig::{ERAS, HANDSHAKE, PATIENCE, STATELESS, assert_error, text_of};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[tokio::test]
async fn a_write_outlives_its_client_and_runs_once_if_it_is_sent_again() {
    for era in ERAS {
        let shop = Shop::new();
        let mut acme = WebClient::connect(&shop.app(shop.server()).await, "acme", era).await;
        if era == STATELESS {
            acme = acme.with("idempotency-key", "payment-1");
        }
        let (mut client, pay) = acme.prepare_call("pay", json!({"amount": 5}));
        let held = shop.may_end.acquire().await.unwrap();
        tokio::select! {
            _ = client.post(&pay) => panic!("the write was held"),
            () = until("the write starts", || shop.writes().len() == 1) => {}
        }
        assert_eq!(text_of(&acme.call("whoami", json!({})).await, false), "acme");
        assert_eq!(shop.gate.in_flight(), 1);
        drop(held);
        shop.assert_no_call_is_unknown().await;

        client.app = shop.app(shop.server()).await;
        assert!(text_of(&client.post(&pay).await.next().await, false).contains("has already run"));
        assert_eq!(shop.writes().len(), 1);

        // Another tenant's key and id are its own.
        let mut bolt =
            WebClient::connect(&client.app, "bolt", era).await.with("idempotency-key", "payment-1");
        assert_eq!(text_of(&bolt.call("pay", json!({"amount": 5})).await, false), "done");
    }
}

#[tokio::test]
async fn a_client_is_told_of_a_reload_and_of_its_own_halt() {
    for era in ERAS {
        let shop = Shop::new();
        let app = shop.app(shop.server()).await;
        let mut acme = WebClient::connect(&app, "acme", era).await;
        let mut bolt = WebClient::connect(&app, "bolt", era).await;
        let (mut to_acme, mut to_bolt) = (acme.listen().await, bolt.listen().await);
        deny_paying(&shop);
        assert_eq!(to_acme.next().await["method"], LIST_CHANGED);
        assert_eq!(to_bolt.next().await["method"], LIST_CHANGED);

        assert_error(&acme.call("pay", json!({})).await, "(denied)");
        assert_eq!(to_acme.next().await["method"], LIST_CHANGED);
        shop.gate.shutdown(PATIENCE).await.unwrap();
        while let Some(message) = to_bolt.try_next().await {
            assert_ne!(message["method"], LIST_CHANGED);
        }
    }
}

#[tokio::test]
async fn shutdown_lets_a_write_end_and_ends_questions_and_streams() {
    let shop = Shop::new();
    let mut acme =
        WebClient::connect(&shop.app(shop.server().elicit(true)).await, "acme", HANDSHAKE).await;
    let mut changes = acme.listen().await;
    let mut asking = acme.start_call("send", json!({"to": "a"})).await;
    assert_eq!(asking.next().await["method"], "elicitation/create");
    let held = shop.may_end.acquire().await.unwrap();
    let (client, pay) = acme.prepare_call("pay", json!({}));
    let paying = tokio::spawn(async move { client.post(pay).await.next().await });
    until("the write starts", || shop.writes().len() == 1).await;

    let shutdown = shop.gate.shutdown(PATIENCE);
    acme.start_call("pay", json!({})).await.assert_refused(503, "nothing was run").await;
    assert_eq!(changes.try_next().await, None);
    let mut last = None;
    while let Some(message) = asking.try_next().await {
        last = message.get("result").map(|_| message.clone()).or(last);
    }
    assert_error(&last.unwrap(), "Not run");
    drop(held);
    shutdown.await.unwrap();
    assert_eq!(text_of(&paying.await.unwrap(), false), "done");
    assert_eq!(shop.writes().len(), 1);
    shop.assert_no_call_is_unknown().await;
}

#[tokio::test]
async fn one_session_cannot_take_every_request() {
    let shop = Shop::new();
    let service = shop.service(&shop.server().elicit(true).share().await.unwrap());
    let app = mount(service.max_requests(3).max_requests_per_session(2));
    let mut acme = WebClient::connect(&app, "acme", HANDSHAKE).await;
    let mut bolt = WebClient::connect(&app, "bolt", STATELESS).await;
    let mut asking = acme.start_call("send", json!({"to": "a"})).await;
    let question = asking.next().await;
    let _listening = acme.listen().await;
    acme.start_call("pay", json!({})).await.assert_refused(429, "too many").await;
    let listening = bolt.listen().await;
    bolt.start_call("pay", json!({})).await.assert_refused(503, "nothing was run").await;
    assert_eq!(shop.writes(), [""; 0]);

    let no = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}});
    assert_eq!(acme.post(no).await.status, 202);
    assert_error(&asking.next().await, "(approval_rejected)");
    drop((asking, listening));
    let freed = async {
        while acme.start_call("whoami", json!({})).await.status != 200 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(PATIENCE, freed).await.unwrap();
}
