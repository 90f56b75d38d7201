//! `capcard backup` and `capcard restore`

use std::path::PathBuf;

use super::StoreArg;
use crate::failure::Failure;
use crate::output::note;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The backup's file
    file: PathBuf,
    #[command(flatten)]
    store: StoreArg,
}

pub(super) fn backup(args: &Args) -> Result<(), Failure> {
    Ok(capcard_store::backup(args.store.location()?, &args.file)?)
}

pub(super) fn restore(args: &Args) -> Result<(), Failure> {
    let restored = capcard_store::restore(&args.file, args.store.location()?)?;
    note("spends, idempotency keys, taint and records from after the backup are forgotten");
    if let count @ 1.. = restored.approvals_withdrawn() {
        note(format_args!("approvals that may have been spent since are pending again: {count}"));
    }
    if let Some(previous) = restored.previous() {
        note(format_args!("the store that was replaced is kept as {}", previous.display()));
    }
    Ok(())
}
