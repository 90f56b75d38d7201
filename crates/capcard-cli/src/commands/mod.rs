//! The subcommands. Each has a file with its `Args` and its `run`.

use std::process::ExitCode;

use crate::failure::Failure;

pub(crate) mod decide;
pub(crate) mod replay;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Decide(decide::Args),
    Replay(replay::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Decide(args) => decide::run(args),
            Self::Replay(args) => replay::run(args),
        }
    }
}
