//! Removing a log's oldest records.
//!
//! A trim first adds an ordinary record that names the last head to go, and only then removes
//! records, the oldest first. A log verifies if it starts no later than such a record allows, so
//! it does at every point in between.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use capcard::audit::{Record, RecordKind};
use capcard::store::{StoreError, StoreErrorKind};
use jiff::Timestamp;

use super::archive::{header_of, holdings, intact};
use super::chain::{Head, Link, members};
use super::file::LockedLog;
use super::lines::AuditTable;
use super::log::{AuditLog, Source};
use super::replace::keep_after;
use super::verify::{Verification, records_between};
use crate::bytes::micros;
use crate::failure::refused;
use crate::wait::Deadline;
use crate::{Options, private};

/// How many records one transaction deletes, so that no writer waits long.
const BATCH: i64 = 1_000;

impl AuditLog {
    /// Removes the records that an [archive](Self::archive) holds, and returns how many went. The
    /// trim is itself recorded, as done `by` that name. Writers may be running. If it is cut
    /// short the log still verifies, and the same call completes it.
    ///
    /// # Errors
    /// If the log or the archive is damaged, the archive is of another chain or lacks the log's
    /// oldest records, or the store was opened only to read. Then nothing is changed.
    pub fn trim_archived(&self, archive: impl AsRef<Path>, by: &str) -> Result<u64, StoreError> {
        let archive = archive.as_ref();
        header_of(archive)?;
        // It may be a copy that is not on disk yet.
        sync(archive).map_err(|cause| private::error("archive", archive, cause))?;
        let saved = intact(Self::file(archive).verify(None)?, "the archive")?;
        let found = self.check_trim(&saved.head, by)?;
        if found.start.seq < saved.start.seq {
            let unsaved = records_between(found.start.seq, saved.start.seq);
            return Err(refused(format!("nothing was done: the archive lacks {unsaved}")));
        }
        self.remove(&found, &saved.head, by, Some(archive))
    }

    /// As [`Self::trim_archived`], through a head and with no archive. **The records are lost**
    /// unless they were copied elsewhere.
    ///
    /// # Errors
    /// If the log is damaged or does not hold that head, or the store was opened only to read.
    pub fn trim_through(&self, head: &Head, by: &str) -> Result<u64, StoreError> {
        self.remove(&self.check_trim(head, by)?, head, by, None)
    }

    fn check_trim(&self, through: &Head, by: &str) -> Result<Verification, StoreError> {
        if by.trim().is_empty() {
            return Err(StoreError::new("a trim needs the name of whoever does it"));
        }
        match &self.0 {
            Source::Table(table) => table.check_may_trim()?,
            Source::File(_) if cfg!(unix) => {}
            Source::File(_) => return Err(refused("an audit file can be trimmed only on Unix")),
        }
        let found = intact(self.verify(None)?, "the log")?;
        if found.is_archive() {
            return Err(refused("an archive is never trimmed"));
        }
        let is_gone = through.seq < found.start.seq || *through == found.start;
        if !is_gone && self.head_at(through.seq)? != Some(*through) {
            return Err(refused(format!(
                "nothing was done: the head of record {} is not in this log, which holds {}",
                through.seq,
                holdings(found.start, found.head)
            )));
        }
        Ok(found)
    }

    fn remove(
        &self,
        found: &Verification,
        through: &Head,
        by: &str,
        archive: Option<&Path>,
    ) -> Result<u64, StoreError> {
        let count = through.seq.saturating_sub(found.start.seq);
        if count == 0 {
            return Ok(0);
        }
        let is_recorded = found.trimmed >= through.seq;
        let timeout = Options::new().timeout;
        match &self.0 {
            Source::Table(table) => {
                if !is_recorded {
                    table.append(&trim_record(table.now(), through, by, archive))?;
                    self.wait_for_record(&found.head, through, Deadline::after(timeout))?;
                }
                delete(&**table, &found.start, through)?;
            }
            Source::File(named) => {
                let record = members(&trim_record(SystemTime::now(), through, by, archive))?;
                let trim = || {
                    // A symbolic link must go on leading to the log.
                    let path = named.canonicalize()?;
                    if !is_recorded {
                        LockedLog::open(&path, Deadline::after(timeout))?.append(&path, &record)?;
                    }
                    keep_after(&path, through, timeout)
                };
                trim().map_err(|cause| private::error("audit file", named, cause))?;
            }
        }
        Ok(count)
    }

    /// Nothing goes until a reader would find the trim in the chain, somewhere after `verified`.
    fn wait_for_record(
        &self,
        verified: &Head,
        through: &Head,
        deadline: Deadline,
    ) -> Result<(), StoreError> {
        let is_chained = || -> Result<bool, StoreError> {
            for line in self.lines(Some(verified.seq))? {
                if Link::read(&line?).is_ok_and(|link| link.trims == Some(*through)) {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if deadline.retry(is_chained, |result| matches!(result, Ok(false)))? {
            return Ok(());
        }
        let why = "the trim's record did not appear in the log, so nothing was removed";
        Err(StoreError::of_kind(StoreErrorKind::TimedOut, why))
    }
}

fn trim_record(now: SystemTime, through: &Head, by: &str, archive: Option<&Path>) -> Record {
    let mut record = Record::default();
    record.time = Timestamp::from_microsecond(micros(now)).unwrap_or(Timestamp::MAX).to_string();
    record.kind = RecordKind::Trim;
    record.approver = Some(by.trim().to_owned());
    record.through = Some(through.to_string());
    record.note =
        archive.and_then(Path::file_name).map(|name| format!("archived in {}", name.display()));
    record
}

fn delete(table: &dyn AuditTable, start: &Head, through: &Head) -> Result<(), StoreError> {
    let number = |head: &Head| i64::try_from(head.seq).map_err(StoreError::new);
    let (mut done, end) = (number(start)?, number(through)?);
    while done < end {
        let last = done.saturating_add(BATCH).min(end);
        table.delete(done + 1, last)?;
        done = last;
    }
    Ok(())
}

fn sync(archive: &Path) -> io::Result<()> {
    // Elsewhere a file that is open only to read cannot be synced.
    if cfg!(unix) {
        File::open(archive)?.sync_all()?;
    }
    private::sync_folder_of(&archive.canonicalize()?)
}
