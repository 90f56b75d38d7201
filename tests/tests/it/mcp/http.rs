//! `--url`, against a Streamable HTTP server that the test runs on a loopback port of its own.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::*;

const TOKEN: &str = "token-of-this-test";

type Headers = HashMap<String, String>;
type Received = Arc<Mutex<Vec<(Headers, Value)>>>;

pub fn read_request(stream: &TcpStream) -> Option<(Headers, Value)> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let header =
        |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let headers: Headers = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((headers, serde_json::from_slice(&body).ok()?))
}

/// The status line with any headers, and the body. A call's `query` or `path` picks a fault.
pub fn respond(era: &str, request: &Value) -> Option<(&'static str, String)> {
    let json = "200 OK\r\nContent-Type: application/json\r\nMcp-Session-Id: s1";
    let answer =
        |result| json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string();
    let arguments = request["params"]["arguments"].to_string();
    Some(match request["method"].as_str()? {
        "server/discover" if era == STATELESS => {
            let mut hello = json!({"supportedVersions": [era], "capabilities": {"tools": {}}});
            merge(
                &mut hello,
                json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}),
            );
            (json, answer(hello))
        }
        "server/discover" => ("400 Bad Request", "no session".into()),
        "initialize" => {
            let info = json!({"name": "mock", "version": "1"});
            (json, answer(json!({"protocolVersion": era, "capabilities": {}, "serverInfo": info})))
        }
        "tools/list" => (json, answer(json!({"tools": offered(&["search", "save"])}))),
        "tools/call" if arguments.contains("fault-drop") => return None,
        "tools/call" if arguments.contains("fault-500") => ("500 Oops", TOKEN.into()),
        "tools/call" if arguments.contains("fault-404") => ("404 Not Found", String::new()),
        "tools/call" if arguments.contains("fault-307") => {
            ("307 Moved\r\nLocation: /", String::new())
        }
        "tools/call" if arguments.contains("fault-echo") => {
            (json, answer(json!({"isError": true, "content": [{"type": "text", "text": TOKEN}]})))
        }
        "tools/call" => {
            let event = format!("data: {}\n\n", answer(text_result("found")));
            ("200 OK\r\nContent-Type: text/event-stream", event)
        }
        _ => ("202 Accepted", String::new()),
    })
}

pub fn write_response(stream: &mut TcpStream, head: &str, body: &str) {
    let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}", body.len());
    let _ = write!(stream, "{head}\r\nConnection: close\r\n\r\n{body}");
}

fn start(era: &'static str) -> (Client, Received, TempDir) {
    let (listener, received) = (TcpListener::bind("127.0.0.1:0").unwrap(), Received::default());
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let requests = Arc::clone(&received);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let response = match read_request(&stream) {
                Some((headers, request)) => {
                    let response = respond(era, &request);
                    requests.lock().unwrap().push((headers, request));
                    response
                }
                None => Some(("405 Method Not Allowed", String::new())),
            };
            if let Some((head, body)) = response {
                write_response(&mut stream, head, &body);
            }
        }
    });
    let (mut command, folder) = proxy_command(&card());
    command.args(["--url", &url, "--header", "Authorization=TEST_TOKEN"]);
    let mut client =
        Client::spawn(command.env("TEST_TOKEN", format!("Bearer {TOKEN}")), folder.path());
    client.greet(HANDSHAKE, json!({}));
    (client, received, folder)
}

fn calls(received: &Received) -> Vec<(Headers, Value)> {
    received
        .lock()
        .unwrap()
        .iter()
        .filter(|(_, it)| it["method"] == "tools/call")
        .cloned()
        .collect()
}

#[test]
fn a_granted_call_goes_out_with_its_headers() {
    for era in ERAS {
        let (mut client, received, _folder) = start(era);
        assert_error(&client.call("wipe", json!({})), "(denied)");
        assert_eq!(text_of(&client.call("search", json!({})), false), "found");
        let [(headers, call)] = &calls(&received)[..] else { panic!("not one call") };
        assert_eq!(call["params"]["arguments"], json!({"limit": 10}));
        assert_eq!(headers["authorization"], format!("Bearer {TOKEN}"));
        assert_eq!(headers["mcp-protocol-version"], era);
        let (name, value) =
            if era == STATELESS { ("mcp-name", "search") } else { ("mcp-session-id", "s1") };
        assert_eq!(headers[name], value);
    }
}

#[test]
fn a_failed_write_is_sent_once_and_shows_no_header() {
    for era in ERAS {
        let (mut client, received, _folder) = start(era);
        for fault in ["fault-drop", "fault-500", "fault-404", "fault-307", "fault-echo"] {
            let response = client.call("save", json!({"path": fault}));
            assert!(!text_of(&response, true).contains(TOKEN), "{response}");
            assert_eq!(text_of(&client.call("search", json!({})), false), "found", "{fault}");
            let sent =
                calls(&received).iter().filter(|(_, it)| it.to_string().contains(fault)).count();
            assert_eq!(sent, 1, "{fault}");
        }
        assert!(!client.log().contains(TOKEN));
    }
}
