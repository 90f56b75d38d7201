//! Tickets, approvers, the audit log, unsettled calls, suspensions, budgets and backups.

mod approvals;
mod approvers;
mod audit;
mod backup;
mod budgets;
mod principal;
mod serve;
mod suspend;
mod unknown;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use capcard_store::{AuditFile, DurableStore, Options};
use jiff::Timestamp;

use crate::failure::Failure;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Approvals(approvals::Args),
    Approvers(approvers::Args),
    Audit(audit::Args),
    Unknown(unknown::Args),
    Suspend(suspend::Args),
    Budgets(budgets::Args),
    /// Delete a store's expired sessions, counters and tickets
    ///
    /// A running dispatcher does this by itself. The audit log is left to `audit trim`.
    Prune(StoreArg),
    /// Copy a SQLite store, which may be in use, to a new private file
    Backup(backup::Args),
    /// Put a backup in the place of a SQLite store that no process has open
    ///
    /// The store may be missing or damaged. The one that is replaced is kept beside it.
    Restore(backup::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Approvals(args) => approvals::run(args)?,
            Self::Approvers(args) => approvers::run(args)?,
            Self::Audit(args) => return audit::run(args),
            Self::Unknown(args) => unknown::run(args)?,
            Self::Suspend(args) => suspend::run(&args)?,
            Self::Budgets(args) => budgets::run(args)?,
            Self::Backup(args) => backup::backup(&args)?,
            Self::Restore(args) => backup::restore(&args)?,
            Self::Prune(store) => {
                let store = store.open_to_write()?;
                store.prune(store.now())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub(crate) struct StoreArg {
    /// The SQLite file or PostgreSQL URL
    #[arg(
        long,
        global = true,
        value_name = "PATH|URL",
        env = "CAPCARD_STORE",
        hide_env_values = true
    )]
    store: Option<PathBuf>,
}

impl StoreArg {
    /// Never upgrades the store, so that looking at it does not lock an older capcard out.
    fn open_to_read(&self) -> Result<Arc<dyn DurableStore>, Failure> {
        self.open(&Options::new().read_only(true))
    }

    /// Never creates one: a mistyped name must not look like a store with nothing waiting.
    fn open_to_write(&self) -> Result<Arc<dyn DurableStore>, Failure> {
        self.open(&Options::new().create(false))
    }

    fn open(&self, options: &Options) -> Result<Arc<dyn DurableStore>, Failure> {
        let store = options.open(self.location()?)?;
        store.warnings().iter().for_each(output::warning);
        Ok(store)
    }

    fn location(&self) -> Result<&PathBuf, Failure> {
        self.store
            .as_ref()
            .ok_or_else(|| Failure::new("name the store with --store or CAPCARD_STORE"))
    }
}

/// Who vouches for a change, and where else it is recorded.
#[derive(clap::Args)]
struct AuthorArgs {
    /// Who says so, for the audit log
    #[arg(long, value_name = "NAME", value_parser = name)]
    by: String,
    /// Also append the record to this audit file
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
}

impl AuthorArgs {
    fn audit_file(&self) -> Result<Option<AuditFile>, Failure> {
        Ok(self.audit.as_ref().map(AuditFile::open).transpose()?)
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a name cannot be empty")
}

/// Such as `2030-01-01T09:00:00Z (in 23h 59m)`.
fn when(time: SystemTime, now: SystemTime) -> String {
    let (distance, before, after) = match time.duration_since(now) {
        Ok(ahead) => (ahead, "in ", ""),
        Err(behind) => (behind.duration(), "", " ago"),
    };
    format!("{:.0} ({before}{}{after})", timestamp(time), length(distance))
}

/// Such as `45s` or `23h 59m`.
fn length(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h {}m", seconds / 3_600, seconds % 3_600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

/// One line of a description. Every value passes through here, and so is escaped.
fn field(out: &mut impl std::io::Write, name: &str, value: &str) -> std::io::Result<()> {
    writeln!(out, "  {name:<10} {}", capcard::text::escape(value))
}
