//! `describe` and `explain` say who must answer.

use capcard::Card;
use capcard::authoring::{card_schema, describe};
use serde_json::{Value, json};

use super::Folder;

const CARD: &str = r#"name: credits
facts: {user: {type: string}, rate: {type: number}}
approvers:
  finance: {roles: [finance, owner], count: 2, notBy: facts.user}
  named: {}
rules: [{tools: [credit], require: args.n < 9000, else: ask, approvers: named, reason: huge}]
budgets: {calls: {max: 5, else: ask}}
tools:
  - name: credit
    args: [n]
    show: {Dollars: args.n  *  facts.rate}
    rules: [{require: args.n < 100, else: ask, approvers: finance, reason: large}]
tests:
  - {name: one, events: [{tool: credit, as: c}, {approve: c, by: ann, roles: [owner], votes: [{by: bo, roles: [finance]}]}]}
"#;

const FINANCE: &str = "2 people with the role `finance` or `owner` other than `facts.user`";

#[test]
fn describe_states_approvers_and_show() {
    let page = describe(&Card::parse(CARD).unwrap());
    for line in [
        &format!(", line 4): {FINANCE}\n"),
        ", line 5): 1 named person\n",
        "  - Answered by `named`\n",
        "- Who must answer:\n  - The rule `huge`: `named`, which is 1 named person\n",
        &format!("  - The rule `large`: `finance`, which is {FINANCE}\n"),
        "  - The budget `calls`: anyone\n",
        "  - `Dollars`: `args.n  *  facts.rate`\n",
    ] {
        assert!(page.contains(line), "{line}\n{page}");
    }
}

#[test]
fn explain_says_who_must_answer_each_ask() {
    let folder =
        Folder::new().with("card.yaml", CARD).with("facts.json", r#"{"user": "ann", "rate": 2}"#);
    let explain = |n: u32, format: &str| {
        let call = json!({"tool": "credit", "arguments": {"n": n}}).to_string();
        folder
            .run(&["explain", "card.yaml", &call, "--facts", "facts.json", "--format", format])
            .out
    };
    let text = explain(500, "text");
    assert!(text.contains(&format!("reason: large\n{:18}approvers: {FINANCE}\n", "")), "{text}");
    assert!(!explain(5, "text").contains("  approvers: "));
    let found: Value = explain(9000, "json").parse().unwrap();
    let named = found["steps"].as_array().unwrap().iter().filter_map(|it| it["approvers"].as_str());
    assert_eq!(Vec::from_iter(named), ["1 named person", FINANCE]);
}

#[test]
fn the_schema_takes_approvers_and_show() {
    let validator = jsonschema::validator_for(&card_schema()).unwrap();
    assert!(validator.is_valid(&Card::parse(CARD).unwrap().to_json()));
    for bad in [json!({"count": 0}), json!({"count": 101}), json!({"roles": []})] {
        assert!(!validator.is_valid(&json!({"name": "c", "approvers": {"a": bad}})), "{bad}");
    }
}
