//! Reading an audit log, wherever it is kept.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capcard::audit::Record;
use capcard::store::StoreError;

use super::chain::{Head, Link};
use super::lines::{AuditTable, Lines};
use super::verify::{Verification, verify};

/// A reader of the audit log in a store or a file. It holds one page of records at a time.
#[derive(Clone)]
pub struct AuditLog(Source);

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Table(Arc<dyn AuditTable>),
}

impl AuditLog {
    /// The log in a JSON Lines file. Reading never changes the file.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(Source::File(path.as_ref().to_owned()))
    }

    pub(crate) fn table(table: Arc<dyn AuditTable>) -> Self {
        Self(Source::Table(table))
    }

    /// The records, oldest first, less a torn last line. A line that does not match its own hash
    /// is an error; only [`Self::verify`] checks the chain between lines.
    ///
    /// # Errors
    /// If the log cannot be opened.
    pub fn records(&self) -> Result<Records, StoreError> {
        self.lines().map(Records)
    }

    /// Checks the whole chain. Given a head that was kept elsewhere, it also finds a log that was
    /// cut short of that head, or rewritten up to it.
    ///
    /// # Errors
    /// If the log cannot be read, or is in a newer format. Damage is a finding, not an error.
    pub fn verify(&self, kept: Option<&Head>) -> Result<Verification, StoreError> {
        let stored = match &self.0 {
            Source::Table(table) => Some(table.head()?),
            Source::File(_) => None,
        };
        verify(self.lines()?, &kept.copied().into_iter().chain(stored).collect::<Vec<_>>())
    }

    fn lines(&self) -> Result<Lines, StoreError> {
        match &self.0 {
            Source::Table(table) => Ok(Lines::of_table(Arc::clone(table))),
            Source::File(path) => Lines::of_file(path),
        }
    }
}

impl fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditLog").finish_non_exhaustive()
    }
}

/// The records of an [`AuditLog`].
pub struct Records(Lines);

impl Iterator for Records {
    type Item = Result<Logged, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.0.next()?;
        let number = self.0.number;
        let unreadable = |why: &str| StoreError::new(format!("line {number} of the log {why}"));
        Some(line.and_then(|line| {
            let seq = Link::read(&line).map_err(|error| unreadable(&error.describe()))?.head.seq;
            let line = String::from_utf8_lossy(&line).into_owned();
            let record = serde_json::from_str(&line)
                .map_err(|_| unreadable("is a kind of record that only a newer capcard reads"))?;
            Ok(Logged { seq, record, line })
        }))
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("line", &self.0.number).finish_non_exhaustive()
    }
}

/// A record, with its place in the chain.
#[derive(Debug, Clone)]
pub struct Logged {
    seq: u64,
    record: Record,
    line: String,
}

impl Logged {
    /// The record's number, from 1.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// What was recorded.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The line as it is stored. A log's lines, in a file, are an audit file.
    pub fn line(&self) -> &str {
        &self.line
    }
}
