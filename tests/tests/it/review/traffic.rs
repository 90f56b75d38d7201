//! `capcard diff --traffic` and `--base`.

use std::fs;

use capcard_tests::{capcard, repository};
use serde_json::{Value, json};

/// The exit code, the output and the errors of a command in a folder of these files.
fn run(files: &[(&str, &str)], args: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("root")).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let output = capcard().current_dir(&folder).args(args.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn traffic(old: &str, new: &str, events: &str) -> (i32, Value) {
    let card = |rest| format!("name: c\ntools: [{{name: pay, args: [n]}}]\n{rest}");
    let files = [("old.yaml", &*card(old)), ("new.yaml", &card(new)), ("calls.jsonl", events)];
    let (code, out, errors) =
        run(&files, "diff old.yaml new.yaml --traffic calls.jsonl --root root --format json");
    (code, serde_json::from_str::<Value>(&out).expect(&errors)["traffic"].take())
}

fn rule(otherwise: &str) -> String {
    format!("rules: [{{tools: [pay], require: args.n < 5, else: {otherwise}, reason: large}}]\n")
}

const LARGE: &str = r#"{"tool": "pay", "arguments": {"n": 9}}"#;
const SMALL: &str = r#"{"tool": "pay", "arguments": {"n": 1}}"#;

#[test]
fn the_pages_traffic_is_what_the_command_prints() {
    let page = fs::read_to_string(repository("docs/diff.md")).unwrap();
    let fence = |tag, at| page.split(tag).nth(at).unwrap().split("```").next().unwrap();
    let (card, (command, printed)) =
        (fence("```json\n", 1), fence("```console\n", 2).split_once('\n').unwrap());
    let files = [
        ("old.json", card),
        ("new.json", &card.replace("100", "50")),
        ("calls.jsonl", fence("```jsonl\n", 1)),
    ];
    assert_eq!(
        run(&files, command.strip_prefix("$ capcard ").unwrap()),
        (0, printed.into(), String::new())
    );
}

#[cfg(unix)]
#[test]
fn the_pages_script_compares_every_file_with_a_revision() {
    let page = fs::read_to_string(repository("docs/diff.md")).unwrap();
    let script = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let prepare = r#"set -e; capcard() { "$CAPCARD" "$@"; }
        git init -q -b main . && mkdir cards
        echo '{name: team, extends: base.yaml, tools: [{name: drop}]}' > cards/team.yaml
        echo '{name: base, denied: [drop]}' > cards/base.yaml
        git add . && git -c user.name=test -c user.email=test@shop.test commit -qm cards
        echo '{name: base}' > cards/base.yaml"#;
    let mut shell = std::process::Command::new("bash");
    shell.current_dir(&folder).env("CAPCARD", capcard().get_program()).env("TMPDIR", folder.path());
    let output = shell.args(["-c", &format!("{prepare}\n{script}")]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("`drop` is now granted"),
        "{output:?}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn warnings_are_counted_and_fail_nothing() {
    let allowed = json!({"decision": "allow", "reason": "ok"});
    let warned = json!({"decision": "allow", "reason": "ok", "warnings": ["large"]});
    let change = json!({"effect": "neutral", "tool": "pay", "count": 2, "first_line": 3, "old": allowed, "new": warned});
    let found =
        traffic("", &rule("warn"), &format!("\u{feff}{SMALL}\r\n\r\n{LARGE}\r\n{LARGE}\r\n"));
    assert_eq!(found, (0, json!({"calls": 3, "changed": 2, "changes": [change]})));
}

#[test]
fn a_recorded_call_that_gets_a_kinder_verdict_never_exits_with_0() {
    let budget = "budgets: {once: {max: 1}}\n";
    let stricter = rule("deny") + budget;
    assert_eq!(traffic(budget, &stricter, LARGE).0, 0);
    // The new card refuses the first call, and so has room for the second.
    let (code, found) = traffic(budget, &stricter, &format!("{LARGE}\n{SMALL}"));
    assert_eq!((code, &found["changes"][0]["effect"]), (1, &json!("wider")));
    assert_eq!(found["changes"][0]["old"]["reason"], "budget_exceeded");
    // No recorded call changes, and the proof still fails.
    assert_eq!(
        traffic(&rule("deny"), "", SMALL),
        (1, json!({"calls": 1, "changed": 0, "changes": []}))
    );
}

#[test]
fn a_recorded_answer_neither_hides_an_ask_nor_counts_as_a_grant() {
    let events = r#"{"tool": "pay", "arguments": {"n": 9}, "answer": "approve"}
        {"tool": "pay", "arguments": {"n": 8}, "as": "t"}
        {"approve": "t"}"#;
    let (code, found) = traffic("", &rule("ask"), events);
    assert_eq!((code, &found["calls"], &found["changes"][0]["count"]), (0, &json!(2), &json!(2)));
    assert_eq!(
        found["changes"][0]["new"],
        json!({"decision": "needs_approval", "reason": "large"})
    );
    assert_eq!(
        traffic(&rule("ask"), &rule("ask"), events).1,
        json!({"calls": 3, "changed": 0, "changes": []})
    );
}

#[test]
fn an_event_that_cannot_happen_names_its_line_and_its_card() {
    let plain = "name: c\ntools: [{name: pay}]\n";
    let skilled = format!("{plain}skills: {{money: {{tools: [pay]}}}}");
    let files =
        [("a.yaml", &*skilled), ("b.yaml", plain), ("calls.jsonl", "\n{\"skill\": \"money\"}")];
    for (cards, side) in [("a.yaml b.yaml", "new"), ("b.yaml a.yaml", "old")] {
        let (code, _, errors) = run(&files, &format!("diff {cards} --traffic calls.jsonl"));
        let expected = format!(
            "error: calls.jsonl, line 2: this event cannot happen under the {side} card: the card has no skill `money`\n"
        );
        assert_eq!((code, errors), (2, expected));
    }
}

#[test]
fn a_base_is_imposed_on_both_cards() {
    let files = [
        ("old.yaml", "name: c\ntools: [{name: pay}]"),
        ("new.yaml", "name: c\ntools: [{name: pay}, {name: drop}]"),
        ("base.yaml", "name: company\ndenied: [drop]"),
    ];
    assert_eq!(run(&files, "diff old.yaml new.yaml").0, 1);
    let (code, out, _) = run(&files, "diff old.yaml new.yaml --base base.yaml");
    assert_eq!((code, &*out), (0, "The two cards grant the same.\n"));
}
