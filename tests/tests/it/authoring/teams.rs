//! Layers, warnings, marks and principals, through the commands that decide and that operate.

use capcard::{Call, Card, Dispatcher, Trust, block_on};
use serde_json::{Value, json};

use super::{Ended, Folder};

const TEAM: &str = "name: team
principal: [tenant]
facts: {tenant: {type: string}}
marks:
  paid: {tools: [pay]}
  lavish: {tools: [pay], when: args.sum > 900}
tools:
  - {name: pay, writes: true, args: [sum], log: [sum]}
  - {name: drop_table, writes: true}
";

const BASE: &str = "name: company
denied: [drop_*]
rules:
  - {tools: [pay], require: args.sum < 10, else: warn, reason: trial}
  - {tools: [pay], require: args.sum < 100, else: ask, reason: large}
  - {tools: [pay], when: args.sum > 900, require: false, reason: huge}
";

fn folder() -> Folder {
    let folder = Folder::new().with("team.yaml", TEAM).with("company.yaml", BASE);
    folder.with("acme.json", r#"{"tenant": "acme"}"#).with("evil.json", r#"{"tenant": "a, b=c"}"#)
}

fn pay(sum: u32) -> String {
    json!({"tool": "pay", "arguments": {"sum": sum}}).to_string()
}

/// Runs `decide` or `explain` on a tracked session, under the base.
fn one_call(folder: &Folder, command: &str, sum: u32, more: &str) -> Ended {
    let call = pay(sum);
    let start = [command, "team.yaml", &call, "--base", "company.yaml", "--trust", "tracked"];
    folder.run(&start.into_iter().chain(more.split_whitespace()).collect::<Vec<_>>())
}

fn stored(folder: &Folder, line: &str) -> Ended {
    folder.run(&line.split(' ').chain(["--store", "state.db"]).collect::<Vec<_>>())
}

fn parsed(ended: &Ended) -> Value {
    ended.out.parse().unwrap_or_else(|_| panic!("{ended:?}"))
}

#[track_caller]
fn assert_shows(ended: &Ended, parts: &[&str]) {
    for part in parts {
        assert!(ended.out.contains(part), "no {part:?} in\n{}{}", ended.out, ended.err);
    }
}

#[test]
fn decide_gives_the_file_and_the_warnings_and_is_stated_by_default() {
    let folder = folder();
    let asked = one_call(&folder, "decide", 150, "--facts acme.json");
    let verdict = parsed(&asked);
    assert_eq!(
        (asked.code, &verdict["file"], &verdict["line"]),
        (3, &json!("company.yaml"), &json!(5))
    );
    assert_eq!(verdict["warnings"], json!(["trial"]));
    let allowed = parsed(&one_call(&folder, "decide", 5, "--facts acme.json"));
    assert_eq!(
        (&allowed["reason"], allowed.get("file"), allowed.get("warnings")),
        (&json!("ok"), None, None)
    );
    let stated = folder.run(&["decide", "team.yaml", &pay(5), "--facts", "acme.json"]);
    assert_eq!(parsed(&stated)["reason"], "untrusted_source");
}

#[test]
fn a_stored_session_keeps_its_principal() {
    let (folder, session) = (folder(), "--store state.db --session s");
    assert_eq!(one_call(&folder, "decide", 5, &format!("{session} --facts acme.json")).code, 0);
    for command in ["decide", "explain"] {
        let other = one_call(&folder, command, 5, &format!("{session} --facts evil.json"));
        assert!(other.code == 2 && other.out.is_empty(), "{other:?}");
        assert!(other.err.contains("already acts for another `tenant`"), "{other:?}");
    }
    assert_shows(&one_call(&folder, "explain", 5, session), &["tenant = acme"]);
}

#[test]
fn replay_and_tools_take_a_base() {
    let opening = r#"{"session": {"trust": "tracked", "facts": {"tenant": "acme"}}}"#;
    let folder = folder().with("calls.jsonl", format!("{opening}\n{}\n", pay(150)));
    assert_shows(
        &folder.run(&["replay", "team.yaml", "calls.jsonl", "--base", "company.yaml"]),
        &[
            "large (company.yaml, line 5)",
            "warning: trial (company.yaml, line 4)",
            "1 with warnings",
        ],
    );
    assert_shows(&folder.run(&["tools", "team.yaml"]), &["drop_table"]);
    let tools = parsed(&folder.run(&["tools", "team.yaml", "--base", "company.yaml"]));
    assert_eq!((tools.as_array().unwrap().len(), &tools[0]["name"]), (1, &json!("pay")));
    let missing = folder.run(&["tools", "team.yaml", "--base", "compny.yaml"]);
    assert!(missing.code == 2 && missing.err.contains("company.yaml"), "{missing:?}");
}

#[test]
fn explain_shows_each_new_step_with_its_own_files_line() {
    let folder = folder();
    assert_shows(
        &one_call(&folder, "explain", 150, "--facts acme.json"),
        &[
            "pass  principal   line 2: principal: [tenant]",
            "ASK   rule        company.yaml, line 5: - {tools: [pay], require: args.sum < 100,",
            "skip  rule        company.yaml, line 6: ",
            "WARN  rule        company.yaml, line 4: ",
            "SET   mark        line 5: paid:",
            "skip  mark        line 6: lavish:",
            "Warning: trial (company.yaml, line 4)",
        ],
    );
    let shown = parsed(&one_call(&folder, "explain", 150, "--facts acme.json --format json"));
    let flagged = |flag: &str| {
        let step = shown["steps"].as_array().unwrap().iter().find(|it| it[flag] == true).unwrap();
        json!([step["file"], step["line"]])
    };
    assert_eq!(flagged("warning"), json!(["company.yaml", 4]));
    assert_eq!(flagged("skipped"), json!(["company.yaml", 6]));
}

#[test]
fn tickets_and_records_are_shown_and_filtered_by_principal() {
    let folder = folder();
    for (sum, facts) in [(150, "acme"), (150, "evil"), (50, "acme")] {
        one_call(&folder, "decide", sum, &format!("--store state.db --facts {facts}.json"));
    }
    assert_shows(
        &stored(&folder, "approvals list"),
        &[
            "large (company.yaml, line 5)",
            "principal  tenant=acme\n",
            r#"tenant="a, b=c""#,
            "2 waiting",
        ],
    );
    for (filter, count) in [
        ("tenant=acme", 1),
        ("tenant=acme --principal tenant=other", 1),
        ("tenant=acme --principal user=7", 0),
        ("tenant=a", 0),
    ] {
        let listed = stored(&folder, &format!("approvals list --principal {filter}"));
        assert_shows(&listed, &[&format!("{count} waiting")]);
    }
    assert!(stored(&folder, "approvals list --principal acme").err.contains("tenant=acme"));
    let tickets = parsed(&stored(&folder, "approvals list --principal tenant=acme --format json"));
    let show = format!("approvals show {} --principal tenant", tickets[0]["id"].as_str().unwrap());
    assert_shows(&stored(&folder, &format!("{show}=acme")), &["tenant=acme"]);
    let other = stored(&folder, &format!("{show}=other"));
    assert!(other.code == 2 && other.err.contains("another principal"), "{other:?}");

    let records = stored(&folder, "audit show --principal tenant=acme");
    assert_shows(
        &records,
        &["large (company.yaml, line 5)", "warnings: trial  marks: team/paid  for tenant=acme"],
    );
    assert_eq!(records.out.lines().count(), 3, "{records:?}");
    assert_eq!(stored(&folder, "audit show --warning trial").out.lines().count(), 3);
    assert_eq!(stored(&folder, "audit show --warning large").out, "");
    let summary = parsed(&stored(&folder, "audit show --summary --format json"));
    assert_eq!(
        (&summary["warnings"], &summary["marks"]),
        (&json!({"trial": 3}), &json!({"team/paid": 1}))
    );
    assert_eq!(stored(&folder, "audit verify").code, 0);
}

#[test]
fn unknown_calls_are_shown_and_filtered_by_principal() {
    let folder = folder();
    let store = capcard_store::open(folder.path().join("state.db")).unwrap();
    let gate = Dispatcher::builder(Card::parse(TEAM).unwrap()).store(store);
    let gate = gate.build_without_handlers().unwrap();
    let session = gate.session("s", Trust::Tracked).facts(json!({"tenant": "acme"}));
    let session = block_on(session.open()).unwrap();
    let _running = block_on(session.authorize(Call::new("pay", json!({"sum": 1})))).unwrap();
    let own = stored(&folder, "unknown list --principal tenant=acme");
    assert_shows(&own, &["principal  tenant=acme", "1 with an unknown"]);
    assert_shows(&stored(&folder, "unknown list --principal tenant=b"), &["0 with an unknown"]);
}

#[test]
fn audit_diff_notices_a_warning_and_another_principal() {
    let folder = folder();
    one_call(&folder, "decide", 50, "--facts acme.json --audit warned.jsonl");
    one_call(&folder, "decide", 50, "--facts evil.json --audit other.jsonl");
    let plain = ["--trust", "tracked", "--facts", "acme.json", "--audit", "plain.jsonl"];
    folder.run(&[&["decide", "team.yaml", &pay(50)][..], &plain].concat());
    let diff = |other| folder.run(&["audit", "diff", "warned.jsonl", other]);
    assert_eq!(diff("warned.jsonl").code, 0);
    assert_shows(&diff("plain.jsonl"), &["changed", "warnings: trial", "differences: 1"]);
    assert_shows(&diff("other.jsonl"), &["only in dry run", "for tenant=acme"]);
}
