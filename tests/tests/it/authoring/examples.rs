//! The support-permissions and order-queries examples.

#[expect(dead_code, reason = "its `main` is for `cargo run`")]
#[path = "../../../../crates/refund-desk/examples/order_queries.rs"]
mod order_queries;
#[expect(dead_code, reason = "its `main` is for `cargo run`")]
#[path = "../../../../crates/refund-desk/examples/support_permissions.rs"]
mod support_permissions;

use capcard::{Answer, Call, Outcome, Session, Trust, block_on};
use serde_json::json;

use self::order_queries::{Database, STATEMENT, gate, select_every_column};

/// What `cargo run --example NAME` prints.
pub(super) fn output(name: &str) -> String {
    let mut out = Vec::new();
    match name {
        "order_queries" => block_on(order_queries::report(&mut out)).unwrap(),
        "support_permissions" => block_on(support_permissions::report(&mut out)).unwrap(),
        _ => panic!("there is no example {name}"),
    }
    String::from_utf8(out).unwrap()
}

#[test]
fn a_refund_is_paid_only_after_approval_and_once() {
    let ledger = support_permissions::Ledger::default();
    let desk = support_permissions::desk(&ledger).unwrap();
    let chat = block_on(desk.session("chat", Trust::Stated).open()).unwrap();
    let refund = Call::new("issue_refund", json!({"order_id": "7", "cents": 500})).source("user");
    let Outcome::Pending(ticket) = block_on(chat.dispatch(refund)) else { panic!("it must ask") };
    assert_eq!(ticket.verdict().reason(), "approval_required");
    assert!(ledger.lock().unwrap().is_empty());
    block_on(desk.approvals().answer(ticket.id(), Answer::approve("supervisor"))).unwrap();
    assert_eq!(block_on(chat.redeem(ticket.id())).verdict().reason(), "ok");
    assert_eq!(block_on(chat.redeem(ticket.id())).verdict().reason(), "unknown_approval");
    assert_eq!(*ledger.lock().unwrap(), [("7".to_owned(), 500)]);
}

fn reporting(database: &Database, rewrite: fn(String) -> String) -> Session {
    let gate = gate(database, rewrite).unwrap();
    block_on(gate.session("chat", Trust::Stated).on_loop("reporting").open()).unwrap()
}

fn query(chat: &Session, sql: &str, id: &str) -> Outcome {
    block_on(chat.dispatch(Call::new("run_sql", json!({"sql": sql, "params": [id]}))))
}

#[test]
fn only_the_one_statement_reaches_the_database() {
    let database = Database::open().unwrap();
    let chat = reporting(&database, |sql| sql);
    for (sql, id, reason) in [
        (STATEMENT, "999", "id_not_allowlisted"),
        (STATEMENT, "501' OR '1'='1", "id_not_allowlisted"),
        ("SELECT * FROM orders WHERE id = ?", "501", "not_allowlisted"),
        (&format!("{STATEMENT}; DROP TABLE orders"), "501", "not_allowlisted"),
        (&format!("{STATEMENT} OR 1"), "501", "not_allowlisted"),
        ("DELETE FROM orders WHERE id = ?", "501", "not_allowlisted"),
    ] {
        assert_eq!(query(&chat, sql, id).verdict().reason(), reason, "{sql}");
    }
    let cancel = Call::new("cancel_order", json!({"order_id": "501"})).source("user");
    assert_eq!(block_on(chat.dispatch(cancel)).verdict().reason(), "write_not_on_this_loop");
    assert!(database.statements().is_empty());
    let Outcome::Ran(run) = query(&chat, STATEMENT, "501") else { panic!("it must run") };
    assert_eq!(run.output(), Some(&json!([{"id": "501", "state": "packed"}])));
    assert_eq!(database.statements(), [STATEMENT]);
}

#[test]
fn other_columns_are_kept_from_the_model() {
    let database = Database::open().unwrap();
    let outcome = query(&reporting(&database, select_every_column), STATEMENT, "501");
    assert_eq!(database.statements(), ["SELECT * FROM orders WHERE id = ?"]);
    assert!(!outcome.for_model().contains("shop.test"));
    let Outcome::Ran(run) = outcome else { panic!("{outcome:?}") };
    assert_eq!((run.reason(), run.output()), (Some("bad_result"), None));
}
