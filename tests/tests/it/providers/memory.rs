//! `remember` and `seen`, and the cap on a session's memory.

use capcard::audit::MemoryLog;
use capcard::{Builder, Call, Dispatcher, HandlerError, Limits, Session, Trust, block_on};
use serde_json::{Value, json};

use super::{card, open, play};

fn builder(remember: &str, require: &str) -> Builder {
    Dispatcher::builder(card(&json!({"name": "c", "tools": [
        {"name": "list", "writes": false, "remember": {"ids": remember}},
        {"name": "send", "args": ["x"], "writes": true, "tainted": {"require": require, "else": "ask"}},
    ]})))
}

fn remembering(require: &str) -> Session {
    open(builder("result", require), Trust::Tracked)
}

fn list(session: &Session, result: &Value) {
    assert_eq!(play(session, "list", &json!({}), result).label(), "ran");
}

fn runs(session: &Session, x: impl Into<Value>) -> bool {
    play(session, "send", &json!({"x": x.into()}), &Value::Null).label() == "ran"
}

#[test]
fn seen_holds_strings_and_numbers_in_order_without_repeats() {
    let session = remembering("seen.ids == args.x");
    list(&session, &json!(["b", [2, ["a", "b"]], null, true, {"c": "c"}]));
    list(&session, &json!([2.0, "2", "a"]));
    assert!(runs(&session, json!(["b", 2, "a", "2"])));
    assert!(!runs(&session, json!(["a", "b", 2, "2"])));
}

#[test]
fn membership_is_exact_among_many() {
    let session = remembering("args.x in seen.ids");
    list(&session, &(0..50_000).map(|n| format!("id{n}")).collect());
    list(&session, &json!(7));
    assert!(runs(&session, "id0") && runs(&session, "id49999") && runs(&session, 7.0));
    assert!(!runs(&session, "ID0") && !runs(&session, "id") && !runs(&session, "7"));
}

#[test]
fn the_approver_is_told_which_list_lacks_the_value() {
    let session = remembering("args.x in seen.ids");
    list(&session, &json!(["a"]));
    let outcome = play(&session, "send", &json!({"x": "b"}), &Value::Null);
    assert!(outcome.verdict().details().any(|it| it == ("not traced to seen.ids", "\"b\"")));
}

#[test]
fn a_remember_that_fails_adds_nothing_and_is_logged() {
    let log = MemoryLog::new(10);
    let builder = builder("result.map(r, r.id)", "args.x in seen.ids").audit(log.clone());
    let session = open(builder, Trust::Tracked);
    list(&session, &json!([{"id": "a"}, {"name": "b"}]));
    assert!(!runs(&session, "a"));
    let mut notes = log.records().into_iter().filter_map(|record| record.note);
    assert!(notes.any(|note| note.contains("remember `ids` failed")));
}

#[test]
fn a_failed_call_taints_but_is_not_remembered() {
    let session = remembering("args.x in seen.ids");
    let permit = block_on(session.authorize(Call::new("list", json!({})))).unwrap();
    let failed = block_on(permit.report(Err(HandlerError::failed("a").tell_model())));
    assert_eq!(failed.label(), "failed");
    assert!(!runs(&session, "a"));
}

#[test]
fn memory_belongs_to_one_session_and_outlives_its_handle() {
    let gate =
        builder("result", "said(args.x) || args.x in seen.ids").build_without_handlers().unwrap();
    let handle = |id| block_on(gate.session(id, Trust::Tracked).open()).unwrap();
    let (first, early_twin, other) = (handle("one"), handle("one"), handle("two"));
    block_on(first.user_message("baker")).unwrap();
    list(&first, &json!("grocer"));
    list(&other, &json!([]));
    for same in [early_twin, handle("one"), first.child().open().unwrap()] {
        assert!(runs(&same, "baker") && runs(&same, "grocer") && !runs(&same, "stranger"));
    }
    assert!(!runs(&other, "baker") && !runs(&other, "grocer"));

    block_on(first.end()).unwrap();
    let again = handle("one");
    list(&again, &json!([]));
    assert!(!runs(&again, "baker") && !runs(&again, "grocer"));
}

fn small(require: &str) -> Session {
    open(builder("result", require).limits(Limits::default().session_bytes(2_000)), Trust::Tracked)
}

#[test]
fn passing_the_cap_on_seen_grants_nothing_even_to_a_negated_rule() {
    for require in [
        "!(args.x in seen.ids)",
        "size(seen.ids) < 10",
        "seen.ids.all(id, id != args.x)",
        "!seen.ids.exists(id, id == args.x)",
        "args.x in seen.ids ? false : true",
    ] {
        let session = small(require);
        list(&session, &json!(["first"]));
        assert!(runs(&session, "id999"), "{require}");
        list(&session, &(0..1_000).map(|n| format!("id{n}")).collect());
        assert!(!runs(&session, "id999"), "{require}");
    }
}

#[test]
fn passing_the_cap_on_messages_grants_nothing_even_to_a_negated_rule() {
    for require in ["!said(args.x)", "!saidExactly(args.x)"] {
        let session = small(require);
        list(&session, &json!([]));
        assert!(runs(&session, "stop"));
        block_on(session.user_message(&"stop ".repeat(1_000))).unwrap();
        assert!(!runs(&session, "stop"), "{require}");
    }
}

#[test]
fn past_the_cap_what_was_kept_still_counts_and_the_rest_does_not() {
    let session = small("args.x in seen.ids");
    list(&session, &json!(["kept"]));
    list(&session, &(0..1_000).map(|n| format!("id{n}")).collect());
    assert!(runs(&session, "kept"));
    let outcome = play(&session, "send", &json!({"x": "id999"}), &Value::Null);
    let details: Vec<_> = outcome.verdict().details().collect();
    assert_eq!((outcome.label(), outcome.verdict().reason()), ("pending", "untrusted_source"));
    assert!(details.contains(&("not traced to seen.ids", "\"id999\"")), "{details:?}");
}

#[test]
fn seeing_a_value_again_takes_no_more_memory() {
    let session = small("size(seen.ids) == args.x");
    (0..200).for_each(|_| list(&session, &json!(["one value", "another value"])));
    assert!(runs(&session, 2));
}
