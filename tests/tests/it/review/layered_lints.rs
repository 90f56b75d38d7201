//! The lints on cards with layers, selectors, definitions, `when`, `warn`, marks and principals.

use std::fs;

use capcard::lint::{self, Linter};
use capcard::{Card, Diagnostic};
use capcard_tests::capcard;
use serde_json::{Value, json};
use tempfile::TempDir;

const CLEAN: [&str; 0] = [];

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// A read with one optional argument.
fn tool(name: &str, argument: &str, kind: &str) -> Value {
    json!({"name": name, "writes": false, "args": {"properties": {argument: {"type": kind}}}})
}

fn team(more: Value) -> Value {
    let tools = [tool("a", "n", "integer"), tool("b", "n", "integer")];
    with(json!({"name": "team", "extends": "base.json", "tools": tools}), more)
}

fn base(more: Value) -> Value {
    with(json!({"name": "base", "denied": ["shell"]}), more)
}

fn rule(more: Value) -> Value {
    json!({"rules": [with(json!({"tools": ["*"], "reason": "no"}), more)]})
}

fn waive(code: &str) -> Value {
    json!({"waive": {code: "It is meant."}})
}

fn findings(team: &Value, base: &Value) -> Vec<Diagnostic> {
    let loader = Card::loader().name("team.json").file("base.json", base.to_string());
    let mut found = lint::check(&loader.parse(&team.to_string()).unwrap());
    // Many cases here have a check that warns or selects nothing. `mistakes.rs` tests those lints.
    found.retain(|it| !["only-warns", "idle-check"].contains(&it.code()));
    found
}

fn shown(found: &[Diagnostic]) -> Vec<String> {
    found.iter().map(|it| format!("{} {}", it.file(), it.code())).collect()
}

fn found(team: &Value, base: &Value) -> Vec<String> {
    shown(&findings(team, base))
}

/// The findings of a card of one tool, on a base that only denies.
fn of_tool(tool: Value, card: Value) -> Vec<String> {
    found(&with(team(json!({"tools": [tool]})), card), &base(json!({})))
}

fn alone(base: &Value) -> Vec<String> {
    shown(&lint::check(&Card::loader().name("base.json").parse(&base.to_string()).unwrap()))
}

fn folder(files: &[(&str, Value)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{content:#}")).unwrap();
    }
    folder
}

fn run(folder: &TempDir, arguments: &str) -> (i32, Value) {
    let run = capcard().current_dir(folder).args(arguments.split(' ')).output().unwrap();
    (run.status.code().unwrap(), serde_json::from_slice(&run.stdout).unwrap_or_default())
}

#[test]
fn a_when_guards_its_rule_and_is_itself_checked() {
    let of = |more| found(&team(rule(more)), &base(json!({})));
    for otherwise in ["deny", "warn"] {
        let guarded = json!({"when": "has(args.n)", "require": "args.n < 5", "else": otherwise});
        assert_eq!(of(guarded), CLEAN);
        let unguarded = json!({"when": "args.n > 5", "require": "false", "else": otherwise});
        assert_eq!(of(unguarded), ["team.json optional-without-has"]);
    }
}

#[test]
fn a_shared_rule_is_reported_once_with_its_tools() {
    let found = findings(&team(rule(json!({"require": "args.n < 5"}))), &base(json!({})));
    let messages: Vec<_> = found.iter().map(Diagnostic::message).collect();
    assert_eq!(messages, ["`n` is optional, and is read without `has` (for `a`, `b`)"]);

    let own = "name: c\ndenied: [x]\ntools:\n- name: a\n  writes: false\n  args: {properties: {n: {type: integer}}}\n  rules:\n  - reason: big\n    require: args.n < 5";
    let found = lint::check(&Card::parse(own).unwrap());
    assert_eq!(found[0].message(), "`n` is optional, and is read without `has`");
}

#[test]
fn what_a_bases_rule_does_to_a_tool_is_the_teams_to_settle() {
    let (code, base) = ("optional-without-has", base(rule(json!({"require": "args.n < 5"}))));
    let all = findings(&team(json!({})), &base);
    assert_eq!(shown(&all), ["team.json optional-without-has"]);
    assert_eq!(all[0].related_locations().next().unwrap().file(), "base.json");
    assert_eq!(found(&team(waive(code)), &base), CLEAN);

    let base = with(base, waive(code));
    assert_eq!(found(&team(json!({})), &base), CLEAN);
    assert_eq!(alone(&base), CLEAN);
}

#[test]
fn a_layer_on_top_owns_the_findings_of_its_rules() {
    let top = with(
        json!({"name": "top", "extends": "team.json"}),
        rule(json!({"require": "args.n < 5"})),
    );
    let loader = Card::loader()
        .name("top.json")
        .file("team.json", team(waive("optional-without-has")).to_string())
        .file("base.json", base(json!({})).to_string());
    let found = lint::check(&loader.parse(&top.to_string()).unwrap());
    assert_eq!(shown(&found), ["top.json optional-without-has"]);
}

#[test]
fn a_bases_own_faults_show_alone_and_only_it_can_waive_them() {
    for (code, fault) in [
        ("unused-let", json!({"let": {"cap": "5"}})),
        ("unused-fact", json!({"facts": {"plan": {"type": "string"}}})),
        ("unused-group", json!({"groups": {"g": {"writes": true}}})),
        ("unused-mark", json!({"marks": {"m": {"tools": ["*"]}}})),
        ("unfilled-placeholder", json!({"pathDeny": ["${facts.tenant}/keys"]})),
        ("shadowed-allow", json!({"pathAllow": ["a/b/**"], "pathDeny": ["a"]})),
        ("confusable-name", rule(json!({"tools": ["\u{430}"], "require": "false"}))),
        (
            "unanchored-pattern",
            with(
                rule(json!({"when": "!facts.plan.matches('pro')", "require": "false"})),
                json!({"facts": {"plan": {"type": "string"}}}),
            ),
        ),
    ] {
        let (base, expected) = (base(fault), format!("base.json {code}"));
        assert_eq!(alone(&base), [&*expected]);
        assert_eq!(found(&team(waive(code)), &base), ["team.json unused-waiver", &expected]);
        assert_eq!(found(&team(json!({})), &with(base, waive(code))), CLEAN);
    }
    assert_eq!(alone(&base(waive("unused-let"))), ["base.json unused-waiver"]);
    assert_eq!(found(&team(json!({})), &base(waive("unused-let"))), CLEAN);
}

#[test]
fn a_layer_may_repeat_a_rule_ask_for_every_call_and_deny_a_tool() {
    let cap = rule(json!({"when": "has(args.n)", "require": "args.n < 5"}));
    assert_eq!(found(&team(cap.clone()), &base(cap)), CLEAN);
    let asks = base(rule(json!({"require": "false", "else": "ask"})));
    assert_eq!(found(&team(json!({})), &asks), CLEAN);
    let constant = base(rule(json!({"require": "'args.n' != 'x'"})));
    assert_eq!(found(&team(json!({})), &constant), ["base.json unreachable-rule"]);

    let send = with(tool("send", "n", "integer"), waive("write-marked-read"));
    let team = team(json!({"tools": [send], "budgets": {"b": {"tools": ["send"], "max": 1}}}));
    let base = base(json!({"denied": ["send"], "budgets": {"b": {"tools": ["pay"], "max": 1}}}));
    assert_eq!(found(&team, &base), CLEAN);
    assert_eq!(alone(&base), CLEAN);
}

#[test]
fn a_check_that_only_warns_guards_nothing() {
    let send = with(tool("send", "n", "integer"), json!({"writes": true, "tainted": "allow"}));
    for (otherwise, expected) in [("deny", 0), ("warn", 1)] {
        let budget = json!({"budgets": {"b": {"max": 1, "else": otherwise}}});
        assert_eq!(of_tool(send.clone(), budget), ["team.json injectable-write"][..expected]);
        let check = rule(
            json!({"when": "has(args.file)", "require": "args.file == 'a'", "else": otherwise}),
        );
        let found = of_tool(tool("read", "file", "string"), check);
        assert_eq!(found, ["team.json unguarded-path"][..expected]);
    }
}

#[test]
fn a_layers_lists_count_against_the_cards() {
    let team = team(json!({"tools": [tool("read", "path", "string")], "pathAllow": ["a/**"]}));
    assert_eq!(found(&team, &base(json!({"pathAllow": ["a/b/**"]}))), CLEAN);
    assert_eq!(found(&team, &base(json!({"pathAllow": ["b/**"]}))), ["team.json nothing-allowed"]);
    assert_eq!(found(&team, &base(json!({"pathDeny": ["a"]}))), ["team.json shadowed-allow"]);
}

#[test]
fn only_the_layer_can_waive_an_escaped_argument() {
    let code = "escaped-argument";
    for (argument, lint, list) in [
        ("file", "unguarded-path", json!({"pathDeny": [".env"]})),
        ("url", "unguarded-url", json!({"hostAllow": ["shop.test"]})),
    ] {
        let (read, base) = (with(tool("read", argument, "string"), waive(lint)), base(list));
        let card = team(json!({"tools": [read]}));
        assert_eq!(found(&card, &base), ["team.json escaped-argument"]);
        let mut refused = found(&with(card.clone(), waive(code)), &base);
        refused.sort();
        assert_eq!(refused, ["team.json escaped-argument", "team.json unknown-waiver"]);
        assert_eq!(found(&card, &with(base.clone(), waive(code))), CLEAN);

        let choice = |value| {
            let args = json!({"properties": {argument: {"enum": [value]}}});
            found(&team(json!({"tools": [{"name": "read", "writes": false, "args": args}]})), &base)
        };
        assert_eq!((choice("first").len(), choice("//a/b").len()), (0, 1));
    }
}

#[test]
fn every_file_of_the_card_is_kept_from_its_writes() {
    let card = json!({
        "name": "team", "extends": "acme/base.json", "definitions": "tools.json",
        "facts": {"tenant": {"type": "string"}}, "principal": ["tenant"],
        "pathAllow": ["${facts.tenant}/**"], "pathDeny": ["team.json"],
        "tools": [{"name": "save", "writes": true}],
    });
    let save = json!({"name": "save", "inputSchema": tool("", "path", "string")["args"]});
    let root = folder(&[
        ("team.json", card),
        ("acme/base.json", base(json!({}))),
        ("tools.json", json!({"tools": [save]})),
    ]);
    let card = Card::load(root.path().join("team.json")).unwrap();
    let found = Linter::new().root(&root).unwrap().check(&card);
    assert!(found.iter().all(|it| it.code() == "self-editing-card"), "{found:?}");
    let is_named = |file| found.iter().any(|it| it.message().contains(file));
    assert!(found.len() == 2 && is_named("base.json") && is_named("tools.json"), "{found:?}");
}

#[test]
fn a_folder_has_each_finding_once_and_its_definitions_are_passed_over() {
    let read = json!({"name": "read", "inputSchema": tool("", "url", "string")["args"]});
    let card = json!({"definitions": "tools.json", "tools": [{"name": "read", "writes": false}]});
    let files = folder(&[
        ("base.json", base(json!({"hostAllow": ["shop.test"], "let": {"cap": "5"}}))),
        ("team.json", with(team(card), waive("unguarded-url"))),
        ("tools.json", json!({"name": "server", "tools": [read]})),
        ("top.json", json!({"name": "top", "extends": "team.json", "let": {"cap": "5"}})),
        ("unnamed.json", json!({"tools": [{"name": "read"}]})),
    ]);
    for command in ["lint . --format json", "lint . --format json --base base.json"] {
        let (code, found) = run(&files, command);
        let codes: Vec<_> = found.as_array().unwrap().iter().map(|it| &it["code"]).collect();
        assert_eq!(codes, ["unused-let", "escaped-argument", "unused-let", "missing-key"]);
        assert_eq!((code, &found[1]["file"]), (1, &json!("tools.json")));
    }
    let (code, log) = run(&files, "lint team.json --format sarif");
    let escaped = &log["runs"][0]["results"][1];
    let file = |key: &str| &escaped[key][0]["physicalLocation"]["artifactLocation"]["uri"];
    assert_eq!([file("locations"), file("relatedLocations")], ["tools.json", "base.json"]);
    assert_eq!(code, 1);
}

#[test]
fn an_imposed_base_is_linted_with_the_card() {
    let files = folder(&[
        ("base.json", base(json!({"hostAllow": ["shop.test"]}))),
        ("team.json", json!({"name": "team", "tools": [tool("read", "url", "string")]})),
    ]);
    assert_eq!(run(&files, "lint .").0, 0);
    assert_eq!(run(&files, "lint . --base base.json").0, 1);
}
