//! Follows docs/tutorial.md as a reader does, with its Rust program.

#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use capcard_tests::{binary, fences};

use super::client::Client;
use super::command::Server;

const PAGE: &str = "docs/tutorial.md";

/// The program waits ten minutes for an answer, so a failing test must end it.
struct Agent(Child);

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn shell(folder: &Path, line: &str) -> Command {
    let programs = binary("capcard").parent().unwrap().display().to_string();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).env("PATH", path).current_dir(folder);
    shell
}

fn printed(folder: &Path, line: &str) -> String {
    String::from_utf8(shell(folder, line).output().unwrap().stdout).unwrap().trim().to_owned()
}

/// Saves the page's files, and runs the commands whose output it shows.
fn write_the_card(folder: &Path) {
    let (mut card, mut commands) = (String::new(), 0);
    for (language, text) in fences(PAGE) {
        match language.as_str() {
            "json" => fs::write(folder.join("tools.json"), text).unwrap(),
            "yaml" => {
                card += &format!("{text}\n");
                fs::write(folder.join("card.yaml"), &card).unwrap();
            }
            "console" => {
                for example in format!("\n{text}").split("\n$ ").skip(1) {
                    let (line, shown) = example.split_once('\n').unwrap();
                    assert_eq!(printed(folder, &format!("exec 2>&1; {line}")), shown, "{line}");
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    assert_eq!(commands, 5);
}

#[test]
fn the_injection_is_refused_and_the_refund_is_approved_on_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_the_card(folder);
    let blocks = fences(PAGE);
    let shown: Vec<_> = blocks.iter().filter(|it| it.0 == "text").map(|it| &it.1).collect();
    let [before, after] = shown[..] else { panic!("{shown:?}") };

    let mut program = Command::new(env!("CARGO_BIN_EXE_tutorial"));
    let mut agent = Agent(program.current_dir(folder).stdout(Stdio::piped()).spawn().unwrap());
    let mut output = BufReader::new(agent.0.stdout.take().unwrap());
    for shown in before.lines() {
        assert_eq!(output.by_ref().lines().next().unwrap().unwrap(), shown);
    }

    let (_, commands) = blocks.iter().find(|it| it.1.starts_with("capcard approvers")).unwrap();
    let (register, serve) = commands.split_once('\n').unwrap();
    let token = printed(folder, register);
    // The page's own port may be taken.
    let server = Server::start(&mut shell(folder, &format!("exec {serve} --listen 0")));
    let manager = Client::new(server.address).signed_in("/sign-in", &token);
    let ticket = manager.get("/").values("href=\"/tickets/").remove(0);
    let request = manager.get(&format!("/tickets/{ticket}"));
    request.says(200, &["issue_refund", "o-1", "over_limit", "args.amount", "150", "Approve"]);
    assert!(agent.0.try_wait().unwrap().is_none());
    assert_eq!(manager.answer(&ticket, "approve", "").status, 303);

    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    assert_eq!(rest.trim(), after);
    assert!(agent.0.wait().unwrap().success());
    let log = printed(folder, "capcard audit show shop.db");
    assert!(log.contains("by lead"), "{log}");
    let ran = printed(folder, "capcard audit show shop.db --tool issue_refund --outcome ran");
    assert_eq!(ran.lines().count(), 1, "{ran}");
}
