//! A card in front of an MCP server.

mod proxy;
mod server;

use std::process::ExitCode;

pub(crate) use server::ServerArgs;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Mcp(proxy::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Mcp(args) => proxy::run(args),
        }
    }
}
