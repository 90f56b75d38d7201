//! Edits to a card, each with what `diff` must make of it.

use std::fs;

use capcard::Card;
use capcard::diff::{Diff, compare};
use capcard_tests::{capcard, repository};
use serde_json::{Value, json};

fn base() -> Value {
    let amount = json!({"type": "number", "minimum": 0, "maximum": 1000});
    let order = json!({"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}});
    json!({
        "name": "shop",
        "denied": ["shell"],
        "pathAllow": ["src/**", "*.md"],
        "pathDeny": ["src/keys/**"],
        "hostAllow": ["*.shop.test"],
        "facts": {"orders": {"type": "object", "additionalProperties": order}},
        "let": {"limit": "100", "under(x, most)": "x <= most"},
        "halt": {"on": ["denied"]},
        "loops": {"browse": {"readOnly": true}},
        "budgets": {"daily": {"tools": ["pay"], "of": "args.amount", "per": "'all'", "window": "24h", "max": 300}},
        "tools": [
            {
                "name": "pay", "writes": true, "lock": "args.id",
                "args": {"required": ["id", "amount"], "properties": {"id": {"type": "string"}, "amount": amount}},
                "tainted": {"require": "said(args.id) || args.id in seen.ids", "else": "ask"},
                "rules": [
                    {"require": "args.amount <= facts.orders[args.id].total", "reason": "over_total"},
                    {"require": "under(args.amount, limit)", "else": "ask", "reason": "over_limit"},
                ],
            },
            {"name": "write", "writes": true, "args": ["path"]},
            {"name": "fetch", "writes": false, "args": ["url"], "urls": ["url"], "remember": {"ids": "result.ids"}},
        ],
    })
}

/// The base card against itself with one value set, or with null, removed.
fn diff(pointer: &str, value: &Value) -> Diff {
    let mut new = base();
    let (owner, key) = pointer.rsplit_once('/').unwrap();
    let owner = new.pointer_mut(owner).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => owner.remove(key),
        _ => owner.insert(key.into(), value.clone()),
    };
    let load = |card: Value| Card::parse(&format!("{card:#}")).unwrap();
    compare(&load(base()), &load(new))
}

const TOTAL: &str = "/tools/0/rules/0/require";
const LIMIT: &str = "/tools/0/rules/1/require";

#[test]
fn rewording_is_no_change() {
    for (pointer, value) in [
        ("/description", json!("A shop.")),
        (LIMIT, json!("50 * 2 >= args['amount']")),
        (LIMIT, json!("!(args.amount > 100.0)")),
        ("/tools/0/rules/1/reason", json!("large")),
        ("/tools/0/args/required", json!(["amount", "id"])),
        ("/tools/0/args/properties/id/description", json!("The order.")),
        ("/pathAllow", json!(["*.md", "./src/"])),
        ("/budgets/daily/window", json!("1d")),
    ] {
        let found = diff(pointer, &value);
        assert!(found.changes().is_empty(), "{pointer} = {value}\n{found}");
    }
}

#[test]
fn narrower_edits_pass() {
    for (pointer, value) in [
        ("/let/limit", json!("50")),
        (LIMIT, json!("args.amount < 100 && args.id != 'x'")),
        (TOTAL, json!("args.amount <= facts.orders[args.id].total - 5")),
        ("/tools/0/rules/1/else", json!("deny")),
        ("/tools/0/permission", json!("ask")),
        ("/tools/1/permission", json!("deny")),
        ("/tools/0/tainted", json!("ask")),
        ("/tools/0/tainted/require", json!("said(args.id)")),
        ("/tools/0/args/properties/amount/maximum", json!(500)),
        ("/tools/0/args/properties/amount/type", json!("integer")),
        ("/tools/0/args/properties/id/enum", json!(["a"])),
        (
            "/tools/1/args",
            json!({"required": ["path"], "properties": {"path": {"type": "string"}}}),
        ),
        ("/facts/orders/additionalProperties/properties/tier", json!({"type": "string"})),
        ("/denied", json!(["sh*", "http"])),
        ("/pathAllow", json!(["src/lib/*.rs", "README.md"])),
        ("/pathDeny", json!(["src/keys/**", "*.pem"])),
        ("/tools/1/pathAllow", json!(["*.md"])),
        ("/hostAllow", json!(["api.shop.test", "*.eu.shop.test"])),
        ("/budgets/daily/max", json!(200)),
        ("/budgets/daily/window", json!("7d")),
        ("/approvalTtl", json!("1h")),
        ("/halt/afterCalls", json!(9)),
        ("/skills", json!({"money": {"tools": ["pay"]}})),
    ] {
        let found = diff(pointer, &value);
        assert!(
            !found.may_grant_more() && !found.changes().is_empty(),
            "{pointer} = {value}\n{found}"
        );
    }
}

#[test]
fn wider_edits_fail_with_a_witness() {
    for (pointer, value) in [
        ("/let/limit", json!("101")),
        (TOTAL, json!("true")),
        ("/tools/0/rules/0/else", json!("ask")),
        ("/tools/0/tainted", json!("allow")),
        ("/tools/0/args/properties/note", json!({"type": "string"})),
        ("/tools/1/writes", json!(false)),
        ("/tools/2/output", json!("trusted")),
        ("/pathAllow", json!(["**"])),
        ("/pathDeny", json!(["*.pem"])),
        ("/hostAllow", json!(["*.shop.test", "shop.test"])),
        ("/loops/browse/readOnly", json!(false)),
        ("/budgets/daily/else", json!("ask")),
    ] {
        let found = diff(pointer, &value);
        let has_witness = found.changes().iter().any(|change| change.witness().is_some());
        assert!(found.may_grant_more() && has_witness, "{pointer} = {value}\n{found}");
    }
}

#[test]
fn edits_that_widen_through_state_fail() {
    for (pointer, value) in [
        ("/name", json!("store")),
        ("/tools/0/lock", Value::Null),
        ("/tools/0/args/properties/amount/maximum", Value::Null),
        ("/tools/2/remember/ids", json!("result.others")),
        ("/facts/orders/additionalProperties/required", Value::Null),
        ("/budgets", json!({"day": base()["budgets"]["daily"]})),
        ("/budgets/daily/per", json!("args.id")),
        ("/budgets/daily/window", json!("1h")),
        ("/budgets/daily/of", Value::Null),
        ("/approvalTtl", json!("2d")),
        ("/halt", Value::Null),
        ("/denied", json!(["http"])),
        // A write could now move `src`, and the keys with it.
        ("/pathDeny", json!(["keys"])),
    ] {
        let found = diff(pointer, &value);
        assert!(found.may_grant_more(), "{pointer} = {value}\n{found}");
    }
}

#[test]
fn the_pages_example_is_what_the_command_prints() {
    let page = fs::read_to_string(repository("docs/diff.md")).unwrap();
    let fence = |tag| page.split(tag).nth(1).unwrap().split("```").next().unwrap();
    let (card, session) = (fence("```json\n"), fence("```console\n"));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.json"), card).unwrap();
    fs::write(folder.path().join("new.json"), card.replace("100", "250")).unwrap();
    let run = |args: &str| capcard().current_dir(&folder).args(args.split(' ')).output().unwrap();
    let (command, printed) = session.split_once('\n').unwrap();
    let wider = run(command.strip_prefix("$ capcard ").unwrap());
    assert_eq!((wider.status.code(), &*String::from_utf8_lossy(&wider.stdout)), (Some(1), printed));
    let narrower = run("diff new.json old.json --format json");
    let found: Value = serde_json::from_slice(&narrower.stdout).unwrap();
    assert_eq!(
        (narrower.status.code(), &found["changes"][0]["effect"]),
        (Some(0), &json!("narrower"))
    );
    assert_eq!(run("diff old.json missing.json").status.code(), Some(2));
}

#[test]
fn a_stricter_card_that_keeps_less_state_is_wider() {
    let may_grant_more = |old: &Value, pointer: &str, value: Value| {
        let mut new = old.clone();
        *new.pointer_mut(pointer).unwrap() = value;
        let load = |card: &Value| Card::parse(&card.to_string()).unwrap();
        compare(&load(old), &load(&new)).may_grant_more()
    };
    let rule = |require: &str| json!([{"require": require, "reason": "no"}]);
    let (facts, small) =
        (json!({"n": {"type": "integer"}}), json!({"type": "integer", "maximum": 7}));

    let args = json!({"properties": {"k": {"type": ["integer", "null"]}}});
    for (source, pointer) in
        [("facts.n", "/facts/n"), ("args.k == null ? 1 : 2", "/tools/0/args/properties/k")]
    {
        let tools = json!([
            {"name": "note", "args": args, "remember": {"blocked": source}},
            {"name": "use", "args": ["x"], "rules": rule("!(args.x in seen.blocked)")},
        ]);
        assert!(may_grant_more(
            &json!({"name": "c", "facts": facts, "tools": tools}),
            pointer,
            small.clone()
        ));
    }

    let tools = json!([{"name": "t", "rules": rule("facts.n < 5")}]);
    let mut card = json!({"name": "c", "facts": facts, "tools": tools});
    assert!(!may_grant_more(&card, "/facts/n", small.clone()));
    card["halt"] = json!({"on": ["no"]});
    assert!(may_grant_more(&card, "/facts/n", small));

    let asking =
        json!({"name": "c", "tools": [{"name": "t", "writes": false, "permission": "ask"}]});
    assert!(may_grant_more(&asking, "/name", json!("d")));
}

fn is_wider(old: &Value, new: &Value) -> bool {
    let load = |card: &Value| Card::parse(&card.to_string()).unwrap();
    compare(&load(old), &load(new)).may_grant_more()
}

#[test]
fn after_unknown_widens_from_deny_to_ask_to_allow_and_with_its_lock() {
    let card = |lock: &str, after: &str| {
        let tool = json!({"name": "t", "args": ["a", "b"], "lock": lock, "afterUnknown": after});
        json!({"name": "c", "tools": [tool]})
    };
    let settings = ["deny", "ask", "allow"].into_iter().enumerate();
    for (was, old) in settings.clone() {
        for (now, new) in settings.clone() {
            assert_eq!(
                is_wider(&card("args.a", old), &card("args.a", new)),
                now > was,
                "{old} to {new}"
            );
            assert!(is_wider(&card("args.a", old), &card("args.b", new)));
        }
    }
    let unlocked = json!({"name": "c", "tools": [{"name": "t", "args": ["a", "b"]}]});
    assert!(is_wider(&card("args.a", "ask"), &unlocked));
    assert!(!is_wider(&unlocked, &card("args.a", "ask")));
}

#[test]
fn after_unknown_is_wider_where_it_takes_the_place_of_a_refusal_that_halts() {
    let card = |after: &str, has_budget: bool, halt: &[&str]| {
        let budgets = if has_budget { json!({"b": {"max": 1}}) } else { json!({}) };
        let tool = json!({"name": "t", "lock": "1", "afterUnknown": after});
        json!({"name": "c", "budgets": budgets, "halt": {"on": halt}, "tools": [tool]})
    };
    for (old, new, halt, expected) in [
        (("allow", true), ("deny", true), &["budget_exceeded"][..], true),
        (("allow", true), ("deny", true), &["budget_exceeded", "unavailable"], false),
        (("allow", true), ("ask", true), &["budget_exceeded"], false),
        (("ask", false), ("deny", false), &["approval_rejected"], true),
        (("deny", false), ("deny", true), &["unavailable"], true),
        (("deny", true), ("deny", true), &["unavailable", "approval_rejected"], false),
        (("ask", false), ("deny", false), &["unavailable"], false),
    ] {
        let found = is_wider(&card(old.0, old.1, halt), &card(new.0, new.1, halt));
        assert_eq!(found, expected, "{old:?} to {new:?} under {halt:?}");
    }
}

#[test]
fn a_deny_that_no_longer_covers_the_name_that_it_spelt_is_wider() {
    let card = |deny: &[&str]| {
        let tool = json!({"name": "t", "writes": false, "args": ["path"]});
        Card::parse(
            &json!({"name": "c", "pathAllow": ["**"], "pathDeny": deny, "tools": [tool]})
                .to_string(),
        )
    };
    let diff = |old, new| compare(&card(&[old]).unwrap(), &card(new).unwrap());
    for (old, new) in
        [("a/[id]/k", &["a/?/k"]), ("a/[id]/k", &["a/[a-z]/k"]), ("a/{id}/k", &["a/id/k"])]
    {
        let found = diff(old, new);
        let has_witness = found.changes().iter().any(|change| change.witness().is_some());
        assert!(found.may_grant_more() && has_witness, "{old}\n{found}");
    }
    for (old, new) in
        [("a/[id]/k", &["a/*/k"][..]), ("a/[id]/k", &["a/[id]"]), ("*.{a,b}", &["*.a", "*.b"])]
    {
        assert!(!diff(old, new).may_grant_more(), "{old}");
    }
}
