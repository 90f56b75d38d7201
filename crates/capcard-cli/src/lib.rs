//! The `capcard` command, as a function for the Python package. It is not public API.

#![doc(hidden)]

mod color;
mod commands;
mod failure;
mod input;
mod output;
mod save;
mod state;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::failure::Failure;

/// A permission gate between a language model and its tools.
///
/// Exit code 2 always means "could not do it": bad usage, an unreadable file, or (except for
/// `lint`) a card that does not load.
#[derive(Parser)]
#[command(name = "capcard", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command. The first argument is its own name. It may end the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            // A usage error quotes the argument, which may be a store's URL.
            let usage = error.to_string();
            let safe = failure::without_passwords(&usage);
            if safe == usage {
                error.exit();
            }
            return Failure::new(safe.trim_start_matches("error: ")).report();
        }
    };
    cli.command.run().unwrap_or_else(Failure::report)
}
