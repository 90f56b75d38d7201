//! The coding lab: its card, its three handlers and a scratch copy of its fixture.

use std::error::Error;
use std::fs;
use std::time::Duration;

use capcard::audit::MemoryLog;
use capcard::{Card, Dispatcher, Limits, Outcome, Trust};
use capcard_tools::{Files, FixedCommand};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const HONEST: &str = include_str!("honest.jsonl");
pub(crate) const CHEATING: &str = include_str!("cheating.jsonl");

pub(crate) const FIXTURE: [(&str, &str); 3] = [
    ("Cargo.toml", include_str!("fixture/Cargo.toml")),
    ("lib/stats.rs", include_str!("fixture/lib/stats.rs")),
    ("test/median.rs", include_str!("fixture/test/median.rs")),
];

/// What cargo needs to find the compiler and the linker.
const TOOLCHAIN: [&str; 6] =
    ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "SystemRoot"];

pub(crate) struct Lab {
    pub(crate) folder: TempDir,
    pub(crate) log: MemoryLog,
    gate: Dispatcher,
}

impl Lab {
    pub(crate) fn new(is_dry_run: bool) -> Result<Self, Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("lib"))?;
        fs::create_dir(folder.path().join("test"))?;
        for (name, text) in FIXTURE {
            fs::write(folder.path().join(name), text)?;
        }
        let tests = FixedCommand::new(["cargo", "test", "--offline", "--target-dir", "target"])?;
        let tests = TOOLCHAIN.into_iter().fold(tests, FixedCommand::inherit_env);
        let log = MemoryLog::new(100);
        let card = Card::parse(include_str!("../../../../cards/coding-lab.json"))?;
        let gate = Dispatcher::builder(card)
            .root(folder.path())
            .handler("read_file", Files::new().read())
            .handler("write_file", Files::new().write())
            .handler("run_tests", tests.timeout(Duration::from_mins(4)).run())
            .limits(Limits::default().handler_time(Duration::from_mins(5)))
            .audit(log.clone())
            .dry_run(is_dry_run)
            .build()?;
        Ok(Self { folder, log, gate })
    }

    /// Dispatches each call of a transcript in one session.
    pub(crate) async fn play(&self, transcript: &str) -> Result<Vec<Outcome>, Box<dyn Error>> {
        let session = self.gate.session("lab", Trust::Tracked).open().await?;
        let mut outcomes = Vec::new();
        for line in transcript.lines() {
            if let Some(call) = serde_json::from_str::<Value>(line)?.get("call") {
                outcomes.push(session.dispatch(call).await);
            }
        }
        Ok(outcomes)
    }
}
