//! The lints, their registry and their page.

use std::fmt::Write as _;
use std::fs;

use capcard::lint::{self, Linter};
use capcard::{Card, Severity};
use capcard_tests::{capcard, repository};
use serde_json::{Value, json};

fn codes_of(card: &Value) -> Vec<String> {
    let card = Card::parse(&card.to_string()).unwrap();
    lint::check(&card).iter().map(|found| found.code().to_owned()).collect()
}

#[test]
fn each_bad_card_trips_its_lint_alone_and_each_mended_card_is_clean() {
    let root = tempfile::tempdir().unwrap();
    let (file, linter) = (root.path().join("card.json"), Linter::new().root(&root).unwrap());
    let lint = |text: &str| {
        fs::write(&file, text).unwrap();
        let found = linter.check(&Card::load(&file).unwrap());
        let mut codes: Vec<_> = found.iter().map(|found| found.code().to_owned()).collect();
        // A misspelt waiver also leaves its lint to fire.
        if codes.iter().any(|code| code == "unknown-waiver") {
            codes.retain(|code| code != "write-marked-read");
        }
        codes
    };
    for code in lint::codes().filter(|code| code.severity() != Severity::Error) {
        assert_eq!(lint(code.bad_card().unwrap()), [code.name()]);
        assert_eq!(lint(code.mended_card().unwrap()), [""; 0], "{}", code.name());
    }
}

#[test]
fn the_page_is_made_from_the_registry() {
    const MARK: &str =
        "<!-- Made from the registry. Run the tests with CAPCARD_BLESS=1 to renew. -->";
    let path = repository("docs/lints.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut fresh = format!("{}{MARK}\n", page.split(MARK).next().unwrap());
    for (title, are_errors) in [("Lints", false), ("Load errors", true)] {
        let codes = lint::codes().filter(|code| (code.severity() == Severity::Error) == are_errors);
        write!(fresh, "\n## {title}\n\n| Code | Finds |\n|---|---|\n").unwrap();
        for code in codes.clone() {
            writeln!(fresh, "| [`{0}`](#{0}) | {1} |", code.name(), code.summary()).unwrap();
        }
        codes.for_each(|code| write!(fresh, "\n{code}\n").unwrap());
    }
    if std::env::var_os("CAPCARD_BLESS").is_some() {
        return fs::write(path, fresh).unwrap();
    }
    assert!(page == fresh, "docs/lints.md is stale: run this test with CAPCARD_BLESS=1");
}

#[test]
fn every_shipped_card_passes_strict() {
    let run = capcard().args(["lint", "--strict", "cards"]).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
}

#[test]
fn rules_are_reported_only_when_they_are_settled() {
    let cases: &[(&[(&str, &str)], bool)] = &[
        (&[("true", "deny")], true),
        (&[("1 > 2", "ask")], true),
        (&[("args.n >= 0", "deny")], true),
        (&[("args.n > 100", "deny")], true),
        (&[("args.n < 5 || args.n > 4", "deny")], true),
        (&[("args.mode != 'c'", "deny")], true),
        (&[("size(args.id) <= 20", "deny")], true),
        (&[("args.n <= 90", "ask"), ("args.n <= 50", "deny")], true),
        (&[("args.n <= 50", "deny"), ("50 >= args.n", "deny")], true),
        (&[("args.id.startsWith('ab')", "deny"), ("args.id.startsWith('a')", "deny")], true),
        (&[("args.n > 0", "deny")], false),
        (&[("args.n <= 50", "ask"), ("args.n <= 90", "deny")], false),
        (&[("args.n <= 90", "deny"), ("args.n <= 50", "deny")], false),
        (&[("args.n <= 50 || args.mode == 'a'", "deny"), ("args.n <= 90", "ask")], false),
    ];
    for (rules, is_settled) in cases {
        let rules = rules.iter().map(|(it, or)| json!({"require": it, "else": or, "reason": "no"}));
        let args = json!({"required": ["n", "mode", "id"], "properties": {
            "n": {"type": "integer", "minimum": 0, "maximum": 100},
            "mode": {"enum": ["a", "b"]},
            "id": {"type": "string", "maxLength": 10},
        }});
        let tool =
            json!({"name": "t", "writes": false, "args": args, "rules": Value::from_iter(rules)});
        let found = codes_of(&json!({"name": "c", "denied": ["x"], "tools": [tool]}));
        assert_eq!(found, Vec::from_iter(is_settled.then_some("unreachable-rule")), "{tool}");
    }
}

#[test]
fn a_tools_waiver_covers_that_tool_alone_and_load_errors_cannot_be_waived() {
    let waived = json!({"name": "send_a", "writes": false, "waive": {"write-marked-read": "why"}});
    let tools = json!([waived, {"name": "send_b", "writes": false}]);
    let card = json!({"name": "c", "denied": ["x"], "tools": tools, "waive": {"syntax": "why"}});
    assert_eq!(codes_of(&card), ["write-marked-read", "unknown-waiver"]);
}

#[test]
fn the_command_has_its_exit_codes_and_formats() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let bad = |code| lint::explain(code).unwrap().bad_card().unwrap();
    write("note.json", bad("nothing-denied"));
    write("a warning.json", bad("shadowed-allow"));
    write("empty.json", "");
    write("package.json", r#"{"name": "not a card"}"#);
    let lint = |args: &[&str]| {
        let run = capcard().current_dir(&folder).arg("lint").args(args).output().unwrap();
        (run.status.code().unwrap(), serde_json::from_slice(&run.stdout).unwrap_or(Value::Null))
    };
    assert_eq!(lint(&["note.json", "--strict"]).0, 0);
    assert_eq!(lint(&["a warning.json"]).0, 0);
    assert_eq!(lint(&["a warning.json", "--strict"]).0, 1);
    assert_eq!(lint(&["empty.json"]).0, 1);
    assert_eq!(lint(&["note.json", "missing.json"]).0, 2);
    assert_eq!(lint(&["note.json", "--root", "missing"]).0, 2);
    let (_, found) = lint(&[".", "--format", "json"]);
    let severities: Vec<_> = found.as_array().unwrap().iter().map(|it| &it["severity"]).collect();
    assert_eq!(severities, ["warning", "error", "note"]);
    let (_, log) = lint(&["a warning.json", "--format", "sarif"]);
    let result = &log["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "shadowed-allow");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20warning.json"
    );
    assert_eq!(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 5);
}
