//! What `diff` and `lint` know of map literals and functions.

use capcard::Card;
use capcard::diff::compare;
use capcard::lint;
use serde_json::json;

fn card(require: &str, otherwise: &str) -> Card {
    let properties =
        json!({"n": {"type": "number"}, "s": {"type": "string"}, "l": {"type": "array"}});
    let args = json!({"properties": properties, "required": ["n", "s", "l"]});
    let rules = json!([{"require": require, "else": otherwise, "reason": "no"}]);
    let tools = json!([{"name": "t", "writes": false, "args": args, "rules": rules}]);
    let lets = json!({"pair(key)": "{'a': 1, key: 2}"});
    Card::parse(&json!({"name": "c", "let": lets, "tools": tools}).to_string()).unwrap()
}

#[test]
fn an_edit_is_no_wider_only_where_that_is_proven() {
    for (old, new, is_wider) in [
        ("args.n < {'a': {'b': 5}}.a.b", "args.n < {'a': {'b': 4}}.a.b", false),
        ("args.n < {'a': 5}.a", "args.n < {'a': 6}.a", true),
        ("args.n < {'a': 5}[args.s]", "args.n < {'a': 6}[args.s]", true),
        ("args.n < {'a': 5, 'b': 1 / args.n}.a", "args.n < 5", true),
        ("args.n < pair('b').a", "args.n < 1", false),
        ("args.n < pair('a').a", "args.n < 1", true),
        ("args.n < pair(args.s).a", "args.n < 1", true),
        ("args.s in {'a': 'b'}", "args.s in ['a', 'b']", true),
        ("host(args.s) in ['a.test', 'b.test']", "host(args.s) == 'a.test'", false),
        ("now.getHours('UTC') < 17", "now.getHours('UTC') <= 16", false),
        ("now.getHours('UTC') < 17", "now.getHours('+01:00') < 17", true),
        ("duration(args.s).getHours() < 24", "duration(args.s).getHours() < 25", true),
        ("args.l.exists_one(x, x > 1)", "args.l.exists_one(x, x > 2)", true),
        ("args.s.indexOf('a') >= 0", "args.s.indexOf('a') >= -1", true),
    ] {
        let diff = compare(&card(old, "deny"), &card(new, "deny"));
        assert_eq!(diff.may_grant_more(), is_wider, "{old} to {new}");
    }
}

#[test]
fn a_part_that_can_fail_denies_so_dropping_it_is_wider() {
    for (part, can_fail) in [
        ("args.s.split(',')", false),
        ("args.s.replace('a', 'b').upperAscii().indexOf('B')", false),
        ("now.getDate()", false),
        ("{'a': args.n}", false),
        ("pair(args.s)", true),
        ("args.s.split(',', args.n)", true),
        ("args.s.replace('a', 'b', args.n)", true),
        ("args.s.indexOf('a', 1)", true),
        ("args.s.substring(1)", true),
        ("now.getDate(args.s)", true),
        ("timestamp(args.s, 'UTC')", true),
        ("host(args.s)", true),
        ("int(args.s)", true),
        ("args.l.min()", true),
        ("args.l.join()", true),
        ("args.l.exists_one(x, x)", true),
    ] {
        let old = card(&format!("{part} == null && false"), "ask");
        assert_eq!(compare(&old, &card("false", "ask")).may_grant_more(), can_fail, "{part}");
    }
}

#[test]
fn a_field_of_a_time_has_a_range() {
    for (require, is_settled) in [
        ("now.getDayOfWeek('UTC') != 7", true),
        ("now.getDayOfWeek('UTC') != 6", false),
        ("now.getMonth() == 12", true),
        ("now.getDate() == 0", true),
        ("now.getDate() == 31", false),
        ("now.getHours() < 24", true),
        ("now.getMinutes() < 59", false),
        ("(now - timestamp(args.s)).getHours() < 24", false),
    ] {
        let findings = lint::check(&card(require, "deny"));
        let is_found = findings.iter().any(|it| it.code() == "unreachable-rule");
        assert_eq!(is_found, is_settled, "{require}");
    }
}
