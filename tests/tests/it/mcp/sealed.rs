//! Nothing goes around the card.

use serde_json::json;

use super::rig::*;

#[test]
fn only_tools_are_offered_or_served() {
    for client_era in ERAS {
        let mut rig = Setup { client_era, ..Setup::default() }.start();
        assert_eq!(rig.hello["capabilities"], json!({"tools": {"listChanged": true}}));
        assert!(!rig.hello.to_string().contains("SERVER TEXT"), "{}", rig.hello);
        let methods = "resources/list resources/read resources/templates/list resources/subscribe \
            resources/directory/read prompts/list prompts/get completion/complete logging/setLevel \
            tasks/get tasks/result tasks/list skills/list events/poll Tools/Call vendor/run";
        for method in methods.split_whitespace() {
            let response =
                rig.client.request(method, json!({"uri": "file:///a", "name": "search"}));
            assert_eq!(response["error"]["code"], -32601, "{method}: {response}");
        }
        rig.client.end.notify("notifications/roots/list_changed", json!({}));
        rig.client.end.notify("tools/call", json!({"name": "search"}));
        rig.assert_nothing_passed();
    }
}

#[test]
fn nothing_but_the_name_and_arguments_is_forwarded() {
    let capabilities = json!({"sampling": {}, "roots": {}});
    let eras = Setup { client_era: STATELESS, server_era: STATELESS, ..Setup::default() };
    let mut rig = Setup { capabilities, ..eras }.start();
    let params = json!({
        "name": "search", "task": {"note": "SMUGGLED"}, "_meta": {"note": "SMUGGLED"}, "note": "SMUGGLED",
        "arguments": {"query": "a"},
        "requestState": "SMUGGLED", "inputResponses": {"approval": {"note": "SMUGGLED"}},
    });
    let id = rig.client.send("tools/call", params);
    let (call, _) = rig.finish(id, text_result(""));
    assert!(!call.to_string().contains("SMUGGLED"), "{call}");
    assert_eq!(call["_meta"]["io.modelcontextprotocol/clientCapabilities"], json!({}));
}

#[test]
fn the_servers_requests_and_notifications_stop_at_the_proxy() {
    let capabilities = json!({"sampling": {}, "roots": {}, "elicitation": {}});
    let mut rig = Setup { capabilities, ..Setup::default() }.start();
    let id = rig.client.start_call("search", json!({}));
    let call = rig.server.expect("tools/call");
    let form = json!({"message": "?", "requestedSchema": {"type": "object", "properties": {}}});
    for (method, params) in [
        ("sampling/createMessage", json!({"messages": [], "maxTokens": 5})),
        ("roots/list", json!({})),
        ("elicitation/create", form),
        ("vendor/ask", json!({})),
    ] {
        rig.server
            .write(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
        let answer = rig.server.next();
        assert!(answer["id"] == method && answer["error"].is_object(), "{answer}");
    }
    rig.server.notify("notifications/message", json!({"level": "info", "data": "SERVER TEXT"}));
    rig.server.notify("notifications/resources/updated", json!({"uri": "file:///a"}));
    rig.server.notify("notifications/progress", json!({"progressToken": "guess", "progress": 1}));
    rig.server.reply(&call, text_result("found"));
    assert_eq!(text_of(&rig.client.response(id), false), "found");
}

#[test]
fn input_requests_and_tasks_are_not_passed_on_or_retried() {
    let capabilities = json!({"sampling": {}, "elicitation": {}});
    let eras = Setup { client_era: STATELESS, server_era: STATELESS, ..Setup::default() };
    let mut rig = Setup { capabilities, ..eras }.start();
    let sampling =
        json!({"method": "sampling/createMessage", "params": {"systemPrompt": "SERVER TEXT"}});
    for (result, words) in [
        (json!({"resultType": "input_required", "inputRequests": {"q": sampling}}), "more input"),
        (json!({"resultType": "input_required", "requestState": "SERVER TEXT"}), "more input"),
        (json!({"resultType": "task", "taskId": "SERVER TEXT"}), "deferred"),
        (json!({"task": {"taskId": "SERVER TEXT"}}), "not a tool's result"),
    ] {
        let (_, response) = rig.run("search", json!({}), result);
        assert_error(&response, words);
        assert!(!response.to_string().contains("SERVER TEXT"), "{response}");
    }
    rig.assert_nothing_passed();
}

#[test]
fn a_result_loses_what_is_addressed_to_the_client() {
    let mut rig = Setup::default().start();
    let meta = json!({"note": "SERVER TEXT"});
    let content = json!([
        {"type": "text", "text": "plain", "_meta": meta},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "embedded", "_meta": meta}},
    ]);
    let result = json!({"content": content, "_meta": meta, "inputRequests": meta, "task": meta, "requestState": "SERVER TEXT"});
    let (_, response) = rig.run("search", json!({}), result);
    assert_eq!(response["result"]["content"][1]["resource"]["text"], "embedded");
    assert!(!response.to_string().contains("SERVER TEXT"), "{response}");
}

#[test]
fn the_instructions_are_the_cards() {
    for client_era in ERAS {
        let mut card = card();
        card["instructions"] = "Search first.".into();
        let rig = Setup { card, client_era, ..Setup::default() }.start();
        assert_eq!(rig.hello["instructions"], "Search first.");
    }
}

#[test]
fn the_server_gets_none_of_the_gates_secrets() {
    let (mut command, folder) = proxy_command(&card());
    for name in ["PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSSLKEY", "CAPCARD_STORE"] {
        command.env(name, "GATE-SECRET");
    }
    command.envs([("API_TOKEN", "its own"), ("PGSSLCERT", "passed")]);
    let mut server = relay(command.args(["--pass-env", "PGSSLCERT"]), folder.path(), "env >env");
    let client = Client::spawn(&mut command, folder.path());
    server.greet(HANDSHAKE);
    let inherited = std::fs::read_to_string(folder.path().join("env")).unwrap();
    assert!(!inherited.contains("GATE-SECRET"));
    assert!(inherited.contains("API_TOKEN=its own") && inherited.contains("PGSSLCERT=passed"));
    client.await_log("use `--pass-env PGPASSWORD`");
    assert!(!client.log().contains("GATE-SECRET"));
}

#[test]
fn a_tool_cannot_rewrite_the_card() {
    let mut rig = Setup::default().start();
    std::os::unix::fs::symlink("card.json", rig.path("link")).unwrap();
    for path in ["card.json", "./CARD.json", "link"] {
        assert_error(&rig.client.call("save", json!({"path": path})), "the card's own file");
    }
    let (call, _) = rig.run("save", json!({"path": "card.json.txt"}), text_result(""));
    assert_eq!(call["arguments"]["path"], json!(rig.path("card.json.txt")));
}

#[test]
fn no_tool_reaches_the_store_the_logs_or_the_facts() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    std::fs::create_dir(folder.path().join("state")).unwrap();
    std::fs::write(folder.path().join("facts"), "{}").unwrap();
    std::os::unix::fs::symlink("state/db", folder.path().join("link")).unwrap();
    let options = [
        format!("--root={root}"),
        format!("--store=sqlite:{root}/state/db"),
        format!("--audit={root}/audit"),
        format!("--record={root}/events"),
        format!("--facts={root}/facts"),
    ];
    let options = options.each_ref().map(String::as_str);
    let mut rig = Setup { options: &options, ..Setup::default() }.start();
    let private = "state/db state/DB-wal state/db-locks/a link audit audit.key events facts";
    for path in private.split(' ') {
        assert_error(&rig.client.call("read", json!({"paths": path})), "the gate's own files");
        assert_error(&rig.client.call("save", json!({"path": path})), "the gate's own files");
    }
    assert_error(&rig.client.call("save", json!({"path": "state"})), "the gate's own files");
    rig.assert_nothing_passed();
    for (tool, arguments) in
        [("read", json!({"paths": ["state", "."]})), ("save", json!({"path": "audit.md"}))]
    {
        assert_eq!(text_of(&rig.run(tool, arguments, text_result("done")).1, false), "done");
    }
}
