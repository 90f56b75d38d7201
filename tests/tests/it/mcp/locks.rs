//! Two writes on one lock never overlap at the server, however the first one is interrupted.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use capcard::audit::RecordKind;
use capcard::{Recovery, Settlement, block_on};
use capcard_store::AuditLog;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::http::{read_request, respond, write_response};
use super::rig::*;

const TIME_LIMIT: Duration = Duration::from_secs(4);
const UNKNOWN: &str = "whether it took effect is not known";

fn locked_card() -> Value {
    let mut card = card();
    card["tools"][4]["lock"] = "args.path".into();
    card
}

fn save(client: &mut Client, path: &str) -> u64 {
    client.start_call("save", json!({"path": path}))
}

fn cancel(client: &mut Client, id: u64) {
    client.end.notify("notifications/cancelled", json!({"requestId": id}));
}

/// How each call of `save` ended, in order.
fn outcomes(store: &Path) -> Vec<String> {
    let records = AuditLog::open(store).unwrap().records().unwrap();
    let records = records.map(|logged| logged.unwrap().record().clone());
    let saves =
        records.filter(|it| it.kind == RecordKind::Outcome && it.tool.as_deref() == Some("save"));
    saves.map(|record| record.outcome.unwrap()).collect()
}

/// Settles the one unknown call, as an operator who has seen that the server stopped.
fn settle_by_force(store: &Path) {
    eventually("an unknown outcome", || outcomes(store).last().is_some_and(|it| it == "unknown"));
    let recovery = Recovery::new(capcard_store::open(store).unwrap());
    let [call] = &block_on(recovery.list()).unwrap()[..] else { panic!("not one unknown call") };
    assert!(call.may_be_running());
    block_on(recovery.assume_stopped().settle(call.id(), Settlement::Failed, "operator")).unwrap();
}

fn stdio(server_era: &'static str, timeout: &str) -> Rig {
    let options = &["--store", "store.db", "--timeout", timeout];
    Setup { card: locked_card(), server_era, options, ..Setup::default() }.start()
}

/// Starts a write and cancels it. Returns the call as the server has it.
fn start_and_cancel(rig: &mut Rig) -> Value {
    let first = save(&mut rig.client, "a");
    let call = rig.server.expect("tools/call");
    cancel(&mut rig.client, first);
    assert_eq!(rig.server.expect("notifications/cancelled")["params"]["requestId"], call["id"]);
    call
}

/// Starts a second write on the lock, and sees that calls which start later pass it.
fn start_waiting(rig: &mut Rig) -> u64 {
    let second = save(&mut rig.client, "a");
    rig.assert_nothing_passed();
    let (other, _) = rig.run("save", json!({"path": "other"}), text_result("saved"));
    assert_eq!(other["arguments"]["path"], json!(rig.path("other")));
    rig.assert_nothing_passed();
    second
}

#[test]
fn a_cancelled_write_keeps_its_lock_until_its_answer_which_is_recorded() {
    let failure = json!({"isError": true, "content": []});
    for (era, answer, outcome) in
        [(HANDSHAKE, text_result("saved"), "ran"), (STATELESS, failure, "failed")]
    {
        let mut rig = stdio(era, "1h");
        let call = start_and_cancel(&mut rig);
        let second = start_waiting(&mut rig);
        rig.server.reply(&call, answer);
        assert_eq!(text_of(&rig.finish(second, text_result("second")).1, false), "second");
        assert_eq!(outcomes(&rig.path("store.db")), ["ran", outcome, "ran"]);
    }
}

#[test]
fn a_cancelled_write_that_is_never_answered_is_unknown_at_its_time_limit() {
    let mut rig = stdio(HANDSHAKE, "4s");
    let began = Instant::now();
    let call = start_and_cancel(&mut rig);
    save(&mut rig.client, "a");
    assert_eq!(rig.server.expect("notifications/cancelled")["params"]["requestId"], call["id"]);
    rig.server.expect("tools/call");
    assert!(began.elapsed() >= TIME_LIMIT);
    eventually("unknown", || outcomes(&rig.path("store.db")).contains(&"unknown".into()));
}

#[test]
fn a_write_that_times_out_is_cancelled_before_the_next_is_sent() {
    let options = &["--timeout", "4s"];
    let mut rig = Setup { card: locked_card(), options, ..Setup::default() }.start();
    let began = Instant::now();
    let first = save(&mut rig.client, "a");
    let call = rig.server.expect("tools/call");
    save(&mut rig.client, "a");
    assert_eq!(rig.server.expect("notifications/cancelled")["params"]["requestId"], call["id"]);
    rig.server.expect("tools/call");
    assert!(began.elapsed() >= TIME_LIMIT);
    assert_error(&rig.client.response(first), UNKNOWN);
}

#[test]
fn a_write_that_is_cancelled_while_it_waits_is_never_sent() {
    let mut rig = stdio(HANDSHAKE, "1h");
    let call = start_and_cancel(&mut rig);
    let second = start_waiting(&mut rig);
    cancel(&mut rig.client, second);
    rig.assert_nothing_passed();
    rig.server.reply(&call, text_result("saved"));
    let (_, third) = rig.run("save", json!({"path": "a"}), text_result("third"));
    assert_eq!(text_of(&third, false), "third");
}

#[test]
fn an_answer_that_cannot_be_read_frees_the_lock() {
    let mut rig = stdio(HANDSHAKE, "1h");
    assert_error(&rig.run("save", json!({"path": "a"}), json!({"content": 7})).1, UNKNOWN);
    rig.run("save", json!({"path": "a"}), text_result("saved"));
    assert_eq!(outcomes(&rig.path("store.db")), ["unknown", "ran"]);
}

#[test]
fn an_error_that_acknowledges_the_cancellation_does_not_free_the_lock() {
    let mut rig = stdio(HANDSHAKE, "1h");
    let call = start_and_cancel(&mut rig);
    let second = start_waiting(&mut rig);
    rig.server.fail(&call, json!({"code": 0, "message": "Request cancelled"}));
    rig.client.await_log("the outcome of `save` is unknown");
    (0..3).for_each(|_| rig.assert_nothing_passed());
    settle_by_force(&rig.path("store.db"));
    rig.finish(second, text_result("saved"));
}

#[test]
fn a_deferred_result_does_not_free_the_lock() {
    let mut rig = stdio(STATELESS, "1h");
    assert_error(&rig.run("save", json!({"path": "a"}), json!({"resultType": "task"})).1, UNKNOWN);
    let second = save(&mut rig.client, "a");
    (0..3).for_each(|_| rig.assert_nothing_passed());
    settle_by_force(&rig.path("store.db"));
    rig.finish(second, text_result("saved"));
}

/// A Streamable HTTP server that leaves writes and cancellations to the test, and a store.
struct Remote {
    url: String,
    messages: Receiver<(Value, TcpStream)>,
    folder: TempDir,
}

impl Remote {
    fn start(era: &'static str) -> Self {
        let (listener, (sender, messages)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some((_, message)) = read_request(&stream) else {
                    write_response(&mut stream, "404 Not Found", "");
                    continue;
                };
                let is_write = message["params"]["name"] == "save";
                if !is_write {
                    let (head, body) = respond(era, &message).unwrap();
                    write_response(&mut stream, head, &body);
                }
                if is_write || message["method"] == "notifications/cancelled" {
                    let _ = sender.send((message, stream));
                }
            }
        });
        Self { url, messages, folder: tempfile::tempdir().unwrap() }
    }

    fn store(&self) -> std::path::PathBuf {
        self.folder.path().join("store.db")
    }

    fn proxy(&self, options: &[&str]) -> (TempDir, Client) {
        let (mut command, folder) = proxy_command(&locked_card());
        let mut client =
            Client::spawn(command.args(["--url", &self.url]).args(options), folder.path());
        client.greet(HANDSHAKE, json!({}));
        (folder, client)
    }

    fn proxy_with_store(&self) -> (TempDir, Client) {
        self.proxy(&["--timeout", "1h", "--store", self.store().to_str().unwrap()])
    }

    /// The next write, and the connection that waits for its answer.
    fn write(&self) -> (Value, TcpStream) {
        let mut messages = std::iter::repeat_with(|| self.messages.recv_timeout(PATIENCE).unwrap());
        messages.find(|(message, _)| message["method"] == "tools/call").unwrap()
    }

    /// Starts a second write on the lock, and sees that calls which start later pass it.
    fn start_waiting(&self, client: &mut Client) -> u64 {
        let second = save(client, "a");
        for _ in 0..5 {
            assert_eq!(text_of(&client.call("search", json!({})), false), "found");
        }
        assert!(self.messages.try_iter().all(|(message, _)| message["method"] != "tools/call"));
        second
    }

    fn finish(&self, client: &mut Client, id: u64) {
        answer(self.write());
        assert_eq!(text_of(&client.response(id), false), "saved");
    }
}

fn answer((call, mut stream): (Value, TcpStream)) {
    let answer = json!({"jsonrpc": "2.0", "id": call["id"], "result": text_result("saved")});
    write_response(&mut stream, "200 OK\r\nContent-Type: application/json", &answer.to_string());
}

#[test]
fn a_write_cancelled_over_http_keeps_its_lock_until_its_answer() {
    let remote = Remote::start(HANDSHAKE);
    let (_folder, mut client) = remote.proxy_with_store();
    let first = save(&mut client, "a");
    let write = remote.write();
    cancel(&mut client, first);
    let (cancellation, _) = remote.messages.recv_timeout(PATIENCE).unwrap();
    assert_eq!(cancellation["params"]["requestId"], write.0["id"]);
    let second = remote.start_waiting(&mut client);
    answer(write);
    remote.finish(&mut client, second);
    assert_eq!(outcomes(&remote.store()), ["ran"; 2]);
}

#[test]
fn a_write_cancelled_over_stateless_http_keeps_its_lock_though_its_stream_is_closed() {
    let remote = Remote::start(STATELESS);
    let (_folder, mut client) = remote.proxy_with_store();
    let first = save(&mut client, "a");
    let (_, mut stream) = remote.write();
    cancel(&mut client, first);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    let second = remote.start_waiting(&mut client);
    settle_by_force(&remote.store());
    remote.finish(&mut client, second);
}

#[test]
fn a_write_whose_response_breaks_keeps_its_lock() {
    let events = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";
    let (cut, resumable) =
        (format!("{events}: working\n\n"), format!("{events}id: 1\nretry: 1\ndata:\n\n"));
    let gateway = "HTTP/1.1 504 Gateway Timeout\r\nContent-Length: 0\r\n\r\n";
    for (era, response) in
        [(STATELESS, ""), (STATELESS, &cut), (HANDSHAKE, &resumable), (HANDSHAKE, gateway)]
    {
        let remote = Remote::start(era);
        let (_folder, mut client) = remote.proxy_with_store();
        let first = save(&mut client, "a");
        remote.write().1.write_all(response.as_bytes()).unwrap();
        assert_error(&client.response(first), UNKNOWN);
        let second = remote.start_waiting(&mut client);
        settle_by_force(&remote.store());
        remote.finish(&mut client, second);
    }
}

#[test]
fn the_lock_of_a_broken_write_ends_at_its_time_limit() {
    let remote = Remote::start(HANDSHAKE);
    let (_folder, mut client) = remote.proxy(&["--timeout", "4s"]);
    let began = Instant::now();
    let first = save(&mut client, "a");
    drop(remote.write());
    assert_error(&client.response(first), UNKNOWN);
    save(&mut client, "a");
    remote.write();
    assert!(began.elapsed() >= TIME_LIMIT);
}

#[test]
fn a_write_keeps_its_lock_when_the_proxy_ends_before_the_server_does() {
    for ending in ["hang up", "TERM"] {
        let remote = Remote::start(HANDSHAKE);
        let (_folder, mut ended) = remote.proxy_with_store();
        save(&mut ended, "a");
        let _working = remote.write();
        if ending == "hang up" {
            ended.end.hang_up();
        } else {
            let kill = format!("kill -s {ending} {}", ended.process.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
        assert!(ended.process.wait().unwrap().success());
        assert_eq!(outcomes(&remote.store()), ["unknown"], "{ending}");

        let (_folder, mut client) = remote.proxy_with_store();
        let second = remote.start_waiting(&mut client);
        settle_by_force(&remote.store());
        remote.finish(&mut client, second);
    }
}
