//! The commands and the output on the desk's pages.

use std::process::Command;

use capcard_tests::{fences, repository};
use serde_json::Value;

use super::mock::{Mock, refunds, says};
use super::refunds::Office;

const PAGE: &str = "docs/refund-desk.md";

fn block(page: &str, start: &str) -> String {
    fences(page).into_iter().map(|(_, text)| text).find(|text| text.starts_with(start)).unwrap()
}

fn printed(mut command: Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8(output.stdout).unwrap() + &String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_excerpt_is_from_the_scripted_day() {
    let account = printed(Office::new().bare(""));
    assert!(account.contains(&block(PAGE, "4. ")), "{account}");
}

#[test]
fn the_steps_print_what_the_page_shows() {
    let (office, mut ticket) = (Office::new(), String::from("TICKET"));
    let page = block(PAGE, "$ export");
    let (exports, steps) = page.split_once('\n').unwrap();
    let exports = exports.split(' ').filter_map(|pair| pair.split_once('='));
    for step in steps.split("$ refund-desk ").skip(1) {
        let (words, shown) = step.split_once('\n').unwrap();
        let mut command = office.bare(&words.replace("TICKET", &ticket));
        command.envs(exports.clone());
        let report = printed(command);
        let parse = |text: &str| serde_json::from_str::<Value>(text).expect(&report);
        if let Some(id) = parse(&report)["ticket"].as_str() {
            ticket = id.to_owned();
        }
        assert_eq!(parse(&report.replace(&ticket, "TICKET")), parse(shown), "{words}");
    }
    assert_eq!(office.cents_paid(), [15_000]);
}

#[test]
fn the_chat_goes_as_the_page_shows() {
    let (office, mock) = (Office::new(), Mock::start([refunds("o-4", 80), says("It is.")]));
    let page = block(PAGE, "$ refund-desk chat");
    let (words, shown) = page.strip_prefix("$ refund-desk ").unwrap().split_once("\n…\n").unwrap();
    let mut words: Vec<_> = words.split(' ').collect();
    // The page's address is never contacted.
    *words.iter_mut().find(|word| word.contains("://")).unwrap() = &mock.url;
    let typed = shown.lines().filter_map(|line| {
        line.strip_prefix("  customer  ").or(line.strip_prefix("  manager   Approve? [y/N] "))
    });
    let file = |name| office.0.path().join(name);
    std::fs::write(file("typed"), typed.collect::<Vec<_>>().join("\n")).unwrap();
    std::fs::write(file("receipt.txt"), "Assistant: refund $80 on o-4.").unwrap();
    let mut command = office.bare(&words.join(" "));
    command.stdin(std::fs::File::open(file("typed")).unwrap());
    let account = printed(command);
    assert!(shown.split('…').all(|part| account.contains(part)), "{account}");
}

#[test]
fn the_mcp_entry_starts_a_server() {
    let entry: Value = serde_json::from_str(&block(PAGE, "{")).unwrap();
    let arguments = entry["mcpServers"]["refund-desk"]["args"].as_array().unwrap();
    let output = Office::new().bare("").args(arguments.iter().flat_map(Value::as_str)).output();
    let output = output.unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[test]
#[ignore = "builds the example with its own features"]
fn the_coding_lab_prints_what_the_page_shows() {
    let page = block("docs/ready-handlers.md", "$ cargo");
    let (words, shown) = page.strip_prefix("$ cargo ").unwrap().split_once('\n').unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(words.split(' ')).current_dir(repository("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), shown.trim(), "{output:?}");
}
