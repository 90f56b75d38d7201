//! `capcard budgets`

use std::io::{self, BufWriter, Write};

use capcard::{BudgetCounter, CounterQuery, Operations, block_on};
use jiff::SignedDuration;

use super::{AuthorArgs, StoreArg, field};
use crate::failure::Failure;
use crate::output::{self, Format};

/// Show how full the budgets are, and empty a counter
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    store: StoreArg,

    /// How to print counters
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the counters of the budgets that have `per`
    List {
        /// Only those of the card, or the layer, with this name
        #[arg(long, value_name = "NAME")]
        card: Option<String>,

        /// Only this budget's
        #[arg(long, value_name = "NAME")]
        budget: Option<String>,

        /// Only those for this value of `per`
        #[arg(long, value_name = "VALUE")]
        key: Option<String>,
    },
    /// Empty one counter, on the record
    Reset {
        /// The counter's id, from `list`
        counter: String,

        #[command(flatten)]
        author: AuthorArgs,
    },
}

pub(super) fn run(Args { action, store, format }: Args) -> Result<(), Failure> {
    let out = &mut BufWriter::new(io::stdout().lock());
    match action {
        Action::List { card, budget, key } => {
            let mut query = CounterQuery::new().limit(200);
            if let Some(card) = card {
                query = query.card(card);
            }
            if let Some(budget) = budget {
                query = query.budget(budget);
            }
            if let Some(key) = key {
                query = query.key(key);
            }
            let counters = all(&Operations::new(store.open_to_read()?), query)?;
            if format == Format::Json {
                output::json_line(out, &counters)?;
            } else {
                for counter in &counters {
                    writeln!(out, "{}  {}", counter.id(), amounts(counter))?;
                    describe(out, counter)?;
                    writeln!(out)?;
                }
                writeln!(out, "counters: {}", counters.len())?;
            }
        }
        Action::Reset { counter, author } => {
            let mut operations = Operations::new(store.open_to_write()?);
            if let Some(file) = author.audit_file()? {
                operations = operations.audit(file);
            }
            let before = block_on(operations.reset(counter.trim(), &author.by))?;
            if format == Format::Json {
                output::json_line(out, &before)?;
            } else {
                writeln!(out, "{}  reset; it held {}", before.id(), amounts(&before))?;
                describe(out, &before)?;
            }
        }
    }
    Ok(out.flush()?)
}

fn all(operations: &Operations, mut query: CounterQuery) -> Result<Vec<BudgetCounter>, Failure> {
    let mut counters = Vec::new();
    loop {
        let page = block_on(operations.counters(&query))?;
        counters.extend_from_slice(page.items());
        let Some(cursor) = page.next() else { return Ok(counters) };
        query = query.after(cursor);
    }
}

/// Such as `300 of 500 (60%)`.
fn amounts(counter: &BudgetCounter) -> String {
    match counter.max().zip(counter.fullness()) {
        Some((max, share)) => format!("{} of {max} ({:.0}%)", counter.spent(), share * 100.0),
        None => format!("{} of an unknown limit", counter.spent()),
    }
}

fn describe(out: &mut impl Write, counter: &BudgetCounter) -> io::Result<()> {
    field(out, "card", counter.card())?;
    field(out, "budget", counter.budget())?;
    field(out, "key", counter.key())?;
    let window = counter.window().and_then(|it| SignedDuration::try_from(it).ok());
    field(out, "window", &window.map_or("none".to_owned(), |it| format!("{it:#}")))
}
