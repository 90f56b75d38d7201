//! `refund-desk mcp`, with a client that cannot be asked anything.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::refunds::Office;

struct Client(Child);

impl Client {
    fn start(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self(command.spawn().unwrap())
    }

    fn request(&mut self, method: &str, mut params: Value) -> Value {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        let line = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn refund(&mut self, order: &str) -> String {
        let call = json!({"name": "issue_refund", "arguments": {"order_id": order, "amount": 30}});
        self.request("tools/call", call)["content"][0]["text"].as_str().unwrap().to_owned()
    }

    fn hang_up(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

#[test]
fn it_serves_the_granted_tools_for_the_signed_in_customer() {
    let office = Office::new();
    let mut client = Client::start(office.command("mcp --start-clean --customer c-2"));
    let tools = client.request("tools/list", json!({}))["tools"].to_string();
    assert!(tools.contains("issue_refund") && !tools.contains("delete_customer"), "{tools}");
    assert!(client.refund("o-1").contains("not_your_order"));
    assert_eq!(client.refund("o-2"), "Refunded $30.00 on o-2 (payment 1).");
    client.hang_up();
    assert_eq!(office.cents_paid(), [3_000]);
}

#[test]
fn it_starts_tainted_so_a_refund_waits_for_a_manager() {
    let office = Office::new();
    let mut client = Client::start(office.command("mcp --session s"));
    assert!(client.refund("o-1").contains("untrusted_source"));
    client.hang_up();
    assert!(office.cents_paid().is_empty());

    let store = capcard_store::open(office.0.path().join("store.db")).unwrap();
    let tickets = capcard::block_on(capcard::Approvals::new(store).list()).unwrap();
    assert!(
        office.command(&format!("approve {}", tickets[0].id())).output().unwrap().status.success()
    );
    let mut client = Client::start(office.command("mcp --session s"));
    assert!(client.refund("o-1").starts_with("Refunded $30.00"));
    client.hang_up();
    assert_eq!(office.cents_paid(), [3_000]);
}
