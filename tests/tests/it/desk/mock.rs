//! An OpenAI-compatible endpoint on loopback, which gives its answers in order.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

pub(super) struct Mock {
    pub(super) url: String,
    requests: Receiver<Request>,
}

pub(super) struct Request {
    pub(super) head: String,
    pub(super) body: Value,
}

/// An answer that never comes.
pub(super) const SILENCE: &str = "silence";

impl Mock {
    /// Each answer is the bytes to send before hanging up.
    pub(super) fn start(answers: impl IntoIterator<Item = String> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (seen, requests) = mpsc::channel();
        thread::spawn(move || {
            for answer in answers {
                let mut stream = listener.accept().unwrap().0;
                seen.send(read(&stream)).unwrap();
                if answer == SILENCE {
                    let _ = stream.read(&mut [0]);
                } else {
                    let _ = stream.write_all(answer.as_bytes());
                }
            }
        });
        Self { url, requests }
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }
}

fn read(stream: &TcpStream) -> Request {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    Request { head, body }
}

pub(super) fn http(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn completion(message: Value, finish_reason: &str) -> String {
    let choice = json!({"message": message, "finish_reason": finish_reason});
    http("200 OK", &json!({"choices": [choice]}).to_string())
}

pub(super) fn says(text: &str) -> String {
    completion(json!({"role": "assistant", "content": text}), "stop")
}

pub(super) fn calls(calls: &[(&str, &str)], finish_reason: &str) -> String {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"id": format!("call-{index}"), "type": "function", "function": function})
    });
    let calls: Vec<_> = calls.collect();
    completion(json!({"role": "assistant", "content": null, "tool_calls": calls}), finish_reason)
}

pub(super) fn refunds(order: &str, dollars: u32) -> String {
    let arguments = json!({"amount": dollars, "order_id": order}).to_string();
    calls(&[("issue_refund", &arguments)], "tool_calls")
}
