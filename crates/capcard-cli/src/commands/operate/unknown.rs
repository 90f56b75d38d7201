//! `capcard unknown`

use std::io::{self, Write};
use std::time::SystemTime;

use capcard::text::escape;
use capcard::{OpenCall, Recovery, RecoveryError, Settlement, block_on};
use serde_json::json;

use super::principal::{self, PrincipalFilter};
use super::{AuthorArgs, StoreArg, field, when};
use crate::failure::Failure;
use crate::output::{self, Format};

/// List and settle the calls whose outcome is unknown, as after a crash
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreArg,
    /// How to print calls
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the calls that started and have no outcome, oldest first
    List(PrincipalFilter),
    /// Record what a call did, once you have looked for its idempotency key downstream
    Settle {
        /// The call's id
        call: String,
        /// What it did
        #[arg(long = "as", value_name = "OUTCOME", value_enum)]
        found: SettlementArg,
        #[command(flatten)]
        author: AuthorArgs,
        /// Do not wait until its handler's time is up: its process is known to have died
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SettlementArg {
    /// It took effect
    Ran,
    /// It failed, perhaps part-way; its budgets stay spent
    Failed,
    /// It changed nothing; its budgets are given back, and its key is free again
    #[value(alias = "nothing_happened")]
    NothingHappened,
}

pub(super) fn run(args: Args) -> Result<(), Failure> {
    let store = match args.action {
        Action::List(_) => args.store.open_to_read()?,
        Action::Settle { .. } => args.store.open_to_write()?,
    };
    let mut recovery = Recovery::new(store.clone());
    let out = &mut io::stdout().lock();
    let (call, found, author, force) = match args.action {
        Action::Settle { call, found, author, force } => (call, found, author, force),
        Action::List(filter) => {
            let mut calls = block_on(recovery.list())?;
            calls.retain(|call| filter.holds(call.principal()));
            if args.format == Format::Json {
                return output::json_line(out, &calls);
            }
            calls.iter().try_for_each(|call| describe(out, call, store.now()))?;
            return Ok(writeln!(out, "{} with an unknown outcome", calls.len())?);
        }
    };
    let (settlement, outcome) = match found {
        SettlementArg::Ran => (Settlement::Ran, "ran"),
        SettlementArg::Failed => (Settlement::Failed, "failed"),
        SettlementArg::NothingHappened => (Settlement::NothingHappened, "nothing_happened"),
    };
    if let Some(file) = author.audit_file()? {
        recovery = recovery.audit(file);
    }
    if force {
        recovery = recovery.assume_stopped();
    }
    let call = call.trim();
    match block_on(recovery.settle(call, settlement, &author.by)) {
        Err(error @ RecoveryError::MayBeRunning) => {
            Err(Failure::new(format_args!("{error}; wait, or if its process has died use --force")))
        }
        Err(error) => Err(error.into()),
        Ok(()) if args.format == Format::Json => {
            output::json_line(out, &json!({"id": call, "outcome": outcome}))
        }
        Ok(()) => Ok(writeln!(out, "{}  {outcome}", escape(call))?),
    }
}

fn describe(out: &mut impl Write, call: &OpenCall, now: SystemTime) -> io::Result<()> {
    let remark = if call.may_be_running() { ", and may still be running" } else { "" };
    writeln!(out, "{}  unknown{remark}", escape(call.id()))?;
    field(out, "tool", call.tool())?;
    field(out, "key", call.idempotency_key())?;
    field(out, "card", call.card())?;
    field(out, "session", call.session())?;
    if let Some(principal) = principal::shown(call.principal()) {
        field(out, "principal", &principal)?;
    }
    field(out, "started", &when(call.started(), now))?;
    writeln!(out)
}
