//! `capcard audit`

mod answers;
mod diff;
mod filter;
mod print;
mod show;
mod spreadsheet;
mod summary;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard_store::{AuditLog, Head};
use serde_json::json;

use super::StoreArg;
use crate::failure::Failure;
use crate::output::{self, Format};

/// Read, verify and compare audit logs
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreArg,
    /// How to print what is found
    #[arg(long, global = true, value_enum, default_value_t)]
    format: LogFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    /// For people.
    #[default]
    Text,
    /// For programs.
    Json,
    /// For spreadsheets; only with `show`.
    Csv,
}

impl LogFormat {
    fn without_csv(self) -> Result<Format, Failure> {
        match self {
            Self::Text => Ok(Format::Text),
            Self::Json => Ok(Format::Json),
            Self::Csv => Err(Failure::new("only `audit show` writes CSV")),
        }
    }
}

#[derive(clap::Subcommand)]
enum Action {
    Show(Box<show::Args>),
    /// Check the hash chain, and print its head to keep elsewhere
    ///
    /// Exits with 1 if a record was edited, removed or reordered.
    Verify {
        #[command(flatten)]
        log: LogArg,
        /// A head that an earlier run printed, to find a log that was cut short or rewritten
        #[arg(long, value_name = "SEQ:HASH")]
        head: Option<Head>,
    },
    Diff(Box<diff::Args>),
}

#[derive(clap::Args)]
struct LogArg {
    /// An audit file, a SQLite store or a PostgreSQL URL [default: --store]
    log: Option<PathBuf>,
}

impl LogArg {
    fn open(&self, store: &StoreArg) -> Result<AuditLog, Failure> {
        let missing = || Failure::new("name an audit file, a SQLite store or a PostgreSQL URL");
        Ok(AuditLog::open(self.log.as_ref().or(store.store.as_ref()).ok_or_else(missing)?)?)
    }
}

pub(super) fn run(Args { action, store, format }: Args) -> Result<ExitCode, Failure> {
    let is_well = match action {
        Action::Show(args) => show::run(&args, &store, format).map(|()| true),
        Action::Verify { log, head } => {
            verify(&log.open(&store)?, head.as_ref(), format.without_csv()?)
        }
        Action::Diff(args) => diff::run(&args, &store, format.without_csv()?),
    };
    Ok(ExitCode::from(u8::from(!is_well?)))
}

fn verify(log: &AuditLog, kept: Option<&Head>, format: Format) -> Result<bool, Failure> {
    let found = log.verify(kept)?;
    let out = &mut io::stdout().lock();
    let head = found.head();
    if format == Format::Json {
        let damage = found.damage().map(|damage| {
            json!({"kind": damage.kind().as_str(), "line": damage.line(), "message": damage.to_string()})
        });
        let report = json!({
            "intact": found.is_intact(),
            "records": head.seq(),
            "head": head.to_string(),
            "torn_last_line": found.has_torn_line(),
            "damage": damage,
        });
        return output::json_line(out, &report).map(|()| found.is_intact());
    }
    match found.damage() {
        Some(damage) => writeln!(out, "damaged at {damage}")?,
        None => writeln!(out, "intact up to record {}\nhead {head}", head.seq())?,
    }
    if found.has_torn_line() {
        writeln!(out, "the last line is torn, as a crash leaves it; the next record replaces it")?;
    }
    Ok(found.is_intact())
}
