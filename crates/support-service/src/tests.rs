//! The handlers alone, with no dispatcher. The whole service is tested in `tests/`.

use std::sync::Arc;

use capcard::testing::ContextBuilder;
use capcard::{ApproverRegistry, Call, Card, Failure, HandlerError, store::MemoryStore};
use serde_json::json;

use crate::shop::{self, Refund, Shop};

async fn contexts() -> ContextBuilder {
    let card = Card::parse(include_str!("../card.yaml")).unwrap();
    let approvers = ApproverRegistry::new(Arc::new(MemoryStore::new()));
    let url = crate::demo::start(approvers, "").await.unwrap() + "/acme";
    let client = shop::client().unwrap();
    ContextBuilder::new(&card).facts(json!({"tenant": "acme", "currency": "USD"})).extension(Shop {
        client,
        url,
        token: String::new(),
    })
}

async fn refund(contexts: &ContextBuilder, order: &str) -> Result<String, HandlerError> {
    let cx = contexts.for_call(Call::new("refund", json!({"order": order, "cents": 700})))?;
    shop::refund(Refund { order: order.into(), cents: 700 }, cx).await
}

#[tokio::test]
async fn a_refund_reaches_the_shop() {
    let contexts = contexts().await;
    assert_eq!(refund(&contexts, "o-1").await.unwrap(), "Refunded 700 cents.");
    let order = shop::find("o-1".into(), contexts.for_lookup().unwrap()).await.unwrap();
    assert_eq!(order.unwrap()["refunded"], 700);
}

#[tokio::test]
async fn a_refund_that_the_shop_refuses_changed_nothing() {
    let refused = refund(&contexts().await, "o-9").await.unwrap_err();
    assert_eq!(refused.failure(), Failure::NothingHappened);
}
