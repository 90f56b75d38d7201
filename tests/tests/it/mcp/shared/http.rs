//! Who gets in over HTTP, and what reaches the gate.

use capcard_mcp::Server;
use serde_json::json;

use super::web::WebClient;
use super::{Shop, mount};
use crate::mcp::rig::{ERAS, HANDSHAKE, STATELESS, assert_error, text_of};

#[tokio::test]
async fn each_revision_acts_in_the_session_of_its_request_on_any_replica() {
    let shop = Shop::new();
    let (first, second) = (shop.app(shop.server()).await, shop.app(shop.server()).await);
    for era in ["2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE, STATELESS] {
        for tenant in ["acme", "bolt"] {
            let mut client = WebClient::connect(&first, tenant, era).await;
            let list = client.send("tools/list", json!({})).await.next().await;
            assert_eq!(list["result"]["tools"].as_array().unwrap().len(), 3, "{list}");
            assert_ne!(list["result"]["cacheScope"], "public");
            client.app = second.clone();
            for note in ["-1", "-2"] {
                let response = client.with("x-note", note).call("whoami", json!({})).await;
                assert_eq!(text_of(&response, false), format!("{tenant}{note}"));
            }
        }
    }
}

#[tokio::test]
async fn a_request_that_is_refused_runs_nothing() {
    let shop = Shop::new();
    let app = shop.app(shop.server()).await;
    for era in ERAS {
        let (client, pay) =
            WebClient::connect(&app, "acme", era).await.prepare_call("pay", json!({}));
        let mut repeated = client.clone();
        repeated.headers.append("host", "localhost".parse().unwrap());
        for (client, status, words) in [
            (client.without("authorization"), 401, "not signed in"),
            (client.with("authorization", "Bearer other"), 403, "not allowed"),
            (client.with("host", "shop.test"), 403, "allow_host"),
            (client.with("host", "shop.test@localhost"), 403, "allow_host"),
            (client.without("host"), 403, "allow_host"),
            (repeated, 400, "is repeated"),
            (client.with("origin", "http://localhost:8080"), 403, "allow_origin"),
            (client.with("content-type", "text/plain"), 415, "Content-Type"),
            (client.with("accept", "text/html"), 406, "must accept"),
            (client.with("mcp-session-id", "invented"), 404, "no such MCP session"),
            (client.with("mcp-protocol-version", "1999-01-01"), 400, "rotocol-"),
        ] {
            client.post(&pay).await.assert_refused(status, words).await;
        }
        let anonymous = client.without("authorization").post(&pay).await;
        assert_eq!(anonymous.headers["www-authenticate"], "Bearer");
        client.post("").await.assert_refused(400, "empty").await;
        client
            .post(r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/ca"#)
            .await
            .assert_refused(400, "cut off")
            .await;
        client.post("{").await.assert_refused(400, "cut off").await;
        client
            .post(format!("{pay}{}", " ".repeat(4 << 20)))
            .await
            .assert_refused(413, "too_large")
            .await;
        client
            .request("DELETE", String::new())
            .await
            .assert_refused(405, "cannot end its session")
            .await;
    }
    let (client, pay) =
        WebClient::connect(&app, "acme", HANDSHAKE).await.prepare_call("pay", json!({}));
    client.without("mcp-session-id").post(&pay).await.assert_refused(400, "initialize").await;
    assert_eq!(shop.writes(), [""; 0]);
}

#[tokio::test]
async fn the_host_names_its_sites() {
    let shop = Shop::new();
    let service = shop.service(&shop.server().share().await.unwrap());
    let service = service.allow_host("shop.test").allow_host("one.test:81");
    let app = mount(service.allow_origin("https://app.test"));
    let client = WebClient::connect(&app, "acme", STATELESS).await;
    for (header, value, status) in [
        ("host", "Shop.test:443", 200),
        ("host", "one.test:81", 200),
        ("host", "one.test:82", 403),
        ("host", "shop.test.other.test", 403),
        ("origin", "https://app.test", 200),
        ("origin", "https://app.test:8443", 403),
        ("origin", "null", 403),
    ] {
        let reply = client.with(header, value).start_call("whoami", json!({})).await;
        assert_eq!(reply.status, status, "{value}");
    }
}

#[tokio::test]
async fn a_stateless_requests_headers_must_agree_with_its_body() {
    let shop = Shop::new();
    let mut acme = WebClient::connect(&shop.app(shop.server()).await, "acme", STATELESS).await;
    let (client, pay) = acme.prepare_call("pay", json!({}));
    for header in ["mcp-name", "mcp-method", "mcp-protocol-version"] {
        client.without(header).post(&pay).await.assert_refused(400, header).await;
        client.with(header, "whoami").post(&pay).await.assert_refused(400, header).await;
    }
    let future = pay.to_string().replace(STATELESS, "2099-01-01");
    let mut reply = client.with("mcp-protocol-version", "2099-01-01").post(future).await;
    assert_eq!(
        (reply.status, &reply.next().await["error"]["data"]["requested"]),
        (400, &json!("2099-01-01"))
    );
    acme.send("resources/list", json!({})).await.assert_refused(404, "only tools").await;
    assert_eq!(shop.writes(), [""; 0]);
    let paid = client.with("mcp-name", "=?base64?cGF5?=").post(&pay).await.next().await;
    assert_eq!(text_of(&paid, false), "done");
}

#[tokio::test]
async fn nobody_acts_in_another_tenants_session() {
    let shop = Shop::new();
    let app = shop.app(shop.server()).await;
    let mut bolt =
        WebClient::connect(&app, "acme", HANDSHAKE).await.with("authorization", "Bearer bolt");
    bolt.start_call("pay", json!({})).await.assert_refused(404, "no such MCP session").await;
    bolt.listen().await.assert_refused(404, "no such MCP session").await;
    // This host lets a client name its chat, so only the principal keeps the tenants apart.
    bolt.with("x-chat", "acme")
        .start_call("pay", json!({}))
        .await
        .assert_refused(403, "not allowed")
        .await;
    assert_eq!(shop.writes(), [""; 0]);
}

#[tokio::test]
async fn a_host_that_mixes_up_its_sessions_is_told() {
    let (shop, other) = (Shop::new(), Shop::new());
    let app = mount(other.service(&shop.server().share().await.unwrap()));
    let mut client = WebClient::connect(&app, "acme", STATELESS).await;
    client.start_call("pay", json!({})).await.assert_refused(500, "nothing was run").await;
    assert_eq!((shop.writes(), other.writes()), (vec![], vec![]));
    let error = Server::new(shop.gate).session("one").share().await.unwrap_err();
    assert!(error.to_string().contains("no session of its own"));
}

#[tokio::test]
async fn the_gate_sees_a_call_as_it_was_written() {
    let shop = Shop::new();
    let app = shop.app(shop.server()).await;
    for era in ERAS {
        let mut acme = WebClient::connect(&app, "acme", era).await;
        for (arguments, runs) in [
            (r#"{"amount": 1, "amount": 900}"#, false),
            (r#"{"amount": 1e999}"#, false),
            ("{\r\n\"amount\": 9007199254740993\n}", true),
        ] {
            let (client, pay) = acme.prepare_call("pay", "ARGUMENTS".into());
            let response = client
                .post(pay.to_string().replace(r#""ARGUMENTS""#, arguments))
                .await
                .next()
                .await;
            assert!(
                text_of(&response, !runs).contains(if runs { "done" } else { "Refused (" }),
                "{response}"
            );
        }
    }
    assert_eq!(shop.writes(), [r#"acme pay {"amount":9007199254740993}"#; 2]);
}

#[tokio::test]
async fn a_batch_gets_one_list_of_answers() {
    let shop = Shop::new();
    let mut acme = WebClient::connect(&shop.app(shop.server()).await, "acme", "2025-03-26").await;
    let (_, pay) = acme.prepare_call("pay", json!({}));
    let (_, ping) = acme.prepare("ping", json!({}));
    let answers = acme.post(json!([pay, ping, 7])).await.next().await;
    assert_eq!(answers.as_array().unwrap().len(), 3, "{answers}");
    acme.post(json!(vec![pay; 65])).await.assert_refused(400, "too_large").await;
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn each_write_of_a_batch_runs_once_under_the_clients_key() {
    let shop = Shop::new();
    let acme = WebClient::connect(&shop.app(shop.server()).await, "acme", "2025-03-26").await;
    let mut acme = acme.with("idempotency-key", "batch-1");
    for expected in ["done", "has already run"] {
        let batch = [5, 6, 5].map(|amount| acme.prepare_call("pay", json!({"amount": amount})).1);
        let answers = acme.post(json!(batch)).await.next().await;
        for answer in answers.as_array().unwrap() {
            assert!(text_of(answer, false).contains(expected), "{answer}");
        }
        assert_eq!(shop.writes().len(), 3);
    }
}

#[tokio::test]
async fn connecting_again_sheds_neither_taint_nor_a_halt() {
    let shop = Shop::new();
    let app = shop.app(shop.server().start_clean(true)).await;
    let mut acme = WebClient::connect(&app, "acme", HANDSHAKE).await;
    assert_eq!(text_of(&acme.call("send", json!({"to": "a"})).await, false), "done");
    shop.session("acme").await.document("a receipt").await.unwrap();
    for era in ERAS {
        let mut again = WebClient::connect(&app, "acme", era).await;
        assert_error(&again.call("send", json!({"to": "b"})).await, "Try it again later");
    }
    assert_error(&acme.call("wipe", json!({})).await, "(denied)");
    for era in ERAS {
        let mut again = WebClient::connect(&app, "acme", era).await;
        assert_error(&again.call("pay", json!({})).await, "(halted)");
    }
    assert_eq!(shop.writes().len(), 1);
}
