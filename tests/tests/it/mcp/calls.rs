//! What the client sees, and what the server gets.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::rig::*;

#[test]
fn each_side_speaks_its_own_revision() {
    let older =
        [("2024-11-05", "2025-06-18"), ("2025-03-26", "2024-11-05"), ("2025-06-18", "2025-03-26")];
    let pairs = ERAS.into_iter().flat_map(|client| ERAS.map(|server| (client, server)));
    for (client_era, server_era) in pairs.chain(older) {
        let mut rig = Setup { client_era, server_era, ..Setup::default() }.start();
        let (call, response) = rig.run("search", json!({"query": "a"}), text_result("found"));
        let version = &call["_meta"]["io.modelcontextprotocol/protocolVersion"];
        assert_eq!(*version == STATELESS, server_era == STATELESS, "{call}");
        assert_eq!(text_of(&response, false), "found");
        assert_eq!(response["result"]["resultType"] == "complete", client_era == STATELESS);
        let list = rig.client.request("tools/list", json!({}));
        assert_eq!(list["result"]["cacheScope"] == "private", client_era == STATELESS);
    }
}

#[test]
fn the_list_is_the_cards_and_drift_is_only_reported() {
    let mut rig = Setup::default().start();
    assert_eq!(rig.client.tool_names(), ["search", "read", "balance", "send", "save"]);
    let list = rig.client.request("tools/list", json!({}));
    let search = &list["result"]["tools"][0];
    assert_eq!(search["description"], "Search notes.");
    assert_eq!(search["inputSchema"]["additionalProperties"], false);
    assert!(!list.to_string().contains("SERVER TEXT"));
    rig.client.await_log("so hidden: extra, wipe");
    rig.client.await_log("description is not the card's: balance, read, save, search, send");
    rig.client.await_log("`search` does not declare the card's `query`");
}

#[test]
fn a_missing_tool_disables_only_itself_until_it_appears() {
    let mut rig = Setup { tools: &["search", "send"], ..Setup::default() }.start();
    rig.client.await_log("the server has no tool `balance`");
    assert_eq!(rig.client.tool_names(), ["search", "send"]);
    assert_error(&rig.client.call("balance", json!({})), "unknown_tool");
    assert_error(&rig.client.call("wipe", json!({})), "(denied)");
    rig.assert_nothing_passed();

    rig.server.notify("notifications/tools/list_changed", json!({}));
    let list = rig.server.expect("tools/list");
    rig.server.reply(&list, json!({"tools": offered(&["search", "balance", "new"])}));
    rig.client.end.expect("notifications/tools/list_changed");
    assert_eq!(rig.client.tool_names(), ["search", "balance"]);
}

#[test]
fn a_refused_call_never_reaches_the_server() {
    let mut rig = Setup::default().start();
    for (tool, arguments, reason) in [
        ("wipe", json!({}), "(denied)"),
        ("extra", json!({}), "unknown_tool"),
        ("Search", json!({}), "unknown_tool"),
        ("", json!({}), "malformed_call"),
        ("search", json!({"limit": "5"}), "bad_arguments"),
        ("search", json!({"admin": true}), "bad_arguments"),
        ("search", json!([]), "bad_arguments"),
        ("search", json!({"query": "x".repeat(5 << 20)}), "too_large"),
        ("read", json!({"paths": ["a", "sub/.env"]}), "path_not_allowed"),
        ("read", json!({"paths": "../a"}), "path_not_allowed"),
    ] {
        assert_error(&rig.client.call(tool, arguments), reason);
    }
    for params in [
        r#"{"name":"wipe","name":"search"}"#,
        r#"{"name":"read","arguments":{"paths":".env","paths":"a"}}"#,
    ] {
        rig.client.end.write(format!(
            r#"{{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{params}}}"#
        ));
        assert_error(&rig.client.response(99), "malformed_call");
    }
    rig.assert_nothing_passed();
}

#[test]
fn the_server_gets_the_checked_arguments_with_absolute_paths() {
    let mut rig = Setup::default().start();
    let (call, _) = rig.run("search", json!(r#"{"query": null}"#), text_result(""));
    assert_eq!(call["arguments"], json!({"limit": 10}));
    let (call, _) = rig.run("search", json!({"limit": 2.0}), text_result(""));
    assert_eq!(call["arguments"].to_string(), r#"{"limit":2}"#);

    fs::write(rig.path("real"), "").unwrap();
    symlink("real", rig.path("link")).unwrap();
    let (call, _) = rig.run("read", json!({"paths": ["./a//b", "link", "."]}), text_result(""));
    let root = rig.path(".").canonicalize().unwrap();
    assert_eq!(call["arguments"], json!({"paths": [rig.path("a/b"), rig.path("real"), root]}));
}

#[test]
#[cfg(target_os = "linux")]
fn another_spelling_of_a_link_is_not_forwarded() {
    let mut rig = Setup::default().start();
    fs::write(rig.path(".env"), "").unwrap();
    symlink(".env", rig.path("cafe\u{301}")).unwrap();
    assert_error(&rig.client.call("read", json!({"paths": "caf\u{e9}"})), "Unicode spelling");
    rig.assert_nothing_passed();
}

#[test]
fn a_result_schema_governs_both_copies() {
    let mut rig = Setup::default().start();
    let mut two_faced = text_result("SECRET");
    two_faced["structuredContent"] = json!({"total": 5});
    for result in [two_faced, text_result(r#"{"total": 5}"#)] {
        let (_, response) = rig.run("balance", json!({}), result);
        assert_eq!(
            response["result"]["content"],
            json!([{"type": "text", "text": r#"{"total":5}"#}])
        );
        assert_eq!(response["result"]["structuredContent"], json!({"total": 5}));
    }
    for (result, words) in [
        (json!({"content": [], "structuredContent": {"total": 5, "pin": "SECRET"}}), "bad_result"),
        (text_result(r#"{"total": "SECRET"}"#), "bad_result"),
        (text_result("SECRET"), "bad_result"),
        (json!({"isError": true, "content": [{"type": "text", "text": "SECRET"}]}), "failed"),
    ] {
        let (_, response) = rig.run("balance", json!({}), result);
        assert_error(&response, words);
        assert!(!response.to_string().contains("SECRET"), "{response}");
    }
    assert!(!rig.client.log().contains("SECRET"));
}

#[test]
fn without_a_schema_media_and_errors_pass() {
    let mut rig = Setup::default().start();
    let image = json!([{"type": "image", "data": "AAAA", "mimeType": "image/png"}]);
    let (_, response) = rig.run("search", json!({}), json!({"content": image}));
    assert_eq!(response["result"]["content"], image);
    let failure = json!({"isError": true, "content": [{"type": "text", "text": "no index"}]});
    assert_error(&rig.run("search", json!({}), failure).1, "no index");
}

#[test]
fn progress_and_cancellation_cross_the_proxy() {
    for (client_era, server_era) in [(HANDSHAKE, STATELESS), (STATELESS, HANDSHAKE)] {
        let mut rig = Setup { client_era, server_era, ..Setup::default() }.start();
        let id = rig
            .client
            .send("tools/call", json!({"name": "search", "_meta": {"progressToken": "mine"}}));
        let call = rig.server.expect("tools/call");
        let token = &call["params"]["_meta"]["progressToken"];
        let progress =
            json!({"progressToken": token, "progress": 1, "total": 4, "message": "SERVER TEXT"});
        rig.server.notify("notifications/progress", progress.clone());
        let passed = rig.client.end.expect("notifications/progress");
        assert_eq!(
            passed["params"],
            json!({"progressToken": "mine", "progress": 1.0, "total": 4.0})
        );

        rig.client.end.notify("notifications/cancelled", json!({"requestId": id}));
        assert_eq!(rig.server.expect("notifications/cancelled")["params"]["requestId"], call["id"]);
        rig.server.notify("notifications/progress", progress);
        rig.server.reply(&call, text_result("too late"));
        rig.assert_nothing_passed();
    }
}

#[test]
fn a_batch_is_answered_as_one_and_each_call_is_decided() {
    let mut rig = Setup { client_era: "2025-03-26", ..Setup::default() }.start();
    let call = |id, name| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name}});
    rig.client.end.write(json!([call(71, "wipe"), call(72, "search")]));
    let forwarded = rig.server.expect("tools/call");
    assert_eq!(forwarded["params"]["name"], "search");
    rig.server.reply(&forwarded, text_result("found"));
    let answers = rig.client.end.next();
    let answer = |id: u64| answers.as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
    assert_error(answer(71), "(denied)");
    assert_eq!(text_of(answer(72), false), "found");
}

#[test]
fn arguments_under_another_key_do_not_run_on_defaults() {
    let mut card = card();
    card["tools"][0]["args"]["additionalProperties"] = true.into();
    for card in [super::rig::card(), card] {
        let mut rig = Setup { card, ..Setup::default() }.start();
        let query = json!({"query": "mine"});
        for mut params in [
            json!({"parameters": query}),
            json!({"args": query}),
            json!({"input": query.to_string()}),
            json!({"Arguments": query}),
            json!({"tool_input": query}),
            json!({"arguments": {}, "params": query}),
            json!({"arguments": null, "query": "mine"}),
            json!({"arguments": "{}", "id": 7}),
            json!({"arguments": {"limit": 1}, "args": query}),
        ] {
            params["name"] = "search".into();
            assert_error(&rig.client.request("tools/call", params), "go under `arguments`");
        }
        rig.assert_nothing_passed();
        for params in [
            json!({"name": "search", "args": {}, "note": null}),
            json!({"name": "balance", "trace": "t"}),
        ] {
            let id = rig.client.send("tools/call", params);
            text_of(&rig.finish(id, text_result(r#"{"total": 1}"#)).1, false);
        }
    }
}

#[test]
fn a_halt_tells_the_client_that_the_list_has_changed() {
    for halt in [json!({"on": ["denied"]}), json!({"afterCalls": 1})] {
        let mut card = card();
        card["halt"] = halt;
        let mut rig = Setup { card, ..Setup::default() }.start();
        rig.client.start_call("wipe", json!({}));
        let messages = [(); 2].map(|()| rig.client.end.next());
        assert!(messages.iter().any(|it| it["method"] == "notifications/tools/list_changed"));
        assert!(rig.client.tool_names().is_empty());
        assert_error(&rig.client.call("search", json!({})), "halted");
        assert!(rig.client.tool_names().is_empty());
    }
}
