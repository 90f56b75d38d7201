//! `capcard explain`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use capcard::internal::{near_miss, who_must_answer};
use capcard::replay::Replay;
use capcard::text::escape;
use capcard::{Card, Cause, Check, Decision, Explanation, block_on, lint};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::input::{self, Transcript};
use crate::output::{self, Format};
use crate::state::StateArgs;

/// The most characters shown of a card's line, which may be the whole card.
const LINE_WIDTH: usize = 100;

/// Walk one call through the checks, or describe a lint
///
/// Prints each check with its card line and the values that it read. Nothing runs and nothing is
/// spent. Exits with 0 whatever the verdict.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file, or a lint's code such as `shell-tool`
    #[arg(value_name = "CARD|CODE")]
    subject: PathBuf,
    /// A call event: inline JSON or a file [default: standard input]
    event: Option<String>,
    /// A JSON file with an object of facts
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// A transcript to play first, for a call that depends on taint, budgets, a loop or a skill
    #[arg(long, value_name = "EVENTS")]
    after: Option<PathBuf>,
    #[command(flatten)]
    session: input::SessionArgs,
    /// How to print the checks
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    bases: input::Bases,
    #[command(flatten)]
    state: StateArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    if let Some(code) = args.subject.to_str().filter(|_| args.event.is_none())
        && !args.subject.is_file()
        && code.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return describe_code(code);
    }
    let card = args.bases.load(&args.subject)?;
    let call = input::event(args.event.as_deref())?;
    let explanation = block_on(prepare(&args, &card)?.explain(&call))?
        .ok_or_else(|| Failure::new("the event must be a call, with `tool` or `call`"))?;
    let mut out = io::stdout().lock();
    match args.format {
        Format::Text => describe(&mut out, &card, &explanation)?,
        Format::Json => output::json_line(&mut out, &to_json(&card, &explanation))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn describe_code(name: &str) -> Result<ExitCode, Failure> {
    let Some(code) = lint::explain(&name.to_lowercase().replace('_', "-")) else {
        let codes = || lint::codes().map(lint::Code::name);
        let advice = match near_miss(name, codes()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the codes are {}", codes().collect::<Vec<_>>().join(", ")),
        };
        return Err(Failure::new(format!(
            "`{name}` is neither a card's file nor a lint's code\n{advice}"
        )));
    };
    writeln!(io::stdout(), "{}", code.to_string().trim_end())?;
    Ok(ExitCode::SUCCESS)
}

/// A replay that has reached the moment of the call.
fn prepare(args: &Args, card: &Card) -> Result<Replay, Failure> {
    // A dry run reads the store and leaves it as it is.
    let mut replay =
        Replay::new(args.state.builder(card.clone())?.dry_run(args.state.has_store()))?;
    let session = args.session.opening()?;
    let facts = args.facts.as_deref().map(input::facts).transpose()?;
    for event in [&session].into_iter().chain(&facts) {
        block_on(replay.apply(event))?;
    }
    if let Some(file) = &args.after {
        let mut transcript = Transcript::open(Some(file))?;
        while let Some(event) = transcript.next_event()? {
            block_on(replay.apply(&event)).map_err(|it| Failure::at(transcript.place(), it))?;
        }
        // The transcript may have opened a session of its own.
        if let Some(facts) = &facts {
            block_on(replay.apply(facts))?;
        }
    }
    Ok(replay)
}

fn describe(out: &mut impl Write, card: &Card, explanation: &Explanation) -> io::Result<()> {
    for step in explanation.steps() {
        let mark = match step.decision() {
            Decision::Allow if step.is_warning() => "WARN",
            Decision::Allow if is_skipped(step) => "skip",
            Decision::Allow if step.check() == Check::Mark => "SET",
            Decision::Allow => "pass",
            Decision::NeedsApproval => "ASK",
            Decision::Deny => "DENY",
        };
        let check = json!(step.check());
        writeln!(
            out,
            "{mark:<5} {:<11} {}",
            check.as_str().unwrap_or_default(),
            basis(card, step)
        )?;
        if step.decision() != Decision::Allow || step.is_warning() {
            writeln!(out, "{:18}reason: {}", "", step.reason())?;
        }
        if let Some(who) = approvers(card, explanation, step) {
            writeln!(out, "{:18}approvers: {who}", "")?;
        }
        for (name, value) in step.details() {
            writeln!(out, "{:18}{} = {value}", "", escape(name))?;
        }
    }
    let verdict = explanation.verdict();
    writeln!(out, "\n{verdict}")?;
    for warning in verdict.warnings() {
        writeln!(out, "Warning: {} ({})", warning.reason(), place(warning))?;
    }
    if verdict.decision() != Decision::Allow {
        writeln!(out, "The model is told: {}", escape(verdict.message()))?;
    }
    Ok(())
}

fn approvers(card: &Card, explanation: &Explanation, step: &Cause) -> Option<String> {
    who_must_answer(card, explanation.verdict().tool()?, step)
}

/// Whether it is a rule or a mark whose `when` is false. Its last detail says so.
fn is_skipped(step: &Cause) -> bool {
    matches!(
        (step.check(), step.details().last()),
        (Check::Rule, Some(("skipped", "`when` is false")))
            | (Check::Mark, Some(("does not set", _)))
    )
}

fn place(step: &Cause) -> String {
    match step.file() {
        Some(_) => output::place(step.file(), step.line()),
        None => format!("line {}", step.line()),
    }
}

/// The card line behind a step, or what was checked if no line is.
fn basis(card: &Card, step: &Cause) -> String {
    match (step.check(), step.decision()) {
        (Check::Session, Decision::Allow) => "it has not halted".into(),
        (Check::Call, Decision::Allow) => "it is well formed".into(),
        (Check::Call, _) => "it cannot be read as one call".into(),
        _ => {
            let mut text = card.line_in(step.file(), step.line()).trim().chars();
            let start: String = text.by_ref().take(LINE_WIDTH).collect();
            let more = if text.next().is_some() { "…" } else { "" };
            format!("{}: {}{more}", place(step), escape(&start))
        }
    }
}

fn to_json(card: &Card, explanation: &Explanation) -> Value {
    let steps = explanation.steps().iter().map(|step| {
        let details: Vec<_> =
            step.details().map(|(name, value)| format!("{name} = {value}")).collect();
        let members = [
            ("check", Some(json!(step.check()))),
            ("decision", Some(json!(step.decision()))),
            ("reason", Some(json!(step.reason()))),
            ("file", step.file().map(Value::from)),
            ("line", Some(json!(step.line()))),
            ("details", Some(json!(details))),
            ("approvers", approvers(card, explanation, step).map(Value::from)),
            ("warning", step.is_warning().then_some(Value::Bool(true))),
            ("skipped", is_skipped(step).then_some(Value::Bool(true))),
        ];
        members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Value>()
    });
    json!({"verdict": explanation.verdict(), "steps": steps.collect::<Vec<_>>()})
}
