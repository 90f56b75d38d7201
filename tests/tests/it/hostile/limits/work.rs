//! Costly patterns and schemas are cut short, and ordinary input of the same size passes.

use capcard::{Call, Limits, Outcome, Session, block_on};
use serde_json::{Value, json};

use super::card;
use crate::hostile::{builder, open};

/// A tenth of the default, for inputs a tenth of the size, to keep a debug build quick.
fn session(card: &Value) -> Session {
    open(builder(card).limits(Limits::default().steps(100_000)))
}

fn reason(card: &Value, x: Value) -> String {
    session(card).check_blocking(Call::new("t", json!({"x": x}))).reason().into()
}

fn with_x(schema: Value) -> Value {
    card(json!({"properties": {"x": schema}}), "true")
}

fn letters(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| if random.bool() { 'a' } else { 'b' }).collect()
}

const COSTLY: &str = "a.{0,300}[0-9]";

#[test]
fn a_costly_pattern_is_refused_on_long_text_and_on_many_short_ones() {
    let text = letters(300_000);
    let pieces: Vec<_> = (0..3_000).map(|at| &text[at * 100..][..100]).collect();
    let whole = card(json!(["x"]), &format!("!args.x.matches('{COSTLY}')"));
    let each = card(json!(["x"]), &format!("args.x.all(s, !s.matches('{COSTLY}'))"));
    assert_eq!(reason(&whole, json!(text)), "rule_error");
    assert_eq!(reason(&each, json!(pieces)), "rule_error");
    assert_eq!(reason(&whole, json!(text[..1_000])), "ok");
    for (schema, x) in [
        (json!({"pattern": COSTLY}), json!(text)),
        (json!({"not": {"pattern": COSTLY}}), json!(text)),
        (json!({"items": {"not": {"pattern": COSTLY}}}), json!(pieces)),
        (json!({"propertyNames": {"pattern": COSTLY}}), json!({&text: 1})),
        (json!({"patternProperties": {COSTLY: false}}), json!({&text: 1})),
    ] {
        assert_eq!(reason(&with_x(schema.clone()), x), "too_large", "{schema}");
    }
}

#[test]
fn ordinary_patterns_take_the_longest_text() {
    let text = "Refund order 12 for Zoë, please.\n".repeat(100_000);
    let require =
        r"!args.x.matches(r'(?i)\b(drop|delete)\s+.{0,40}table') && args.x.matches(r'\.\s$')";
    let card = card(json!({"properties": {"x": {"pattern": r"^[\p{L}\d\s,.]+$"}}}), require);
    let verdict = open(builder(&card)).check_blocking(Call::new("t", json!({"x": text})));
    assert_eq!(verdict.reason(), "ok");
}

fn nested_unions() -> Value {
    let wrap =
        |inner, _| json!({"anyOf": [inner, {"required": ["b"]}], "unevaluatedProperties": false});
    (0..22).fold(json!({"properties": {"a": {}}}), wrap)
}

#[test]
fn costly_schemas_are_cut_short() {
    let branches =
        |branch: Value| Value::from_iter(vec![branch; 2_000].into_iter().chain([json!({})]));
    for (schema, x) in [
        (nested_unions(), json!({"a": 1})),
        (json!({"items": {"oneOf": branches(json!({"minimum": 1}))}}), json!(vec![0; 30_000])),
        (json!({"allOf": branches(json!({"format": "uri-reference"}))}), json!(letters(300_000))),
    ] {
        assert_eq!(reason(&with_x(schema), x), "too_large");
    }
}

#[test]
fn a_costly_result_or_fact_is_refused() {
    let (schema, text) = (json!({"not": {"pattern": COSTLY}}), letters(300_000));
    let mut card = card(json!(["x"]), "facts.f != ''");
    (card["facts"], card["tools"][0]["result"]) = (json!({"f": schema}), schema);
    let (session, call) = (session(&card), || Call::new("t", json!({"x": 1})));
    session.set_facts(json!({"f": "a"})).unwrap();
    let permit = block_on(session.authorize(call())).unwrap();
    let Outcome::Ran(run) = block_on(permit.report(Ok(json!(text)))) else { panic!() };
    assert_eq!((run.reason(), run.output()), (Some("bad_result"), None));
    _ = session.set_facts(json!({"f": text}));
    assert_eq!(session.check_blocking(call()).reason(), "fact_unavailable");
}

#[test]
fn a_nested_filter_is_decided_on_its_merits() {
    let of = json!({"type": "array", "items": {"$ref": "#/properties/x"}});
    let node = |op: usize| json!({"type": "object", "properties": {"of": of, "op": {"const": op}}});
    let card = with_x(
        json!({"anyOf": Value::from_iter((0..8).map(node).chain([json!({"type": "string"})]))}),
    );
    for levels in [2, 6, 25] {
        let filter = |leaf| (0..levels).fold(leaf, |inner, _| json!({"op": 7, "of": [inner, "z"]}));
        assert_eq!(reason(&card, filter(json!("a"))), "ok", "{levels}");
        let verdict = session(&card).check_blocking(Call::new("t", json!({"x": filter(json!(1))})));
        assert_eq!(verdict.reason(), "bad_arguments", "{levels}");
        assert!(verdict.message().contains("`x`"), "{}", verdict.message());
    }
}
