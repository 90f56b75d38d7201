//! The rule language, by example.

use capcard::{Card, Trust};
use serde_json::{Value, json};

use super::rig::{Rig, call};

pub(super) fn card(require: &str) -> Value {
    let (number, text) = (json!({"type": "number"}), json!({"type": "string"}));
    let item = json!({"type": "object", "properties": {"id": text, "price": number}});
    json!({
        "name": "c",
        "let": {"double(x)": "x * 2", "total": "args.items.map(i, i.price).sum()"},
        "tools": [{
            "name": "t",
            "args": {"type": "object", "properties": {
                "n": number, "s": text, "absent": text, "any": {}, "nothing": {},
                "items": {"type": "array", "items": item},
                "counts": {"type": "object", "additionalProperties": number},
            }},
            "rules": [{"require": require, "reason": "is_false"}],
        }],
    })
}

pub(super) fn arguments() -> Value {
    json!({
        "n": 0.3, "s": " Ab é ", "any": "5", "nothing": null, "counts": {"a": 1, "b": 2},
        "items": [{"id": "x", "price": 0.1}, {"id": "y", "price": 0.2}],
    })
}

pub(super) fn rig(require: &str) -> Rig {
    println!("{require}");
    Rig::with(card(require), Trust::Stated, |builder| builder)
}

#[test]
fn what_holds_and_whose_negation_does_not() {
    for require in [
        "0.1 + 0.2 == args.n",
        "total == 0.3 && double(total) == 0.60",
        "1 + 2 * 3 == 7 && (1 + 2) * 3 == 9 && 7 - 2 - 1 == 4 && -2 * -2 == 4",
        "7 / 2 == 3.5 && 7 % 2 == 1 && -7 % 2 == -1 && 1e2 == 100",
        "1 < 2 && 2 <= 2 && 3 > 2 && 2 >= 2 && 1 != 2 && !(2 < 2) && !(2 > 2) && !(3 <= 2) && !(2 >= 3)",
        "'a' < 'b' && 'a' + \"b\" == 'ab' && [1] + [2] == [1, 2] && [1] != [1, 2] && [1] != [2]",
        "true || 1 / 0 == 1",
        "!(false && 1 / 0 == 1)",
        "(args.n > 0 ? 'up' : 'down') == 'up' && (args.n < 0 ? 1 / 0 : 2) == 2",
        "2 in [1, 2.0] && !(3 in [1, 2]) && 'a' in args.counts && !('c' in args.counts)",
        "has(args.s) && !has(args.absent) && !has(args.nothing) && args.nothing == null",
        "size(args.s) == 6 && size(args.items) == 2 && args.counts.size() == 2",
        "args.s.trim().lowerAscii() == 'ab é' && string(args.n) == '0.3'",
        "args.s.startsWith(' A') && args.s.endsWith('é ') && args.s.contains('b é')",
        "!args.s.startsWith('A') && !args.s.endsWith('é') && !args.s.contains('a')",
        "args.s.matches('A.') && !args.s.matches('^A')",
        "args.items[1].id == 'y' && args.counts['b'] == 2 && args.counts.a == 1",
        "args.items.all(i, i.price < 1) && !args.items.all(i, i.id == 'x') && [].all(x, false)",
        "args.items.exists(i, i.id == 'y') && !args.items.exists(i, i.id == 'z')",
        "args.items.filter(i, i.price > 0.1).map(i, i.id) == ['y']",
        "args.items.count(i, true) == 2 && args.items.find(i, i.id == 'y').price == 0.2",
        "[5, 6].all(i, x, x == i + 5) && args.counts.all(k, v, args.counts[k] == v)",
        "args.counts.map(k, k) == ['a', 'b'] && [[1], [2, 3]].flatten().sum() == 6",
        "now == timestamp('2030-01-01T01:00:00+01:00')",
        "now - timestamp('2029-12-31T00:00:00Z') == duration('24h') && now + duration('1s') > now",
        "duration('90s') < duration('2m') && now - duration('30d') < now",
        "words('a-1 b') == ['a', '1', 'b'] && links('see a.test/x.') == ['a.test/x']",
        "called('t') == 0",
    ] {
        holds(require);
    }
}

pub(super) fn holds(require: &str) {
    rig(require).allows(call("t", arguments()));
    rig(&format!("!({require})")).denies(call("t", arguments()), "is_false");
}

#[test]
fn whole_numbers_and_short_strings_compare_as_any_others() {
    holds(
        "args.counts.a < 1.5 && args.counts.a > 0.5 && args.counts.a != 0.1 && args.counts.a == 1.0",
    );
    holds("args.any != '6' && !(args.any != '5') && args.counts.b - args.counts.a == 1");
    holds("args.counts.a + 9223372036854775807 > args.counts.b + args.counts.a");
}

#[test]
fn maps_are_equal_by_every_key_and_value() {
    let rig = Rig::new(json!({"name": "c", "tools": [
        {"name": "t", "args": ["a", "b"], "rules": [{"require": "args.a == args.b", "reason": "differ"}]},
    ]}));
    let beside = |b: Value| call("t", json!({"a": {"x": 1}, "b": b}));
    rig.allows(beside(json!({"x": 1})));
    for other in [json!({"x": 2}), json!({"y": 1}), json!({"x": 1, "y": 1}), json!({})] {
        rig.denies(beside(other), "differ");
    }
}

#[test]
fn conditions_and_times_are_values_too() {
    holds("[args.n > 0 && true, args.n > 0 && false, args.n < 0] == [true, false, false]");
    holds("duration(args.any + 's') + duration('1s') - duration('2s') == duration('4s')");
    holds(
        "timestamp('2029-01-0' + args.any + 'T00:00:00Z') < now && duration('1s') < duration('2s')",
    );
    holds("null != args.s && 1 in [null, 1] && !(1 in [null])");
}

#[test]
fn what_cannot_be_evaluated_denies_whichever_way_it_is_put() {
    for require in [
        "args.absent == 'x'",
        "args.counts.c == 1",
        "args.items[2].id == 'x'",
        "args.items[args.n].id == 'x'",
        "args.items.find(i, i.id == 'z').price == 1",
        "1 / (args.n - 0.3) == 1",
        "1 % (args.n - 0.3) == 1",
        "79228162514264337593543950335 + args.n * 10 > 0",
        "args.any > 1",
        "args.any == 5",
        "args.any in [5]",
        "args.any",
        "args.any.x == 1",
        "args.nothing > 1",
        "timestamp(args.s) < now",
        "duration(args.s) < duration('1s')",
        "1 / 0 == 1 || true",
    ] {
        fails(require);
    }
}

pub(super) fn fails(require: &str) {
    rig(require).denies(call("t", arguments()), "rule_error");
    rig(&format!("!({require})")).denies(call("t", arguments()), "rule_error");
}

#[test]
fn what_cannot_be_right_does_not_load() {
    for (require, words) in [
        ("args.n > '1'", "a string"),
        ("args.s == 1", "a number"),
        ("args.itms == []", "did you mean `items`"),
        ("args.items[0].prise == 1", "did you mean `price`"),
        ("args.items.all(i, i.idd == 'x')", "did you mean `id`"),
        ("n > 1", "did you mean `args.n`"),
        ("args.s.startswith('a')", "did you mean `startsWith`"),
        ("args.n.trim() == 'a'", "a number"),
        ("args.s.matches(args.s)", "matches"),
        ("args.s.matches('(')", "pattern"),
        ("1 in ['a']", "`in`"),
        ("double(1, 2) == 2", "double"),
        ("called('tt') == 0", "`tt`"),
        ("'x' in seen.payees", "no tool remembers"),
        ("timestamp('noon') < now", "noon"),
        ("args.n = 1", "=="),
        ("args.n >", "expression"),
    ] {
        let error = Card::parse(&card(require).to_string()).expect_err(require).to_string();
        assert!(error.contains(words), "no {words:?} in {error}");
    }
}

#[test]
fn the_step_limit_is_a_rule_error() {
    let limits = capcard::Limits::default().steps(1_000);
    let card = card("args.items.all(a, args.items.all(b, true))");
    let rig = Rig::with(card, Trust::Stated, |builder| builder.limits(limits));
    rig.allows(call("t", json!({"items": vec![json!({}); 10]})));
    rig.denies(call("t", json!({"items": vec![json!({}); 40]})), "rule_error");
}

#[test]
fn a_verdict_shows_the_operator_what_its_rule_read_and_where_it_is() {
    let rig = rig("args.n > total");
    let verdict = rig.denies(call("t", arguments()), "is_false");
    assert!(verdict.details().any(|detail| detail == ("args.n", "0.3")));
    assert!(rig.desk.card().line(verdict.line()).contains("args.n > total"));
    assert!(!verdict.message().contains("0.3"));
}

#[test]
fn a_long_text_costs_steps_wherever_it_is_read() {
    for require in ["args.s == args.s", "args.s.matches('a')", "!said('b')", "[args.m] == [args.m]"]
    {
        let tool = json!({"name": "t", "args": ["s", "m"], "rules": [{"require": require, "reason": "no"}]});
        for (length, reason) in [(16, "ok"), (1 << 16, "rule_error")] {
            let limits = capcard::Limits::default().steps(200);
            let rig = Rig::with(json!({"name": "c", "tools": [tool]}), Trust::Stated, |it| {
                it.limits(limits)
            });
            let text = "a".repeat(length);
            capcard::block_on(rig.chat.user_message(&text)).unwrap();
            let outcome = rig.send(call("t", json!({"s": text, "m": {&text: 1}})));
            assert_eq!(
                (outcome.verdict().reason(), rig.runs()),
                (reason, usize::from(reason == "ok")),
                "{require}"
            );
        }
    }
}
