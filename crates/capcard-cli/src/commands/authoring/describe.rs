//! `capcard describe`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::authoring::describe;

use crate::failure::Failure;
use crate::input;

/// Print, as Markdown, what each tool gets once groups, definitions and layers are applied
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file, or a layer's
    card: PathBuf,
    #[command(flatten)]
    bases: input::Bases,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let card = args.bases.load(&args.card)?;
    io::stdout().write_all(describe(&card).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
