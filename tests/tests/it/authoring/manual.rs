//! Runs the commands in docs/authoring.md and docs/examples.md.

#![cfg(unix)]

use std::fs;
use std::process::Command;

use capcard_tests::{binary, repository};

use super::{Ended, Folder, examples, finish};

/// The lines of each block in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository(page)).unwrap();
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.to_owned())).collect()
}

/// Each `$ command`, and the output shown under it.
fn commands(page: &str) -> Vec<(String, String)> {
    let text = blocks(page, "console").concat();
    let entries = text.split("\n$ ").skip(1).map(|it| it.split_once('\n').unwrap_or((it, "")));
    let found: Vec<_> = entries.map(|(line, shown)| (line.into(), shown.trim().into())).collect();
    assert!(!found.is_empty());
    found
}

/// Standard error is in `out`, as on a terminal.
fn shell(folder: &Folder, line: &str) -> Ended {
    let programs = binary("capcard").parent().unwrap().display().to_string();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let script = format!("exec 2>&1; {line}");
    finish(Command::new("sh").args(["-c", &script]).env("PATH", path).current_dir(folder.path()))
}

#[test]
fn the_authoring_commands_print_what_is_shown() {
    let folder = Folder::new();
    for (line, shown) in commands("docs/authoring.md") {
        let ended = shell(&folder, &line);
        assert_eq!(ended.code, 0, "{line}\n{}", ended.out);
        // `…` stands for any lines.
        let mut rest = ended.out.as_str();
        for part in shown.split('…').map(str::trim) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{line}\n{}", ended.out)).1;
        }
    }
}

#[test]
fn the_examples_print_what_is_shown() {
    for (line, shown) in commands("docs/examples.md") {
        let name = line.strip_prefix("cargo run -q --example ").unwrap();
        assert_eq!(examples::output(name).trim(), shown);
    }
}

#[test]
fn the_pre_commit_and_ci_commands_pass_a_good_card_and_fail_a_bad_one() {
    let snippets = blocks("docs/authoring.md", "yaml").concat();
    let command = |line: &str| {
        let (key, command) = line.split_once(": ")?;
        // pre-commit adds the changed files.
        let files = if key.ends_with("entry") { " cards/card.json" } else { "" };
        command.starts_with("capcard ").then(|| format!("{command}{files}"))
    };
    let lines: Vec<_> = snippets.lines().filter_map(command).collect();
    let lines: Vec<_> = lines.iter().filter(|line| line.contains(" cards")).collect();
    assert_eq!(lines.len(), 4);
    let starter = Folder::new().run(&["init", "-"]).out;
    let uncapped = starter.replace(r#""of": "args.amount", "#, "");
    for (card, code) in [(starter, 0), (uncapped, 1)] {
        let folder = Folder::new().with("cards/card.json", card);
        lines.iter().for_each(|line| assert_eq!(shell(&folder, line).code, code, "{line}"));
    }
}
