//! Any requests to the approvers' page, from one person who is signed in.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::response::Response;
use capcard::store::MemoryStore;
use capcard::{ApproverRegistry, Call, Card, Dispatcher, TicketState, Trust};
use capcard_approvals::ApprovalsPage;
use serde_json::json;
use tower_service::Service;

static CARD: LazyLock<Card> =
    LazyLock::new(|| Card::parse(include_str!("../../../../page/card.yaml")).unwrap());

/// No template has this, so it is markup that came from a request or from a call.
const MARKUP: &str = "<z";

/// Each line is a method, a path and a form, with `TICKET` for the id of a ticket that needs two
/// people. One person never approves it or suspends a tool, and their text stays text.
pub fn forms(text: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let store = Arc::new(MemoryStore::new());
        let gate = Dispatcher::builder(CARD.clone()).store(store.clone());
        let gate = gate.build_without_handlers().unwrap();
        let facts = json!({"tenant": "acme", "user": "clerk"});
        let chat = gate.session("chat", Trust::Tracked).facts(facts).open().await.unwrap();
        let refund = json!({"customer": MARKUP, "dollars": 2400, "note": text});
        let asked = chat.dispatch(Call::new("refund", refund)).await;
        let ticket = asked.ticket().unwrap().id();

        let token = ApproverRegistry::new(store.clone()).add("first", ["finance"]).await.unwrap();
        let mut page = ApprovalsPage::new(store).router();
        let signed_in = send(&mut page, "", &format!("POST /sign-in token={token}")).await.unwrap();
        let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        for line in text.lines().take(8) {
            let Some(response) = send(&mut page, cookie, &line.replace("TICKET", ticket)).await
            else {
                continue;
            };
            assert!(!response.status().is_server_error(), "{line}: {response:?}");
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
            assert!(!String::from_utf8_lossy(&body).contains(MARKUP), "{line}");
        }
        assert_ne!(gate.approvals().get(ticket).await.unwrap().state(), TicketState::Approved);
        assert!(gate.operations().suspensions().await.unwrap().is_empty());
    });
}

/// `None` if HTTP cannot carry it.
async fn send(page: &mut Router, cookie: &str, line: &str) -> Option<Response> {
    let (method, rest) = line.split_once(' ')?;
    let (path, form) = rest.split_once(' ').unwrap_or((rest, ""));
    let request = Request::builder().method(method).uri(path).header("host", "localhost");
    let request = request
        .header("cookie", cookie)
        .header("content-type", "application/x-www-form-urlencoded");
    page.call(request.body(Body::from(form.to_owned())).ok()?).await.ok()
}
