//! `capcard test --mutate`

use capcard::Card;
use capcard::authoring::{MutationReport, Survivor, mutate};
use capcard_tests::{capcard, repository};
use serde_json::{Value, json};

use super::{Folder, finish};

const SHOP: &str = "name: shop
tools:
  - name: refund
    args: {properties: {amount: {type: integer}}, required: [amount]}
    rules: [{require: args.amount <= 100, reason: too_much}]
tests:
  - name: small and large
    events:
      - {tool: refund, arguments: {amount: 5}, expect: {decision: allow}}
      - {tool: refund, arguments: {amount: 5000}, expect: {decision: deny}}
";

fn report(card: &str) -> MutationReport {
    mutate(&Card::parse(card).unwrap(), ".").unwrap()
}

fn messages(report: &MutationReport) -> Vec<&str> {
    report.survivors().iter().map(Survivor::message).collect()
}

/// Asserts what survives, and that each one's events pass on the card and put an end to it.
#[track_caller]
fn assert_survivors(card: &str, expected: &[&str]) {
    let card = if card.contains("tests:") { card.into() } else { format!("{card}\ntests:\n") };
    let found = report(card.trim_end_matches("tests:\n"));
    assert_eq!(messages(&found), expected);
    for survivor in found.survivors() {
        assert!(!survivor.events().is_empty(), "{survivor}");
        let pasted =
            report(&format!("{card}  - {{name: new, events: {}}}", json!(survivor.events())));
        assert!(!messages(&pasted).contains(&survivor.message()), "{survivor}");
        assert!(pasted.noticed() > found.noticed(), "{survivor}");
    }
}

/// A card with one tool, `pay`, which has these keys too.
fn paying(top: &str, keys: &str) -> String {
    let properties = "{amount: {type: integer}, to: {type: string}}";
    let args = format!("{{properties: {properties}, required: [amount, to]}}");
    format!("name: shop\n{top}\ntools: [{{name: pay, writes: true, args: {args}, {keys}}}]")
}

#[test]
fn a_cap_of_100_tested_at_5_and_5000_gets_101() {
    let found = report(SHOP);
    let [survivor] = found.survivors() else { panic!("{found}") };
    assert_eq!(survivor.message(), "move the bound of `args.amount <= 100` to 101");
    assert_eq!((found.noticed(), survivor.line(), survivor.column()), (2, 5, 38));
    let expect = json!({"decision": "deny", "reason": "too_much"});
    let event = json!({"tool": "refund", "arguments": {"amount": 101}, "expect": expect});
    assert_eq!(survivor.events(), [event]);
}

#[test]
fn strict_fails_on_a_survivor_until_what_it_prints_is_pasted() {
    let json = r#"{"name": "shop", "tools": [{"name": "refund",
      "args": {"properties": {"amount": {"type": "integer"}}, "required": ["amount"]},
      "rules": [{"require": "args.amount <= 100", "reason": "too_much"}]}],
      "tests": [{"name": "large", "events": [
        {"tool": "refund", "arguments": {"amount": 5000}, "expect": {"decision": "deny"}}]},
        MORE]}"#;
    for (file, card) in [("card.yaml", format!("{SHOP}MORE")), ("card.json", json.into())] {
        let folder = Folder::new().with(file, card.replace("MORE", ""));
        assert_eq!(folder.run(&["test", "--strict", file]).code, 0);
        assert_eq!(folder.run(&["test", "--mutate", file]).code, 0);
        let ended = folder.run(&["test", "--mutate", "--strict", file]);
        assert!(ended.out.contains("1 survived; --strict fails on a survivor"), "{}", ended.out);
        assert_eq!(ended.code, 1);
        let events = String::from_iter(ended.out.lines().filter(|it| it.starts_with("    {")));
        let dash = if file == "card.yaml" { "  - " } else { "" };
        let test = format!(r#"{dash}{{"name": "new", "events": [{events}]}}"#);
        let folder = folder.with(file, card.replace("MORE", &test));
        let ended = folder.run(&["test", "--mutate", "--strict", file]);
        assert!(ended.code == 0 && ended.out.contains("3 noticed, 0 harmless, 0 survived"));
    }
}

#[test]
fn json_output_has_the_survivors() {
    let folder = Folder::new().with("card.yaml", SHOP);
    let ended = folder.run(&["test", "--mutate", "--strict", "--format", "json", "card.yaml"]);
    let printed: Value = serde_json::from_str(&ended.out).unwrap();
    let survivor = &printed["mutation"]["survivors"][0];
    assert_eq!((&printed["passed"], &survivor["file"]), (&json!(false), &json!("card.yaml")));
    assert_eq!(survivor["events"][0]["arguments"]["amount"], 101);
}

#[test]
fn nothing_is_loosened_while_a_test_fails() {
    let failing = SHOP.replace("5000", "50");
    let error = mutate(&Card::parse(&failing).unwrap(), ".").unwrap_err();
    assert_eq!(error.to_string(), "a test fails on the card as it is");
    let ended = Folder::new().with("card.yaml", failing).run(&["test", "--mutate", "card.yaml"]);
    assert!(ended.code == 1 && ended.out.contains("nothing is loosened"), "{ended:?}");
}

#[test]
fn a_rule_is_dropped_softened_and_loses_each_conjunct() {
    let rule = "rules: [{require: \"args.amount > 0 && args.to != 'eve'\", reason: odd}]";
    let expected = [
        "drop the rule `odd`",
        "make the rule `odd` ask, not deny",
        "drop `args.amount > 0`",
        "move the bound of `args.amount > 0` to -1",
        "drop `args.to != 'eve'`",
    ];
    assert_survivors(&paying("", rule), &expected);
}

#[test]
fn a_let_a_negation_and_a_when_are_loosened_the_right_way() {
    let rule = "rules: [{when: 10 < args.amount, require: '!blocked', else: ask, reason: odd}]";
    let expected = [
        "drop `args.to == 'eve'`",
        "drop `args.amount >= 50`",
        "move the bound of `args.amount >= 50` to 51",
        "move the bound of `10 < args.amount` to 11",
        "drop the rule `odd`",
    ];
    let blocked = "let: {blocked: args.to == 'eve' || args.amount >= 50}";
    assert_survivors(&paying(blocked, rule), &expected);
}

#[test]
fn a_bound_that_is_a_fact_is_moved() {
    let card = paying(
        "facts: {left: {type: integer}}",
        "rules: [{require: args.amount <= facts.left, reason: odd}]",
    );
    let call =
        "{tool: pay, source: user, arguments: {amount: 900, to: a}, expect: {decision: deny}}";
    let card =
        format!("{card}\ntests:\n  - {{name: a, events: [{{facts: {{left: 37}}}}, {call}]}}\n");
    assert_survivors(&card, &["move the bound of `args.amount <= facts.left` by 1"]);
}

#[test]
fn a_schemas_bounds_are_moved() {
    let card = "name: shop
tools:
  - name: list
    args: {properties: {page: {type: integer, minimum: 1}, tags: {type: array, maxItems: 2, items: {type: string, maxLength: 8}}}}";
    let expected = [
        "move `minimum` for `page` of `list` to 0",
        "move `maxItems` for `tags` of `list` to 3",
        "move `maxLength` for `tags` of `list` to 9",
    ];
    assert_survivors(card, &expected);
}

#[test]
fn deny_patterns_are_dropped() {
    let card = "name: notes
pathAllow: ['notes/**']
pathDeny: ['*.pem', 'notes/private/**']
tools: [{name: read, args: [path], pathDeny: [.env]}]";
    let expected = [
        "drop `*.pem` from `pathDeny`",
        "drop `notes/private/**` from `pathDeny`",
        "drop `.env` from `pathDeny`",
    ];
    assert_survivors(card, &expected);
}

#[test]
fn a_denied_name_matters_only_where_it_halts_or_hides_a_tool() {
    let card = paying("denied: ['drop_*']", "");
    assert_eq!(report(&card).to_string(), "loosenings: 0 noticed, 1 harmless, 0 survived");
    assert_survivors(&format!("{card}\nhalt: {{on: [denied]}}"), &["drop `drop_*` from `denied`"]);
}

#[test]
fn a_budget_is_dropped_softened_and_raised() {
    for (budget, raised) in [("{max: 3}", "to 4"), ("{of: args.amount, max: 5000}", "to 5001")] {
        let raise = format!("raise the budget `day` {raised}");
        let expected = ["drop the budget `day`", "make the budget `day` ask, not deny", &raise];
        assert_survivors(&paying(&format!("budgets: {{day: {budget}}}"), ""), &expected);
    }
}

#[test]
fn a_tools_own_keys_are_softened() {
    for (keys, expected) in [
        ("permission: deny", "make `permission` of `pay` `ask`"),
        ("permission: ask", "make `permission` of `pay` `allow`"),
        ("tainted: deny", "make `tainted` of `pay` `ask`"),
        ("tainted: {require: said(args.to), else: ask}", "make `tainted` of `pay` `allow`"),
        ("lock: args.to, afterUnknown: ask", "make `afterUnknown` of `pay` `allow`"),
    ] {
        assert_survivors(&paying("", keys), &[expected]);
    }
}

#[test]
fn a_quorum_is_lowered() {
    let top = "approvers: {two: {roles: [lead], count: 2}}";
    let expected =
        ["lower `count` of the approvers `two` to 1", "make `permission` of `pay` `allow`"];
    assert_survivors(&paying(top, "permission: ask, approvers: two"), &expected);
}

#[test]
fn a_base_is_loosened_under_the_card_that_extends_it_but_an_imposed_one_is_not() {
    let base =
        "name: base\nrules: [{tools: ['*'], require: args.amount != 7, else: ask, reason: odd}]";
    let folder = Folder::new().with("base.yaml", base).with("alone.yaml", SHOP);
    let folder = folder.with("card.yaml", format!("extends: base.yaml\n{SHOP}"));
    let out = |more: &[&str]| folder.run(&[&["test", "--mutate"], more].concat()).out;
    assert!(out(&["card.yaml"]).contains("survivor: drop the rule `odd` (base.yaml, line 2)"));
    assert!(out(&["alone.yaml", "--base", "base.yaml"]).contains("0 harmless, 1 survived"));
    assert!(out(&["base.yaml"]).contains("0 noticed, 0 harmless, 0 survived"));
}

#[test]
fn a_guard_whose_loss_only_changes_the_reason_gets_events_too() {
    let card = "name: shop
tools:
  - name: list
    args: {properties: {owner: {type: string}}}
    rules: [{require: has(args.owner) && args.owner == args.owner.trim(), else: ask, reason: odd}]";
    let expected =
        ["drop `has(args.owner)`", "drop the rule `odd`", "drop `args.owner == args.owner.trim()`"];
    assert_survivors(card, &expected);
    let denying = report(&card.replace("else: ask, ", ""));
    assert!(denying.survivors().iter().all(|it| !it.events().is_empty()), "{denying}");
}

#[track_caller]
fn assert_no_survivors(file: &str, least_noticed: u64) {
    let mut command = capcard();
    command.args(["test", "--mutate", "--strict", "--format", "json"]).arg(repository(file));
    let ended = finish(&mut command);
    let printed: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!((ended.code, &printed["mutation"]["survivors"]), (0, &json!([])));
    assert!(printed["mutation"]["noticed"].as_u64().unwrap() >= least_noticed, "{printed}");
}

#[test]
fn the_refund_desk_has_no_survivors() {
    assert_no_survivors("cards/refund-desk.json", 20);
}

#[test]
#[ignore = "slow in a debug build; .ci/steps/12-mutate runs it"]
fn the_github_card_has_no_survivors() {
    assert_no_survivors("cards/github/team.yaml", 80);
}
