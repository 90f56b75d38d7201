//! Runs the commands in docs/teams.md, on the files that it shows.

use std::process::Command;

use capcard_tests::{binary, fences};

#[test]
fn the_commands_print_what_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    let programs = binary("capcard").parent().unwrap().display().to_string();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let mut commands = 0;
    for (language, text) in fences("docs/teams.md") {
        if language == "yaml" {
            let name = text.lines().next().unwrap().strip_prefix("# ").unwrap();
            std::fs::write(folder.path().join(name), &text).unwrap();
        }
        let session = if language == "console" { format!("\n{text}") } else { continue };
        for example in session.replace("\\\n", "").split("\n$ ").skip(1) {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path);
            let done = shell.current_dir(&folder).output().unwrap();
            assert_eq!(
                String::from_utf8_lossy(&done.stdout).trim_end(),
                shown.trim_end(),
                "{command}"
            );
            commands += 1;
        }
    }
    assert!(commands >= 5);
}
