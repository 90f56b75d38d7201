//! Reading an audit log, wherever it is kept.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capcard::audit::Record;
use capcard::store::StoreError;

use super::chain::{Head, Link, is_torn, trimmed};
use super::verify::{Verification, verify};
use crate::open::Location;
use crate::{Options, private};

/// How many lines a store hands over at once, so that no reader keeps a snapshot open.
pub(crate) const PAGE: i64 = 500;

/// A store's audit table.
pub(crate) trait Table: Send + Sync {
    /// The first [`PAGE`] numbered lines after `seq`.
    fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, StoreError>;

    /// The head that the next record will follow.
    fn head(&self) -> Result<Head, StoreError>;
}

/// A reader of the audit log in a store or a file. It holds one page of records at a time.
#[derive(Clone)]
pub struct AuditLog(Source);

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Table(Arc<dyn Table>),
}

impl AuditLog {
    /// The log in a JSON Lines file. Reading never changes the file.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self(Source::File(path.as_ref().to_owned()))
    }

    /// The log in a JSON Lines file, a SQLite file or a PostgreSQL database, whichever this is.
    ///
    /// # Errors
    /// If there is no such log. Nothing is created.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        if let Ok(Location::File(path)) = Location::of(location.as_ref())
            && !is_sqlite(path).map_err(|cause| private::error("audit log", path, cause))?
        {
            return Ok(Self::file(path));
        }
        Ok(Options::new().create(false).open(location)?.audit_log())
    }

    pub(crate) fn table(table: Arc<dyn Table>) -> Self {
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
        let reader = match &self.0 {
            Source::Table(table) => {
                Reader::Table { table: Arc::clone(table), after: i64::MIN, page: Vec::new() }
            }
            Source::File(path) => {
                let file = open(path).map_err(|cause| private::error("audit file", path, cause))?;
                Reader::File { file, path: path.clone() }
            }
        };
        Ok(Lines { reader: Some(reader), number: 0, torn: false })
    }
}

impl fmt::Debug for AuditLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditLog").finish_non_exhaustive()
    }
}

const SQLITE: &[u8] = b"SQLite format 3\0";

fn is_sqlite(path: &Path) -> io::Result<bool> {
    if !fs::metadata(path)?.is_file() {
        return Ok(false);
    }
    // Closing a store's file would drop the locks that this process's connections have on it.
    let mut log = path.canonicalize()?.into_os_string();
    log.push("-wal");
    Ok(Path::new(&log).exists()
        || BufReader::new(File::open(path)?).fill_buf()?.starts_with(SQLITE))
}

fn open(path: &Path) -> io::Result<BufReader<File>> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'{', 0, b'"', 0, ..] | [0, b'{', ..] => {
            Err(io::Error::other("it is in the UTF-16 encoding; convert it back to UTF-8"))
        }
        start if start.starts_with(SQLITE) => {
            Err(io::Error::other("it is a SQLite file; open it as a store"))
        }
        _ => Ok(file),
    }
}

/// A log's lines that are not blank, up to the first error.
pub(super) struct Lines {
    reader: Option<Reader>,
    /// Of the last line that was read, from 1.
    pub(super) number: u64,
    /// Whether the log ended with a torn line.
    pub(super) torn: bool,
}

enum Reader {
    File { file: BufReader<File>, path: PathBuf },
    Table { table: Arc<dyn Table>, after: i64, page: Vec<(i64, String)> },
}

impl Lines {
    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        match &mut self.reader {
            None => Ok(None),
            Some(Reader::File { file, path }) => loop {
                let mut line = Vec::new();
                let read = file.read_until(b'\n', &mut line);
                if read.map_err(|cause| private::error("audit file", path, cause))? == 0 {
                    return Ok(None);
                }
                self.number += 1;
                if !trimmed(&line).is_empty() {
                    self.torn = !line.ends_with(b"\n") && is_torn(trimmed(&line));
                    return Ok((!self.torn).then(|| trimmed(&line).to_vec()));
                }
            },
            Some(Reader::Table { table, after, page }) => {
                if page.is_empty() {
                    *page = table.lines_after(*after)?;
                    page.reverse();
                }
                Ok(page.pop().map(|(seq, line)| {
                    (*after, self.number) = (seq, self.number + 1);
                    line.into_bytes()
                }))
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Vec<u8>, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.read().transpose();
        if !matches!(line, Some(Ok(_))) {
            self.reader = None;
        }
        line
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
            let seq = Link::read(&line).map_err(|flaw| unreadable(&flaw.describe()))?.head.seq;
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
