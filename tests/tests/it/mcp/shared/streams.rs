//! Many clients on pairs of streams.

use capcard_mcp::{Error, SharedServer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};
use tokio::task::JoinHandle;

use super::{Shop, deny_paying, until};
use crate::mcp::rig::{HANDSHAKE, PATIENCE, assert_error, text_of};

struct StreamClient {
    stream: BufReader<DuplexStream>,
    serving: JoinHandle<Result<(), Error>>,
}

impl StreamClient {
    async fn connect(shop: &Shop, server: &SharedServer, tenant: &str) -> Self {
        let (ours, theirs) = duplex(4096);
        let (input, output) = split(theirs);
        let serving = tokio::spawn(server.serve(shop.session(tenant).await, input, output));
        let mut client = Self { stream: BufReader::new(ours), serving };
        let info = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": HANDSHAKE, "capabilities": {"elicitation": {}}, "clientInfo": info});
        client.write(json!({"id": 0, "method": "initialize", "params": hello})).await;
        assert_eq!(client.next().await["result"]["serverInfo"]["name"], "shop");
        client
    }

    async fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.stream.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        let mut line = String::new();
        tokio::time::timeout(PATIENCE, self.stream.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    async fn start_call(&mut self, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments});
        self.write(json!({"id": 1, "method": "tools/call", "params": params})).await;
    }
}

#[tokio::test]
async fn each_connection_has_its_own_session() {
    let shop = Shop::new();
    let server = shop.server().elicit(true).share().await.unwrap();
    let mut acme = StreamClient::connect(&shop, &server, "acme").await;
    let mut bolt = StreamClient::connect(&shop, &server, "bolt").await;
    acme.start_call("send", json!({"to": "a"})).await;
    let question = acme.next().await;
    bolt.start_call("whoami", json!({})).await;
    assert_eq!(text_of(&bolt.next().await, false), "bolt");
    let yes = json!({"action": "accept", "content": {"approve": true}});
    acme.write(json!({"id": question["id"], "result": yes})).await;
    assert_eq!(text_of(&acme.next().await, false), "done");

    deny_paying(&shop);
    for client in [&mut acme, &mut bolt] {
        assert_eq!(client.next().await["method"], "notifications/tools/list_changed");
    }
    bolt.start_call("send", json!({"from": "a"})).await;
    assert_error(&bolt.next().await, "(bad_arguments)");
    assert_eq!(shop.writes(), [r#"acme send {"to":"a"}"#]);
    drop(acme.stream);
    acme.serving.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_write_outlives_its_connection() {
    let shop = Shop::new();
    let server = shop.server().share().await.unwrap();
    let mut acme = StreamClient::connect(&shop, &server, "acme").await;
    let held = shop.may_end.acquire().await.unwrap();
    acme.start_call("pay", json!({})).await;
    until("the write starts", || shop.writes().len() == 1).await;
    acme.serving.abort();
    drop(acme.stream);
    assert!(acme.serving.await.unwrap_err().is_cancelled());
    tokio::task::yield_now().await;
    assert_eq!(shop.gate.in_flight(), 1);
    drop(held);
    shop.assert_no_call_is_unknown().await;
}
