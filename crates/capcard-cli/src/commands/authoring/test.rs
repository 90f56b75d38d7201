//! `capcard test`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use capcard::Card;
use capcard::authoring::{MutationReport, TestReport, mutate, run_tests};
use capcard::text::escape;

use crate::commands::review::files;
use crate::failure::Failure;
use crate::input::Bases;
use crate::output::{self, Format};

/// Run the `tests` of cards, and list the rules, budgets and marks that none of them trips
///
/// Exits with 1 if a test fails. A card with no tests passes, with a note.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Cards' files, or folders to search for them
    #[arg(required = true, value_name = "CARD")]
    cards: Vec<PathBuf>,
    /// The folder that paths are relative to
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Fail on notes too: no tests, a test with no `expect`, an untripped check of the file itself;
    /// and on a loosening that survives --mutate
    #[arg(long)]
    strict: bool,
    /// Loosen the card one step at a time, and list each loosening that the tests do not notice
    #[arg(long)]
    mutate: bool,
    /// How to print the results; JSON is one line a card
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    bases: Bases,
}

#[derive(serde::Serialize)]
struct PrintedReport<'a> {
    file: &'a str,
    passed: bool,
    #[serde(flatten)]
    report: &'a TestReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutation: Option<&'a MutationReport>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let mut worst = 0;
    for file in &files::cards(&args.cards)? {
        match args.bases.load(file) {
            Ok(card) => worst = worst.max(u8::from(!test(&args, file, &card)?)),
            // One broken card does not hide the results of the rest.
            Err(error) => {
                Failure::from(error).report();
                worst = 2;
            }
        }
    }
    Ok(ExitCode::from(worst))
}

fn test(args: &Args, file: &Path, card: &Card) -> Result<bool, Failure> {
    let report = run_tests(card, &args.root)?;
    let fails_on_notes = args.strict && !report.gaps().is_empty();
    // Every mutant fails a test that fails already.
    let mutation =
        (args.mutate && report.passed()).then(|| mutate(card, &args.root)).transpose()?;
    let fails_on_survivors =
        args.strict && mutation.as_ref().is_some_and(|it| !it.survivors().is_empty());
    let passed = report.passed() && !fails_on_notes && !fails_on_survivors;
    let (mut out, file) = (io::stdout().lock(), file.to_string_lossy());
    match args.format {
        Format::Json => {
            output::json_line(
                &mut out,
                &PrintedReport {
                    file: &file,
                    passed,
                    report: &report,
                    mutation: mutation.as_ref(),
                },
            )?;
        }
        Format::Text => {
            let strict = if fails_on_notes { "; --strict fails on the notes" } else { "" };
            writeln!(out, "{}\n{report}{strict}", escape(&file))?;
            match mutation {
                Some(found) if fails_on_survivors => {
                    writeln!(out, "{found}; --strict fails on a survivor")?
                }
                Some(found) => writeln!(out, "{found}")?,
                None if args.mutate => {
                    writeln!(out, "note: nothing is loosened until the tests pass")?
                }
                None => {}
            }
            writeln!(out)?;
        }
    }
    Ok(passed)
}
