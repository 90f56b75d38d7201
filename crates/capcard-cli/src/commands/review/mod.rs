//! Reviewing a card, or an edit to one.

use std::process::ExitCode;

use crate::failure::Failure;

mod diff;
pub(crate) mod files;
mod lint;
mod sarif;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Lint(lint::Args),
    Diff(diff::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Lint(args) => lint::run(args),
            Self::Diff(args) => diff::run(args),
        }
    }
}
