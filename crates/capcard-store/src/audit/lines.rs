//! The lines of an audit log, read from a file or a store's table.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capcard::store::StoreError;

use super::chain::{Head, is_torn, trimmed};
use crate::private;

/// How many lines a store hands over at once, so that no reader keeps a snapshot open.
pub(crate) const PAGE: i64 = 500;

/// A store's audit table.
pub(crate) trait AuditTable: Send + Sync {
    /// The first [`PAGE`] numbered lines after `seq`.
    fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, StoreError>;

    /// The head that the next record will follow.
    fn head(&self) -> Result<Head, StoreError>;
}

const SQLITE: &[u8] = b"SQLite format 3\0";

pub(crate) fn is_sqlite(path: &Path) -> io::Result<bool> {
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
    reader: Option<LineReader>,
    /// The number of the last line that was read, from 1.
    pub(super) number: u64,
    /// Whether the log ended with a torn line.
    pub(super) torn: bool,
}

enum LineReader {
    File { file: BufReader<File>, path: PathBuf },
    Table { table: Arc<dyn AuditTable>, after: i64, page: Vec<(i64, String)> },
}

impl Lines {
    pub(super) fn of_table(table: Arc<dyn AuditTable>) -> Self {
        Self::new(LineReader::Table { table, after: i64::MIN, page: Vec::new() })
    }

    pub(super) fn of_file(path: &Path) -> Result<Self, StoreError> {
        let file = open(path).map_err(|cause| private::error("audit file", path, cause))?;
        Ok(Self::new(LineReader::File { file, path: path.to_owned() }))
    }

    fn new(reader: LineReader) -> Self {
        Self { reader: Some(reader), number: 0, torn: false }
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        match &mut self.reader {
            None => Ok(None),
            Some(LineReader::File { file, path }) => loop {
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
            Some(LineReader::Table { table, after, page }) => {
                if page.is_empty() {
                    *page = table.lines_after(*after)?;
                    page.reverse();
                }
                let Some((seq, line)) = page.pop() else { return Ok(None) };
                *after = seq;
                self.number += 1;
                Ok(Some(line.into_bytes()))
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
