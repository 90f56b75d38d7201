//! `capcard diff`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::{Card, diff};

use crate::failure::Failure;
use crate::output::{Format, json_line};

/// Say what an edit to a card grants or takes away
///
/// Exits with 0 if NEW is shown to grant no more than OLD, and with 1 otherwise.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card before the edit
    old: PathBuf,
    /// The card after it
    new: PathBuf,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The folder that a witness's paths are relative to
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let (old, new) = (Card::load(&args.old)?, Card::load(&args.new)?);
    let unusable = |error| Failure::at(format_args!("the root {}", args.root.display()), error);
    std::env::set_current_dir(&args.root).map_err(unusable)?;
    let found = diff::compare(&old, &new);
    match args.format {
        Format::Text => writeln!(io::stdout(), "{found}")?,
        Format::Json => json_line(&mut io::stdout(), &found)?,
    }
    Ok(ExitCode::from(u8::from(found.may_grant_more())))
}
