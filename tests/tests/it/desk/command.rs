//! The fixed command, through a dispatcher. Some tests choose `sh` as their fixed program.

use std::io::Read;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use capcard::{Call, Card, Dispatcher, Outcome, Trust, block_on};
use capcard_tools::FixedCommand;
use serde_json::{Value, json};

use super::tree::{Tree, output};

fn dispatch(tree: &Tree, command: FixedCommand) -> Outcome {
    let card = Card::parse(r#"{"name": "n", "tools": [{"name": "run", "args": ["x"]}]}"#).unwrap();
    let gate = Dispatcher::builder(card).root(tree.at("root")).handler("run", command.run());
    let session = block_on(gate.build().unwrap().session("s", Trust::Stated).open()).unwrap();
    block_on(session.dispatch(Call::new("run", json!({"x": "from the model"}))))
}

fn run(command: FixedCommand) -> Value {
    output(dispatch(&Tree::new(), command))
}

fn script(text: &str) -> FixedCommand {
    FixedCommand::new(["sh", "-c", text]).unwrap().inherit_env("PATH")
}

#[test]
fn the_argv_is_passed_as_it_is_with_nothing_from_the_model() {
    let ran = run(FixedCommand::new(["echo", "$HOME", "*", "a;b"]).unwrap());
    let expected = json!({
        "success": true, "exit_code": 0, "timed_out": false,
        "stdout": "$HOME * a;b\n", "stderr": "", "truncated": false,
    });
    assert_eq!(ran, expected);
}

#[test]
fn the_environment_holds_only_what_was_given() {
    let env = FixedCommand::new(["env"]).unwrap().env("A", "1").inherit_env("CAPCARD_NOT_SET");
    assert_eq!(run(env)["stdout"], "A=1\n");
}

#[test]
fn it_runs_in_the_root_with_no_input_and_reports_its_failure() {
    let ran = run(script("cat - src/a.txt; printf oops >&2; exit 3"));
    assert_eq!([&ran["stdout"], &ran["stderr"]], ["a", "oops"]);
    assert_eq!((&ran["success"], &ran["exit_code"]), (&json!(false), &json!(3)));
    assert_eq!(run(script("cat b.txt").current_dir("src/sub"))["stdout"], "b");
}

#[test]
fn a_flood_keeps_its_start_and_its_end() {
    let flood = "printf start; head -c 3000000 /dev/zero; printf 'end.!'; printf 0123456789 >&2";
    let ran = run(script(flood).max_output(10));
    assert_eq!(ran["stdout"], "start\n[3000000 bytes left out]\nend.!");
    assert_eq!((&ran["stderr"], &ran["truncated"]), (&json!("0123456789"), &json!(true)));
}

#[test]
fn a_command_that_hangs_is_killed() {
    let ran = run(script("sleep 600").timeout(Duration::from_millis(100)));
    assert_eq!([&ran["timed_out"], &ran["success"]], [true, false]);
    assert_eq!(ran["exit_code"], Value::Null);
}

#[test]
fn what_it_started_ends_with_it() {
    let tree = Tree::new();
    let pipe = tree.at("root/pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // The pipe ends when its last holder does: at the kill, or else after it has written.
    let reader = thread::spawn(move || fs::File::open(pipe).unwrap().read(&mut [0; 8]).unwrap());
    let ran = output(dispatch(&tree, script("exec 3>pipe; (sleep 45; echo alive >&3) &")));
    assert_eq!((&ran["success"], reader.join().unwrap()), (&json!(true), 0));
}

#[test]
fn a_missing_program_or_folder_is_an_error() {
    let missing = FixedCommand::new(["capcard-no-such-program"]).unwrap_err();
    assert_eq!(missing.to_string(), r#"there is no program "capcard-no-such-program""#);
    assert!(FixedCommand::new([""; 0]).is_err());
    let outcome = dispatch(&Tree::new(), script("true").current_dir("missing"));
    assert_eq!(outcome.for_model(), "The tool failed.");
}
