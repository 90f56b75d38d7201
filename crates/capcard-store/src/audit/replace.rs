//! Files that appear whole or not at all: a new archive, and what a trim leaves of an audit file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use capcard::internal::random_id;

use super::chain::{Head, Link, stated_seq, trimmed};
use super::file::LockedLog;
use crate::private;
use crate::wait::Deadline;

/// The last line of a file that a trim has replaced.
const REPLACED: &str = "replaced by a trim";

/// A private file beside its target. Its name is removed when this is dropped.
pub(super) struct PartialFile {
    pub(super) path: PathBuf,
    pub(super) file: File,
}

impl PartialFile {
    pub(super) fn beside(target: &Path) -> io::Result<Self> {
        let id = random_id().map_err(io::Error::other)?;
        let path = private::with_ending(target, &format!(".partial-{id}"));
        Ok(Self { file: private::options().create_new(true).open(&path)?, path })
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Replaces an audit file by a copy of its lines after `through`. Writers wait only while the
/// lines that they added meanwhile are copied.
pub(super) fn keep_after(path: &Path, through: &Head, timeout: Duration) -> io::Result<()> {
    let lock = || LockedLog::open(path, Deadline::after(timeout));
    // A line is only sure to stay once its writer has let the lock go.
    let (old, settled) = {
        let mut log = lock()?;
        (File::open(path)?, log.tail()?.keep)
    };
    let mut lines = BufReader::new((&old).take(settled));
    skip_through(&mut lines, through)?;
    let mut new = PartialFile::beside(path)?;
    copy_access(&old, &new.file)?;
    io::copy(&mut lines, &mut new.file)?;
    new.file.sync_all()?;

    let mut log = lock()?;
    if private::file_id(log.0.metadata()) != private::file_id(old.metadata()) {
        return Err(changed());
    }
    let added = log.tail()?.keep.checked_sub(settled).ok_or_else(changed)?;
    log.0.seek(SeekFrom::Start(settled))?;
    io::copy(&mut (&log.0).take(added), &mut new.file)?;
    new.file.sync_all()?;
    // No record may be acknowledged in the new file while a power cut could bring the old one back.
    let _new_lock = LockedLog::lock(new.file.try_clone()?, Deadline::after(timeout))?;
    fs::rename(&new.path, path)?;
    // A writer of release 0.1 that waits for the old file's lock would add to that file. With
    // this as its last line, that writer fails and denies its call.
    if has_no_name(&log.0) {
        let _ = write!(log.0, "\n{REPLACED}\n");
    }
    private::sync_folder_of(path)
}

/// Whether a reader who opened the file before a trim replaced it has come to its end.
pub(super) fn ends_replaced_file(line: &[u8], file: &File) -> bool {
    line == REPLACED.as_bytes() && has_no_name(file)
}

fn skip_through(lines: &mut impl BufRead, through: &Head) -> io::Result<()> {
    let mut line = Vec::new();
    while lines.read_until(b'\n', &mut line)? > 0 {
        let text = trimmed(&line);
        if stated_seq(text) == Some(through.seq)
            && Link::read(text).is_ok_and(|link| link.head == *through)
        {
            return Ok(());
        }
        line.clear();
    }
    Err(changed())
}

fn changed() -> io::Error {
    io::Error::other("it was replaced or cut during the trim, which removed nothing; try again")
}

/// The log's writers must still be able to open it after another user has trimmed it.
fn copy_access(from: &File, to: &File) -> io::Result<()> {
    let old = from.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(to, Some(old.uid()), Some(old.gid()))?;
    }
    to.set_permissions(old.permissions())
}

#[cfg(unix)]
fn has_no_name(file: &File) -> bool {
    file.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) == 0)
}

#[cfg(not(unix))]
fn has_no_name(_: &File) -> bool {
    false
}
