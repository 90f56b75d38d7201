//! A shared server in front of another MCP server.

use std::process::Command;
use std::sync::mpsc;

use capcard_mcp::Upstream;
use serde_json::json;
use tokio::sync::oneshot;

use super::Shop;
use super::web::WebClient;
use crate::mcp::rig::{HANDSHAKE, assert_error, offered, relay, text_of, text_result};

#[tokio::test]
async fn a_forwarded_write_is_not_cancelled_when_its_client_goes() {
    let (shop, folder) = (Shop::new(), tempfile::tempdir().unwrap());
    let (send_command, command) = mpsc::channel();
    let (send_started, started) = oneshot::channel();
    let upstream = tokio::task::spawn_blocking(move || {
        let mut command = Command::new("env");
        let mut server = relay(&mut command, folder.path(), "");
        send_command.send(command).unwrap();
        let list = server.greet(HANDSHAKE);
        server.reply(&list, json!({"tools": offered(&["whoami", "pay"])}));
        let pay = server.expect("tools/call");
        send_started.send(()).unwrap();
        // A cancellation would come before this.
        let read = server.expect("tools/call");
        server.reply(&pay, text_result("paid"));
        server.reply(&read, text_result("upstream"));
        folder
    });
    let server = shop.server().forward_to(Upstream::command(command.recv().unwrap()));
    let server = server.share().await.unwrap();
    let app = super::mount(shop.service(&server));
    let mut acme = WebClient::connect(&app, "acme", HANDSHAKE).await;
    assert_error(&acme.call("send", json!({"to": "a"})).await, "(unknown_tool)");

    tokio::select! {
        _ = acme.call("pay", json!({})) => panic!("the write was not answered"),
        _ = started => {}
    }
    let mut bolt = WebClient::connect(&app, "bolt", HANDSHAKE).await;
    assert_eq!(text_of(&bolt.call("whoami", json!({})).await, false), "upstream");
    let _folder = upstream.await.unwrap();
    shop.assert_no_call_is_unknown().await;
    server.close().await;
    bolt.start_call("whoami", json!({})).await.assert_refused(503, "nothing was run").await;
}
