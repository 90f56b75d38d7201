//! `capcard tools`

use std::process::Output;

use serde_json::{Value, json};

use super::{items, page, text};

fn tools(card: &Value, options: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("card.json");
    std::fs::write(&path, card.to_string()).unwrap();
    capcard_tests::capcard().arg("tools").arg(path).args(options.split(' ')).output().unwrap()
}

fn notes() -> Value {
    json!({
        "name": "notes",
        "pathAllow": ["notes/"],
        "tools": [
            {"name": "read", "description": "Reads\u{9b}2J", "args": ["path"], "writes": false},
            {"name": "erase", "writes": true},
            {"name": "print", "writes": false},
        ],
        "loops": {"browse": {"readOnly": true}},
        "skills": {"paper": {"description": "Printing.", "tools": ["print"]}},
    })
}

#[test]
fn it_lists_a_loop_and_its_skills() {
    for (options, expected) in [
        ("--for mcp", &["read", "erase"][..]),
        ("--for anthropic --loop browse --skill paper", &["read", "print"]),
        ("--for openai-responses --load-skill", &["read", "erase", "load_skill"]),
    ] {
        let printed = String::from_utf8(tools(&notes(), options).stdout).unwrap();
        let list: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(Vec::from_iter(items(&list).iter().map(|it| text(&it["name"]))), expected);
        assert_eq!(list[0]["description"], "Reads\u{9b}2J");
        assert!(!printed.contains('\u{9b}'));
    }
}

#[test]
fn it_says_what_it_cannot_do() {
    for (options, code, why) in [
        ("--for openai --strict", 0, "`read` is not strict"),
        ("--for gemini --strict", 2, "not for gemini"),
        ("--for opnai", 2, "openai-responses"),
        ("--for mcp --loop brows", 2, "no loop `brows`"),
        ("--for mcp --skill ink", 2, "no skill `ink`"),
    ] {
        let output = tools(&notes(), options);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn it_warns_and_still_prints() {
    let output =
        tools(&json!({"name": "c", "tools": [{"name": "find", "args": ["a b"]}]}), "--for bedrock");
    assert!(output.status.success() && output.stdout.starts_with(b"["), "{output:?}");
    assert!(output.stderr.starts_with(b"warning: `find` has `a b`"), "{output:?}");
}

#[test]
fn the_guides_commands_print_definitions() {
    let guide = page("agents");
    let commands: Vec<_> = guide.lines().filter_map(|it| it.strip_prefix("capcard ")).collect();
    assert!(!commands.is_empty());
    for command in commands {
        let output = capcard_tests::capcard().args(command.split(' ')).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        assert!(!items(&serde_json::from_slice(&output.stdout).unwrap()).is_empty());
    }
}
