//! The `capcard` command.

mod commands;
mod failure;
mod input;
mod output;
mod state;

use std::process::ExitCode;

use clap::Parser;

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

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|failure| failure.report())
}
