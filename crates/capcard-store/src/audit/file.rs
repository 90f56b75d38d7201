//! The audit log as a JSON Lines file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, path};

use capcard::audit::{AuditSink, Record};
use capcard::internal::random_bytes;
use capcard::store::StoreError;
use capcard::text::decode;
use hex::FromHex;

use super::chain::{ArchiveHeader, Head, Link, START, is_torn, members, trimmed};
use crate::bytes::Key;
use crate::failure::invalid_data;
use crate::wait::{Deadline, Pool};
use crate::{Options, private};

/// An audit sink that appends to a hash-chained JSON Lines file, and syncs each record to disk.
///
/// Any number of processes may share the file. It is opened by name for each record, so moving it
/// away starts a new chain. The secret for the records' digests is beside it, in `NAME.key`.
#[derive(Clone)]
pub struct AuditFile {
    path: PathBuf,
    key: Key,
    timeout: Duration,
    /// Queues this process's threads, which would otherwise all poll the file's lock.
    queue: Arc<Pool<()>>,
}

impl AuditFile {
    /// Opens the file, or creates it for its owner alone.
    ///
    /// # Errors
    /// If it cannot be written, or does not end with an audit record.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_with(path, &Options::new())
    }

    /// Like [`Self::open`], with the time-out of `options`.
    ///
    /// # Errors
    /// As for [`Self::open`].
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, StoreError> {
        let open = || {
            let path = path::absolute(&path)?;
            let mut file = LockedLog::open(&path, Deadline::after(options.timeout))?;
            file.refuse_archive()?;
            file.tail()?;
            let key = read_key(&path)?.map_or_else(|| create_key(&path), Ok)?;
            Ok(Self { path, key, timeout: options.timeout, queue: Arc::new(Pool::new(1)) })
        };
        open().map_err(|cause: io::Error| private::error("audit file", path.as_ref(), cause))
    }

    fn append(&self, members: &str) -> io::Result<()> {
        let deadline = Deadline::after(self.timeout);
        let _place = self.queue.take(deadline).ok_or_else(still_locked)?;
        LockedLog::open(&self.path, deadline)?.append(&self.path, members)
    }
}

impl AuditSink for AuditFile {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        self.append(&members(record)?)
            .map_err(|cause| private::error("audit file", &self.path, cause))
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(Some(self.key))
    }
}

impl fmt::Debug for AuditFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditFile").field("path", &self.path).finish_non_exhaustive()
    }
}

/// The log's file, locked against other writers.
pub(super) struct LockedLog(pub(super) File);

/// Where and how the next line goes.
pub(super) struct Tail {
    head: Head,
    /// The file's length, less a torn line.
    pub(super) keep: u64,
    torn: bool,
    needs_newline: bool,
}

impl LockedLog {
    pub(super) fn open(path: &Path, deadline: Deadline) -> io::Result<Self> {
        loop {
            let file = private::options().create(true).truncate(false).open(path)?;
            private::claim_if_empty(path)?;
            let log = Self::lock(file, deadline)?;
            // A trim may have put another file in its place while this writer waited.
            if private::file_id(log.0.metadata()) == private::file_id(path.metadata()) {
                return Ok(log);
            }
            if deadline.left().is_zero() {
                return Err(still_locked());
            }
        }
    }

    pub(super) fn lock(file: File, deadline: Deadline) -> io::Result<Self> {
        let is_busy = |result: &_| matches!(result, Err(TryLockError::WouldBlock));
        match deadline.retry(|| file.try_lock(), is_busy) {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(still_locked()),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(super) fn append(&mut self, path: &Path, members: &str) -> io::Result<()> {
        let Tail { mut head, keep, torn, needs_newline } = self.tail()?;
        let line = format!("{}{}\n", if needs_newline { "\n" } else { "" }, head.append(members));
        let file = &mut self.0;
        if torn {
            file.set_len(keep)?;
        }
        if keep == 0 {
            private::sync_folder_of(path)?;
        }
        file.seek(SeekFrom::Start(keep))?;
        file.write_all(line.as_bytes()).and_then(|()| file.sync_data()).inspect_err(|_| {
            // The call is denied, so the log must not say that it was allowed.
            let _ = file.set_len(keep);
        })
    }

    fn refuse_archive(&mut self) -> io::Result<()> {
        let mut start = Vec::new();
        self.0.rewind()?;
        (&self.0).take(256).read_to_end(&mut start)?;
        let first = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        match ArchiveHeader::read(trimmed(first)) {
            Some(_) => Err(invalid_data("it is an archive, to which nothing is added")),
            None => Ok(()),
        }
    }

    pub(super) fn tail(&mut self) -> io::Result<Tail> {
        let length = self.0.metadata()?.len();
        let (start, unfinished) = self.line_before(length)?;
        // A first line is cut only if it starts like a record, as the file may not be a log.
        let is_ours = start > 0 || unfinished.iter().zip(START).all(|(a, b)| a == b || *a == 0);
        let torn = !unfinished.is_empty() && is_ours && is_torn(&unfinished);
        let keep = if torn { start } else { length };
        let needs_newline = !torn && !unfinished.is_empty();
        let (mut start, mut last) = (start, if torn { Vec::new() } else { unfinished });
        while trimmed(&last).is_empty() {
            let Some(end) = start.checked_sub(1) else {
                return Ok(Tail { head: Head::default(), keep, torn, needs_newline });
            };
            (start, last) = self.line_before(end)?;
        }
        let link = Link::read(trimmed(&last)).map_err(|error| {
            let error = error.describe();
            invalid_data(format!("its last line {error}; move the file away to start a new log"))
        })?;
        Ok(Tail { head: link.head, keep, torn, needs_newline })
    }

    /// The bytes from the last newline before `end` up to `end`, and where they start.
    fn line_before(&mut self, end: u64) -> io::Result<(u64, Vec<u8>)> {
        let mut size = 2048;
        loop {
            let start = end.saturating_sub(size);
            let mut bytes = vec![0; usize::try_from(end - start).map_err(io::Error::other)?];
            self.0.seek(SeekFrom::Start(start))?;
            self.0.read_exact(&mut bytes)?;
            match bytes.iter().rposition(|&byte| byte == b'\n') {
                Some(at) => return Ok((start + at as u64 + 1, bytes.split_off(at + 1))),
                None if start == 0 => return Ok((0, bytes)),
                None => size = size.saturating_mul(4),
            }
        }
    }
}

impl Drop for LockedLog {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forks shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn still_locked() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "another writer has kept it locked for too long")
}

fn read_key(log: &Path) -> io::Result<Option<Key>> {
    let problem =
        |kind, cause: &dyn fmt::Display| io::Error::new(kind, format!("its `.key` file: {cause}"));
    let bytes = match fs::read(log.with_added_extension("key")) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(problem(error.kind(), &error)),
    };
    let key = decode(&bytes).ok().and_then(|text| Key::from_hex(text.trim()).ok());
    key.map(Some).ok_or_else(|| {
        problem(io::ErrorKind::InvalidData, &"it does not hold 64 hexadecimal digits")
    })
}

/// Runs under the log's lock. The key appears whole or not at all.
fn create_key(log: &Path) -> io::Result<Key> {
    let key: Key = random_bytes().map_err(io::Error::other)?;
    let temporary = log.with_added_extension("key.new");
    let _ = fs::remove_file(&temporary);
    let mut file = private::options().create_new(true).open(&temporary)?;
    writeln!(file, "{}", hex::encode(key))?;
    file.sync_all()?;
    fs::rename(&temporary, log.with_added_extension("key"))?;
    private::sync_folder_of(log)?;
    Ok(key)
}
