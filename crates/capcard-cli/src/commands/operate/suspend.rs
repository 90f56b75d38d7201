//! `capcard suspend`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use capcard::internal::near_miss;
use capcard::text::escape;
use capcard::{Card, Operations, block_on};

use super::{AuthorArgs, StoreArg, field, name, when};
use crate::failure::Failure;
use crate::input::Bases;
use crate::output::{self, Format};

/// Stop tools in every process on a store, or let them run again
///
/// A suspended tool is not listed, and is denied with `unavailable`. Tickets and approvals are
/// kept. With no TOOL, it lists the suspensions.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The card's file or, if there is no such file, its name
    card: Option<String>,

    /// The tools' names
    #[arg(value_name = "TOOL", requires = "by")]
    tools: Vec<String>,

    /// End the suspension
    #[arg(long, requires = "tools")]
    lift: bool,

    /// Who says so, for the audit log
    #[arg(long, value_name = "NAME", value_parser = name, requires = "tools")]
    by: Option<String>,

    /// Also append the records to this audit file
    #[arg(long, value_name = "FILE", requires = "tools")]
    audit: Option<PathBuf>,

    #[command(flatten)]
    bases: Bases,

    #[command(flatten)]
    store: StoreArg,

    /// How to print the suspensions that are then in force
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<(), Failure> {
    let card = args.card.as_deref().map(|card| args.name_of(card)).transpose()?;
    let store = match args.by {
        Some(_) => args.store.open_to_write()?,
        None => args.store.open_to_read()?,
    };
    let mut operations = Operations::new(store.clone());
    if let (Some(card), Some(by)) = (&card, &args.by) {
        let author = AuthorArgs { by: by.clone(), audit: args.audit.clone() };
        if let Some(file) = author.audit_file()? {
            operations = operations.audit(file);
        }
        if args.lift {
            block_on(operations.lift(card, &args.tools, by))?;
        } else {
            block_on(operations.suspend(card, &args.tools, by))?;
        }
    }

    let mut suspensions = block_on(operations.suspensions())?;
    suspensions.retain(|it| card.as_deref().is_none_or(|card| card == it.card()));
    let out = &mut io::stdout().lock();
    if args.format == Format::Json {
        return output::json_line(out, &suspensions);
    }
    for tool in args.tools.iter().filter(|_| args.lift) {
        writeln!(out, "{}  lifted\n", escape(tool))?;
    }
    for suspension in &suspensions {
        writeln!(out, "{}  suspended", escape(suspension.tool()))?;
        field(out, "card", suspension.card())?;
        field(out, "by", suspension.by())?;
        field(out, "since", &when(suspension.since(), store.now()))?;
        writeln!(out)?;
    }
    Ok(writeln!(out, "{} suspended", suspensions.len())?)
}

impl Args {
    /// The name of the card that CARD stands for. A mistyped one would stop nothing, so it says
    /// how CARD was read, and refuses what it can tell is wrong.
    fn name_of(&self, card: &str) -> Result<String, Failure> {
        let (path, suspends) = (Path::new(card), !self.tools.is_empty() && !self.lift);
        if path.is_file() {
            let loaded = self.bases.loader().load(path).inspect_err(|_| {
                output::note("this file does not load as a card; the card's name will do too");
            })?;
            // A tool that has left the card can still be lifted.
            if suspends {
                self.tools.iter().try_for_each(|tool| check_tool(&loaded, tool))?;
            }
            output::note(format_args!("the file {card} is the card `{}`", loaded.name()));
            return Ok(loaded.name().to_owned());
        }
        let endings = ["json", "jsonc", "yaml", "yml"];
        let ending = path.extension().unwrap_or_default();
        if suspends && endings.iter().any(|it| ending.eq_ignore_ascii_case(it)) {
            return Err(Failure::new(format_args!("there is no file {card}")));
        }
        let unchecked = if suspends { "; the names are not checked" } else { "" };
        output::note(format_args!(
            "there is no file `{card}`, so that is taken as the card's name{unchecked}"
        ));
        Ok(card.to_owned())
    }
}

fn check_tool(card: &Card, tool: &str) -> Result<(), Failure> {
    if card.tool(tool).is_some() {
        return Ok(());
    }
    let nearest = near_miss(tool, card.tools().map(|it| it.name()));
    let advice = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
    Err(Failure::new(format_args!("the card `{}` has no tool `{tool}`{advice}", card.name())))
}
