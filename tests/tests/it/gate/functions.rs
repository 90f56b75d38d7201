//! Map literals, and the functions on strings, lists, times and hosts.

use std::time::Duration;

use capcard::{Card, Limits, Trust};
use capcard_tests::repository;
use serde_json::{Value, json};

use super::language::{arguments, card, fails, holds};
use super::rig::{Rig, call, pay, pay_tool};

fn one_rule(require: &str) -> Value {
    let rules = json!([{"require": require, "reason": "no"}]);
    json!({"name": "c", "tools": [{"name": "t", "args": ["a", "b"], "rules": rules}]})
}

fn load_error(card: &Value) -> String {
    Card::parse(&card.to_string()).expect_err(&card.to_string()).to_string()
}

#[test]
fn each_has_the_meaning_that_cel_gives_it() {
    for require in [
        "{'a': 1, 'b': 'x'}.a == 1 && {'a': 1, 'b': 'x',}['b'] == 'x' && size({}) == 0",
        "{'b': 2, 'a': 1} == args.counts && args.counts != {'a': 1} && {'a': 1} != {'b': 1}",
        "{args.any: duration('1h')}['5'] == duration('60m') && !('c' in {'a': 1})",
        "{'b': 1, 'a': 2}.map(k, k) == ['a', 'b'] && !has({'a': null}.a)",
        "{'5': {'most': [1]}, 'x': {'least': 2}}[args.any].most == [1]",
        "(args.n > 0 ? {'a': 1} : {'b': 2}).a == 1 && {true ? 'a' : 'b': 1}.a == 1",
        "[3, 0.5, 2].min() == 0.5 && ['b', 'c', 'a'].max() == 'c' && max([1]) == 1",
        "[now, now - duration('1s')].min() < now && [duration('2s'), duration('1m')].max() == duration('60s')",
        "[2, 1, 2.0, 1].distinct() == [2, 1] && size([1, '1', null, null].distinct()) == 3",
        "size([args.counts, {'a': 1, 'b': 2}].distinct()) == 1 && size([['a,b'], ['a', 'b']].distinct()) == 2",
        "['a', 'b'].join() == 'ab' && ['a', '', 'b'].join(', ') == 'a, , b' && [].join('-') == ''",
        "[1, 2].exists_one(x, x > 1) && ![2, 2].exists_one(x, x > 1) && ![].exists_one(x, true)",
        "args.counts.exists_one(k, v, v == 2)",
        "int(1.9) == 1 && int(-7.9) == -7 && string(int(-0.5)) == '0' && int('-42') == -42",
        "int(now) == 1893456000 && int(timestamp('1969-12-31T23:59:59.5Z')) == -1",
        "'a,,b,'.split(',') == ['a', '', 'b', ''] && ''.split(',') == [''] && ''.split('') == []",
        "'a b c'.split(' ', 2) == ['a', 'b c'] && 'a b'.split(' ', 0) == [] && size('a b'.split(' ', -1)) == 2",
        "'é日x'.split('') == ['é', '日', 'x'] && 'é日x'.split('', 2) == ['é', '日x']",
        "'aaa'.replace('a', 'bb', 2) == 'bbbba' && 'aa'.replace('a', '', 0) == 'aa' && 'aa'.replace('a', 'b', -1) == 'bb'",
        "'é日'.replace('', '-') == '-é-日-' && 'aaa'.replace('aa', 'b') == 'ba'",
        "'é日x😀'.substring(1) == '日x😀' && 'é日x'.substring(1, 2) == '日' && 'é'.substring(1, 1) == ''",
        "'é日x日'.indexOf('日') == 1 && 'é日x日'.indexOf('日', 2) == 3 && ''.indexOf('a') == -1",
        "'abc'.indexOf('') == 0 && 'abc'.indexOf('', 3) == 3 && 'abc'.indexOf('c', 3) == -1",
        "args.s.upperAscii() == ' AB é '",
        "duration('1.5h') == duration('90m') && duration('-0.25s') == -duration('250ms')",
        "duration(string(duration('0.5ms'))) + duration('0.5ms') == duration('1ms')",
        "duration('10000s').getHours() == 2 && duration('3730s').getMinutes() == 62 && duration('-90m').getHours() == -1",
        "[now.getFullYear(), now.getMonth(), now.getDate(), now.getDayOfWeek(), now.getHours()] == [2030, 0, 1, 2, 0]",
        "['America/New_York'].all(z, [now.getFullYear(z), now.getMonth(z), now.getDate(z), now.getDayOfWeek(z), now.getHours(z)] == [2029, 11, 31, 1, 19])",
        "now.getMinutes('Asia/Kathmandu') == 45 && now.getHours('-02:30') == 21 && now.getHours('02:00') == 2",
        "timestamp('2130-07-01T12:00:00Z').getHours('Europe/Paris') == 14",
        "timestamp('2030-01-01T01:00', 'Europe/Paris') == now && timestamp('2030-01-01', 'UTC') == now",
        "timestamp('2030-01-01 0' + args.any + ':00:00.5', '+05:00') - now == duration('0.5s')",
        // Clocks there went from midnight to one.
        "timestamp('2017-10-15', 'America/Sao_Paulo') == timestamp('2017-10-15T03:00:00Z')",
    ] {
        holds(require);
    }
}

#[test]
fn what_has_no_value_denies() {
    for require in [
        "{'a': 1}[args.s] == 1",
        "size({args.any: 1, '5': 2}) == 1",
        "size({args.nothing: 1}) == 1",
        "{'a': 1, 'b': 1 / 0}.a == 1",
        "[].max() == 1",
        "[args.nothing].min() == null",
        "[1, args.any].min() == 1",
        "['a', args.nothing].join() == 'a'",
        "[1, 2, 0].exists_one(x, 2 / x > 0)",
        "int('4.2') == 4",
        "int(' 4') == 4",
        "int(9223372036854775808) > 0",
        "'abc'.substring(4) == ''",
        "'abc'.substring(-1) == ''",
        "'abc'.substring(2, 1) == ''",
        "'éé'.substring(0, 3) == ''",
        "'abc'.substring(args.n) == ''",
        "'abc'.indexOf('a', 4) == -1",
        "'a b'.split(' ', 1.5) == []",
        "'a b'.split(' ', args.nothing) == []",
        "now.getHours(args.s) == 0",
        "now.getHours(args.nothing) == 0",
    ] {
        fails(require);
    }
}

#[test]
fn in_needs_a_map_or_a_list_with_something_of_the_values_kind() {
    let rig = Rig::new(one_rule("!(args.a in args.b)"));
    let five_in = |b: Value| call("t", json!({"a": 5, "b": b}));
    for b in [json!([6, "5"]), json!([null]), json!([])] {
        rig.allows(five_in(b));
    }
    for b in [json!(5), json!(6), json!(["5"]), json!(["5", null])] {
        rig.denies(five_in(b), "rule_error");
    }
}

#[test]
fn a_time_or_a_duration_converts_to_itself() {
    holds("timestamp(now) == now && duration(now - now) == duration('0s')");
}

#[test]
fn a_local_time_is_one_moment_or_an_error() {
    let rig = Rig::new(one_rule("timestamp(args.a, args.b) > now"));
    let at = |time: &str, zone: &str| call("t", json!({"a": time, "b": zone}));
    for time in ["2030-03-31 01:59:59", "2030-03-31 03:00:00", "2030-10-27 03:00:00"] {
        rig.allows(at(time, "Europe/Paris"));
    }
    for time in [
        "2030-03-31 02:30:00",
        "2030-10-27 02:30:00",
        "2030-02-30",
        "2030-06-01T24:00:00",
        "2030-06-01T09:00:00Z",
        "2030-06-01T09:00:00+09:00",
        "2030-06-01T09:00:00.5-01:00",
        "2030-06-01T09:00[Asia/Tokyo]",
        "20300601",
        "",
    ] {
        rig.denies(at(time, "Europe/Paris"), "rule_error");
    }
    rig.denies(at("2011-12-30", "Pacific/Apia"), "rule_error");
    for zone in ["", "Paris", "Etc/Unknown", "Local", "../Europe/Paris", "+2", "+24:00", "+02:60"] {
        rig.denies(at("2030-06-01", zone), "rule_error");
    }
}

#[test]
fn what_cannot_be_right_does_not_load() {
    for (require, words) in [
        ("size({1: 2}) == 1", "a key of a map needs a string"),
        ("size({'a': 1, 'a': 2}) == 1", "the key `a` twice"),
        ("size({'a' 1}) == 1", "expected `:`"),
        ("{'gold': 1}.gould == 1", "did you mean `gold`"),
        ("{'a': 1}[args.s] == 'x'", "a number"),
        ("args.counts != {'a': 'x'}", "cannot take"),
        ("[1, 'a'].min() == 1", "of one type"),
        ("args.items.max() == 1", "of one type"),
        ("[1].max() == 'a'", "a number"),
        ("[1].join() == '1'", "needs strings"),
        ("args.s.substring() == ''", "takes 2 or 3 values"),
        ("args.s.split(1) == []", "needs a string"),
        ("int(true) == 1", "a boolean"),
        ("now.getHours('Europe/Pariss') == 1", "no time zone `Europe/Pariss`"),
        ("timestamp(args.s, '+2') < now", "no time zone `+2`"),
        ("timestamp('2030-03-31 02:30:00', 'Europe/Paris') < now", "skips"),
        ("timestamp(now, 'UTC') < now", "a timestamp"),
        ("duration('1h').getHours('UTC') == 1", "a duration"),
        ("duration('1h').getDate() == 1", "a duration"),
    ] {
        let error = load_error(&card(require));
        assert!(error.contains(words), "no {words:?} in {error}");
    }
}

#[test]
fn the_manuals_hosts_are_read_as_it_says() {
    let page = std::fs::read_to_string(repository("docs/rules.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with("Hosts")).unwrap();
    let (rig, mut tried) = (Rig::new(one_rule("host(args.a) == args.b")), 0);
    for row in section.lines().filter(|line| line.starts_with("| `")).skip(1) {
        let cells: Vec<_> = row.split('|').collect();
        let expected = cells[2].split('`').nth(1).unwrap();
        for text in cells[1].split('`').skip(1).step_by(2) {
            let outcome = rig.send(call("t", json!({"a": text, "b": expected})));
            let reason = if expected == "rule_error" { expected } else { "ok" };
            assert_eq!(outcome.verdict().reason(), reason, "{text}");
            tried += 1;
        }
    }
    assert!(tried >= 20);
}

#[test]
fn text_has_a_host_only_if_every_reader_finds_the_same() {
    let rig = Rig::new(one_rule("host(args.a) == args.b"));
    for (text, host) in [
        ("https://a.test?to=x@b.test", "a.test"),
        ("https://a.test#@b.test", "a.test"),
        (r"https://a.test/x\y", "a.test"),
        ("a.test/?next=https://b.test", "a.test"),
        ("a.test:8080?x", "a.test"),
        ("git+ssh://A_b.test:22/x", "a_b.test"),
        ("a.test@b.test", "b.test"),
        ("o'neil+x@A.test.", "a.test"),
        ("张三@пример.рф", "xn--e1afmkfd.xn--p1ai"),
        ("XN--BCHER-KVA.test", "xn--bcher-kva.test"),
        ("https://\u{430}.test", "xn--80a.test"),
        ("192.0.2.1:80/x", "192.0.2.1"),
        ("[2001:db8::1]", "[2001:db8::1]"),
        ("localhost:3000", "localhost"),
    ] {
        rig.allows(call("t", json!({"a": text, "b": host})));
    }
    let long = "a.".repeat(127) + "test";
    for text in [
        "",
        ".",
        "a..test",
        "a.test..",
        ".a.test",
        "*.a.test",
        "a.test,b.test",
        "/a.test",
        "//a.test",
        &long,
        " a.test",
        "a.test\n",
        "https://a.te\tst",
        "https://a.test/ b.test",
        "a.test\0.b.test",
        "a.test\u{a0}",
        "https:a.test",
        "https:/a.test",
        "https:///a.test",
        r"https:\\a.test",
        r"a.test\.b.test",
        "https://",
        "https://@a.test",
        "https://u:p@a.test",
        "https://a.test:1@b.test",
        "a.test://b.test",
        "ssh://a.test?@b.test/x",
        "http:80",
        "https://a.test:x",
        "https://a.test:+1",
        "https://a.test:65536",
        "https://a.test:1:2",
        "https://a%2Etest",
        "JavaScript://a.test/%0Ax",
        "mailto://a.test/,x@b.test",
        "mailto:x@a.test,y@b.test",
        "mailto:y%40b.test,x@a.test",
        "@a.test",
        "x@",
        "x@a.test:25",
        "x@a.test/y",
        "a.test?x@b.test",
        "a.test#x@b.test",
        r"a.test\x@b.test",
        "x,y@a.test",
        "x;y@a.test",
        "u:p@a.test",
        "b.test!x@a.test",
        "\"x\"@a.test",
        "<x@a.test>",
        "x＠b.test@a.test",
        "x@[192.0.2.1]",
        "192.0.2",
        "0xc0.0.2.1",
        "192.0.2.256",
        "2001:db8::1",
        "[2001:db8::1%25e]",
        "[a.test]",
        "a。test",
        "a.te\u{ad}st",
        "a\u{200d}.test",
        "\u{212a}.test",
        "ς.test",
        "a.test／b.test",
        "xn--.test",
    ] {
        println!("{text:?}");
        rig.denies(call("t", json!({"a": text, "b": ""})), "rule_error");
    }
}

#[test]
fn a_cards_own_let_wins_over_a_function_unless_that_is_reserved() {
    let with = |require: &str, lets: Value| {
        let mut card = card(require);
        card["let"] = lets;
        card
    };
    for (require, lets) in [
        ("max(1, 2) == 2 && [3, 4].max() == 4", json!({"max(a, b)": "a > b ? a : b"})),
        ("min(5, 4) == 4", json!({"min(a, b)": "[a, b].min()"})),
        (
            "host() == 1 && marked(2) && exists_one(3)",
            json!({"host()": 1, "marked(x)": "x == 2", "exists_one(x)": "x == 3"}),
        ),
        ("host == 'a.test'", json!({"host": "host('x@a.test')"})),
        ("f(2) == 2", json!({"f(int)": "int(int + 0.5)"})),
        ("x", json!({"x": "[1].exists_one(x, x == 1)"})),
    ] {
        Rig::new(with(require, lets)).allows(call("t", arguments()));
    }
    for (lets, words) in [
        (json!({"int(x)": "int(x)"}), "in terms of itself"),
        (json!({"marked(x)": "host(x)", "host(x)": "marked(x)"}), "in terms of itself"),
        (json!({"size(x)": 1}), "built in"),
        (json!({"words(x)": 1}), "built in"),
    ] {
        let error = load_error(&with("true", lets));
        assert!(error.contains(words), "no {words:?} in {error}");
    }
}

#[test]
fn work_and_output_cost_steps() {
    // Reading the arguments fits in the limit each time, and what is then done with them does not.
    for require in [
        "args.a.replace('a', args.a) != ''",
        "args.b.join(args.a) != ''",
        "(args.a + args.a).split('') != []",
        "args.b.all(x, args.b.min() == x)",
        "args.b.all(x, args.b.distinct() != [])",
        "args.b.map(x, args.a).max() != ''",
        "args.b.map(x, [args.a]).distinct() != []",
        "args.b.all(x, size({args.a: 1}) == 1)",
        "args.b.all(x, host('a-long-name.test') != '')",
        "args.b.all(x, now.getHours('UTC') == 0)",
    ] {
        let limits = Limits::default().steps(2_000);
        let rig = Rig::with(one_rule(require), Trust::Stated, |it| it.limits(limits));
        rig.allows(call("t", json!({"a": "aa", "b": ["x", "x"]})));
        let large = call("t", json!({"a": "a".repeat(1_000), "b": vec!["x"; 150]}));
        let verdict = rig.denies(large, "rule_error");
        assert!(verdict.details().any(|it| it.1.contains("limit of steps")), "{verdict:?}");
    }
}

fn asking(require: &str) -> Value {
    let rules = json!([{"require": require, "else": "ask", "reason": "large"}]);
    json!({"name": "c", "facts": {"f": {}}, "tools": [pay_tool(json!({"rules": rules}))]})
}

#[test]
fn an_approval_is_bound_to_what_each_reads_from_facts() {
    let (numbers, texts) = (json!([[1, 2, 3], [1, 2.5, 3]]), json!(["a.test", "b.test"]));
    for (require, values) in [
        ("facts.f.min() > 9", &numbers),
        ("facts.f.max() > 9", &numbers),
        ("size(facts.f.distinct()) > 9", &numbers),
        ("size([facts.f, [0]].distinct()) > 9", &numbers),
        ("size([{'a': facts.f}].distinct()) > 9", &numbers),
        ("facts.f.exists_one(x, x > 9)", &numbers),
        ("{'a': facts.f}.a[1] > 9", &numbers),
        ("{'a': facts.f}.exists(k, v, v[1] > 9)", &numbers),
        ("{'a': facts.f} == {'a': [0, 0, 0]}", &numbers),
        ("facts.f == {'a': 9}", &json!([{"a": 1}, {"a": 2}])),
        ("facts.f.join() == ''", &json!([["a", "b"], ["ab", ""]])),
        ("{'a.test': 1, 'b.test': 1}[facts.f] > 9", &texts),
        ("'x'.replace('y', facts.f) == '' || host(facts.f) == ''", &texts),
        ("now.getHours(facts.f) > 9", &json!(["UTC", "Europe/London"])),
        ("{'m': now.getMinutes()}.m + [int(now)][0] < facts.f", &json!([1, 2])),
    ] {
        println!("{require}");
        let rig = Rig::with(asking(require), Trust::Stated, |it| it.facts(json!({"f": values[0]})));
        for amount in [5, 6] {
            rig.approve(&rig.asks(pay(amount), "large"));
        }
        rig.wait(Duration::from_mins(5));
        rig.allows(pay(5));
        rig.chat.set_facts(json!({"f": values[1]})).unwrap();
        rig.asks(pay(6), "large");
    }
}

#[test]
fn an_approval_outlives_an_edit_only_if_the_meaning_does() {
    for (old, new, is_same) in [
        ("duration('1.5h') < duration('0s')", "duration('90m') < duration('0s')", true),
        ("duration('1.5ms') < duration('0s')", "duration('1ms') < duration('0s')", false),
        ("size({'a': 1,}) > 9", "size({\"a\": 1.0}) > 9", true),
        ("size({'a': 1}) > 9", "size({'a': 2}) > 9", false),
        ("size({'a': 'b'}) > 9", "size(['a', 'b']) > 9", false),
        ("now.getHours() > 9", "now.getHours('Europe/Paris') > 9", false),
        ("[1].exists(x, x > 9)", "[1].exists_one(x, x > 9)", false),
    ] {
        let before = Rig::new(asking(old));
        before.approve(&before.asks(pay(5), "large"));
        let after = Rig::with(asking(new), Trust::Stated, |it| it.store(before.store.clone()));
        assert_eq!(after.send(pay(5)).label(), if is_same { "ran" } else { "pending" }, "{new}");
    }
}

#[test]
fn a_cards_duration_may_have_a_fraction() {
    let with = |window: &str| json!({"name": "c", "tools": [pay_tool(json!({}))], "budgets": {"b": {"max": 1, "per": "1", "window": window}}});
    let rig = Rig::new(with("1.5h"));
    rig.allows(pay(1));
    rig.wait(Duration::from_mins(89));
    rig.denies(pay(1), "budget_exceeded");
    rig.wait(Duration::from_mins(2));
    rig.allows(pay(1));
    assert!(load_error(&with("1.5ms")).contains("a duration"));
}
