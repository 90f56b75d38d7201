//! What a model is shown.

use std::process::ExitCode;

use crate::failure::Failure;

mod tools;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Tools(tools::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Tools(args) => tools::run(&args),
        }
    }
}
