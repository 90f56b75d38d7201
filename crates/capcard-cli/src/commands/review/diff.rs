//! `capcard diff`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::diff::{self, TrafficReplay};

use crate::failure::Failure;
use crate::input::{Bases, Transcript};
use crate::output::{self, Format, json_line};

/// Say what an edit to a card grants or takes away
///
/// Exits with 0 if NEW is shown to grant no more than OLD, and with 1 otherwise.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card before the edit
    old: PathBuf,
    /// The card after it
    new: PathBuf,
    /// Also say which calls of this recording or transcript would change
    #[arg(long, value_name = "FILE")]
    traffic: Option<PathBuf>,
    #[command(flatten)]
    bases: Bases,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The folder that the paths of witnesses and recorded calls are relative to
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let loader = args.bases.loader();
    let (old, new) = (loader.load(&args.old)?, args.bases.load(&args.new)?);
    let transcript =
        args.traffic.as_deref().map(|path| Transcript::open(Some(path))).transpose()?;
    let unusable = |error| Failure::at(format_args!("the root {}", args.root.display()), error);
    std::env::set_current_dir(&args.root).map_err(unusable)?;
    let mut found = diff::compare(&old, &new);
    if let Some(mut transcript) = transcript {
        let mut replay = TrafficReplay::new(&old, &new, ".")?;
        while let Some(event) = transcript.next_event()? {
            replay
                .apply(transcript.line(), &event)
                .map_err(|it| Failure::at(transcript.place(), it))?;
        }
        let traffic = replay.finish();
        if traffic.calls() == 0 {
            output::note("the traffic has no events that are calls");
        }
        found = found.with_traffic(traffic);
    }
    match args.format {
        Format::Text => writeln!(io::stdout(), "{found}")?,
        Format::Json => json_line(&mut io::stdout(), &found)?,
    }
    Ok(ExitCode::from(u8::from(found.may_grant_more())))
}
