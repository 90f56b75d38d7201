//! A card of several files, behind the proxy.

use std::fs;

use serde_json::{Value, json};

use super::rig::*;

const FILES: &[(&str, &str)] = &[
    ("base.yaml", "name: base"),
    ("imposed.yaml", "name: imposed\ndenied: [balance]"),
    ("tools.json", r#"{"tools": [{"name": "extra", "inputSchema": {"properties": {"id": {}}}}]}"#),
];

fn layered(extends: Value) -> Value {
    let mut card = card();
    merge(&mut card, json!({"extends": extends, "definitions": "tools.json"}));
    card["tools"][2]["args"] = json!([]);
    card["tools"].as_array_mut().unwrap().push(json!({"name": "extra", "writes": false}));
    card
}

fn start() -> Rig {
    let (card, options) = (layered(json!("base.yaml")), &["--base", "imposed.yaml"]);
    Setup { card, options, files: FILES, client_era: STATELESS, ..Setup::default() }.start()
}

#[test]
fn every_file_is_watched_and_the_imposed_base_stays() {
    let mut rig = start();
    rig.client.await_log("`extra` does not declare the card's `id`");
    fs::write(rig.path("draft"), "name: base\ndenied: [read]").unwrap();
    fs::rename(rig.path("draft"), rig.path("base.yaml")).unwrap();
    assert_error(&rig.client.call("read", json!({"paths": "a"})), "(denied)");
    rig.client.await_log("`read`: denied (base.yaml, line 2)");
    assert_eq!(rig.client.tool_names(), ["search", "send", "save", "extra"]);

    fs::write(rig.path("imposed.yaml"), "name: imposed\ndenied: [balance, send]").unwrap();
    fs::write(rig.path("tools.json"), FILES[2].1.replace("id", "key")).unwrap();
    assert_error(&rig.client.call("extra", json!({"id": 1})), "(bad_arguments)");
    assert_eq!(rig.client.tool_names(), ["search", "save", "extra"]);
    rig.assert_nothing_passed();
}

#[test]
fn a_file_that_a_failed_reload_names_is_watched_and_protected() {
    let mut rig = start();
    fs::write(rig.path("card.json"), layered(json!("new/base.yaml")).to_string()).unwrap();
    for path in ["new/base.yaml", "base.yaml", "imposed.yaml", "tools.json", "card.json"] {
        assert_error(&rig.client.call("save", json!({"path": path})), "the card's own files");
    }
    rig.assert_nothing_passed();
    rig.client.await_log("the old card stays");

    fs::create_dir(rig.path("new")).unwrap();
    fs::write(rig.path("new/base.yaml"), "name: new\ndenied: [read]").unwrap();
    assert_error(&rig.client.call("read", json!({"paths": "a"})), "(denied)");
    let (call, _) = rig.run("save", json!({"path": "base.yaml"}), text_result(""));
    assert_eq!(call["arguments"]["path"], json!(rig.path("base.yaml")));
}

#[test]
fn a_layer_has_its_principal_warns_the_operator_alone_and_is_named_in_a_question() {
    let base = "name: base
principal: [tenant]
facts: {tenant: {type: string}}
pathAllow: ['${facts.tenant}/**']
rules:
  - {tools: [search], require: false, else: warn, reason: trial}
  - {tools: [send], require: false, else: ask, reason: mail}";
    let mut rig = Setup {
        files: &[("base.yaml", base), ("facts.json", r#"{"tenant": "acme"}"#)],
        options: &["--base", "base.yaml", "--facts", "facts.json"],
        capabilities: json!({"elicitation": {"form": {}}}),
        ..Setup::default()
    }
    .start();
    assert_error(&rig.client.call("save", json!({"path": "other/a"})), "(path_not_allowed)");
    let (call, _) = rig.run("save", json!({"path": "acme/a"}), text_result(""));
    assert_eq!(call["arguments"]["path"], json!(rig.path("acme/a")));

    let (_, response) = rig.run("search", json!({}), text_result("found"));
    assert!(text_of(&response, false) == "found" && !response.to_string().contains("trial"));
    rig.client.await_log("warning: `search`: trial (base.yaml, line 6)");

    rig.client.start_call("send", json!({"to": "a"}));
    let question = rig.client.end.expect("elicitation/create");
    let message = question["params"]["message"].as_str().unwrap();
    assert!(message.contains("(mail; base.yaml, line 7)"), "{message}");
}
