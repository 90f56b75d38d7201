//! A scratch root with the ready file handlers behind a card, and a folder outside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use capcard::{Call, Card, Dispatcher, Outcome, Session, Trust, block_on};
use capcard_tools::Files;
use serde_json::{Value, json};
use tempfile::TempDir;

const CARD: &str = r#"{
    "name": "files",
    "pathAllow": ["src/**"],
    "pathDeny": [".env", "src/private/"],
    "tools": [
        {"name": "read", "args": ["path"], "writes": false},
        {"name": "write", "args": ["path", "contents"], "writes": true},
        {"name": "list", "args": ["path"], "writes": false}
    ]
}"#;

pub(super) const SECRET: &str = "the secret";

pub(super) struct Tree {
    scratch: TempDir,
}

impl Tree {
    pub(super) fn new() -> Self {
        let tree = Self { scratch: tempfile::tempdir().unwrap() };
        tree.put("root/src/a.txt", "a");
        tree.put("root/src/sub/b.txt", "b");
        for hidden in ["root/src/.env", "root/src/private/b.txt", "root/top.txt", "outside/b.txt"] {
            tree.put(hidden, SECRET);
        }
        tree
    }

    pub(super) fn at(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path)
    }

    pub(super) fn put(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), contents).unwrap();
    }

    pub(super) fn text(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    /// Puts a link at `path`, in place of whatever is there.
    pub(super) fn link(&self, path: &str, target: &str) {
        if self.at(path).symlink_metadata().is_ok() {
            fs::rename(self.at(path), self.at("moved away")).unwrap();
        }
        symlink(self.at(target), self.at(path)).unwrap();
    }

    pub(super) fn session(&self) -> Session {
        self.session_at("root", Files::new())
    }

    pub(super) fn session_at(&self, root: &str, files: Files) -> Session {
        let gate = Dispatcher::builder(Card::parse(CARD).unwrap())
            .root(self.at(root))
            .handler("read", files.read())
            .handler("write", files.write())
            .handler("list", files.list());
        block_on(gate.build().unwrap().session("s", Trust::Stated).open()).unwrap()
    }
}

/// A call of one of the three tools; a write writes `new`.
pub(super) fn call(tool: &'static str, path: &str) -> Call<'static> {
    match tool {
        "write" => Call::new(tool, json!({"path": path, "contents": "new"})).source("user"),
        _ => Call::new(tool, json!({"path": path})),
    }
}

pub(super) fn run(session: &Session, tool: &'static str, path: &str) -> Outcome {
    block_on(session.dispatch(call(tool, path)))
}

#[track_caller]
pub(super) fn output(outcome: Outcome) -> Value {
    let Outcome::Ran(run) = outcome else { panic!("{outcome:?}") };
    run.output().unwrap().clone()
}

#[track_caller]
pub(super) fn listed(outcome: Outcome) -> Vec<String> {
    let show = |entry: &Value| format!("{} {}", entry["kind"], entry["path"]).replace('"', "");
    output(outcome)["entries"].as_array().unwrap().iter().map(show).collect()
}

#[track_caller]
pub(super) fn assert_fails(outcome: &Outcome, why: &str) {
    assert_eq!(outcome.label(), "failed", "{outcome:?}");
    assert!(outcome.for_model().contains(why), "{}", outcome.for_model());
}
