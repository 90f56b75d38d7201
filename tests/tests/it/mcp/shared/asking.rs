//! Approvals over HTTP.

use capcard::Answer;
use serde_json::{Value, json};

use super::Shop;
use super::web::WebClient;
use crate::mcp::rig::{ERAS, HANDSHAKE, STATELESS, assert_error, text_of};

fn form(approve: bool) -> Value {
    json!({"action": "accept", "content": {"approve": approve}})
}

fn answer(question: &Value, approve: bool) -> Value {
    assert_eq!(question["method"], "elicitation/create", "{question}");
    json!({"jsonrpc": "2.0", "id": question["id"], "result": form(approve)})
}

fn answering(state: &Value, to: &str) -> Value {
    let answers = json!({"approval": form(true)});
    json!({"name": "send", "arguments": {"to": to}, "requestState": state, "inputResponses": answers})
}

#[tokio::test]
async fn by_default_a_call_waits_as_a_ticket_and_its_client_cannot_approve_it() {
    for era in ERAS {
        let shop = Shop::new();
        let mut acme = WebClient::connect(&shop.app(shop.server()).await, "acme", era).await;
        assert_error(&acme.call("send", json!({"to": "a"})).await, "Try it again later");

        // A replica that does elicit gives a real state.
        let eliciting = shop.app(shop.server().elicit(true)).await;
        let asked = WebClient::connect(&eliciting, "acme", STATELESS)
            .await
            .call("send", json!({"to": "a"}))
            .await;
        let answer = answering(&asked["result"]["requestState"], "a");
        assert_error(&acme.send("tools/call", answer).await.next().await, "Try it again later");
        assert_eq!(shop.writes(), [""; 0]);

        let approvals = shop.gate.approvals();
        let [ticket] = &approvals.list().await.unwrap()[..] else { panic!("not one ticket") };
        approvals.answer(ticket.id(), Answer::approve("operator")).await.unwrap();
        assert_eq!(text_of(&acme.call("send", json!({"to": "a"})).await, false), "done");
        assert_error(&acme.call("send", json!({"to": "a"})).await, "Try it again later");
        assert_eq!(shop.writes().len(), 1);
    }
}

#[tokio::test]
async fn an_answer_reaches_only_the_question_of_its_own_connection() {
    let shop = Shop::new();
    let app = shop.app(shop.server().elicit(true)).await;
    let mut acme = WebClient::connect(&app, "acme", HANDSHAKE).await;
    let mut first = acme.start_call("send", json!({"to": "a"})).await;
    let mut second = acme.start_call("send", json!({"to": "b"})).await;
    let (about_a, about_b) = (first.next().await, second.next().await);

    for tenant in ["acme", "bolt"] {
        let other = WebClient::connect(&app, tenant, HANDSHAKE).await;
        assert_eq!(other.post(answer(&about_a, true)).await.status, 202);
    }
    assert_eq!(acme.post(answer(&about_b, true)).await.status, 202);
    assert_eq!(text_of(&second.next().await, false), "done");
    assert_eq!(second.try_next().await, None);
    acme.post(answer(&about_a, false)).await;
    assert_error(&first.next().await, "(approval_rejected)");
    assert_eq!(shop.writes(), [r#"acme send {"to":"b"}"#]);
}

#[tokio::test]
async fn a_cancelled_question_runs_nothing() {
    let shop = Shop::new();
    let mut acme =
        WebClient::connect(&shop.app(shop.server().elicit(true)).await, "acme", HANDSHAKE).await;
    let (_, send) = acme.prepare_call("send", json!({"to": "a"}));
    let mut stream = acme.post(&send).await;
    let question = stream.next().await;
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": send["id"]}});
    assert_eq!(acme.post(cancel).await.status, 202);
    while let Some(message) = stream.try_next().await {
        assert_eq!(message["params"]["requestId"], question["id"], "{message}");
    }
    acme.post(answer(&question, true)).await;
    assert_eq!(text_of(&acme.call("whoami", json!({})).await, false), "acme");
    assert_eq!(shop.writes(), [""; 0]);
}

#[tokio::test]
async fn a_stateless_answer_counts_once_on_any_replica_for_its_own_call_and_session() {
    let shop = Shop::new();
    let (first, second) =
        (shop.app(shop.server().elicit(true)).await, shop.app(shop.server().elicit(true)).await);
    let mut acme = WebClient::connect(&first, "acme", STATELESS).await;
    let mut bolt = WebClient::connect(&first, "bolt", STATELESS).await;
    let state = acme.call("send", json!({"to": "a"})).await["result"]["requestState"].take();
    let asks_again = async |client: &mut WebClient, to| {
        let response = client.send("tools/call", answering(&state, to)).await.next().await;
        assert_eq!(response["result"]["resultType"], "input_required", "{response}");
    };
    asks_again(&mut bolt, "a").await;
    asks_again(&mut acme, "b").await;
    assert_eq!(shop.writes(), [""; 0]);

    acme.app = second;
    let response = acme.send("tools/call", answering(&state, "a")).await.next().await;
    assert_eq!(text_of(&response, false), "done");
    asks_again(&mut acme, "a").await;
    assert_eq!(shop.writes(), [r#"acme send {"to":"a"}"#]);
}
