//! `capcard audit archive` and `capcard audit trim`

use std::io::{self, Write};
use std::ops::Bound;
use std::path::PathBuf;

use capcard_store::{AuditLog, Head, Options};
use jiff::Timestamp;
use serde_json::json;

use super::{LogArg, StoreArg, filter};
use crate::commands::operate::name;
use crate::failure::Failure;
use crate::output::{self, Format};

/// Copy the oldest records to a new private file, and verify it
///
/// The log may be in use, and is not changed. `audit trim` then removes what the archive holds.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ArchiveArgs {
    #[command(flatten)]
    log: LogArg,
    /// The file to make
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Start after this record [default: with the log's first]
    #[arg(long, value_name = "SEQ", value_parser = filter::seq)]
    after: Option<u64>,
    /// End with this record [default: the log's last]
    #[arg(long, value_name = "SEQ", value_parser = filter::seq)]
    through: Option<u64>,
    /// End before the first record of this RFC 3339 time or UTC date, or of this long ago, such as 90d
    #[arg(long, value_name = "TIME", value_parser = filter::time, conflicts_with = "through")]
    until: Option<Timestamp>,
}

/// Remove the oldest records, and record that this was done
///
/// Writers may be running. A damaged log is left as it is. On PostgreSQL, connect as the tables' owner.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct TrimArgs {
    #[command(flatten)]
    log: LogArg,
    #[command(flatten)]
    extent: Extent,
    /// Who does it, for the audit log
    #[arg(long, value_name = "NAME", value_parser = name)]
    by: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Extent {
    /// Remove the records that this archive holds
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
    /// Remove the records through this head, with no archive: they are lost
    #[arg(long, value_name = "SEQ:HASH")]
    through: Option<Head>,
}

pub(super) fn archive(args: &ArchiveArgs, store: &StoreArg, format: Format) -> Result<(), Failure> {
    let log = args.log.open(store)?;
    let through = match args.until {
        Some(until) => Some(last_before(&log, args.after, until)?),
        None => args.through,
    };
    let records = (
        args.after.map_or(Bound::Unbounded, Bound::Excluded),
        through.map_or(Bound::Unbounded, Bound::Included),
    );
    let saved = log.archive(records, &args.to)?;
    let (out, start, head) = (&mut io::stdout().lock(), saved.start(), saved.head());
    if format == Format::Json {
        let records = head.seq() - start.seq();
        let report =
            json!({"records": records, "start": start.to_string(), "head": head.to_string()});
        return output::json_line(out, &report);
    }
    Ok(writeln!(out, "archived records {} to {}\nhead {head}", start.seq() + 1, head.seq())?)
}

/// Times need not rise with numbers, so this stops at the first record that is too new.
fn last_before(log: &AuditLog, after: Option<u64>, until: Timestamp) -> Result<u64, Failure> {
    let mut last = 0;
    for logged in after.map_or_else(|| log.records(), |seq| log.records_after(seq))? {
        let logged = logged?;
        if !logged.record().time.parse::<Timestamp>().is_ok_and(|time| time < until) {
            break;
        }
        last = logged.seq();
    }
    Ok(last)
}

pub(super) fn trim(args: &TrimArgs, store: &StoreArg, format: Format) -> Result<(), Failure> {
    let log = AuditLog::open_with(args.log.location(store)?, &Options::new())?;
    let removed = match (&args.extent.archive, &args.extent.through) {
        (Some(archive), _) => log.trim_archived(archive, &args.by)?,
        (None, Some(head)) => log.trim_through(head, &args.by)?,
        (None, None) => return Err(Failure::new("give --archive or --through")),
    };
    let out = &mut io::stdout().lock();
    match format {
        Format::Json => output::json_line(out, &json!({"removed": removed})),
        Format::Text => Ok(writeln!(out, "records removed: {removed}")?),
    }
}
