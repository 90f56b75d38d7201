//! Servers that open, list their tools or keep a subscription in their own way.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::*;

fn launch() -> (End, Client, TempDir) {
    let (mut command, folder) = proxy_command(&card());
    let server = relay(&mut command, folder.path(), "");
    (server, Client::spawn(&mut command, folder.path()), folder)
}

fn accept_handshake(server: &mut End, initialize: &Value) {
    let info = json!({"name": "old", "version": "1"});
    let hello = json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "serverInfo": info});
    server.reply(initialize, hello);
    server.expect("notifications/initialized");
}

fn accept_discovery(server: &mut End, discover: &Value) {
    let mut hello = json!({"supportedVersions": [STATELESS], "capabilities": {}});
    merge(&mut hello, json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}));
    server.reply(discover, hello);
}

#[test]
fn an_older_server_gets_one_handshake_however_it_takes_the_probe() {
    let null_id = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"not ready"}}"#;
    let no_id = r#"{"jsonrpc":"2.0","error":{"code":-32600,"message":"not ready"}}"#;
    for (at_once, late) in [(null_id, ""), (no_id, ""), ("", ""), ("", null_id)] {
        let (mut server, mut client, _folder) = launch();
        server.expect("server/discover");
        server.write(at_once);
        let initialize = server.expect("initialize");
        server.write(late);
        accept_handshake(&mut server, &initialize);
        let list = server.expect("tools/list");
        server.reply(&list, json!({"tools": offered(&["search"])}));
        client.greet(HANDSHAKE, json!({}));
        assert_eq!(client.tool_names(), ["search"]);
        assert!(!client.log().contains("not MCP"));
    }
}

#[test]
fn a_newer_server_that_starts_slowly_is_spoken_to_in_an_era_that_it_accepts() {
    for accepts_both in [false, true] {
        let (mut server, _client, _folder) = launch();
        let (discover, initialize) =
            (server.expect("server/discover"), server.expect("initialize"));
        accept_discovery(&mut server, &discover);
        if accepts_both {
            accept_handshake(&mut server, &initialize);
        } else {
            server.fail(&initialize, json!({"code": -32022, "message": "no handshake"}));
        }
        let list = server.expect("tools/list");
        let version = &list["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        assert_eq!(*version == STATELESS, !accepts_both);
    }
}

#[test]
fn a_list_that_never_ends_is_read_until_it_has_no_more() {
    let counting: Vec<_> = (0..21).map(|page| page.to_string()).collect();
    let counting: Vec<_> = counting.iter().map(String::as_str).collect();
    for cursors in [&["", ""][..], &["a", "b", "a"], &counting] {
        let (mut server, mut client, _folder) = launch();
        let mut first = Some(server.greet(HANDSHAKE));
        for cursor in cursors {
            let list = first.take().unwrap_or_else(|| server.expect("tools/list"));
            server.reply(&list, json!({"tools": offered(&["search"]), "nextCursor": cursor}));
        }
        client.greet(HANDSHAKE, json!({}));
        assert_eq!(client.tool_names(), ["search"]);
        client.start_call("search", json!({}));
        server.expect("tools/call");
    }
}

#[test]
fn a_list_survives_half_an_emoji_and_an_empty_cursor_that_is_then_refused() {
    let (mut server, mut client, _folder) = launch();
    let id = server.greet(HANDSHAKE)["id"].take();
    let page = r#"{"tools": [{"name": "search", "description": "\ud83d"}], "nextCursor": ""}"#;
    server.write(format_args!(r#"{{"jsonrpc":"2.0","id":{id},"result":{page}}}"#));
    let list = server.expect("tools/list");
    server.fail(&list, json!({"code": -32602, "message": "invalid cursor"}));
    client.greet(HANDSHAKE, json!({}));
    assert_eq!(client.tool_names(), ["search"]);
}

#[test]
fn a_dropped_subscription_is_opened_again_and_the_tools_are_listed_afresh() {
    let (mut command, folder) = proxy_command(&card());
    let mut server = relay(command.args(["--protocol", "stateless"]), folder.path(), "");
    let mut client = Client::spawn(&mut command, folder.path());
    let discover = server.expect("server/discover");
    let mut hello = json!({"supportedVersions": [STATELESS], "resultType": "complete", "ttlMs": 0});
    merge(
        &mut hello,
        json!({"capabilities": {"tools": {"listChanged": true}}, "cacheScope": "public"}),
    );
    server.reply(&discover, hello);
    let mut opening = [(); 2].map(|()| server.next());
    opening.sort_by_key(|it| it["method"].to_string());
    let [mut listen, list] = opening;
    let acknowledge = |server: &mut End, listen: &Value| {
        let meta = json!({"io.modelcontextprotocol/subscriptionId": listen["id"]});
        let granted = json!({"notifications": {"toolsListChanged": true}, "_meta": meta});
        server.notify("notifications/subscriptions/acknowledged", granted);
    };
    acknowledge(&mut server, &listen);
    server.reply(&list, json!({"tools": offered(&["search"])}));
    client.greet(HANDSHAKE, json!({}));

    for (ending, tool) in [("result", "read"), ("error", "send"), ("cancellation", "save")] {
        match ending {
            "result" => server.reply(&listen, json!({"resultType": "complete"})),
            "error" => server.fail(&listen, json!({"code": -32603, "message": "restarting"})),
            _ => server.notify("notifications/cancelled", json!({"requestId": listen["id"]})),
        }
        listen = server.expect("subscriptions/listen");
        acknowledge(&mut server, &listen);
        let list = server.expect("tools/list");
        server.reply(&list, json!({"tools": offered(&[tool])}));
        client.end.expect("notifications/tools/list_changed");
        assert_eq!(client.tool_names(), [tool], "{ending}");
    }
}

#[test]
fn a_server_can_still_write_once_its_input_is_closed() {
    let info = json!({"name": "brief", "version": "1"});
    let hello = json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "serverInfo": info});
    let answer = |id: u8, result| json!({"jsonrpc": "2.0", "id": id, "result": result});
    let (hello, list) = (answer(0, hello), answer(1, json!({"tools": offered(&["search"])})));
    let script = format!(
        "trap '' TERM; read -r _; echo '{hello}'; read -r _; read -r _; echo '{list}'; \
         cat >/dev/null; echo && echo still heard >&2"
    );
    let mut import = capcard_tests::capcard();
    import.args(["import", "--protocol", "handshake", "--", "sh", "-c", &script]);
    let said = String::from_utf8(import.output().unwrap().stderr).unwrap();
    assert!(said.contains("still heard"), "{said}");
}
