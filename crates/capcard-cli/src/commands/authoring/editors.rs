//! `capcard schema` and `capcard completions`

use std::io::{self, Write};
use std::process::ExitCode;

use capcard::authoring::card_schema;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::failure::Failure;

pub(super) fn schema() -> Result<ExitCode, Failure> {
    writeln!(io::stdout(), "{:#}", card_schema())?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn completions(shell: Shell) -> Result<ExitCode, Failure> {
    // `generate` panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "capcard", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
