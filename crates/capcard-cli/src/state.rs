//! The options that say where a dispatcher works and what it keeps.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use capcard::{Builder, Card, Dispatcher};
use capcard_store::{AuditFile, RecordingFile, sqlite_file};

use crate::failure::Failure;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct StateArgs {
    /// The folder that paths are relative to
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Keep sessions, budgets, tickets and the audit log in this SQLite file or PostgreSQL URL
    #[arg(long, value_name = "PATH|URL")]
    store: Option<PathBuf>,
    /// Append hash-chained audit records to this JSON Lines file
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// Append all traffic to this file, in the clear, as events for `capcard replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl StateArgs {
    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// The store's location if it is a server's, which may hold a password.
    pub(crate) fn store_url(&self) -> Option<&str> {
        let store = self.store.as_ref()?;
        store.to_str().filter(|text| !text.is_empty() && sqlite_file(store.as_os_str()).is_none())
    }

    /// Whether `--record` names this file, which then could never be read to its end.
    pub(crate) fn records_to(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().ok();
        self.record.as_deref().and_then(real).is_some_and(|ours| Some(ours) == real(path))
    }

    /// The files that hold the state, and those that are made beside them. Open them first.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let store = self.store.as_ref().and_then(|store| sqlite_file(store.as_os_str()));
        // SQLite follows a link before it names the other files.
        let store = store.and_then(|store| store.canonicalize().ok());
        let with = |file: Option<PathBuf>, endings: &'static [&str]| {
            endings.iter().filter_map(move |ending| {
                let mut name = file.clone()?.into_os_string();
                name.push(ending);
                Some(PathBuf::from(name))
            })
        };
        with(store, &["", "-wal", "-shm", "-journal", "-locks"])
            .chain(with(self.audit.clone(), &["", ".key"]))
            .chain(self.record.clone())
    }

    pub(crate) fn builder(&self, card: Card) -> Result<Builder, Failure> {
        self.open(card, false)
    }

    /// Prunes the store first, for a process on the real clock that ends before a dispatcher would.
    pub(crate) fn builder_after_pruning(&self, card: Card) -> Result<Builder, Failure> {
        self.open(card, true)
    }

    fn open(&self, card: Card, prunes: bool) -> Result<Builder, Failure> {
        let files = [&self.store, &self.audit, &self.record].map(|path| {
            let path = path.as_deref()?;
            path.canonicalize().or_else(|_| std::path::absolute(path)).ok()
        });
        let files: Vec<_> = files.iter().flatten().collect();
        if files.iter().collect::<HashSet<_>>().len() < files.len() {
            return Err(Failure::new(
                "--store, --audit and --record each need a file of their own",
            ));
        }
        let mut builder = Dispatcher::builder(card).root(&self.root);
        if let Some(location) = &self.store {
            let store = capcard_store::open(location)?;
            store.warnings().iter().for_each(output::warning);
            if prunes && let Err(error) = store.prune(store.now()) {
                output::note(format_args!("expired state could not be pruned: {error}"));
            }
            builder = builder.store(store);
        }
        if let Some(path) = &self.audit {
            builder = builder.audit(AuditFile::open(path)?);
        }
        if let Some(path) = &self.record {
            builder = builder.record(NoteOnError(RecordingFile::open(path)?));
        }
        Ok(builder)
    }
}

/// Says on standard error when a recording loses an entry.
struct NoteOnError(RecordingFile);

impl Write for NoteOnError {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let note = |error: &_| output::note(format_args!("the recording lost an entry: {error}"));
        self.0.write(bytes).inspect_err(note)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
