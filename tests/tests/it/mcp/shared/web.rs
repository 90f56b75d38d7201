//! An HTTP client that calls a router directly.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, Request};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower_service::Service;

use crate::mcp::rig::{PATIENCE, STATELESS};

#[derive(Clone)]
pub struct WebClient {
    pub app: Router,
    pub headers: HeaderMap,
    era: &'static str,
    last_id: u64,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    body: Body,
}

impl Reply {
    /// The next JSON-RPC message, or `None` at the end of the body.
    pub async fn try_next(&mut self) -> Option<Value> {
        loop {
            let frame = tokio::time::timeout(PATIENCE, self.body.frame()).await.unwrap()?;
            let data = frame.unwrap().into_data().unwrap();
            if !data.starts_with(b":") {
                return Some(
                    serde_json::from_slice(data.strip_prefix(b"data: ").unwrap_or(&data)).unwrap(),
                );
            }
        }
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("a message")
    }

    pub async fn assert_refused(mut self, status: u16, words: &str) {
        let message = self.next().await;
        assert_eq!(self.status, status, "{message}");
        assert!(message["error"]["message"].as_str().unwrap().contains(words), "{message}");
    }
}

impl WebClient {
    /// Signs in, and shakes hands if the era has a handshake. It can show forms.
    pub async fn connect(app: &Router, tenant: &str, era: &'static str) -> Self {
        let mut client = Self { app: app.clone(), headers: HeaderMap::new(), era, last_id: 0 }
            .with("host", "localhost:8080")
            .with("authorization", &format!("Bearer {tenant}"))
            .with("content-type", "application/json; charset=utf-8")
            .with("accept", "application/json, text/event-stream");
        if era != STATELESS {
            let info = json!({"name": "test", "version": "1"});
            let hello = json!({"protocolVersion": era, "capabilities": {"elicitation": {}}, "clientInfo": info});
            let mut reply = client.send("initialize", hello).await;
            assert_eq!(reply.next().await["result"]["protocolVersion"], era);
            client.headers.insert("mcp-session-id", reply.headers["mcp-session-id"].clone());
            let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            assert_eq!(client.post(ready).await.status, 202);
        }
        client.with("mcp-protocol-version", era)
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        client
    }

    pub fn without(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.headers.remove(name);
        client
    }

    pub async fn request(&self, method: &str, body: String) -> Reply {
        let mut request =
            Request::builder().method(method).uri("/mcp").body(Body::from(body)).unwrap();
        *request.headers_mut() = self.headers.clone();
        let (head, body) = self.app.clone().call(request).await.unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }

    pub async fn post(&self, body: impl ToString) -> Reply {
        self.request("POST", body.to_string()).await
    }

    /// A request, and this client with the headers that go with it.
    pub fn prepare(&mut self, method: &str, mut params: Value) -> (Self, Value) {
        self.last_id += 1;
        let mut client = self.clone();
        if self.era == STATELESS {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
            });
            client = client.with("mcp-method", method);
            if let Some(name) = params["name"].as_str() {
                client = client.with("mcp-name", name);
            }
        }
        (client, json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}))
    }

    pub fn prepare_call(&mut self, tool: &str, arguments: Value) -> (Self, Value) {
        self.prepare("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub async fn send(&mut self, method: &str, params: Value) -> Reply {
        let (client, request) = self.prepare(method, params);
        client.post(request).await
    }

    pub async fn start_call(&mut self, tool: &str, arguments: Value) -> Reply {
        self.send("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.start_call(tool, arguments).await.next().await
    }

    /// The stream on which it is told of changes.
    pub async fn listen(&mut self) -> Reply {
        if self.era != STATELESS {
            return self.request("GET", String::new()).await;
        }
        let wanted = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = self.send("subscriptions/listen", wanted).await;
        assert_eq!(stream.next().await["method"], "notifications/subscriptions/acknowledged");
        stream
    }
}
