//! `capcard tools`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::text::escape;
use capcard::wire::{Format, Provider};
use capcard::{Dispatcher, Trust, block_on};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::failure::Failure;
use crate::{input, output};

/// Print the tool definitions to show a model, as the JSON list for a request's `tools`
///
/// Lists what a new session can call: no denied tool, and no tool of a skill that is not loaded.
/// What the provider may refuse or misread goes to standard error.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file
    card: PathBuf,
    /// The API whose shape to print
    #[arg(long = "for", value_name = "PROVIDER", value_parser = providers(), default_value = "mcp")]
    provider: Provider,
    /// Write schemas for OpenAI's strict mode
    #[arg(long)]
    strict: bool,
    /// List only the tools of this loop
    #[arg(long = "loop", value_name = "NAME")]
    on_loop: Option<String>,
    /// List this skill's tools too; may be repeated
    #[arg(long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// Add a `load_skill` tool that offers the other skills
    #[arg(long)]
    load_skill: bool,
    /// The root for the card's paths
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    #[command(flatten)]
    bases: input::Bases,
}

fn providers() -> impl TypedValueParser<Value = Provider> {
    let names = Provider::ALL.iter().map(|provider| provider.as_str());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Provider>())
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let builder = Dispatcher::builder(args.bases.load(&args.card)?).root(&args.root);
    let mut opening = builder.build_without_handlers()?.session("tools", Trust::Stated);
    if let Some(name) = &args.on_loop {
        opening = opening.on_loop(name);
    }
    let session = block_on(opening.open())?;
    for skill in &args.skills {
        block_on(session.load_skill(skill))?;
    }
    let format = Format::new(args.provider).strict(args.strict).load_skill(args.load_skill);
    let tools = block_on(session.tools(format))?;
    block_on(session.tool_warnings(format))?.iter().for_each(output::warning);
    let mut out = io::BufWriter::new(io::stdout().lock());
    for line in serde_json::to_string_pretty(&tools)?.lines() {
        writeln!(out, "{}", escape(line))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
