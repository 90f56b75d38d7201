//! Just enough of a browser. It writes HTTP by hand, so that a header can be wrong or repeated.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use url::form_urlencoded::Serializer;

#[derive(Clone)]
pub(crate) struct Client {
    address: SocketAddr,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Client {
    pub(crate) fn new(address: SocketAddr) -> Self {
        Self { address, headers: Vec::new() }
    }

    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub(crate) fn signed_in(&self, path: &str, token: &str) -> Self {
        let reply = self.post(path, &[("token", token)]);
        assert_eq!(reply.status, 303, "{reply:?}");
        self.with("Cookie", reply.header("set-cookie").split(';').next().unwrap())
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "\r\n")
    }

    pub(crate) fn post(&self, path: &str, form: &[(&str, &str)]) -> Reply {
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        self.send("POST", path, &format!("Content-Length: {}\r\n\r\n{body}", body.len()))
    }

    pub(crate) fn answer(&self, ticket: &str, answer: &str, comment: &str) -> Reply {
        self.post(&format!("/tickets/{ticket}"), &[("answer", answer), ("comment", comment)])
    }

    /// `rest` is any further headers, the empty line and the body.
    pub(crate) fn send(&self, method: &str, path: &str, rest: &str) -> Reply {
        self.send_slowly(method, path, rest, || "")
    }

    /// As [`Self::send`], and then sends what `later` returns.
    pub(crate) fn send_slowly(
        &self,
        method: &str,
        path: &str,
        rest: &str,
        later: impl FnOnce() -> &'static str,
    ) -> Reply {
        let mut request = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n");
        request += "Content-Type: application/x-www-form-urlencoded\r\n";
        if !self.headers.iter().any(|(name, _)| name == "Host") {
            request += &format!("Host: {}\r\n", self.address);
        }
        for (name, value) in &self.headers {
            request += &format!("{name}: {value}\r\n");
        }
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream.write_all((request + rest).as_bytes()).unwrap();
        stream.write_all(later().as_bytes()).unwrap();
        // A server that refuses a body unread resets the connection after its reply.
        let mut reply = Vec::new();
        let _ = stream.read_to_end(&mut reply);
        let reply = String::from_utf8(reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, head: head.to_owned(), body: body.to_owned() }
    }
}

impl Reply {
    /// Empty if there is none.
    pub(crate) fn header(&self, name: &str) -> &str {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    /// What a person reads: no tags, and single spaces.
    pub(crate) fn text(&self) -> String {
        let pieces = self.body.split('<').map(|it| it.split_once('>').map_or(it, |(_, it)| it));
        pieces.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub(crate) fn says(&self, status: u16, phrases: &[&str]) -> &Self {
        let text = self.text();
        assert_eq!(self.status, status, "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "no {phrase:?} in: {text}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn lacks(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(!self.body.contains(phrase), "{phrase:?} is in: {}", self.body);
        }
        self
    }

    /// The value that follows each `start`, up to its closing quotation mark.
    pub(crate) fn values(&self, start: &str) -> Vec<String> {
        let rests = self.body.split(start).skip(1);
        rests.map(|rest| rest.split('"').next().unwrap().replace("&#38;", "&")).collect()
    }
}
