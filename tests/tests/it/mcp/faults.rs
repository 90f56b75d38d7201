//! Servers and clients that misbehave.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::rig::*;

#[test]
fn a_slow_call_holds_up_no_other() {
    let mut rig = Setup::default().start();
    let slow = rig.client.start_call("search", json!({"query": "slow"}));
    let call = rig.server.expect("tools/call");
    rig.assert_nothing_passed();
    rig.server.reply(&call, text_result("at last"));
    assert_eq!(text_of(&rig.client.response(slow), false), "at last");
}

#[test]
fn a_write_that_hangs_is_cancelled_and_never_sent_again() {
    let mut rig = Setup { options: &["--timeout", "4s"], ..Setup::default() }.start();
    let id = rig.client.start_call("save", json!({"path": "a"}));
    let call = rig.server.expect("tools/call");
    let response = rig.client.response(id);
    assert_error(&response, "Do not repeat");
    assert_error(&response, "did not answer within 4s");
    assert_eq!(rig.server.expect("notifications/cancelled")["params"]["requestId"], call["id"]);
    rig.assert_nothing_passed();
}

#[test]
fn junk_is_skipped_and_an_unreadable_answer_fails_its_call() {
    let mut rig = Setup { prelude: r"printf 'starting\n\377\n'", ..Setup::default() }.start();
    let id = rig.client.start_call("search", json!({}));
    let call = rig.server.expect("tools/call");
    for junk in ["", "[]", "{", "42", r#"{"jsonrpc":"2.0","id":"nobody","result":{}}"#] {
        rig.server.write(junk);
    }
    rig.server.write(json!({"level": "info", "id": call["id"]}));
    rig.server.reply(&call, text_result("found"));
    assert_eq!(text_of(&rig.client.response(id), false), "found");
    rig.client.await_log("not MCP");

    let huge = format!(r#"{{"content":[{{"type":"text","text":"{}"}}]}}}}"#, "x".repeat(41 << 20));
    for rest in [r#"{"content":[{"type":"te"#, "7}", &huge] {
        let id = rig.client.start_call("search", json!({}));
        let call = rig.server.expect("tools/call");
        rig.server.write(format_args!(r#"{{"jsonrpc":"2.0","id":{},"result":{rest}"#, call["id"]));
        assert_error(&rig.client.response(id), "the server's answer is");
    }
    rig.assert_nothing_passed();
}

#[test]
fn a_flood_on_standard_error_is_drained_and_thinned() {
    let prelude = r#"yes "$(printf '\033[2J%0200d' 0)" | head -c 50000000 >&2"#;
    let mut rig = Setup { prelude, ..Setup::default() }.start();
    rig.assert_nothing_passed();
    rig.client.await_log("floods its standard error");
    let log = rig.client.log();
    assert!(log.len() < 5_000_000 && !log.contains('\u{1b}'));
}

#[test]
fn junk_from_the_client_gets_an_error_and_runs_nothing() {
    let mut rig = Setup::default().start();
    let call = r#""method":"tools/call","params":{"name":"search"}"#;
    for (line, id, code) in [
        ("hello".to_owned(), json!(null), -32700),
        (format!(r#"{{"jsonrpc":"2.0","id":7,{call}"#), json!(7), -32700),
        (format!(r#"{{"id":7,{call}}}"#), json!(7), -32600),
        (format!(r#"{{"jsonrpc":"2.0","id":null,{call}}}"#), json!(null), -32600),
        (format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping",{call}}}"#), json!(7), -32600),
        (r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":[]}"#.into(), json!(7), -32602),
    ] {
        rig.client.end.write(&line);
        let response = rig.client.end.next();
        assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)), "{line}");
    }
    rig.assert_nothing_passed();
}

#[test]
fn a_call_in_flight_is_answered_after_the_client_closes_its_end() {
    let mut rig = Setup::default().start();
    let id = rig.client.start_call("search", json!({}));
    let call = rig.server.expect("tools/call");
    rig.client.end.hang_up();
    rig.server.reply(&call, text_result("found"));
    assert_eq!(text_of(&rig.client.response(id), false), "found");
    assert!(rig.client.process.wait().unwrap().success());
}

#[test]
fn the_servers_whole_group_ends_with_the_proxy() {
    // A child that ignores SIGTERM holds a pipe open for exactly as long as it lives.
    let prelude = "mkfifo alive; (trap '' TERM HUP; exec sleep 600 >alive) &";
    for ending in ["hang up", "TERM", "INT", "KILL"] {
        let mut rig = Setup { prelude, ..Setup::default() }.start();
        let mut alive = fs::File::open(rig.path("alive")).unwrap();
        let child = std::thread::spawn(move || std::io::copy(&mut alive, &mut std::io::sink()));
        rig.assert_nothing_passed();
        assert!(!child.is_finished());
        if ending == "hang up" {
            rig.client.end.hang_up();
        } else {
            let kill = format!("kill -s {ending} {}", rig.client.process.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
        assert_eq!(rig.client.process.wait().unwrap().success(), ending != "KILL");
        eventually(ending, || child.is_finished());
    }
}
