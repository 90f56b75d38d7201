//! A mistake in a card is a load error that names it.

use capcard::{Card, Limits};
use serde_json::{Value, json};

use super::rig::{object, pay_tool};

#[track_caller]
fn refused(card: Value, code: &str, words: &str) {
    let error = Card::parse(&format!("{card:#}")).expect_err(&card.to_string());
    let [only] = error.diagnostics() else { panic!("not one error: {error}") };
    assert_eq!(only.code(), code, "{error}");
    assert!(only.to_string().contains(words), "no {words:?} in {error}");
}

fn with_key(key: &str, value: Value) -> Value {
    json!({"name": "c", "tools": [pay_tool(json!({}))], key: value})
}

fn with_tool(more: Value) -> Value {
    json!({"name": "c", "tools": [pay_tool(more)]})
}

#[test]
fn card_keys() {
    refused(json!({"tools": []}), "missing-key", "`name`");
    refused(json!([]), "invalid-value", "must be an object");
    refused(json!({"name": "c", "format": 2, "novel": 1}), "newer-format", "format 1");
    for (key, value, code, words) in [
        ("name", json!(" "), "invalid-value", "a name"),
        ("assignment", json!("c"), "repeated-key", "another spelling"),
        ("format", json!("1"), "invalid-value", "`format`"),
        ("denied", json!("shell"), "invalid-value", "a list"),
        ("denied", json!([""]), "invalid-value", "empty"),
        ("denied", json!(["a["]), "invalid-value", "a["),
        ("denied", json!(["p*"]), "granted-and-denied", "`pay`"),
        ("budget", json!({}), "unknown-key", "did you mean `budgets`"),
        ("approvalTtl", json!("1w"), "invalid-value", "1w"),
        ("approvalTtl", json!("0s"), "invalid-value", "above zero"),
        ("halt", json!({"on": ["denyed"]}), "unknown-name", "did you mean `denied`"),
        ("halt", json!({"on": ["approval_required"]}), "unknown-name", "no refusal"),
        ("halt", json!({"afterCalls": 1.5}), "invalid-value", "whole number"),
        ("halt", json!({"after": 1}), "unknown-key", "`after`"),
        ("loops", json!({"l": {"tools": ["pai"]}}), "unknown-name", "did you mean `pay`"),
        ("loops", json!({"l": {"readonly": true}}), "unknown-key", "did you mean `readOnly`"),
        ("skills", json!({"s": {"description": "d"}}), "missing-key", "`tools`"),
        ("waive", json!({"shell-tool": ""}), "invalid-value", "the reason"),
        ("hostAllow", json!(["a.test"]), "ungoverned-list", "`hostAllow`"),
        (
            "tests",
            json!([{"name": "t", "events": [{"tool": "pay", "expct": 1}]}]),
            "invalid-event",
            "`expect`",
        ),
        ("rules", json!([{"require": "true", "reason": "r"}]), "missing-key", "`tools`"),
        (
            "rules",
            json!([{"tools": [], "require": "true", "reason": "r"}]),
            "invalid-value",
            "nothing",
        ),
    ] {
        refused(with_key(key, value), code, words);
    }
}

#[test]
fn budget_keys() {
    for (budget, code, words) in [
        (json!({}), "missing-key", "`max`"),
        (json!({"max": -1}), "invalid-value", "-1"),
        (json!({"max": [5]}), "invalid-value", "`max`"),
        (json!({"max": 1, "tools": []}), "invalid-value", "nothing"),
        (json!({"max": 1, "window": "1h"}), "missing-key", "`per`"),
        (json!({"max": 1, "of": "'one'"}), "type-mismatch", "a number"),
        (json!({"max": 1, "per": "args.who"}), "unknown-name", "`who`"),
        (json!({"max": 1, "else": "allow"}), "invalid-value", "allow"),
        (json!({"max": 1, "reason": "denied"}), "invalid-value", "built in"),
    ] {
        refused(with_key("budgets", json!({"b": budget})), code, words);
    }
}

#[test]
fn tool_keys() {
    for (more, code, words) in [
        (json!({"args": "amount"}), "invalid-value", "list of names"),
        (json!({"args": ["a", "a"]}), "repeated-key", "`a`"),
        (json!({"args": {"type": "string"}}), "invalid-schema", "an object"),
        (json!({"writes": "yes"}), "invalid-value", "`true` or `false`"),
        (json!({"output": "trust"}), "invalid-value", "trust"),
        (json!({"tainted": true}), "invalid-value", "`tainted`"),
        (json!({"tainted": {"else": "ask"}}), "missing-key", "`require`"),
        (json!({"log": ["amont"]}), "unknown-name", "did you mean `amount`"),
        (json!({"afterUnknown": "ask"}), "missing-key", "no `lock`"),
        (json!({"lock": "1", "afterUnknown": "wait"}), "invalid-value", "`afterUnknown`"),
        (json!({"lock": "args.order"}), "unknown-name", "`order`"),
        (json!({"lock": "result"}), "unknown-name", "inside `remember`"),
        (json!({"remember": {"x": "args.amount > 1"}}), "type-mismatch", "`remember`"),
        (json!({"result": {"type": "objet"}}), "invalid-schema", "objet"),
    ] {
        refused(with_tool(more), code, words);
    }
    let unflagged = json!({"name": "c", "tools": [{"name": "t", "tainted": "deny"}]});
    refused(unflagged, "missing-key", "no write flags");
}

#[test]
fn rule_keys() {
    let claim = json!({"argument": "amount", "reason": "r"});
    let reading = |text| json!({"require": text, "reason": "r"});
    for (rules, code, words) in [
        (json!([{"require": "true"}]), "missing-key", "`reason`"),
        (json!([{"reason": "r"}]), "missing-key", "`require`"),
        (
            json!([{"require": "true", "argument": "amount", "reason": "r"}]),
            "invalid-value",
            "one of",
        ),
        (json!([{"require": "true", "reason": "Over Limit"}]), "invalid-value", "snake_case"),
        (json!([{"require": "true", "reason": "ok"}]), "invalid-value", "built in"),
        (json!([{"require": "true", "reason": "r", "tools": ["pay"]}]), "unknown-key", "`tools`"),
        (json!([reading("args.amount")]), "type-mismatch", "a boolean"),
        (json!([{"argument": "amount", "reason": "r", "else": "ask"}]), "invalid-value", "`ask`"),
        (json!([{"argument": "amont", "reason": "r"}]), "unknown-name", "did you mean `amount`"),
        (json!([claim, claim]), "invalid-claim", "twice"),
        (json!([reading("has(args.amount)"), claim]), "invalid-claim", "read before"),
        (json!([reading("size(args) == 1"), claim]), "invalid-claim", "read before"),
    ] {
        refused(with_tool(json!({"rules": rules})), code, words);
    }
    let args = object(json!({"path": {"type": "string"}}));
    let mut card = with_tool(json!({"args": args, "rules": [{"argument": "path", "reason": "r"}]}));
    card["pathAllow"] = json!(["**"]);
    refused(card, "invalid-claim", "a path or a URL");
}

#[test]
fn all_errors_come_at_once_with_their_lines() {
    let text = r#"{
      "name": "c",
      "denyed": [],
      "tools": [
        {"name": "a", "permission": "alow"},
        {"name": "b", "args": ["x"], "rules": [{"require": "args.y", "reason": "r"}]}
      ]
    }"#;
    let error = Card::loader().name("desk.json").parse(text).unwrap_err();
    let found: Vec<_> = error.diagnostics().iter().map(|it| (it.file(), it.line())).collect();
    assert_eq!(found, [("desk.json", 3), ("desk.json", 5), ("desk.json", 6)]);
    assert!(error.to_string().contains(r#""permission": "alow""#));
}

#[test]
fn a_card_loads_the_same_however_it_is_saved() {
    let plain = "{\"name\": \"café\",\n\"tools\": [{\"name\": \"t\"}]}\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let folder = tempfile::tempdir().unwrap();
    let load = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Card::load(folder.path().join(name))
    };
    for (name, bytes) in [
        ("bom.json", format!("\u{feff}{plain}").into_bytes()),
        ("crlf.json", plain.replace('\n', "\r\n").into_bytes()),
        ("unmarked.json", utf16(plain)),
        ("big-endian.json", plain.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("wide.json", utf16(&format!("\u{feff}{plain}"))),
        (
            "notes.json",
            "// why\n{\"tools\": [{\"name\": \"t\"},], /* a */ \"name\": \"café\",}".into(),
        ),
        ("card.yaml", "name: café\ntools:\n  - name: t\n".into()),
    ] {
        assert_eq!(
            load(name, &bytes).unwrap().digest(),
            Card::parse(plain).unwrap().digest(),
            "{name}"
        );
    }
    let code = |loaded: Result<Card, capcard::CardError>| {
        loaded.unwrap_err().diagnostics()[0].code().to_owned()
    };
    assert_eq!(code(load("latin.json", b"{\"name\": \"caf\xe9\"}")), "encoding");
    assert_eq!(code(load("empty.json", b"")), "syntax");
    assert_eq!(code(Card::load(folder.path().join("absent.json"))), "unreadable");
    assert_eq!(
        code(Card::loader().limits(Limits::default().card_bytes(9)).parse(plain)),
        "too-large"
    );
}

#[test]
fn what_could_never_apply() {
    let with_x = |x: Value| with_tool(json!({"args": object(json!({"x": x}))}));
    refused(with_x(json!({"type": "string", "maximum": 5})), "invalid-schema", "for numbers");
    refused(
        with_x(json!({"type": ["array", "null"], "pattern": "^a"})),
        "invalid-schema",
        "strings",
    );
    refused(with_x(json!({"type": "array", "format": "email"})), "invalid-schema", "strings");
    let either = json!({"type": ["string", "integer"], "maximum": 5, "maxLength": 5});
    Card::parse(&with_x(either).to_string()).unwrap();
    let rows = json!({"type": "array", "items": object(json!({"id": {"type": "string"}}))});
    let remembers = json!({"result": rows, "remember": {"ids": "result"}});
    refused(with_tool(remembers), "type-mismatch", "pick a field");
    let spaced = json!({"args": ["path"], "paths": ["path"], "pathDeny": ["*.{pem, key}"]});
    refused(with_tool(spaced), "invalid-pattern", "has a space");
}
