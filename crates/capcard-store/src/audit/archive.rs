//! Archives: a header that names two heads, then the log's lines between them.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::ops::{Bound, RangeBounds};
use std::path::{self, Path};

use capcard::store::StoreError;

use super::chain::{ArchiveHeader, Head};
use super::log::AuditLog;
use super::replace::PartialFile;
use super::verify::{Damage, DamageKind, Verification, records_between};
use crate::failure::{refused, unreadable};
use crate::private;

impl AuditLog {
    /// Copies the records with these numbers to a new file that only its owner can read, and
    /// returns what verifying that file found. `..` is all that the log holds. The log may be in
    /// use, and is not changed. The file is on disk before it has its name.
    ///
    /// # Errors
    /// If the log is damaged or lacks some of the records, there are none, or `to` exists.
    pub fn archive(
        &self,
        records: impl RangeBounds<u64>,
        to: impl AsRef<Path>,
    ) -> Result<Verification, StoreError> {
        let failed = |cause: io::Error| private::error("archive", to.as_ref(), cause);
        let target = path::absolute(&to).map_err(failed)?;
        check_is_free(&target).map_err(failed)?;
        let header = self.header_for(&records)?;

        let copy = PartialFile::beside(&target).map_err(failed)?;
        let mut out = BufWriter::new(&copy.file);
        writeln!(out, "{header}").map_err(failed)?;
        let numbers = header.after.seq..header.through.seq;
        for (_, line) in numbers.zip(self.lines(Some(header.after.seq))?) {
            out.write_all(&line?).and_then(|()| writeln!(out)).map_err(failed)?;
        }
        out.flush().and_then(|()| copy.file.sync_all()).map_err(failed)?;
        let written = Self::file(&copy.path).verify(None)?;
        if !written.is_intact() {
            return Err(StoreError::new("the log changed while it was archived; try again"));
        }
        give_name(&copy.path, &target).map_err(failed)?;
        Ok(written)
    }

    fn header_for(&self, records: &impl RangeBounds<u64>) -> Result<ArchiveHeader, StoreError> {
        let Verification { start, head, .. } = intact(self.verify(None)?, "the log")?;
        let after = match records.start_bound() {
            Bound::Included(first) => first.saturating_sub(1),
            Bound::Excluded(after) => *after,
            Bound::Unbounded => start.seq,
        };
        let through = match records.end_bound() {
            Bound::Included(last) => *last,
            Bound::Excluded(end) => end.saturating_sub(1),
            Bound::Unbounded => head.seq,
        };
        if through <= after {
            return Err(StoreError::new("there is no record to archive"));
        }
        let head_at = |seq| {
            if seq == start.seq {
                return Ok(start);
            }
            self.head_at(seq)?.ok_or_else(|| {
                let (wanted, held) = (records_between(after, through), holdings(start, head));
                StoreError::new(format!("cannot archive {wanted}: the log holds {held}"))
            })
        };
        Ok(ArchiveHeader { after: head_at(after)?, through: head_at(through)? })
    }

    /// Checks this log and its archives as one chain. They may be in any order, and may overlap.
    /// [`Verification::start`] says how far back they reach.
    ///
    /// # Errors
    /// As for [`Self::verify`], or if one of the files is not an archive.
    pub fn verify_with_archives(
        &self,
        archives: impl IntoIterator<Item = impl AsRef<Path>>,
        kept: Option<&Head>,
    ) -> Result<Verification, StoreError> {
        let (mut parts, mut known) = (Vec::new(), Vec::from_iter(kept.copied()));
        let own_header = self.header()?;
        let mut headers = Vec::new();
        for path in archives {
            let header = header_of(path.as_ref())?;
            known.extend([header.after, header.through]);
            headers.push((path.as_ref().to_owned(), header));
        }
        // An archive ends where it says, but a live log must reach every known head.
        let up_to = |known: &[Head], end: u64| -> Vec<Head> {
            known.iter().copied().filter(|head| head.seq <= end).collect()
        };
        let own_end = own_header.map_or(u64::MAX, |header| header.through.seq);
        let own = self.verify_against(&up_to(&known, own_end), None)?;
        if !own.is_intact() {
            return Ok(own);
        }
        known.extend([own.start, own.head]);
        for (path, header) in headers {
            let mut found =
                Self::file(&path).verify_against(&up_to(&known, header.through.seq), None)?;
            if let Some(damage) = &mut found.damage {
                damage.archive = Some(path);
                return Ok(found);
            }
            parts.push((found.start, found.head, Some(path)));
        }
        parts.push((own.start, own.head, None));
        parts.sort_by_key(|(start, ..)| start.seq);

        let mut whole = own;
        if let Some(&(start, ..)) = parts.first() {
            (whole.start, whole.head) = (start, start);
        }
        for (start, head, archive) in parts {
            if start.seq > whole.head.seq {
                let message =
                    format!("no archive holds {}", records_between(whole.head.seq, start.seq));
                let mut damage = Damage::new(DamageKind::Removed, 1, message);
                damage.archive = archive;
                whole.damage = Some(damage);
                return Ok(whole);
            }
            if head.seq > whole.head.seq {
                whole.head = head;
            }
        }
        if let Some(kept) = kept
            && kept.seq > whole.head.seq
        {
            let message = format!("no archive holds {}", records_between(whole.head.seq, kept.seq));
            whole.damage = Some(Damage::new(DamageKind::Truncated, 1, message));
        }
        whole.covering(kept)
    }
}

pub(super) fn header_of(path: &Path) -> Result<ArchiveHeader, StoreError> {
    let failed = |cause: StoreError| private::error("archive", path, cause);
    // A store's file must not be opened here, and a pipe keeps nothing.
    let is_plain = |path: &Path| Ok(fs::metadata(path)?.is_file() && !super::is_sqlite(path)?);
    let header = match is_plain(path).map_err(|cause: io::Error| failed(cause.into()))? {
        true => AuditLog::file(path).header()?,
        false => None,
    };
    header.ok_or_else(|| {
        failed(unreadable("it is not an archive; `capcard audit archive` makes one"))
    })
}

pub(super) fn intact(found: Verification, what: &str) -> Result<Verification, StoreError> {
    match found.damage() {
        Some(damage) => Err(refused(format!("nothing was done: {what} is damaged at {damage}"))),
        None => Ok(found),
    }
}

pub(super) fn holdings(start: Head, head: Head) -> String {
    if start == head { "none".to_owned() } else { records_between(start.seq, head.seq) }
}

fn check_is_free(target: &Path) -> io::Result<()> {
    if target.symlink_metadata().is_ok() {
        return Err(io::Error::other("a file of that name exists, and is left as it is"));
    }
    let name = target.to_string_lossy();
    if ["-wal", "-shm", "-journal"].iter().any(|ending| name.ends_with(ending)) {
        return Err(io::Error::other("SQLite uses such names itself, and could destroy it"));
    }
    Ok(())
}

fn give_name(partial: &Path, target: &Path) -> io::Result<()> {
    // Unlike renaming, linking never replaces a file. But not every file system has links.
    if let Err(error) = fs::hard_link(partial, target) {
        check_is_free(target)?;
        if !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) {
            return Err(error);
        }
        fs::rename(partial, target)?;
    }
    private::sync_folder_of(target)
}
