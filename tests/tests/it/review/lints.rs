//! The lints, their registry and their page.

use std::fmt::Write as _;
use std::fs;

use capcard::Card;
use capcard::lint::{self, Linter};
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
    for code in lint::codes().filter(|code| code.is_lint()) {
        if let Some(base) =
            code.explanation().split("```").nth(1).and_then(|it| it.strip_prefix("json"))
        {
            fs::write(root.path().join("base.json"), base).unwrap();
        }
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
        let codes = lint::codes().filter(|code| code.is_lint() != are_errors);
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
        let mut found = codes_of(&json!({"name": "c", "denied": ["x"], "tools": [tool]}));
        found.retain(|code| code != "unknown-member");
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
    let rule = &log["runs"][0]["tool"]["driver"]["rules"][0];
    let known = capcard::lint::explain("shadowed-allow").unwrap();
    let description = format!("{} {}", known.summary(), known.explanation());
    assert_eq!(rule["fullDescription"]["text"], description);
}

/// Whether a card with one tool, a read unless `more` says otherwise, gets `code`.
fn trips(code: &str, card: Value, more: Value) -> bool {
    let mut tool = json!({"name": "t", "writes": false});
    tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut card = card;
    (card["name"], card["tools"]) = (json!("c"), json!([tool]));
    codes_of(&card).iter().any(|found| found == code)
}

fn text_argument(name: &str, mut schema: Value) -> Value {
    schema["type"] = json!("string");
    json!({"args": {"properties": {name: schema}, "required": [name]}})
}

#[test]
fn names_are_read_as_people_mean_them() {
    let is_write = |name: &str| trips("write-marked-read", json!({}), json!({"name": name}));
    for name in ["issue_refund", "git_push", "bank_transfer", "make_payment", "post_reply", "rm"] {
        assert!(is_write(name), "{name}");
    }
    for name in ["get_commit", "refund_status", "issue_read", "return_policy", "execute_query"] {
        assert!(!is_write(name), "{name}");
    }
    let is_path = |name: &str| trips("unguarded-path", json!({}), text_argument(name, json!({})));
    assert_eq!(
        ["key_file", "ssh_key_path", "json_path", "sort_dir"].map(is_path),
        [true, true, false, false]
    );
}

#[test]
fn a_pattern_confines_only_by_what_it_keeps_out() {
    let with = |code, name, pattern| {
        trips(code, json!({}), text_argument(name, json!({"pattern": pattern})))
    };
    let is_shell = |pattern| with("shell-tool", "command", pattern);
    assert_eq!(
        ["^[^;]+$", r"^git [\s\S]*$", "^git (log|status)$"].map(is_shell),
        [true, true, false]
    );
    let is_path = |pattern| with("unguarded-path", "file", pattern);
    assert_eq!([r"^[a-z./]+$", r"^[a-z]+\.txt$"].map(is_path), [true, false]);
}

#[test]
fn each_place_of_a_shared_schema_is_guarded_on_its_own() {
    let end = json!({"type": "object", "properties": {"path": {"type": "string"}, "n": {"type": "integer"}}});
    let to = json!({"$ref": "#/$defs/end"});
    let args = json!({"$defs": {"end": end}, "properties": {"a": to, "b": to}});
    let is_found = |more| trips("unguarded-path", json!({"pathAllow": ["a/**"]}), more);
    assert!(!is_found(json!({"args": args, "paths": ["a.path", "b.path"]})));
    assert!(is_found(json!({"args": args, "paths": ["a.path"]})));
    let rules = json!([{"require": "args.b.n > 0", "reason": "no"}]);
    assert!(is_found(json!({"args": args, "paths": ["a.path"], "rules": rules})));
}

#[test]
fn lists_that_share_nothing_allow_nothing() {
    for (key, picks, card, apart, inside) in [
        ("pathAllow", "paths", "a/**", "b/**", "a/b/**"),
        ("hostAllow", "urls", "*.a.test", "a.test", "*.b.a.test"),
    ] {
        let with = |own| {
            trips(
                "nothing-allowed",
                json!({key: [card]}),
                json!({"args": ["x"], picks: ["x"], key: [own]}),
            )
        };
        assert_eq!([apart, inside].map(with), [true, false], "{key}");
    }
}

#[test]
fn a_folders_search_keeps_a_misspelt_card_and_names_what_it_skips() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("typo.json"), r#"{"name": "c", "tool": []}"#).unwrap();
    fs::write(folder.path().join("list.json"), r#"{"tools": [{"inputSchema": {}}]}"#).unwrap();
    let run = capcard().arg("lint").arg(folder.path()).output().unwrap();
    assert_eq!(run.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&run.stdout).contains("1 card: 1 error"));
    assert!(String::from_utf8_lossy(&run.stderr).contains("list.json, which is not a card"));
}

#[test]
fn only_a_class_that_reads_as_a_word_is_taken_for_a_name() {
    let is_found = |name: &&str| {
        trips(
            "bracketed-name",
            json!({"pathAllow": [format!("app/{name}/**")]}),
            json!({"args": ["path"]}),
        )
    };
    for name in ["[id]", "[id].tsx", "[...all]", "[[...slug]]", "[[lang]]", "{a}", "{{app.name}}"] {
        assert!(is_found(&name), "{name}");
    }
    for name in ["[abc]", "[dD]ocs", "*.[hc]", "[0-9]", "[!id]", "[[]id]", "[{]a[}]", "{a,b}"] {
        assert!(!is_found(&name), "{name}");
    }
}

#[test]
fn after_unknown_is_suggested_only_where_nobody_has_chosen() {
    let is_found = |has_budget: bool, mut more: Value| {
        let card = if has_budget { json!({"budgets": {"b": {"max": 1}}}) } else { json!({}) };
        more["lock"] = json!("'all'");
        trips("retry-after-unknown", card, more)
    };
    assert!(is_found(true, json!({"writes": true})));
    assert!(!is_found(false, json!({"writes": true})));
    assert!(!is_found(true, json!({"writes": false})));
    assert!(!is_found(true, json!({"writes": true, "permission": "ask"})));
    for choice in ["allow", "ask", "deny"] {
        assert!(!is_found(true, json!({"writes": true, "afterUnknown": choice})), "{choice}");
    }
}
