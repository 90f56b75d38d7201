//! A server that dies is started again, and no call is sent twice.

use std::fs;

use serde_json::json;

use super::rig::*;

const TOOLS: &[&str] = &["search", "read", "balance", "send", "save"];

/// Kills the server in the middle of a write.
fn die_in_a_write(rig: &mut Rig) {
    let id = rig.client.start_call("save", json!({"path": "a"}));
    rig.server.expect("tools/call");
    rig.kill_server();
    assert_error(&rig.client.response(id), "whether it took effect is not known");
}

/// A server that counts its starts, and fails them while a file named `broken` exists.
fn breakable() -> Rig {
    let prelude = "echo >>starts; [ -e broken ] && exit 1";
    let capabilities = json!({"elicitation": {}});
    Setup { prelude, capabilities, client_era: STATELESS, ..Setup::default() }.start()
}

#[test]
fn the_next_call_starts_it_again_and_is_the_only_one_sent() {
    // The `sleep` keeps the server's output open after the server is gone.
    for prelude in ["", "sleep 600 &"] {
        let mut rig = Setup { prelude, options: &["--timeout", "1h"], ..Setup::default() }.start();
        for _ in 0..2 {
            die_in_a_write(&mut rig);
            assert_eq!(rig.client.tool_names().len(), 5);
            let id = rig.client.start_call("search", json!({}));
            rig.greet_again(TOOLS);
            let (call, response) = rig.finish(id, text_result("found"));
            assert_eq!((&call["name"], text_of(&response, false)), (&json!("search"), "found"));
            rig.assert_nothing_passed();
        }
    }
}

#[test]
fn its_tools_are_compared_again_before_anybody_is_asked() {
    let mut rig = breakable();
    die_in_a_write(&mut rig);
    let id = rig.client.start_call("send", json!({"to": "a"}));
    rig.greet_again(&["search", "save"]);
    assert_error(&rig.client.response(id), "unknown_tool");
    rig.client.await_log("the server has no tool `send`");
    assert_eq!(rig.client.tool_names(), ["search", "save"]);

    die_in_a_write(&mut rig);
    let id = rig.client.start_call("send", json!({"to": "a"}));
    rig.greet_again(TOOLS);
    assert_eq!(rig.client.response(id)["result"]["resultType"], "input_required");
}

#[test]
fn a_call_that_waited_for_a_person_is_not_sent_to_a_server_that_has_lost_its_tool() {
    let mut rig = Setup { capabilities: json!({"elicitation": {}}), ..Setup::default() }.start();
    let id = rig.client.start_call("send", json!({"to": "a"}));
    let question = rig.client.end.expect("elicitation/create");
    die_in_a_write(&mut rig);
    rig.client.end.reply(&question, json!({"action": "accept", "content": {"approve": true}}));
    rig.greet_again(&["search"]);
    let messages = [(); 2].map(|()| rig.client.end.next());
    assert_error(messages.iter().find(|it| it["id"] == id).unwrap(), "no longer has this tool");
    rig.assert_nothing_passed();
}

#[test]
fn one_that_keeps_failing_is_started_less_often_and_nobody_is_asked() {
    let mut rig = breakable();
    fs::write(rig.path("broken"), "").unwrap();
    die_in_a_write(&mut rig);
    let starts = |rig: &Rig| fs::read(rig.path("starts")).unwrap().len();
    assert_error(&rig.client.call("wipe", json!({})), "(denied)");
    assert_eq!(starts(&rig), 1);

    eventually("a call that starts nothing", || {
        let before = starts(&rig);
        let response = rig.client.call("send", json!({"to": "a"}));
        assert_error(&response, "Not run: the server");
        let is_paused = text_of(&response, true).contains("keeps failing");
        assert_eq!(is_paused, starts(&rig) == before);
        is_paused
    });
}

#[test]
fn the_lock_of_its_write_is_freed_once_all_that_it_started_has_ended() {
    // A child that ignores SIGTERM holds a pipe open for exactly as long as it lives.
    let prelude = "mkfifo alive 2>&- && { (trap '' TERM HUP; exec sleep 600 >alive) & }";
    let mut card = card();
    merge(&mut card["tools"][4], json!({"lock": "args.path", "afterUnknown": "deny"}));
    let mut rig =
        Setup { card, prelude, options: &["--timeout", "1h"], ..Setup::default() }.start();
    let mut alive = fs::File::open(rig.path("alive")).unwrap();
    die_in_a_write(&mut rig);
    assert_eq!(std::io::copy(&mut alive, &mut std::io::sink()).unwrap(), 0);

    let id = rig.client.start_call("save", json!({"path": "b"}));
    rig.greet_again(TOOLS);
    assert_eq!(text_of(&rig.finish(id, text_result("saved")).1, false), "saved");
    assert_error(&rig.client.call("save", json!({"path": "a"})), "(unavailable)");
    rig.assert_nothing_passed();
}
