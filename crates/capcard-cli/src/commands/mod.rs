//! The subcommands. Each has a file with its `Args` and its `run`.

use std::process::ExitCode;

use crate::failure::Failure;

pub(crate) mod authoring;
pub(crate) mod decide;
pub(crate) mod lsp;
pub(crate) mod mcp;
pub(crate) mod operate;
pub(crate) mod replay;
pub(crate) mod review;
pub(crate) mod tools;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Decide(decide::Args),
    Replay(replay::Args),
    #[command(flatten)]
    Authoring(authoring::Command),
    #[command(flatten)]
    Review(review::Command),
    Lsp(lsp::Args),
    Tools(tools::Args),
    #[command(flatten)]
    Mcp(mcp::Command),
    #[command(flatten)]
    Operate(operate::Command),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Authoring(command) => command.run(),
            Self::Review(command) => command.run(),
            Self::Lsp(args) => lsp::run(&args),
            Self::Tools(args) => tools::run(&args),
            Self::Mcp(command) => command.run(),
            Self::Operate(command) => command.run(),
            Self::Decide(args) => decide::run(args),
            Self::Replay(args) => replay::run(args),
        }
    }
}
