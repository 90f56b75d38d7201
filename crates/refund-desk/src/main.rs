//! The refund desk: a support agent whose permissions are one card.

mod agent;
#[cfg(feature = "approvals")]
mod approvals;
#[cfg(feature = "chat")]
mod chat;
mod demo;
mod desk;
#[cfg(feature = "chat")]
mod endpoint;
mod handlers;
#[cfg(feature = "mcp")]
mod mcp;
mod money;
mod shop;
mod steps;
mod transcript;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use capcard::block_on;
use capcard::text::escape;
use clap::Parser;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A refund desk whose permissions are one capcard card.
///
/// With no command it plays a scripted day and prints the account of it. Exit 2 is always "could
/// not do it".
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "State")]
    options: desk::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve the approvers' page with a few waiting refunds, and pay each once it is approved
    #[cfg(feature = "approvals")]
    Approvals(approvals::Demo),
    /// Talk to a live model, and approve its calls on the terminal
    #[cfg(feature = "chat")]
    Chat(chat::Chat),
    /// Serve the desk's tools over MCP, on standard input and output
    #[cfg(feature = "mcp")]
    Mcp(mcp::Mcp),
    #[command(flatten)]
    Step(steps::Step),
}

fn run(Arguments { command, options }: Arguments) -> Fallible<ExitCode> {
    match command {
        None => block_on(demo::play(&options.open()?)).map(|()| ExitCode::SUCCESS),
        #[cfg(feature = "approvals")]
        Some(Command::Approvals(demo)) => demo.run(&options).map(|()| ExitCode::SUCCESS),
        #[cfg(feature = "chat")]
        Some(Command::Chat(chat)) => block_on(chat.run(&options)),
        #[cfg(feature = "mcp")]
        Some(Command::Mcp(mcp)) => mcp.serve(&options).map(|()| ExitCode::SUCCESS),
        Some(Command::Step(step)) => block_on(step.run(&options)),
    }
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        // A closed pipe needs no message: the reader, such as `head`, has what it wanted.
        let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if !error.downcast_ref().is_some_and(is_closed) {
            let error = error.to_string();
            let lines: Vec<_> = error.trim_start_matches("error: ").lines().map(escape).collect();
            let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
        }
        ExitCode::from(2)
    })
}
