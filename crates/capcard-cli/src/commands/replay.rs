//! `capcard replay`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::replay::{Replay, Step};
use capcard::text::escape;
use capcard::{Decision, block_on};

use crate::failure::Failure;
use crate::input::{self, Transcript};
use crate::output::{self, Format};
use crate::state::StateArgs;

/// Decide a transcript of events, with no handlers
///
/// Prints one verdict for each call or answer. Exits with 1 if an `expect` is unmet.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file
    card: PathBuf,
    /// A file with one JSON event a line [default: standard input]
    events: Option<PathBuf>,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    bases: input::Bases,
    #[command(flatten)]
    state: StateArgs,
}

#[derive(Default)]
struct Tally {
    allowed: usize,
    waiting: usize,
    denied: usize,
    warned: usize,
    unmet: usize,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    if args.events.as_deref().is_some_and(|events| args.state.records_to(events)) {
        return Err(Failure::new("--record cannot name the file that is replayed"));
    }
    let card = args.bases.load(&args.card)?;
    let mut transcript = Transcript::open(args.events.as_deref())?;
    let mut replay = Replay::new(args.state.builder(card)?)?;
    if args.state.has_store() {
        output::note("this spends the store's real budgets, and adds to its tickets and audit log");
    }
    let (mut out, mut tally) = (io::stdout().lock(), Tally::default());
    while let Some(event) = transcript.next_event()? {
        let step =
            block_on(replay.apply(&event)).map_err(|it| Failure::at(transcript.place(), it))?;
        let Some(step) = step else { continue };
        match args.format {
            Format::Text => describe(&mut out, transcript.line(), &step)?,
            Format::Json => output::json_line(&mut out, &step)?,
        }
        *match step.verdict().decision() {
            Decision::Allow => &mut tally.allowed,
            Decision::NeedsApproval => &mut tally.waiting,
            Decision::Deny => &mut tally.denied,
        } += 1;
        tally.warned += usize::from(!step.verdict().warnings().is_empty());
        if let Some(unmet) = step.unmet() {
            tally.unmet += 1;
            let _ = writeln!(io::stderr(), "{}: {unmet}", escape(&transcript.place()));
        }
    }
    if tally.allowed + tally.waiting + tally.denied == 0 {
        output::note("the transcript has no events that are calls or answers");
    } else if args.format == Format::Text {
        let Tally { allowed, waiting, denied, warned, unmet } = tally;
        let warned = if warned == 0 { String::new() } else { format!("; {warned} with warnings") };
        let unmet = if unmet == 0 { String::new() } else { format!("; {unmet} not as expected") };
        writeln!(
            out,
            "\n{allowed} allowed, {waiting} waiting for approval, {denied} denied{warned}{unmet}"
        )?;
    }
    Ok(ExitCode::from(u8::from(tally.unmet > 0)))
}

fn describe(out: &mut impl Write, line: usize, step: &Step) -> io::Result<()> {
    let verdict = step.verdict();
    let (decision, tool) = (verdict.decision(), escape(verdict.tool().unwrap_or("-")));
    let why = match (decision, step.asked()) {
        (Decision::Allow, None) => String::new(),
        (Decision::Allow, Some(ask)) => {
            format!("approved: {} ({})", ask.reason(), output::place(ask.file(), ask.line()))
        }
        _ => format!("{} ({})", verdict.reason(), output::place(verdict.file(), verdict.line())),
    };
    writeln!(out, "{}", format!("{line:>4}  {decision:<14}  {tool:<20}  {why}").trim_end())?;
    if let Some(cause) = verdict.causes().first().filter(|cause| cause.details().next().is_none()) {
        writeln!(out, "{:22}{}", "", escape(cause.message()))?;
    }
    if let capcard::Outcome::Ran(run) = step.outcome()
        && let Some(error) = run.error()
    {
        writeln!(out, "{:22}{error}", "")?;
    }
    for (name, value) in verdict.details() {
        writeln!(out, "{:22}{} = {value}", "", escape(name))?;
    }
    for warning in verdict.warnings() {
        let place = output::place(warning.file(), warning.line());
        writeln!(out, "{:22}warning: {} ({place})", "", warning.reason())?;
        for (name, value) in warning.details() {
            writeln!(out, "{:24}{} = {value}", "", escape(name))?;
        }
    }
    Ok(())
}
