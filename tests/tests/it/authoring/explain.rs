//! `capcard explain`

use serde_json::Value;

use super::Folder;

const CARD: &str = "name: shop
facts: {limit: {type: number}}
budgets:
  daily: {max: 1, per: \"'all'\", window: 24h}
tools:
  - name: pay
    args: [amount]
    rules:
      - {require: args.amount <= 100, else: ask, reason: large}
      - {require: args.amount <= facts.limit, reason: over_limit}
";

fn pay(amount: u32) -> String {
    format!(r#"{{"tool": "pay", "arguments": {{"amount": {amount}}}}}"#)
}

fn folder() -> Folder {
    Folder::new().with("card.yaml", CARD).with("facts.json", r#"{"limit": 120}"#)
}

fn explain(folder: &Folder, amount: u32, more: &[&str]) -> String {
    let call = pay(amount);
    let ended =
        folder.run(&[&["explain", "card.yaml", &call, "--facts", "facts.json"], more].concat());
    assert_eq!(ended.code, 0, "{ended:?}");
    ended.out
}

#[test]
fn each_check_has_its_line_and_values() {
    let shown = explain(&folder(), 150, &[]);
    for part in [
        "ASK   rule        line 9: - {require: args.amount <= 100",
        "DENY  rule        line 10: ",
        "args.amount = 150",
        "facts.limit = 120",
        "deny pay: over_limit (line 10)",
    ] {
        assert!(shown.contains(part), "{part}\n{shown}");
    }
    assert!(!shown.contains("budget"), "{shown}");
}

#[test]
fn json_has_the_passed_checks_too() {
    let shown: Value = explain(&folder(), 5, &["--format", "json"]).parse().unwrap();
    assert_eq!(shown["verdict"]["decision"], "allow");
    let steps = shown["steps"].as_array().unwrap();
    let last: Vec<_> = steps.iter().rev().take(3).map(|step| &step["line"]).collect();
    assert_eq!(last, [4, 10, 9]);
    assert_eq!(steps.last().unwrap()["details"][0], "spent = 0");
}

#[test]
fn a_transcript_sets_the_scene() {
    let folder = folder().with("before.jsonl", pay(5));
    assert!(
        explain(&folder, 5, &["--after", "before.jsonl"]).contains("deny pay: budget_exceeded")
    );
}

#[test]
fn it_reads_a_store_and_spends_nothing() {
    let (folder, store) = (folder(), ["--store", "state.db"]);
    assert!(explain(&folder, 5, &store).contains("allow pay"));
    let call = pay(5);
    let decide = ["decide", "card.yaml", &call, "--facts", "facts.json", store[0], store[1]];
    assert_eq!(folder.run(&decide).code, 0);
    assert!(explain(&folder, 5, &store).contains("spent = 1"));
}

#[test]
fn a_models_text_stays_text_and_other_events_are_refused() {
    let shown = folder().run(&["explain", "card.yaml", r#"{"tool": "a\u001b[2J"}"#]).out;
    assert!(shown.contains("unknown_tool") && !shown.contains('\u{1b}'), "{shown}");
    let ended = folder().run(&["explain", "card.yaml", r#"{"user": "hi"}"#]);
    assert!(ended.code == 2 && ended.err.contains("must be a call"), "{ended:?}");
}

#[test]
fn a_code_is_described_and_an_unknown_one_gets_the_list() {
    let described = capcard::lint::explain("shell-tool").unwrap().to_string();
    assert_eq!(folder().run(&["explain", "shell-tool"]).out.trim(), described.trim());
    let unknown = folder().run(&["explain", "shel-tool"]);
    assert!(unknown.code == 2 && unknown.err.contains("shell-tool"), "{unknown:?}");
    assert!(folder().run(&["explain", "absent.json"]).err.contains("cannot read"));
}
