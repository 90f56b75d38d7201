//! `capcard import` from a running MCP server, here a mock with two pages of tools.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use capcard::Card;
use serde_json::{Value, json};

use super::{Ended, Folder};

const HELLO: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"},"instructions":"Look first."}"#;
const FIRST: &str = r#"{"nextCursor":"page-2","tools":[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}"#;
const SECOND: &str = r#"{"tools":[{"name":"send","inputSchema":{"type":"object"}}]}"#;

fn assert_both_pages(ended: &Ended) {
    assert_eq!(ended.code, 0, "{ended:?}");
    let card = Card::parse(&ended.out).unwrap();
    let tools: Vec<_> = card.tools().map(|tool| (tool.name(), tool.writes())).collect();
    assert_eq!(tools, [("look", false), ("send", true)]);
    assert_eq!(card.instructions(), Some("Look first."));
}

fn assert_definitions_follow(folder: &Folder, server: &[&str]) {
    let run = |options: &[&str]| {
        folder.run(&[&["import", "--protocol", "handshake"], options, server].concat())
    };
    let (file, card) = (folder.path().join("d.json"), folder.path().join("card.json"));
    std::fs::write(&card, run(&["--definitions", "d.json"]).out).unwrap();
    assert_eq!(Card::load(card).unwrap().instructions(), Some("Look first."));
    assert_eq!(run(&["--update", "d.json", "--check"]).code, 0);

    let whole = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, SECOND).unwrap();
    assert_eq!(run(&["--update", "d.json"]).out, "`look`: added\n");
    assert_eq!(std::fs::read_to_string(file).unwrap(), whole);
}

#[test]
#[cfg(unix)]
fn from_a_command() {
    let script = format!(
        r#"while read -r line; do
            case $line in
                *'"initialize"'*) result='{HELLO}';;
                *page-2*) result='{SECOND}';;
                *tools/list*) result='{FIRST}';;
                *) continue;;
            esac
            id=$(printf '%s\n' "$line" | sed 's/.*"id":\([^,}}]*\).*/\1/')
            printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "$id" "$result"
        done"#
    );
    let folder = Folder::new().with("server.sh", script);
    assert_both_pages(&folder.run(&["import", "--protocol", "handshake", "--", "sh", "server.sh"]));
    assert_definitions_follow(&folder, &["--", "sh", "server.sh"]);
}

fn answer(stream: &TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length =
        |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse::<usize>().ok();
    let mut body = vec![0; head.filter_map(length).sum::<usize>()];
    reader.read_exact(&mut body)?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let reply = |result: &str| {
        let result: Value = result.parse().unwrap();
        ("200 OK", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string())
    };
    let (status, body) = match request["method"].as_str() {
        Some("initialize") => reply(HELLO),
        Some("tools/list") if request["params"]["cursor"] == "page-2" => reply(SECOND),
        Some("tools/list") => reply(FIRST),
        Some(_) => ("202 Accepted", String::new()),
        None => ("405 Method Not Allowed", String::new()),
    };
    let head = "Connection: close\r\nContent-Type: application/json";
    write!(&*stream, "HTTP/1.1 {status}\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn from_a_url() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(answer(&it))));
    assert_both_pages(&Folder::new().run(&["import", "--protocol", "handshake", "--url", &url]));
    assert_definitions_follow(&Folder::new(), &["--url", &url]);
}

#[test]
fn a_server_that_cannot_start_gives_no_card() {
    let ended = Folder::new().run(&["import", "--", "./no-such-server"]);
    assert!(ended.code == 2 && ended.out.is_empty(), "{ended:?}");
    assert!(ended.err.contains("no-such-server"), "{ended:?}");
    let both = Folder::new().run(&["import", "tools.json", "--", "./no-such-server"]);
    assert!(both.code == 2 && both.err.contains("cannot be used with"), "{both:?}");
}
