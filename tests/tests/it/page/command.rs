//! `capcard approvals serve`, on SQLite.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use capcard::{Approvals, ApproverRegistry, TicketState, block_on};
use capcard_tests::{capcard, fences};

use super::client::Client;

pub(super) struct Server {
    child: Child,
    pub(super) address: SocketAddr,
}

impl Server {
    pub(super) fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://").unwrap().parse().unwrap();
        Self { child, address }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) fn serve(store: &Path) -> Command {
    let mut command = capcard();
    command.args(["approvals", "serve", "--listen", "0", "--store"]).arg(store);
    command.env_remove("CAPCARD_SSO_SECRET").env_remove("CAPCARD_WEBHOOK_SECRET");
    command
}

pub(super) fn register(store: &Path, name: &str, roles: &[&str]) -> String {
    let registry = ApproverRegistry::new(capcard_store::open(store).unwrap());
    block_on(registry.add(name, roles.iter().copied())).unwrap()
}

#[test]
fn it_serves_a_store_on_loopback_with_no_card() {
    let folder = tempfile::tempdir().unwrap();
    let [store, audit, facts] = ["s.db", "audit.jsonl", "f.json"].map(|it| folder.path().join(it));
    let token = register(&store, "manager", &[]);
    let server = Server::start(serve(&store).arg("--audit").arg(&audit));
    assert!(server.address.ip().is_loopback());

    std::fs::write(&facts, r#"{"tenant": "acme"}"#).unwrap();
    let call = r#"{"tool": "send_mail", "arguments": {"to": "a", "body": "b"}, "source": "user"}"#;
    let mut decide = capcard();
    decide
        .args(["decide", "tests/page/card.yaml", call, "--session", "chat", "--facts"])
        .arg(facts);
    assert_eq!(decide.arg("--store").arg(&store).output().unwrap().status.code(), Some(3));

    let person = Client::new(server.address).signed_in("/sign-in", &token);
    let id = person.get("/").values("href=\"/tickets/").remove(0);
    assert_eq!(person.answer(&id, "approve", "Fine by me").status, 303);
    let approvals = Approvals::new(capcard_store::open(&store).unwrap());
    assert_eq!(block_on(approvals.get(&id)).unwrap().state(), TicketState::Approved);
    assert!(std::fs::read_to_string(audit).unwrap().contains("Fine by me"));
}

#[test]
fn the_manuals_commands_serve_single_sign_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("shop.db");
    register(&store, "lead@shop.example", &["finance"]);
    let blocks = fences("docs/page.md");
    let mut lines = blocks.iter().flat_map(|(_, text)| text.lines());
    let line = lines.find(|line| line.contains("--sso-header")).unwrap();
    let (mut command, secret) = (capcard(), "s".repeat(32));
    command.current_dir(&folder).args(line.split(' ').skip(1)).args(["--listen", "127.0.0.1:0"]);
    let server = Server::start(command.env("CAPCARD_SSO_SECRET", &secret));
    let client = Client::new(server.address).with("Host", "approvals.shop.example");
    let client = client.with("X-Forwarded-Email", "lead@shop.example");
    client.get("/").says(401, &["single sign-on"]);
    client.with("Capcard-Proxy-Secret", &secret).get("/").says(200, &["lead@shop.example"]);
}

#[test]
fn options_that_cannot_work_stop_it_and_name_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("shop.db");
    register(&store, "manager", &[]);
    let fails = |command: &mut Command, cause: &str| {
        let output = command.output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(cause), "{cause}: {error}");
        assert!(output.stdout.is_empty());
    };
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = receiver.local_addr().unwrap().to_string();
    for (options, cause) in [
        (["--sso-header", "X-Email"], "CAPCARD_SSO_SECRET"),
        (["--webhook", &format!("http://{taken}")], "CAPCARD_WEBHOOK_SECRET"),
        (["--public-url", "http://desk.example"], "must be https"),
        (["--public-url", "https://desk.example/:x"], "path"),
        (["--allow-host", "https://desk.example"], "no scheme"),
    ] {
        fails(serve(&store).args(options), cause);
    }
    fails(serve(&store).args(["--sso-header", "X"]).env("CAPCARD_SSO_SECRET", "short"), "32");
    fails(&mut serve(&folder.path().join("mistyped.db")), "mistyped.db");
    let options = ["approvals", "serve", "--listen", &taken, "--store"];
    fails(capcard().args(options).arg(&store), "cannot listen");
}
