//! Reading an audit log, wherever it is kept.

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capcard::audit::Record;
use capcard::store::StoreError;

use super::chain::{ArchiveHeader, Head, Link, stated_seq};
use super::lines::{AuditTable, Lines};
use super::verify::{Expected, Verification, records_between, verify};
use crate::failure::unreadable;

/// A reader of the audit log in a store or a file. It holds one page of records at a time.
#[derive(Clone)]
pub struct AuditLog(pub(super) Source);

#[derive(Clone)]
pub(super) enum Source {
    File(PathBuf),
    Table(Arc<dyn AuditTable>),
}

impl AuditLog {
    /// The log in a JSON Lines file, or an archive. Reading never changes the file.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(Source::File(path.as_ref().to_owned()))
    }

    pub(crate) fn table(table: Arc<dyn AuditTable>) -> Self {
        Self(Source::Table(table))
    }

    /// The records, oldest first, less a torn last line. A line that does not match its own hash
    /// is an error; only [`Self::verify`] checks the chain between lines. Records that are
    /// [not chained](Logged::is_chained) come last.
    ///
    /// # Errors
    /// If the log cannot be opened.
    pub fn records(&self) -> Result<Records, StoreError> {
        let unchained = self.unchained()?.unwrap_or_default().into();
        Ok(Records {
            log: self.clone(),
            lines: self.lines(None)?,
            after: None,
            unchained,
            overtaken_at: None,
        })
    }

    /// As [`Self::records`], for those whose number is above `seq`. A store goes straight to them.
    ///
    /// If the next one has been trimmed, the first item is an error, so that a reader who follows
    /// the log misses none unawares. For the same reason it gives a record only once it is chained.
    ///
    /// # Errors
    /// If the log cannot be opened.
    pub fn records_after(&self, seq: u64) -> Result<Records, StoreError> {
        // This waits for the records that are about to be chained.
        self.unchained()?;
        let (log, lines, unchained) = (self.clone(), self.lines(Some(seq))?, VecDeque::new());
        Ok(Records { log, lines, after: Some(seq), unchained, overtaken_at: None })
    }

    /// Checks the whole chain. Given a head that was kept elsewhere, it also finds a log that was
    /// cut short of that head, or rewritten up to it.
    ///
    /// # Errors
    /// If the log cannot be read, or is in a newer format. Damage is a finding, not an error. A
    /// kept head whose record was trimmed is an error: [`Self::verify_with_archives`] checks it.
    pub fn verify(&self, kept: Option<&Head>) -> Result<Verification, StoreError> {
        self.verify_against(kept.copied().as_slice(), None)?.covering(kept)
    }

    /// Checks only that the log holds `head`, which an earlier check gave, and the chain from there.
    ///
    /// # Errors
    /// As for [`Self::verify`].
    pub fn verify_after(&self, head: &Head) -> Result<Verification, StoreError> {
        let found = self.verify_against(&[*head], head.seq.checked_sub(1))?;
        if found.is_intact() && found.start().seq <= head.seq {
            return Ok(found.starting_at(*head));
        }
        // Only the whole log shows where the damage starts.
        self.verify(Some(head))
    }

    /// Passes over the `known` heads that are before the log's start.
    pub(super) fn verify_against(
        &self,
        known: &[Head],
        after: Option<u64>,
    ) -> Result<Verification, StoreError> {
        let unchained = self.unchained()?.map(|lines| lines.len() as u64);
        let mut known = known.to_vec();
        if let Source::Table(table) = &self.0 {
            known.push(table.head()?);
        }
        let mut found = verify(self.lines(after)?, Expected { known, after })?;
        found.unchained = unchained;
        Ok(found)
    }

    fn unchained(&self) -> Result<Option<Vec<String>>, StoreError> {
        match &self.0 {
            Source::Table(table) => table.unchained(),
            Source::File(_) => Ok(Some(Vec::new())),
        }
    }

    pub(super) fn lines(&self, after: Option<u64>) -> Result<Lines, StoreError> {
        match &self.0 {
            Source::Table(table) => Ok(Lines::of_table(Arc::clone(table), after)),
            Source::File(path) => Lines::of_file(path, after),
        }
    }

    /// `None` unless this is an archive.
    pub(super) fn header(&self) -> Result<Option<ArchiveHeader>, StoreError> {
        let mut lines = self.lines(None)?;
        lines.next().transpose()?;
        Ok(lines.header)
    }

    /// The head that record `seq` makes, if the log holds that record.
    pub(super) fn head_at(&self, seq: u64) -> Result<Option<Head>, StoreError> {
        let line = self.lines(Some(seq.saturating_sub(1)))?.next().transpose()?;
        let head = line.and_then(|line| Link::read(&line).ok()).map(|link| link.head);
        Ok(head.filter(|head| head.seq == seq))
    }
}

impl fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditLog").finish_non_exhaustive()
    }
}

/// The records of an [`AuditLog`].
pub struct Records {
    log: AuditLog,
    lines: Lines,
    /// The number that the first record must follow.
    after: Option<u64>,
    /// The lines that follow those of the chain.
    unchained: VecDeque<String>,
    /// The last number read, once the chain has taken in some of those lines since they were read.
    overtaken_at: Option<u64>,
}

impl Records {
    /// With whether it is in the chain.
    fn next_line(&mut self) -> Option<(Result<Vec<u8>, StoreError>, bool)> {
        loop {
            match (self.lines.next(), self.overtaken_at.take()) {
                (Some(Ok(line)), overtaken_at) => {
                    let first = self.unchained.front().and_then(|it| stated_seq(it.as_bytes()));
                    if overtaken_at.is_some() || (first.is_some() && stated_seq(&line) >= first) {
                        self.unchained.clear();
                        self.overtaken_at = stated_seq(&line);
                    }
                    return Some((Ok(line), true));
                }
                (Some(Err(error)), _) => {
                    self.unchained.clear();
                    return Some((Err(error), true));
                }
                (None, Some(last)) => {
                    if let Err(error) = self.read_again_after(last) {
                        return Some((Err(error), true));
                    }
                }
                (None, None) => {
                    return self.unchained.pop_front().map(|line| (Ok(line.into_bytes()), false));
                }
            }
        }
    }

    /// The chain may have taken in only a part of the queue.
    fn read_again_after(&mut self, seq: u64) -> Result<(), StoreError> {
        self.unchained = self.log.unchained()?.unwrap_or_default().into();
        self.lines = self.log.lines(Some(seq))?;
        Ok(())
    }
}

impl Iterator for Records {
    type Item = Result<Logged, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (line, is_chained) = self.next_line()?;
        let number = self.lines.number;
        let bad_line = |why: &str| unreadable(format!("line {number} of the log {why}"));
        let after = self.after.take();
        Some(line.and_then(|line| {
            let seq = Link::read(&line).map_err(|error| bad_line(&error.describe()))?.head.seq;
            if let Some(after) = after
                && seq.saturating_sub(after) > 1
            {
                return Err(StoreError::new(format!(
                    "the log no longer holds {}; if it was trimmed, read its archive",
                    records_between(after, seq - 1)
                )));
            }
            let line = String::from_utf8_lossy(&line).into_owned();
            let record = serde_json::from_str(&line)
                .map_err(|_| bad_line("is a kind of record that only a newer capcard reads"))?;
            Ok(Logged { seq, record, line, is_chained })
        }))
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("line", &self.lines.number).finish_non_exhaustive()
    }
}

/// A record, with its place in the chain.
#[derive(Debug, Clone)]
pub struct Logged {
    seq: u64,
    record: Record,
    line: String,
    is_chained: bool,
}

impl Logged {
    /// The record's number, from 1.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Whether it has its place in the chain. A crash can leave records in PostgreSQL that have
    /// none until the next write. Their numbers and lines are those that they would get now.
    pub fn is_chained(&self) -> bool {
        self.is_chained
    }

    /// What was recorded.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The line as it is stored. All of a log's lines, in a file, are an audit file.
    pub fn line(&self) -> &str {
        &self.line
    }
}
