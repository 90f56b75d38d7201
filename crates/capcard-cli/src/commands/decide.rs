//! `capcard decide`

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::replay::Replay;
use capcard::{Decision, Outcome, block_on};

use crate::failure::Failure;
use crate::state::StateArgs;
use crate::{input, output};

/// Decide one call, and print its verdict as JSON
///
/// Exits with 0 for allow, 1 for deny and 3 for needs approval. Not for coding agents' hooks,
/// which read those codes otherwise.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file
    card: PathBuf,
    /// A call event: inline JSON or a file [default: standard input]
    event: Option<String>,
    /// A JSON file with an object of facts
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    #[command(flatten)]
    session: input::SessionArgs,
    #[command(flatten)]
    bases: input::Bases,
    #[command(flatten)]
    state: StateArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let card = args.bases.load(&args.card)?;
    let not_a_call = || Failure::new("the event must be a call, with `tool` or `call`");
    let call = input::event(args.event.as_deref())?;
    if !call.is_call() {
        return Err(not_a_call());
    }
    let facts = args.facts.as_deref().map(input::facts).transpose()?;
    let session = args.session.opening()?;
    let mut replay = Replay::new(args.state.builder_after_pruning(card.clone())?)?;
    for event in [session].iter().chain(&facts) {
        block_on(replay.apply(event))?;
    }
    let step = block_on(replay.apply(&call))?.ok_or_else(not_a_call)?;
    let tool = step.verdict().tool().and_then(|name| card.tool(name));
    if !args.state.has_store() && tool.is_some_and(|tool| tool.has_budget()) {
        output::note("this tool has a budget, and without --store its counters start empty");
    }
    if let Some(unmet) = step.unmet() {
        output::note(unmet);
    }
    let ticket = match step.outcome() {
        Outcome::Pending(ticket) if args.state.has_store() => Some(ticket.id()),
        _ => None,
    };
    if ticket.is_some() && args.session.session.is_none() {
        output::note("without --session, the call cannot be sent again to use this ticket");
    }
    output::json_line(&mut io::stdout(), &PrintedVerdict { step: &step, ticket })?;
    Ok(ExitCode::from(match step.verdict().decision() {
        Decision::Allow => 0,
        Decision::Deny => 1,
        Decision::NeedsApproval => 3,
    }))
}

#[derive(serde::Serialize)]
struct PrintedVerdict<'a> {
    #[serde(flatten)]
    step: &'a capcard::replay::Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<&'a str>,
}
