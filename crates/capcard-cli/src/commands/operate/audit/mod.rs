//! `capcard audit`

mod answers;
mod archive;
mod diff;
mod filter;
mod print;
mod show;
mod spreadsheet;
mod summary;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use capcard_store::AuditLog;

use super::StoreArg;
use crate::failure::Failure;
use crate::output::Format;

/// Read, verify, compare, archive and trim audit logs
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
    Verify(verify::Args),
    Diff(Box<diff::Args>),
    Archive(archive::ArchiveArgs),
    Trim(archive::TrimArgs),
}

#[derive(clap::Args)]
struct LogArg {
    /// An audit file or archive, a SQLite store or a PostgreSQL URL [default: --store]
    log: Option<PathBuf>,
}

impl LogArg {
    fn open(&self, store: &StoreArg) -> Result<AuditLog, Failure> {
        Ok(AuditLog::open(self.location(store)?)?)
    }

    fn location<'a>(&'a self, store: &'a StoreArg) -> Result<&'a PathBuf, Failure> {
        let missing = || Failure::new("name an audit file, a SQLite store or a PostgreSQL URL");
        self.log.as_ref().or(store.store.as_ref()).ok_or_else(missing)
    }
}

pub(super) fn run(Args { action, store, format }: Args) -> Result<ExitCode, Failure> {
    let is_well = match action {
        Action::Show(args) => show::run(&args, &store, format).map(|()| true),
        Action::Verify(args) => verify::run(&args, &store, format.without_csv()?),
        Action::Diff(args) => diff::run(&args, &store, format.without_csv()?),
        Action::Archive(args) => {
            archive::archive(&args, &store, format.without_csv()?).map(|()| true)
        }
        Action::Trim(args) => archive::trim(&args, &store, format.without_csv()?).map(|()| true),
    };
    Ok(ExitCode::from(u8::from(!is_well?)))
}
