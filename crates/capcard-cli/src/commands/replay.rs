//! `capcard replay`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::replay::{Replay, Step};
use capcard::text::escape;
use capcard::{Card, Decision, block_on};

use crate::failure::Failure;
use crate::input::Transcript;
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
    state: StateArgs,
}

#[derive(Default)]
struct Tally {
    allowed: usize,
    waiting: usize,
    denied: usize,
    unmet: usize,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    if args.events.as_deref().is_some_and(|events| args.state.records_to(events)) {
        return Err(Failure::new("--record cannot name the file that is replayed"));
    }
    let card = Card::load(&args.card)?;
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
        if let Some(unmet) = step.unmet() {
            tally.unmet += 1;
            let _ = writeln!(io::stderr(), "{}: {unmet}", escape(&transcript.place()));
        }
    }
    if tally.allowed + tally.waiting + tally.denied == 0 {
        output::note("the transcript has no events that are calls or answers");
    } else if args.format == Format::Text {
        let Tally { allowed, waiting, denied, unmet } = tally;
        let unmet = if unmet == 0 { String::new() } else { format!("; {unmet} not as expected") };
        writeln!(
            out,
            "\n{allowed} allowed, {waiting} waiting for approval, {denied} denied{unmet}"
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
            format!("approved: {} (card line {})", ask.reason(), ask.line())
        }
        _ => format!("{} (card line {})", verdict.reason(), verdict.line()),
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
    verdict
        .details()
        .try_for_each(|(name, value)| writeln!(out, "{:22}{} = {value}", "", escape(name)))
}
