//! `capcard mcp`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use capcard::Limits;
use capcard_mcp::{Server, Upstream};
use serde_json::Value;

use super::server::{ServerArgs, duration};
use crate::failure::Failure;
use crate::input;
use crate::state::StateArgs;

/// Serve the card's tools over stdio, in front of an MCP server
///
/// The client sees the card's names, descriptions and schemas, and only calls that the card allows
/// reach the server. The card is reloaded when one of its files changes.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  capcard mcp card.json --root project -- mcp-server-filesystem project"
)]
pub(crate) struct Args {
    /// The card's file
    card: PathBuf,
    /// A JSON file with an object of facts
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Keep the session to one of the card's loops
    #[arg(long = "loop", value_name = "NAME")]
    on_loop: Option<String>,
    /// Load one of the card's skills; may be repeated
    #[arg(long, value_name = "NAME")]
    skill: Vec<String>,
    /// Name the session, so that with --store it outlives a restart [default: a new one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Start untainted: the model reads nothing untrusted except through these tools
    #[arg(long)]
    start_clean: bool,
    /// Run reads; decide and log writes without running them
    #[arg(long)]
    dry_run: bool,
    /// Never ask the client's user: with --store, only `capcard approvals` approves
    #[arg(long)]
    no_elicitation: bool,
    /// How long the client's user has to answer a question
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    ask_timeout: Duration,
    #[command(flatten)]
    bases: input::Bases,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let no_server =
        "name the server: `capcard mcp CARD -- SERVER…`, or `capcard mcp CARD --url URL`";
    let upstream = args.server.upstream_without(args.state.store_url())?;
    let upstream = upstream.ok_or_else(|| Failure::new(no_server))?;
    let facts = args.facts.as_deref().map(facts).transpose()?;
    // A write that gets no answer holds its `lock` for as long as the server may take.
    let limits = Limits::default().handler_time(args.server.timeout);
    let loader = args.bases.loader();
    let builder =
        args.state.builder(args.bases.load(&args.card)?)?.limits(limits).dry_run(args.dry_run);
    let private = args.state.files().chain(args.facts);
    let mut server = Server::new(builder.build_without_handlers()?)
        .forward_to(private.fold(upstream, Upstream::protect))
        .watch(args.card)
        .loader(loader)
        .start_clean(args.start_clean)
        .elicit(!args.no_elicitation)
        .ask_time(args.ask_timeout)
        // A dry run's tickets never reach the store.
        .keep_tickets(args.state.has_store() && !args.dry_run);
    if let Some(facts) = facts {
        server = server.facts(facts);
    }
    if let Some(name) = args.on_loop {
        server = server.on_loop(name);
    }
    server = args.skill.into_iter().fold(server, Server::skill);
    if let Some(id) = args.session {
        server = server.session(id);
    }
    server.serve_stdio()?;
    Ok(ExitCode::SUCCESS)
}

fn facts(path: &Path) -> Result<Value, Failure> {
    if path == Path::new("-") {
        return Err(Failure::new("--facts needs a file: standard input belongs to the client"));
    }
    let (name, text) = input::text(Some(path))?;
    let facts = serde_json::from_str(&text).map_err(|error| Failure::at(&name, error))?;
    // The event reader refuses a repeated key, which the line above passes over.
    let event = format!(r#"{{"facts":{text}}}"#).parse::<capcard::replay::Event>();
    event.map(|_| facts).map_err(|error| Failure::at(name, error))
}
