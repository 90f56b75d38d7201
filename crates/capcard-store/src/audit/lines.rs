//! The lines of an audit log, read from a file or a store's table.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use capcard::audit::Record;
use capcard::store::StoreError;

use super::chain::{ArchiveHeader, Head, is_torn, stated_seq, trimmed};
use super::replace::ends_replaced_file;
use crate::failure::invalid_data;
use crate::private;

/// How many lines a store hands over at once, so that no reader keeps a snapshot open.
pub(crate) const PAGE: i64 = 500;

/// A store's audit table.
pub(crate) trait AuditTable: Send + Sync {
    /// The first [`PAGE`] numbered lines after `seq`.
    fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, StoreError>;

    /// The head that the next record will follow.
    fn head(&self) -> Result<Head, StoreError>;

    /// Waits a moment for the committed records to be chained, and returns the lines that the rest
    /// would make if they were chained now. `None` if this connection may not see them.
    fn unchained(&self) -> Result<Option<Vec<String>>, StoreError> {
        Ok(Some(Vec::new()))
    }

    /// The store's time.
    fn now(&self) -> SystemTime;

    /// Fails if this connection could not delete lines.
    fn check_may_trim(&self) -> Result<(), StoreError>;

    /// Commits one record. It need not have its place in the chain when this returns.
    fn append(&self, record: &Record) -> Result<(), StoreError>;

    /// Deletes the lines from `first` to `last`, in one transaction.
    fn delete(&self, first: i64, last: i64) -> Result<(), StoreError>;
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
            Err(invalid_data("it is in the UTF-16 encoding; convert it back to UTF-8"))
        }
        start if start.starts_with(SQLITE) => {
            Err(invalid_data("it is a SQLite file; open it as a store"))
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
    /// If the file is an archive, this is set once a line has been asked for.
    pub(super) header: Option<ArchiveHeader>,
}

enum LineReader {
    /// Lines are passed over until one has a number above `after`.
    File {
        file: BufReader<File>,
        path: PathBuf,
        after: Option<u64>,
    },
    Table {
        table: Arc<dyn AuditTable>,
        after: i64,
        page: Vec<(i64, String)>,
        has_begun: bool,
    },
}

impl Lines {
    pub(super) fn of_table(table: Arc<dyn AuditTable>, after: Option<u64>) -> Self {
        let number = after.unwrap_or(0);
        let after = after.map_or(i64::MIN, |seq| i64::try_from(seq).unwrap_or(i64::MAX));
        let reader = LineReader::Table { table, after, page: Vec::new(), has_begun: false };
        Self { number, ..Self::new(reader) }
    }

    pub(super) fn of_file(path: &Path, after: Option<u64>) -> Result<Self, StoreError> {
        let file = open(path).map_err(|cause| private::error("audit file", path, cause))?;
        Ok(Self::new(LineReader::File { file, path: path.to_owned(), after }))
    }

    fn new(reader: LineReader) -> Self {
        Self { reader: Some(reader), number: 0, torn: false, header: None }
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        match &mut self.reader {
            None => Ok(None),
            Some(LineReader::File { file, path, after }) => loop {
                let mut line = Vec::new();
                let read = file.read_until(b'\n', &mut line);
                if read.map_err(|cause| private::error("audit file", path, cause))? == 0 {
                    return Ok(None);
                }
                self.number += 1;
                let text = trimmed(&line);
                if self.number == 1
                    && let Some(header) = ArchiveHeader::read(text)
                {
                    self.header = Some(header);
                    continue;
                }
                if ends_replaced_file(text, file.get_ref()) {
                    return Ok(None);
                }
                let is_early =
                    after.is_some_and(|after| stated_seq(text).is_some_and(|seq| seq <= after));
                if !text.is_empty() && !is_early {
                    *after = None;
                    self.torn = !line.ends_with(b"\n") && is_torn(text);
                    return Ok((!self.torn).then(|| text.to_vec()));
                }
            },
            Some(LineReader::Table { table, after, page, has_begun }) => {
                if page.is_empty() {
                    *page = table.lines_after(*after)?;
                    if *has_begun && was_overtaken(&**table, *after, page)? {
                        return Err(StoreError::new(
                            "the log was trimmed while it was read; try again",
                        ));
                    }
                    *has_begun = true;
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

/// Whether a page skips lines because a trim has passed the reader, who last read line `last`.
fn was_overtaken(
    table: &dyn AuditTable,
    last: i64,
    page: &[(i64, String)],
) -> Result<bool, StoreError> {
    if page.first().is_none_or(|&(seq, _)| seq == last.saturating_add(1)) {
        return Ok(false);
    }
    Ok(table.lines_after(i64::MIN)?.first().is_some_and(|&(oldest, _)| oldest > last))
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
