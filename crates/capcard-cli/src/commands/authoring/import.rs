//! `capcard import`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::authoring::import;
use serde_json::json;

use crate::commands::mcp::ServerArgs;
use crate::failure::Failure;
use crate::{input, output};

/// Print a starting card for a list of tool definitions: every tool `ask`
///
/// Takes an MCP `tools/list` result, or OpenAI, Anthropic, Gemini or Bedrock definitions, or asks
/// an MCP server for its tools. What is dropped or left out, and the arguments that look like
/// paths or URLs, go to standard error.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The definitions, in JSON or YAML [default: standard input]
    #[arg(value_name = "TOOLS.json", conflicts_with_all = ["url", "server"])]
    file: Option<PathBuf>,
    /// The card's name [default: from the file's name]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let (place, definitions) = match args.server.upstream()? {
        Some(server) => {
            let listing = server.list()?;
            let listing = json!({"tools": listing.tools(), "instructions": listing.instructions()});
            ("the server".into(), listing.to_string())
        }
        None => input::text(args.file.as_deref())?,
    };
    let name = args.name.or_else(|| super::name_from(args.file.as_deref()?));
    let imported = import(name.as_deref().unwrap_or("imported"), &definitions);
    let imported = imported.map_err(|error| Failure::at(&place, error))?;
    imported.warnings().iter().for_each(output::warning);
    imported.hints().iter().for_each(output::note);
    let (kept, left_out) = (imported.tools().len(), imported.left_out().len());
    if kept + left_out == 0 {
        return Err(Failure::at(&place, "it lists no tools"));
    }
    output::note(format_args!(
        "imported {kept} of {} tools, each `ask`; check `writes`, then allow what is safe",
        kept + left_out
    ));
    io::stdout().write_all(imported.card().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
