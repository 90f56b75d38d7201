//! `--url`, against a Streamable HTTP server that the test runs on a loopback port of its own.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::results::AS_SENT;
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
        "tools/list" => {
            (json, answer(json!({"tools": offered(&["search", "save", "send", "balance"])})))
        }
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
    start_with(era, &card(), |_| None)
}

/// `script` may give the status line and body for a request, in place of the usual ones.
fn start_with(
    era: &'static str,
    card: &Value,
    script: impl Fn(&Value) -> Option<(String, String)> + Send + 'static,
) -> (Client, Received, TempDir) {
    let (listener, received) = (TcpListener::bind("127.0.0.1:0").unwrap(), Received::default());
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let requests = Arc::clone(&received);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let response = match read_request(&stream) {
                Some((headers, request)) => {
                    let usual = || respond(era, &request).map(|(head, body)| (head.into(), body));
                    let response = script(&request).or_else(usual);
                    requests.lock().unwrap().push((headers, request));
                    response
                }
                None => Some(("405 Method Not Allowed".into(), String::new())),
            };
            if let Some((head, body)) = response {
                write_response(&mut stream, &head, &body);
            }
        }
    });
    let (mut command, folder) = proxy_command(card);
    command.args(["--url", &url, "--header", "Authorization=TEST_TOKEN"]);
    let mut client =
        Client::spawn(command.env("TEST_TOKEN", format!("Bearer {TOKEN}")), folder.path());
    client.greet(HANDSHAKE, json!({"elicitation": {}}));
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

/// The status line and body for the next call or list. `$ID` stands for the request's id.
type NextResponse = Arc<Mutex<Option<(String, String)>>>;

fn scripted(era: &'static str, card: &Value) -> (Client, Received, TempDir, NextResponse) {
    let next = NextResponse::default();
    let script = Arc::clone(&next);
    let (client, received, folder) = start_with(era, card, move |request| {
        request["method"].as_str().filter(|method| method.starts_with("tools/"))?;
        let (head, body) = script.lock().unwrap().take()?;
        Some((head, body.replace("$ID", &request["id"].to_string())))
    });
    (client, received, folder, next)
}

fn error_response(status: u16, id: &str, code: i32, message: &str) -> Option<(String, String)> {
    let error = json!({"code": code, "message": message});
    let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#);
    Some((format!("{status} No\r\nContent-Type: application/json"), body))
}

fn handshakes(received: &Received) -> usize {
    received.lock().unwrap().iter().filter(|(_, it)| it["method"] == "initialize").count()
}

#[test]
fn a_result_arrives_as_it_was_sent_in_a_body_or_an_event() {
    for era in ERAS {
        let (mut client, _, _folder, next) = scripted(era, &card());
        for (sent, held) in AS_SENT {
            let body = format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{sent}}}"#);
            for (media_type, body) in [
                ("application/json; charset=utf-8", body.replace(", ", ",\r\n  ")),
                ("text/event-stream", format!("data: {}\n\n", body.replace(", ", ",\ndata: "))),
            ] {
                *next.lock().unwrap() =
                    Some((format!("200 OK\r\nContent-Type: {media_type}"), body));
                client.start_call("search", json!({}));
                let line = client.end.next_line();
                assert!(line.contains(held), "{media_type} {sent}: {line}");
            }
        }
    }
}

#[test]
fn a_call_to_a_server_that_has_lost_its_session_fails_and_the_next_opens_one() {
    let (mut client, received, _folder, next) = scripted(HANDSHAKE, &card());
    for (earlier, response) in [
        error_response(400, "null", -32000, "Bad Request: No valid session ID provided"),
        error_response(400, r#""server-error""#, -32600, "Bad Request"),
        error_response(400, "$ID", -32000, "Server not initialized"),
        error_response(404, "$ID", -32001, "Session not found"),
        Some(("400 Bad Request".into(), "Invalid or missing session ID".into())),
    ]
    .into_iter()
    .enumerate()
    {
        *next.lock().unwrap() = response;
        assert_error(&client.call("save", json!({"path": "a"})), "has ended its session");
        assert_eq!(text_of(&client.call("search", json!({})), false), "found");
        assert_eq!((handshakes(&received), calls(&received).len()), (earlier + 2, earlier * 2 + 2));
    }
}

#[test]
fn an_error_with_no_id_fails_its_own_call_whatever_the_status() {
    let (mut client, received, _folder, next) = scripted(HANDSHAKE, &card());
    let (head, body) = error_response(200, "null", -32603, "no index").unwrap();
    let event = ("200 OK\r\nContent-Type: text/event-stream".into(), format!("data: {body}\n\n"));
    for response in [(head, body), event] {
        *next.lock().unwrap() = Some(response);
        assert_error(&client.call("search", json!({})), "no index");
    }
    *next.lock().unwrap() = error_response(500, "null", -32603, "crashed");
    assert_error(&client.call("save", json!({"path": "a"})), "whether it took effect is not known");
    assert_eq!(handshakes(&received), 1);
}

fn one_save() -> Value {
    let mut card = card();
    card["budgets"] = json!({"saves": {"tools": ["save"], "max": 1}});
    card
}

#[test]
fn a_call_that_http_rejects_gives_its_budget_back() {
    for era in ERAS {
        let (mut client, _, _folder, next) = scripted(era, &one_save());
        let bare = [401, 403, 413, 429, 308].map(|it| Some((format!("{it} No"), String::new())));
        let with_error = [
            error_response(401, "null", -32001, TOKEN),
            error_response(429, "$ID", -32000, "slow down"),
            error_response(400, "$ID", -32020, "header mismatch"),
            error_response(404, "null", -32001, "not found"),
        ];
        for response in bare.into_iter().chain(with_error) {
            *next.lock().unwrap() = response;
            let response = client.call("save", json!({"path": "a"}));
            assert_error(&response, "so nothing ran");
            assert!(!response.to_string().contains(TOKEN));
        }
        assert_eq!(text_of(&client.call("save", json!({"path": "a"})), false), "found");
        assert_error(&client.call("save", json!({"path": "a"})), "budget_exceeded");

        *next.lock().unwrap() = error_response(429, "$ID", -32000, "SECRET");
        let response = client.call("balance", json!({}));
        assert_error(&response, "HTTP 429");
        assert!(!response.to_string().contains("SECRET"));
    }
}

#[test]
fn a_call_that_may_have_run_keeps_its_budget() {
    for response in [
        error_response(400, "$ID", -32602, "no such session in the notes"),
        error_response(409, "null", -32000, "conflict"),
        error_response(503, "null", -32000, "reset"),
    ] {
        let (mut client, received, _folder, next) = scripted(HANDSHAKE, &one_save());
        *next.lock().unwrap() = response;
        text_of(&client.call("save", json!({"path": "a"})), true);
        assert_error(&client.call("save", json!({"path": "a"})), "budget_exceeded");
        assert_eq!(text_of(&client.call("search", json!({})), false), "found");
        assert_eq!(handshakes(&received), 1);
    }
}

#[test]
fn nobody_is_asked_until_the_server_is_known_to_take_calls() {
    let (mut client, received, _folder, next) = scripted(HANDSHAKE, &card());
    for status in [401, 502] {
        *next.lock().unwrap() = Some((format!("{status} No"), String::new()));
        assert_error(&client.call("send", json!({"to": "a"})), &format!("HTTP {status}"));
    }
    *next.lock().unwrap() = error_response(400, "null", -32000, "no session");
    let id = client.start_call("send", json!({"to": "a"}));
    let question = client.end.expect("elicitation/create");
    assert_eq!((handshakes(&received), calls(&received).len()), (2, 0));
    client.end.reply(&question, json!({"action": "accept", "content": {"approve": true}}));
    assert_eq!(text_of(&client.response(id), false), "found");
}

#[test]
fn a_stateless_server_gets_the_arguments_that_it_wants_as_headers() {
    let (mut client, received, _folder) = start_with(STATELESS, &card(), |request| {
        let query = json!({"type": "string", "x-mcp-header": "Query"});
        let schema = json!({"type": "object", "properties": {"query": query}});
        let list = json!({"tools": [{"name": "search", "inputSchema": schema}]});
        let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": list});
        let head = "200 OK\r\nContent-Type: text/event-stream".into();
        (request["method"] == "tools/list").then(|| (head, format!("data: {answer}\n\n")))
    });
    client.call("search", json!({"query": "a"}));
    assert_eq!(calls(&received)[0].0["mcp-param-query"], "a");
}
