//! `diff` and the lints on `approvers` and `show`.

use capcard::diff::{Diff, Effect, compare_without_witnesses as compare};
use capcard::{Card, lint};
use serde_json::{Value, json};

fn files() -> Value {
    let args = json!({"required": ["n"], "properties": {"n": {"type": "number"}, "owner": {"type": "string"}}});
    let ask = |require: &str, reason: &str, approvers: &str| json!({"require": require, "else": "ask", "reason": reason, "approvers": approvers});
    json!({
        "base": {"name": "base", "denied": ["shell"]},
        "team": {
            "name": "team", "extends": "base.json",
            "facts": {"user": {"type": "string"}, "rate": {"type": "number"}, "load": {"type": "number"}},
            "approvers": {
                "two": {"roles": ["finance", "owner"], "count": 2, "notBy": "facts.user"},
                "one": {"roles": ["finance", "owner"]},
                "legal": {"roles": ["legal"]},
            },
            "budgets": {"calls": {"tools": ["credit"], "max": 5, "else": "ask", "approvers": "one"}},
            "tools": [
                {"name": "credit", "writes": false, "args": args,
                 "rules": [ask("args.n <= 100", "large", "two"), ask("args.n <= 9000", "huge", "legal")]},
                {"name": "close", "writes": true, "permission": "ask", "approvers": "legal"},
                {"name": "convert", "writes": false, "args": args,
                 "rules": [ask("args.n * facts.rate + facts.load <= 10", "busy", "one")]},
                {"name": "send", "writes": true, "approvers": "two"},
                {"name": "retry", "writes": true, "tainted": "deny", "lock": "1", "afterUnknown": "ask", "approvers": "two"},
            ],
        },
    })
}

/// The card with each value set, or with null, removed.
fn card(edits: &Value) -> Card {
    let mut files = files();
    for (pointer, value) in edits.as_object().unwrap() {
        let (owner, key) = pointer.rsplit_once('/').unwrap();
        let owner = files.pointer_mut(owner).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => owner.remove(key),
            _ => owner.insert(key.into(), value.clone()),
        };
    }
    let loader = Card::loader().file("base.json", format!("{:#}", files["base"]));
    loader.parse(&format!("{:#}", files["team"])).unwrap()
}

fn diff(old: &Value, new: &Value) -> Diff {
    compare(&card(old), &card(new))
}

#[track_caller]
fn assert_wider(old: &Value, new: &Value, said: &str) {
    let found = diff(old, new);
    let mut wider = found.changes().iter().filter(|it| it.effect() == Effect::Wider);
    assert!(wider.any(|it| it.message().contains(said)), "{new}\n{found}");
}

#[track_caller]
fn assert_narrower(old: &Value, new: &Value) {
    let found = diff(old, new);
    assert!(!found.may_grant_more() && !found.changes().is_empty(), "{new}\n{found}");
}

#[test]
fn a_quorum_that_needs_less_is_wider_and_the_reverse_is_narrower() {
    for (edits, said) in [
        (
            json!({"/team/approvers/two/count": 1}),
            "is now: ask 1 person with the role `finance` or `owner` other than `facts.user` unless",
        ),
        (json!({"/team/approvers/two/roles": ["finance", "owner", "intern"]}), "`intern`"),
        (json!({"/team/approvers/two/roles": null}), "ask 2 named people"),
        (json!({"/team/approvers/two/notBy": null}), "`owner` unless"),
        (json!({"/team/tools/0/rules/0/approvers": null}), "is now: ask unless"),
        (json!({"/team/tools/0/rules/0/approvers": "one"}), "The rule `large`"),
        (json!({"/team/tools/1/approvers": null}), "`close` now needs the approval of anyone"),
        (json!({"/team/tools/3/approvers": "one"}), "In a tainted session, `send`"),
        (json!({"/team/tools/4/approvers": "one"}), "After an unknown outcome"),
        (json!({"/team/budgets/calls/approvers": null}), "Over the budget `calls`"),
    ] {
        assert_wider(&json!({}), &edits, said);
        assert_narrower(&edits, &json!({}));
    }
}

#[test]
fn other_people_are_wider_both_ways() {
    for edits in [
        json!({"/team/approvers/two/roles": ["finance", "intern"]}),
        json!({"/team/approvers/two/notBy": "'ann'"}),
        json!({"/team/tools/0/rules/0/approvers": "legal"}),
    ] {
        assert_wider(&json!({}), &edits, "`large`");
        assert_wider(&edits, &json!({}), "`large`");
    }
}

#[test]
fn a_stricter_ask_stands_for_another_only_with_its_quorum() {
    let limit = |approvers| json!({"/team/tools/0/rules/0/require": "args.n <= 50", "/team/tools/0/rules/0/approvers": approvers});
    assert_wider(&json!({}), &limit("one"), "`large`");
    assert_narrower(&json!({}), &limit("two"));
    let always = |approvers| {
        let rule = json!({"require": "args.n <= 9000", "reason": "huge"});
        json!({"/team/tools/0/rules": [rule], "/team/tools/0/permission": "ask", "/team/tools/0/approvers": approvers})
    };
    assert_wider(&json!({}), &always("one"), "`large`");
    assert_narrower(&json!({}), &always("two"));
}

#[test]
fn a_mark_that_moves_a_call_to_weaker_approvers_is_wider() {
    let marking = |tools: Value| {
        let rules = json!([
            {"require": "marked('m')", "else": "ask", "reason": "before", "approvers": "two"},
            {"require": "false", "else": "ask", "reason": "always", "approvers": "one"},
        ]);
        json!({"/team/marks": {"m": {"tools": tools}}, "/team/tools/0/rules": rules})
    };
    assert_wider(&marking(json!(["close"])), &marking(json!(["close", "send"])), "`send`");
}

fn show(labels: Value) -> Value {
    json!({"/team/tools/2/show": labels})
}

#[test]
fn a_show_that_binds_less_is_wider() {
    let whole = show(json!({"Dollars": "args.n * facts.rate", "Load": "facts.load"}));
    assert_narrower(&json!({}), &whole);
    assert_narrower(&json!({}), &show(json!({"Rate": "facts.rate", "Load": "facts.load"})));
    for labels in [
        json!({"Dollars": "args.n * facts.rate"}),
        json!({"Dollars": "facts.rate > 0", "Load": "facts.load"}),
        json!({"Dollars": "0 * facts.rate", "Load": "facts.load"}),
        json!({"Dollars": "args.n * facts.rate + facts.load <= 10"}),
    ] {
        assert_wider(&json!({}), &show(labels.clone()), "`busy` reads of the facts `load`, `rate`");
        assert_wider(&whole, &show(labels), "no longer shows");
    }
    assert_narrower(&show(json!({"Load": "facts.load"})), &whole);
    assert_wider(&whole, &json!({}), "no longer shows");
}

#[test]
fn a_layers_ask_is_bound_until_it_moves_under_a_show() {
    let rule = json!([{"tools": ["convert"], "require": "facts.load < 3", "else": "ask", "reason": "loaded"}]);
    let labels = json!({"Amount": "args.n"});
    let facts = json!({"load": {"type": "number"}});
    let layered = json!({"/team/tools/2/show": labels, "/base/facts": facts, "/base/rules": rule});
    let moved = json!({"/team/tools/2/show": labels, "/base/facts": facts, "/team/rules": rule});
    assert_eq!(diff(&layered, &layered).changes().len(), 0);
    assert_wider(&layered, &moved, "`loaded`");
    assert_narrower(&moved, &layered);
}

#[test]
fn renaming_approvers_or_a_label_is_no_change() {
    let renamed = json!({
        "/team/approvers/legal": null, "/team/approvers/lawyers": {"roles": ["legal"], "count": 1},
        "/team/tools/0/rules/1/approvers": "lawyers", "/team/tools/1/approvers": "lawyers",
        "/team/tools/2/show": {"Rate": "facts.rate"},
    });
    let found = diff(&show(json!({"Price": "facts.rate"})), &renamed);
    assert!(found.changes().is_empty(), "{found}");
}

#[test]
fn a_lone_layers_approvers_are_compared() {
    let layer = |count: u8| {
        let rule = json!({"tools": ["*"], "require": "false", "else": "ask", "reason": "all", "approvers": "a"});
        let layer = json!({"name": "base", "approvers": {"a": {"count": count}}, "rules": [rule]});
        Card::parse(&layer.to_string()).unwrap()
    };
    assert!(compare(&layer(2), &layer(1)).may_grant_more());
    assert!(!compare(&layer(2), &layer(2)).may_grant_more());
}

#[test]
fn the_lints_know_approvers_and_show() {
    let owner = json!({"notBy": "args.owner"});
    for (edits, codes) in [
        (json!({}), vec![]),
        (show(json!({"Dollars": "args.n * facts.rate"})), vec![]),
        (json!({"/base/approvers": {"idle": {}}}), vec!["unused-approvers"]),
        (json!({"/team/tools/3/tainted": "deny"}), vec!["no-effect"]),
        (json!({"/team/tools/2/approvers": "two"}), vec!["no-effect"]),
        (
            json!({"/team/tools/3/tainted": "deny", "/team/tools/3/approvers": null, "/team/tools/3/show": {"User": "facts.user"}}),
            vec!["no-effect"],
        ),
        (json!({"/team/tools/0/rules/1/approvers": "one"}), vec!["unreachable-rule"]),
        (show(json!({"Owner": "args.owner"})), vec!["optional-without-has"]),
        (
            json!({"/team/tools/2/show": {"Owner": "args.owner"}, "/team/tools/2/rules/0/when": "has(args.owner)"}),
            vec![],
        ),
        (
            json!({"/team/approvers/own": owner, "/team/tools/2/rules/0/approvers": "own"}),
            vec!["optional-without-has"],
        ),
        (
            json!({"/team/approvers/own": owner, "/team/tools/2/rules/0/approvers": "own", "/team/tools/2/rules/0/when": "has(args.owner)"}),
            vec![],
        ),
    ] {
        let mut found = lint::check(&card(&edits));
        // The unedited card draws these, and `mistakes.rs` tests them.
        found.retain(|it| {
            !["self-approval", "missing-principal", "incomplete-show"].contains(&it.code())
        });
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.code())), codes, "{edits}");
    }
}
