//! Tickets, the audit log and unsettled calls.

use std::process::ExitCode;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {}
    }
}
