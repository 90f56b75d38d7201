//! Calls, results and facts that are too large, too deep or too costly.

use capcard::replay::Event;
use capcard::{Call, Limits, Outcome, Session, SessionError, block_on};
use serde_json::{Value, json};

use super::{card, many, nested, on_a_small_stack};
use crate::hostile::{builder, open};

const MIB: usize = 1 << 20;

fn session(require: &str) -> Session {
    open(builder(&card(json!(["x"]), require)))
}

fn call(x: &str) -> String {
    format!(r#"{{"name":"t","arguments":{{"x":{x}}}}}"#)
}

/// Only a call whose reason is `ok` gets a permit.
fn reason<'a>(session: &Session, call: impl Into<Call<'a>>) -> String {
    match block_on(session.authorize(call)) {
        Ok(_) => "ok".into(),
        Err(Outcome::Denied(verdict)) => {
            assert!(verdict.message().len() < 4_096);
            verdict.reason().into()
        }
        Err(other) => panic!("{other:?}"),
    }
}

fn deep_value(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| Value::Array(vec![inner]))
}

#[test]
fn a_call_is_at_most_4_mib() {
    let session = session("true");
    let room = 4 * MIB - call(r#""""#).len();
    for (bytes, expected) in [(room, "ok"), (room + 1, "too_large"), (64 * MIB, "too_large")] {
        assert_eq!(reason(&session, call(&format!(r#""{}""#, "a".repeat(bytes)))), expected);
    }
    assert_eq!(reason(&session, Call::new("t", json!({"x": "a".repeat(4 * MIB)}))), "too_large");
    assert_eq!(reason(&session, Call::new("t".repeat(MIB), json!({}))), "unknown_tool");
}

#[test]
fn a_call_is_at_most_64_levels_deep_in_each_of_its_forms() {
    on_a_small_stack(|| {
        let session = session("args.x == args.x");
        for (levels, expected) in [(63, "ok"), (64, "too_large"), (1_000, "too_large")] {
            let list = nested("[", "1", "]", levels);
            let as_string = Call::new("t", format!(r#"{{"x":{list}}}"#).into());
            let as_value = Call::new("t", Value::from_iter([("x", deep_value(levels))]));
            let of_maps = Call::text(call(&nested(r#"{"a":"#, "1", "}", levels)));
            for call in [Call::text(call(&list)), as_string, as_value, of_maps] {
                assert_eq!(reason(&session, call), expected, "{levels} levels");
            }
        }
        assert_eq!(reason(&session, call(&"[".repeat(MIB))), "too_large");
    });
}

#[test]
fn a_deep_event_is_an_error_or_a_refusal() {
    on_a_small_stack(|| {
        let deep = nested("[", "1", "]", 100_000);
        for start in [r#"{"facts":{"f":"#, r#"{"tool":"t","result":{"r":"#] {
            assert!(format!("{start}{deep}}}}}").parse::<Event>().is_err(), "{start}");
        }
        assert!(format!(r#"{{"call":{}}}"#, call(&deep)).parse::<Event>().unwrap().is_call());
    });
}

#[test]
fn a_decision_is_at_most_a_million_steps() {
    let list = |count| call(&format!("[{}]", many(count, |at| at.to_string())));
    let pairs = session("args.x.all(a, args.x.all(b, a + b >= 0))");
    assert_eq!(reason(&pairs, list(100)), "ok");
    assert_eq!(reason(&pairs, list(20_000)), "rule_error");
}

#[test]
fn a_value_that_doubles_runs_out_of_steps_before_memory() {
    let text = json!({"x": "a b ".repeat(1_000)});
    for (twice, start) in [("y + y", "args.x"), ("y + y", "[1]"), ("[y, y].flatten()", "[1]")] {
        let require = nested("twice(", start, ")", 55) + " != null";
        let mut card = card(json!(["x"]), &require);
        card["let"] = json!({"twice(y)": twice});
        assert_eq!(reason(&open(builder(&card)), Call::new("t", text.clone())), "rule_error");
    }
    // Cheap to build, as each level shares its halves, and vast to go through.
    let vast = nested("pair(", "1", ")", 55);
    for (require, lock) in [(format!("{vast} == {vast}"), "1"), ("true".into(), &vast)] {
        let mut card = card(json!(["x"]), &require);
        (card["let"], card["tools"][0]["lock"]) = (json!({"pair(y)": "[y, y]"}), lock.into());
        assert_eq!(reason(&open(builder(&card)), Call::new("t", text.clone())), "rule_error");
    }
}

#[test]
fn work_on_text_counts_as_steps() {
    let arguments = json!({"x": {"text": "a".repeat(32 * 1024), "items": vec![0; 100]}});
    let limits = Limits::default().steps(20_000);
    for work in [
        "size(@) > 0",
        "@ == @",
        "@ <= @",
        "!@.matches('b')",
        "!@.contains('b')",
        "!(@ in args.x)",
        "!has(args.x[@])",
        "@ + '' != ''",
        "words(@) != []",
    ] {
        let work = work.replace('@', "args.x.text");
        for (require, expected) in
            [(&work, "ok"), (&format!("args.x.items.all(i, {work})"), "rule_error")]
        {
            let session = open(builder(&card(json!(["x"]), require)).limits(limits));
            assert_eq!(reason(&session, Call::new("t", arguments.clone())), expected, "{require}");
        }
    }
}

#[test]
fn a_schema_that_branches_at_each_level_is_followed_once_and_not_past_the_stack() {
    on_a_small_stack(|| {
        let again = json!({"properties": {"x": {"$ref": "#"}}});
        let plain = json!({"allOf": [again, again]});
        let chained = json!({"allOf": [{"allOf": [{"allOf": [plain]}]}]});
        for (args, levels, expected) in
            [(&plain, 60, "ok"), (&chained, 3, "ok"), (&chained, 60, "too_large")]
        {
            let session = open(builder(&card(args.clone(), "true")));
            assert_eq!(reason(&session, call(&nested(r#"{"x":"#, "1", "}", levels))), expected);
        }
    });
}

#[test]
fn defaults_that_hold_defaults_end() {
    on_a_small_stack(|| {
        let properties: Value =
            (0..12).map(|at| (format!("p{at}"), json!({"$ref": "#", "default": {}}))).collect();
        let builder = builder(&card(json!({"properties": properties}), "true"));
        let session = open(builder.limits(Limits::default().steps(5_000)));
        assert_eq!(reason(&session, Call::new("t", json!({}))), "too_large");
    });
}

#[test]
fn a_result_is_at_most_16_mib_and_not_too_deep() {
    on_a_small_stack(|| {
        let mut card = card(json!(["x"]), "true");
        card["tools"][0]["remember"] = json!({"all": "result"});
        let session = open(builder(&card));
        for (result, withheld) in [
            (json!("a".repeat(15 * MIB)), None),
            (json!("a".repeat(16 * MIB)), Some("bad_result")),
            (deep_value(120), None),
            (deep_value(1_000), Some("bad_result")),
        ] {
            let permit = block_on(session.authorize(call("1"))).unwrap();
            let Outcome::Ran(run) = block_on(permit.report(Ok(result))) else { panic!() };
            assert_eq!((run.reason(), run.output().is_none()), (withheld, withheld.is_some()));
        }
    });
}

#[test]
fn a_fact_is_not_too_deep() {
    on_a_small_stack(|| {
        let mut card = card(json!(["x"]), "facts.f[args.x] == facts.f[args.x]");
        card["facts"] =
            json!({"f": {"additionalProperties": {"items": {"$ref": "#/additionalProperties"}}}});
        let facts =
            |levels| Value::from_iter([("f", Value::from_iter([("k", deep_value(levels))]))]);
        let session = open(builder(&card));
        assert!(matches!(session.set_facts(facts(1_000)), Err(SessionError::BadFacts(_))));
        assert_eq!(reason(&session, call(r#""k""#)), "fact_unavailable");
        session.set_facts(facts(119)).unwrap();
        assert_eq!(reason(&session, call(r#""k""#)), "ok");

        let looked_up = open(builder(&card).lookup("f", |key: String| Some(deep_value(key.len()))));
        for (levels, expected) in [(100, "ok"), (200, "fact_unavailable")] {
            assert_eq!(reason(&looked_up, call(&format!(r#""{}""#, "k".repeat(levels)))), expected);
        }
    });
}

#[test]
fn a_decision_looks_up_at_most_256_keys() {
    let mut card = card(json!(["x"]), "args.x.all(key, key in facts.f)");
    card["facts"] = json!({"f": {"type": "object"}});
    let session = open(builder(&card).lookup("f", |_: String| Some(1)));
    for (count, expected) in [(256, "ok"), (257, "rule_error")] {
        let keys = many(count, |at| format!(r#""{at}""#));
        assert_eq!(reason(&session, call(&format!("[{keys}]"))), expected);
    }
}

/// As the wide cards: these would pass CI's bound on CPU time if they were quadratic.
#[test]
#[ignore = "takes hundreds of megabytes; .ci/release runs it under a cap"]
fn wide_calls_are_decided() {
    on_a_small_stack(|| {
        let keys = format!("{{{}}}", many(300_000, |at| format!(r#""{at}":0"#)));
        let zeros = format!("[{}0]", "0,".repeat(2_000_000));
        let maps = format!("[{}]", many(100_000, |at| format!(r#"{{"a":{at}}}"#)));
        let union = json!({"anyOf": (0..300).map(|at| json!({"$ref": "#/$defs/d", "const": {"a": at}})).collect::<Value>()});
        for (schema, x, expected) in [
            (json!({"additionalProperties": {"type": "string"}}), &*keys, "bad_arguments"),
            (json!({"properties": {"a": {"default": 1}}}), &keys, "bad_arguments"),
            (json!({"unevaluatedProperties": true, "allOf": [{}]}), &keys, "ok"),
            (
                json!({"items": {"anyOf": [{"type": "string"}, {"type": "null"}]}}),
                &zeros,
                "bad_arguments",
            ),
            (
                json!({"anyOf": [{"items": {"type": "string"}}, {"type": "null"}]}),
                &zeros,
                "bad_arguments",
            ),
            (json!({"uniqueItems": true}), &maps, "ok"),
            (union, r#"{"a":299}"#, "ok"),
        ] {
            let args = json!({"properties": {"x": schema}, "$defs": {"d": {"type": "object"}}});
            assert_eq!(reason(&open(builder(&card(args, "true"))), call(x)), expected, "{schema}");
        }
    });
}
