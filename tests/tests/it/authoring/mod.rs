//! The card author's tools, and the support and order-query examples.

mod approvers;
mod describe;
mod editors;
mod examples;
mod explain;
mod fixing;
mod github;
mod import;
mod import_definitions;
mod import_live;
mod import_meaning;
mod import_update;
mod lsp;
mod manual;
mod mutating;
mod recipes;
mod starting;
mod teams;
mod testing;
mod variants;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use capcard_tests::{capcard, repository};
use tempfile::TempDir;

/// How a command ended.
#[derive(Debug)]
struct Ended {
    code: i32,
    out: String,
    err: String,
}

fn finish(command: &mut Command) -> Ended {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended {
        code: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// A scratch folder to run `capcard` in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, file: &str, content: impl AsRef<[u8]>) -> Self {
        let file = self.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
        self
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn run(&self, arguments: &[&str]) -> Ended {
        finish(capcard().current_dir(self.path()).args(arguments))
    }
}

/// Every card under `cards/`. Other JSON and YAML files there are definitions, or fixtures with no `tools`.
fn shipped_cards() -> Vec<PathBuf> {
    let (mut folders, mut cards) = (vec![repository("cards")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let end = path.extension().and_then(|end| end.to_str()).unwrap_or_default();
            if path.is_dir() {
                folders.push(path);
            } else if ["json", "jsonc", "yaml", "yml"].contains(&end)
                && !path.to_string_lossy().ends_with(".tools.json")
            {
                let text = fs::read_to_string(&path).unwrap();
                cards.extend(
                    (text.contains("\"tools\"") || text.contains("tools:")).then_some(path),
                );
            }
        }
    }
    assert!(cards.len() >= 2, "{cards:?}");
    cards
}
