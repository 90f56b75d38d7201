//! `capcard schema` and `capcard completions`

use std::collections::BTreeSet;
use std::fs;

use capcard::Card;
use capcard::authoring::card_schema;
use capcard_tests::repository;
use serde_json::{Value, json};

use super::{Folder, shipped_cards};

#[test]
fn the_schema_in_the_repository_is_fresh() {
    let kept: Value =
        fs::read_to_string(repository("docs/card.schema.json")).unwrap().parse().unwrap();
    let printed: Value = Folder::new().run(&["schema"]).out.parse().unwrap();
    assert!(kept == printed, "run `cargo run --bin capcard schema > docs/card.schema.json`");
}

/// The keys that the loader offers in place of an unknown one.
fn loader_keys(mut card: Value) -> BTreeSet<String> {
    card["name"] = json!("keys");
    let error = Card::parse(&card.to_string()).unwrap_err();
    let found = error.diagnostics().iter().find(|it| it.message().contains("no key `zzzzzzzz`"));
    let found = found.unwrap_or_else(|| panic!("{error}"));
    let choices = found.help().or(found.message().split("it takes").nth(1)).unwrap();
    choices.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

#[test]
fn the_schema_has_the_loaders_keys_each_with_a_description() {
    let schema = card_schema();
    let keys = |pointer: &str| -> BTreeSet<String> {
        let keys = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert!(keys.values().all(|key| key["description"].is_string()), "{pointer}");
        keys.keys().cloned().collect()
    };
    let odd = json!({"zzzzzzzz": 1});
    let tool = |key: &str, value| json!({"tools": [{"name": "t", "writes": true, key: value}]});
    let event = |event| json!({"tests": [{"name": "t", "events": [event]}]});
    for (pointer, card) in [
        ("", odd.clone()),
        ("/definitions/Tool", json!({"tools": [odd]})),
        ("/definitions/Rule", tool("rules", json!([odd]))),
        ("/definitions/Tainted/anyOf/1", tool("tainted", odd.clone())),
        ("/definitions/SharedRule", json!({"rules": [odd]})),
        ("/definitions/Budget", json!({"budgets": {"b": odd}})),
        ("/definitions/Approvers", json!({"approvers": {"a": odd}})),
        ("/definitions/Group", json!({"groups": {"g": odd}})),
        ("/definitions/Mark", json!({"marks": {"m": odd}})),
        ("/definitions/Loop", json!({"loops": {"l": odd}})),
        ("/definitions/Skill", json!({"skills": {"s": odd}})),
        ("/definitions/Halt", json!({"halt": odd})),
        ("/definitions/Test", json!({"tests": [odd]})),
        ("/definitions/Event/properties/session", event(json!({"session": odd}))),
        ("/definitions/Event/properties/expect", event(json!({"tool": "t", "expect": odd}))),
    ] {
        assert_eq!(keys(pointer), loader_keys(card), "{pointer}");
    }
    let kinds =
        "session user document facts skill clock tool call approve reject redeem".split(' ');
    let of_kind = |kind: &str| loader_keys(event(json!({kind: "x", "zzzzzzzz": 1})));
    assert_eq!(keys("/definitions/Event"), kinds.flat_map(of_kind).collect());
}

#[test]
fn the_schema_takes_every_shipped_card_and_case() {
    let validator = jsonschema::validator_for(&card_schema()).unwrap();
    let cases = fs::read_dir(repository("tests/cases")).unwrap();
    let cases = cases.map(|case| case.unwrap().path().join("card.json")).filter(|it| it.exists());
    for file in shipped_cards().into_iter().chain(cases) {
        let card = Card::load(&file).unwrap().to_json();
        let faults: Vec<_> = validator.iter_errors(&card).map(|it| it.to_string()).collect();
        assert!(faults.is_empty(), "{}: {faults:?}", file.display());
    }
}

#[test]
fn the_schema_refuses_what_the_loader_refuses_for_its_form() {
    let validator = jsonschema::validator_for(&card_schema()).unwrap();
    let tool = |key: &str, value| json!({"name": "c", "tools": [{"name": "t", key: value}]});
    assert!(validator.is_valid(&tool("permission", json!("ask"))));
    for bad in [
        json!({"tools": []}),
        json!({"name": "c", "tool": []}),
        json!({"name": "c", "format": 2}),
        json!({"name": "c", "description": null}),
        json!({"name": "c", "approvalTtl": "1 day"}),
        json!({"name": "c", "extends": 1}),
        json!({"name": "c", "groups": {"g": {"except": ["t"]}}}),
        json!({"name": "c", "marks": {"m": {"tools": ["t"], "x-note": 1}}}),
        json!({"name": "c", "budgets": {"b": {"max": -1}}}),
        tool("tainted", json!({"require": "true", "else": "warn"})),
        tool("permission", json!("maybe")),
        tool("args", json!({"properties": {"n": {"maximun": 1}}})),
        tool("rules", json!([{"reason": "r"}])),
        tool("rules", json!([{"require": "1 < 2", "reason": "Not Snake"}])),
    ] {
        assert!(!validator.is_valid(&bad) && Card::parse(&bad.to_string()).is_err(), "{bad}");
    }
}

#[test]
fn the_schema_takes_the_keys_for_teams() {
    let rule = json!({"when": "has(args.n)", "require": "args.n != 0", "else": "warn", "reason": "zero", "x-a": 1});
    let mut shared = rule.clone();
    shared["tools"] = json!(["@g"]);
    let expect = json!({"decision": "allow", "warnings": ["zero"]});
    let card = json!({
        "name": "c", "x-owner": {"team": "a"}, "extends": [], "principal": ["n"],
        "facts": {"n": {"type": "integer"}}, "approvalTtl": "1.5h",
        "groups": {"g": {"hasArgs": ["n"]}}, "marks": {"m": {"tools": ["*"], "when": "true"}},
        "rules": [shared], "budgets": {"b": {"max": "facts.n", "else": "warn", "x-a": 1}},
        "tools": [{"name": "t", "args": ["n"], "rules": [rule], "x-a": 1}],
        "tests": [{"name": "t", "events": [{"tool": "t", "expect": expect}]}],
    });
    Card::parse(&card.to_string()).unwrap();
    jsonschema::validate(&card_schema(), &card).unwrap();
}

#[test]
fn completions_know_the_commands_and_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Folder::new().run(&["completions", shell]).out;
        assert!(script.contains("explain") && script.contains("strict"), "{shell}");
    }
}
