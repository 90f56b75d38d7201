//! A result arrives as it was sent, unless the card gives it a `result`.

use serde_json::{Value, json};

use super::rig::*;

/// JSON text of results, and what the client's line must hold for each.
pub const AS_SENT: [(&str, &str); 13] = [
    (
        r#"{"content": [], "structuredContent": {"wei": 25000000000000000001, "a": [1.10, -1e999]}}"#,
        r#"{"wei":25000000000000000001,"a":[1.10,-1e999]}"#,
    ),
    (
        r#"{"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}], "structuredContent": {}}"#,
        r#""data":"AA==","mimeType":"image/png""#,
    ),
    (
        r#"{"content": [{"type": "resource_link", "uri": "https://a.test/q3", "name": "q3"}]}"#,
        r#""name":"q3","type":"resource_link","uri":"https://a.test/q3""#,
    ),
    (
        r#"{"content": [{"type": "resource", "resource": {"uri": "file:///a.pdf", "blob": "AA=="}}]}"#,
        r#"{"uri":"file:///a.pdf","blob":"AA=="}"#,
    ),
    (r#"{"content": [{"type": "text", "text": "cut \ud83d"}]}"#, r#""cut \ufffd""#),
    (r#"{"content": [{"type": "text", "text": "\ud83d\ude00"}]}"#, r#""\ud83d\ude00""#),
    (
        r#"{"content": [{"type": "text", "text": "", "annotations": {"audience": ["user"]}}]}"#,
        r#""annotations":{"audience":["user"]}"#,
    ),
    (r#"{"content": [{"type": "video", "frames": 18446744073709551617}]}"#, "18446744073709551617"),
    (r#"{"content": [], "nextPage": 2}"#, r#""nextPage":2"#),
    (r#"{"content": null, "isError": null}"#, r#""content":[],"isError":false"#),
    (r#"{"structuredContent": [1]}"#, "[1]"),
    (
        r#"{"isError": true, "content": [{"type": "text", "text": "No."}], "structuredContent": {"code": 4}}"#,
        r#"[{"text":"No.","type":"text"}],"isError":true"#,
    ),
    (
        r#"{"isError": true, "content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}"#,
        r#""type":"image"}],"isError":true"#,
    ),
];

/// Has the server answer a call with this text under `member`, and returns the client's line.
fn relayed(rig: &mut Rig, tool: &str, member: &str, text: &str) -> String {
    rig.client.start_call(tool, json!({}));
    let id = rig.server.expect("tools/call")["id"].take();
    rig.server.write(format_args!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{text}}}"#));
    rig.client.end.next_line()
}

fn with_result(schema: Value) -> Rig {
    let mut card = card();
    card["tools"][2]["result"] = schema;
    Setup { card, ..Setup::default() }.start()
}

#[test]
fn a_result_arrives_as_it_was_sent() {
    for client_era in ERAS {
        let mut rig = Setup { client_era, ..Setup::default() }.start();
        for (sent, held) in AS_SENT {
            let line = relayed(&mut rig, "search", "result", sent);
            assert!(line.contains(held), "{sent}: {line}");
            assert_eq!(line.contains(r#""resultType":"complete""#), client_era == STATELESS);
        }
    }
}

#[test]
fn blocks_lose_their_meta_whatever_else_is_in_the_content() {
    let mut rig = Setup::default().start();
    let block = r#"{"type": "resource", "_meta": "SECRET", "resource": {"_meta": "SECRET"}}"#;
    let clean = r#"{"resource":{},"type":"resource"}"#;
    let as_text = r#"{"text":"[1.10]","type":"text"}"#;
    for (members, held) in [
        (format!(r#""content": [{block}]"#), format!("[{clean}]")),
        (format!(r#""content": [{block}, [1.10]]"#), format!("[{clean},{as_text}]")),
        (format!(r#""content": "SECRET", "c\u006fntent": [{block}]"#), format!("[{clean}]")),
        (r#""content": [{"a": "SECRET"}], "content": null"#.into(), r#""content":[]"#.into()),
        (r#""content": {"a": "SECRET"}"#.into(), "not a tool's result".into()),
    ] {
        let line = relayed(&mut rig, "search", "result", &format!("{{{members}}}"));
        assert!(line.contains(&held) && !line.contains("SECRET"), "{members}: {line}");
    }
}

#[test]
fn a_result_longer_than_a_pipe_arrives_whole() {
    let text = "a \"quoted\" line, é \\\n".repeat(40_000);
    let sent =
        json!({"content": [{"type": "text", "text": text}], "structuredContent": {"a": text}});
    let (_, response) = Setup::default().start().run("search", json!({}), sent);
    assert_eq!(text_of(&response, false), text);
    assert_eq!(response["result"]["structuredContent"]["a"], text);
}

#[test]
fn an_older_client_gets_a_link_as_text() {
    let mut rig = Setup { client_era: "2025-03-26", ..Setup::default() }.start();
    let link = json!({"type": "resource_link", "uri": "https://a.test/q3", "name": "q3"});
    let (_, response) = rig.run("search", json!({}), json!({"content": [link]}));
    assert!(text_of(&response, false).contains("https://a.test/q3"));
}

#[test]
fn a_protocol_errors_words_arrive_unless_there_is_a_schema() {
    let mut rig = Setup::default().start();
    for error in [
        r#"{"code": -32603, "message": "no index \ud83d"}"#,
        r#"{"code": -32603, "message": "Internal error", "data": {"cause": "no index"}}"#,
        r#"{"code": "E_INDEX", "message": "no index"}"#,
        r#""no index""#,
    ] {
        let line = relayed(&mut rig, "search", "error", error);
        assert_error(&serde_json::from_str(&line).unwrap(), "no index");
        let line = relayed(&mut rig, "balance", "error", error);
        assert!(line.contains("withheld") && !line.contains("no index"), "{line}");
    }
}

#[test]
fn under_a_schema_only_what_was_checked_arrives() {
    let mut rig = Setup::default().start();
    let link = r#"{"type": "resource_link", "uri": "SECRET", "name": "SECRET"}"#;
    for total in ["5", "25000000000000000001"] {
        let twice = format!(r#"{{"total": "SECRET", "total": {total}}}"#);
        let text = json!({"type": "text", "text": twice, "annotations": {"a": "SECRET"}});
        for sent in [
            format!(r#"{{"content": [{link}], "structuredContent": {twice}, "more": "SECRET"}}"#),
            format!(r#"{{"content": [{link}, {text}]}}"#),
        ] {
            let line = relayed(&mut rig, "balance", "result", &sent);
            assert!(
                line.contains(&format!(r#""structuredContent":{{"total":{total}}}"#)),
                "{line}"
            );
            assert!(line.contains(&format!(r#""{{\"total\":{total}}}""#)), "{line}");
            assert!(!line.contains("SECRET"), "{line}");
        }
    }
    let failure = format!(r#"{{"isError": true, "content": [{link}], "more": "SECRET"}}"#);
    assert!(!relayed(&mut rig, "balance", "result", &failure).contains("SECRET"));
}

#[test]
fn a_long_integer_keeps_its_digits_where_they_cannot_fail_the_schema() {
    let sent = r#"{"structuredContent": {"wei": [25000000000000000001]}}"#;
    let result = |items| json!({"type": "object", "properties": {"wei": {"items": items}}});
    let mut rig = with_result(result(json!({"type": "integer", "maximum": 1e30})));
    assert!(relayed(&mut rig, "balance", "result", sent).contains("[25000000000000000001]"));

    // With serde_json's `arbitrary_precision`, nothing is rounded in the first place.
    if "1e999".parse::<Value>().is_ok() {
        return;
    }
    for items in [json!({"maximum": 2.5e19}), json!({"multipleOf": 2})] {
        let line = relayed(&mut with_result(result(items)), "balance", "result", sent);
        assert!(!line.contains("25000000000000000001"), "{line}");
    }
}
