//! The options that say where a dispatcher works and what it keeps.

use std::path::PathBuf;

use capcard::{Builder, Card, Dispatcher};

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct StateArgs {
    /// The folder that paths are relative to
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Keep sessions, budgets, tickets and the audit log in this SQLite file or PostgreSQL URL
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
}

impl StateArgs {
    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    pub(crate) fn builder(&self, card: Card) -> Result<Builder, Failure> {
        let builder = Dispatcher::builder(card).root(&self.root);
        Ok(match &self.store {
            Some(location) => builder.store(capcard_store::open(location)?),
            None => builder,
        })
    }
}
