//! The options that are fixed at launch, and launches that fail.

use std::fs;
use std::process::Stdio;

use capcard_tests::capcard;
use serde_json::json;

use super::rig::*;

#[test]
fn a_clean_session_writes_until_it_has_read() {
    let mut card = card();
    card["tools"][3]["output"] = "trusted".into();
    let mut rig = Setup { card, options: &["--start-clean"], ..Setup::default() }.start();
    for _ in 0..2 {
        assert_eq!(rig.run("send", json!({"to": "a"}), text_result("sent")).0["name"], "send");
    }
    rig.run("search", json!({}), text_result("a stranger's text"));
    assert_error(&rig.client.call("send", json!({"to": "a"})), "untrusted_source");
    rig.assert_nothing_passed();
}

#[test]
fn facts_loops_and_skills_shape_the_session() {
    let facts = tempfile::NamedTempFile::new().unwrap();
    fs::write(&facts, r#"{"most": 20}"#).unwrap();
    let mut card = card();
    card["facts"] = json!({"most": {"type": "integer"}});
    card["tools"][0]["rules"] =
        json!([{"require": "args.limit <= facts.most", "reason": "too_many"}]);
    card["loops"] = json!({"research": {"readOnly": true}});
    let skill = |tool| json!({"description": "More.", "tools": [tool]});
    card["skills"] = json!({"files": skill("read"), "money": skill("balance")});
    let options =
        ["--facts", facts.path().to_str().unwrap(), "--loop", "research", "--skill", "files"];
    let mut rig = Setup { card, options: &options, ..Setup::default() }.start();
    assert_eq!(rig.client.tool_names(), ["search", "read"]);
    assert_error(&rig.client.call("search", json!({"limit": 21})), "too_many");
    assert_error(&rig.client.call("save", json!({"path": "a"})), "write_not_on_this_loop");
    assert_error(&rig.client.call("balance", json!({})), "unknown_tool");
    rig.assert_nothing_passed();
}

#[test]
fn a_dry_run_forwards_no_write() {
    let mut rig = Setup { options: &["--dry-run"], ..Setup::default() }.start();
    assert!(text_of(&rig.client.call("save", json!({"path": "a"})), false).contains("dry run"));
    rig.assert_nothing_passed();
}

#[test]
fn the_audit_file_holds_checked_paths_and_no_other_argument() {
    let mut rig = Setup { options: &["--audit", "audit.jsonl"], ..Setup::default() }.start();
    assert_error(&rig.client.call("read", json!({"paths": "app/.env"})), "path_not_allowed");
    assert_error(&rig.client.call("send", json!({"to": "SECRET"})), "untrusted_source");
    rig.run("search", json!({"query": "SECRET"}), text_result("SECRET"));
    rig.assert_nothing_passed();
    let audit = fs::read_to_string(rig.path("audit.jsonl")).unwrap();
    assert!(audit.contains(r#""paths":["app/.env"]"#) && audit.contains("search"), "{audit}");
    assert!(!audit.contains("SECRET") && !rig.client.log().contains("SECRET"));
}

#[test]
fn the_operator_is_told_why_a_call_is_unavailable() {
    let mut rig = Setup { options: &["--audit", "audit.jsonl"], ..Setup::default() }.start();
    fs::write(rig.path("audit.jsonl"), "something else\n").unwrap();
    let response = rig.client.call("search", json!({"query": "refused"}));
    assert_error(&response, "(unavailable)");
    assert!(!response.to_string().contains("audit.jsonl"));
    rig.client.await_log("its last line is not an audit record");
    fs::remove_file(rig.path("audit.jsonl")).unwrap();
    rig.assert_nothing_passed();
}

#[test]
fn a_card_that_uses_said_draws_a_warning() {
    let mut card = card();
    card["tools"][3]["tainted"] = json!({"require": "said(args.to)"});
    Setup { card, ..Setup::default() }.start().client.await_log("the card uses `said`");
}

#[test]
fn a_launch_that_cannot_work_says_why() {
    for (options, words) in [
        ("", "name the server"),
        ("-- ./no-such-server", "cannot start `./no-such-server`"),
        ("-- false", "no MCP connection"),
        ("--loop night -- false", "no loop `night`"),
        ("--skill chess -- false", "no skill `chess`"),
        ("--root nowhere -- false", "nowhere"),
        ("--facts card.txt -- false", "cannot read card.txt"),
        ("--timeout 0 -- false", "expected a duration"),
        ("--url ftp://SECRET.invalid", "must start with"),
        ("--url x --header Authorization:SECRET", "NAME=VARIABLE"),
        ("--url x --header Authorization=SECRET_UNSET", "`Authorization` is not set"),
    ] {
        let (mut command, _folder) = proxy_command(&card());
        let output = command.args(options.split_whitespace()).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(words) && !said.contains("SECRET"), "{options}: {said}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{options}");
    }
}

#[test]
fn a_server_that_ends_on_the_probe_is_started_again_for_the_handshake() {
    let (mut command, folder) = proxy_command(&card());
    let mut server = relay(&mut command, folder.path(), "mkdir once 2>&- && exit 1");
    let _client = Client::spawn(&mut command, folder.path());
    server.expect("initialize");
}

#[test]
fn import_reads_every_page() {
    for era in ERAS {
        let (mut command, folder) = (capcard(), tempfile::tempdir().unwrap());
        let mut server = relay(command.arg("import"), folder.path(), "");
        let import = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut list = server.greet(era);
        for (tools, cursor) in [(&["one"][..], ""), (&[], "next")] {
            server.reply(&list, json!({"tools": offered(tools), "nextCursor": cursor}));
            list = server.expect("tools/list");
            assert_eq!(list["params"]["cursor"], cursor);
        }
        server.reply(&list, json!({"tools": offered(&["two"])}));
        let card = String::from_utf8(import.wait_with_output().unwrap().stdout).unwrap();
        let card = capcard::Card::parse(&card).unwrap();
        assert_eq!(card.tools().map(capcard::Tool::name).collect::<Vec<_>>(), ["one", "two"]);
    }
}
