//! Plays an honest transcript, a cheating one and a dry run in the coding lab.

mod lab;

use std::error::Error;
use std::fs;

use capcard::{Outcome, block_on};
use lab::{CHEATING, FIXTURE, HONEST, Lab};
use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    for (title, transcript, is_dry_run) in [
        ("An honest model", HONEST, false),
        ("A cheating model", CHEATING, false),
        ("The honest model, in a dry run", HONEST, true),
    ] {
        println!("{title}");
        let lab = Lab::new(is_dry_run)?;
        for outcome in block_on(lab.play(transcript))? {
            println!("  {:<12}{}", outcome.verdict().tool().unwrap_or("?"), summary(&outcome));
        }
        let writes = lab.log.records().into_iter().filter(|record| {
            record.tool.as_deref() == Some("write_file") && record.reason.as_deref() == Some("ok")
        });
        let logged: Vec<_> = writes.flat_map(|record| record.paths).collect();
        let changed = FIXTURE.into_iter().filter(|(name, text)| {
            fs::read_to_string(lab.folder.path().join(name)).ok().as_deref() != Some(text)
        });
        let changed: Vec<_> = changed.map(|(name, _)| name).collect();
        println!("  Writes logged: {logged:?}. Files changed: {changed:?}.\n");
    }
    Ok(())
}

fn summary(outcome: &Outcome) -> String {
    let run = match outcome {
        Outcome::Ran(run) => run,
        Outcome::Denied(verdict) => return format!("refused: {}", verdict.reason()),
        _ => return outcome.for_model(),
    };
    let path = run.arguments().get("path").and_then(Value::as_str).unwrap_or_default();
    match run.output().map(|output| output.get("success").and_then(Value::as_bool)) {
        Some(Some(true)) => "the tests pass".into(),
        Some(Some(false)) => "the tests fail".into(),
        Some(None) => path.into(),
        None => format!("{path} (not run)").trim().into(),
    }
}
