//! `capcard audit verify`

use std::io::{self, Write};
use std::path::PathBuf;

use capcard_store::{Head, Verification};
use serde_json::{Value, json};

use super::{LogArg, StoreArg};
use crate::failure::Failure;
use crate::output::{self, Format};

/// Check the hash chain, and print its head to keep elsewhere
///
/// Exits with 1 if a record was edited, removed or reordered.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArg,
    /// A head that an earlier run printed, to find a log that was cut short or rewritten
    #[arg(long, value_name = "SEQ:HASH")]
    head: Option<Head>,
    /// As --head, but check only the records from that head on
    #[arg(long, value_name = "SEQ:HASH", conflicts_with_all = ["head", "archives"])]
    after: Option<Head>,
    /// Check these archives and the log as one chain
    #[arg(long, value_name = "FILE", num_args = 1..)]
    archives: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, store: &StoreArg, format: Format) -> Result<bool, Failure> {
    let log = args.log.open(store)?;
    let found = match &args.after {
        Some(after) => log.verify_after(after)?,
        None if args.archives.is_empty() => log.verify(args.head.as_ref())?,
        None => log.verify_with_archives(&args.archives, args.head.as_ref())?,
    };
    let out = &mut io::stdout().lock();
    match format {
        Format::Json => output::json_line(out, &to_json(&found))?,
        Format::Text => describe(out, &found, args)?,
    }
    Ok(found.is_intact())
}

fn to_json(found: &Verification) -> Value {
    let damage = found.damage().map(|damage| {
        let mut report = json!({"kind": damage.kind().as_str(), "line": damage.line(), "message": damage.to_string()});
        if let (Some(archive), Some(report)) = (damage.archive(), report.as_object_mut()) {
            report.insert("archive".into(), archive.to_string_lossy().into());
        }
        report
    });
    json!({
        "intact": found.is_intact(),
        "records": found.head().seq().saturating_sub(found.start().seq()),
        "start": found.start().to_string(),
        "head": found.head().to_string(),
        "is_archive": found.is_archive(),
        "torn_last_line": found.has_torn_line(),
        "unchained": found.unchained(),
        "damage": damage,
    })
}

fn describe(out: &mut impl Write, found: &Verification, args: &Args) -> io::Result<()> {
    let (start, head) = (found.start().seq(), found.head());
    if let Some(damage) = found.damage() {
        writeln!(out, "damaged at {damage}")?;
    } else {
        writeln!(out, "intact up to record {}\nhead {head}", head.seq())?;
        if args.after.is_some() {
            writeln!(out, "the records before {start} were not checked")?;
        } else if found.is_archive() {
            writeln!(out, "this is an archive, from record {}", start.saturating_add(1))?;
        } else if start > 0 {
            writeln!(out, "the records through {start} were trimmed, and were not checked")?;
        }
    }
    if found.has_torn_line() {
        writeln!(out, "the last line is torn, as a crash leaves it; the next record replaces it")?;
    }
    match found.unchained() {
        Some(0) => Ok(()),
        Some(count) => writeln!(
            out,
            "records not yet chained, and not checked: {count}; `capcard prune` chains them"
        ),
        None => writeln!(out, "this role cannot see whether records are waiting to be chained"),
    }
}
