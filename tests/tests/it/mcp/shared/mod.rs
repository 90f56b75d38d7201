//! One server for many clients, in this process.

mod asking;
mod forwarding;
mod http;
mod lifecycle;
mod streams;
mod web;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::request::Parts;
use capcard::{Card, Context, Dispatcher, HandlerError, Session, Trust};
use capcard_mcp::{HttpService, Refusal, Server, SharedServer};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::rig::PATIENCE;

fn card() -> Value {
    let amount = json!({"type": "object", "properties": {"amount": {"type": "integer"}}});
    json!({
        "name": "shop",
        "facts": {"tenant": {"type": "string"}},
        "principal": ["tenant"],
        "denied": ["wipe"],
        "halt": {"on": ["denied"]},
        "tools": [
            {"name": "whoami", "writes": false},
            {"name": "pay", "writes": true, "tainted": "allow", "args": amount},
            {"name": "send", "writes": true, "args": ["to"]},
        ],
    })
}

/// The request's own state, as a handler gets it.
struct RequestNote(String);

/// A host with two tenants, `acme` and `bolt`, whose names are their tokens.
#[derive(Clone)]
pub struct Shop {
    gate: Dispatcher,
    /// Each write that has started, as `session tool arguments`.
    writes: Arc<Mutex<Vec<String>>>,
    /// A write ends once it gets one of these.
    may_end: Arc<Semaphore>,
}

impl Shop {
    pub fn new() -> Self {
        let (writes, may_end) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(Semaphore::new(1)));
        let (started, ending) = (Arc::clone(&writes), Arc::clone(&may_end));
        let write = move |arguments: Value, cx: Context| {
            started.lock().unwrap().push(format!("{} {} {arguments}", cx.session_id(), cx.tool()));
            let ending = Arc::clone(&ending);
            async move { ending.acquire().await.map(|_| "done").map_err(HandlerError::failed) }
        };
        let whoami = |_: Value, cx: Context| {
            let note = cx.extension::<RequestNote>().map_or("", |note| &note.0);
            Ok(format!("{}{note}", cx.session_id()))
        };
        let gate = Dispatcher::builder(Card::parse(&card().to_string()).unwrap())
            .handler("whoami", whoami)
            .handler("pay", write.clone())
            .handler("send", write);
        Self { gate: gate.build().unwrap(), writes, may_end }
    }

    pub fn writes(&self) -> Vec<String> {
        self.writes.lock().unwrap().clone()
    }

    pub fn server(&self) -> Server {
        Server::new(self.gate.clone())
    }

    async fn session(&self, tenant: &str) -> Session {
        let session = self.gate.session(tenant, Trust::Tracked);
        session.facts(json!({"tenant": tenant})).open().await.unwrap()
    }

    fn service(&self, server: &SharedServer) -> HttpService {
        let gate = self.gate.clone();
        server.http(move |head: Parts| {
            let gate = gate.clone();
            async move {
                let header = |name| head.headers.get(name).and_then(|it| it.to_str().ok());
                let tenant = header("authorization").and_then(|it| it.strip_prefix("Bearer "));
                let tenant = tenant.ok_or_else(|| Refusal::unauthorized("Bearer"))?;
                if !["acme", "bolt"].contains(&tenant) {
                    return Err(Refusal::forbidden());
                }
                let note = RequestNote(header("x-note").unwrap_or_default().to_owned());
                let session = gate.session(header("x-chat").unwrap_or(tenant), Trust::Tracked);
                Ok(session.facts(json!({"tenant": tenant})).extension(note).open().await?)
            }
        })
    }

    /// One replica.
    pub async fn app(&self, server: Server) -> Router {
        mount(self.service(&server.share().await.unwrap()))
    }

    async fn assert_no_call_is_unknown(&self) {
        until("no call is in flight", || self.gate.in_flight() == 0).await;
        assert_eq!(self.gate.recovery().list().await.unwrap().len(), 0);
    }
}

fn mount(service: HttpService) -> Router {
    Router::new().nest_service("/mcp", service)
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect(what);
}

fn deny_paying(shop: &Shop) {
    let mut card = card();
    card["tools"][1]["permission"] = "deny".into();
    shop.gate.reload(Card::parse(&card.to_string()).unwrap()).unwrap();
}
