//! Checking the chain.

use std::fmt;
use std::path::{Path, PathBuf};

use capcard::store::StoreError;
use capcard::text::escape;

use super::chain::{Head, LineError, Link};
use super::lines::Lines;
use crate::failure::unreadable;

/// What [`AuditLog::verify`](crate::AuditLog::verify) found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verification {
    pub(super) start: Head,
    pub(super) head: Head,
    torn: bool,
    pub(super) damage: Option<Damage>,
    /// The highest number that a trim on the record reaches, or 0.
    pub(super) trimmed: u64,
    is_archive: bool,
    pub(super) unchained: Option<u64>,
}

impl Verification {
    /// Whether the chain is whole. A torn last line does not break it.
    pub fn is_intact(&self) -> bool {
        self.damage.is_none()
    }

    /// The end of the chain, or of its part before the damage. Keep it where the log's writers
    /// cannot reach.
    pub fn head(&self) -> Head {
        self.head
    }

    /// The head that the first checked record follows. Its number is 0 unless older records were
    /// trimmed, are in another archive, or were not asked for.
    pub fn start(&self) -> Head {
        self.start
    }

    /// Whether the file is an archive. Nothing is added to one, so a live log must not be one.
    pub fn is_archive(&self) -> bool {
        self.is_archive
    }

    /// Whether the file ends with part of a line, as a crash during a write leaves it. That record
    /// was never acknowledged, and the next writer replaces it.
    pub fn has_torn_line(&self) -> bool {
        self.torn
    }

    /// How many records are stored but have no place in the chain yet, and so were not checked. A
    /// crash can leave some in PostgreSQL. `None` if this role may not see them.
    pub fn unchained(&self) -> Option<u64> {
        self.unchained
    }

    /// The first break in the chain.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }

    pub(super) fn starting_at(self, start: Head) -> Self {
        Self { start, ..self }
    }

    /// A kept head that could not be checked must not pass for one that was.
    pub(super) fn covering(self, kept: Option<&Head>) -> Result<Self, StoreError> {
        match kept {
            Some(kept)
                if self.is_intact() && kept.seq < self.start.seq && *kept != Head::default() =>
            {
                Err(StoreError::new(format!(
                    "the head cannot be checked: record {} was trimmed or archived, and this chain \
                     is intact from record {}; verify it together with the archives that hold the rest",
                    kept.seq,
                    self.start.seq + 1
                )))
            }
            _ => Ok(self),
        }
    }
}

/// A break in the chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    kind: DamageKind,
    line: u64,
    message: String,
    pub(super) archive: Option<PathBuf>,
}

impl Damage {
    pub(super) fn new(kind: DamageKind, line: u64, message: String) -> Self {
        Self { kind, line, message, archive: None }
    }

    /// The archive that the line is in, unless it is in the log itself.
    pub fn archive(&self) -> Option<&Path> {
        self.archive.as_deref()
    }

    /// What happened to the log.
    pub fn kind(&self) -> DamageKind {
        self.kind
    }

    /// The line where it shows, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)?;
        if let Some(archive) = &self.archive {
            write!(f, " of `{}`", escape(&archive.to_string_lossy()))?;
        }
        write!(f, ": {}", self.message)
    }
}

/// The kinds of [`Damage`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DamageKind {
    /// A line was changed, or is not a record.
    Edited,
    /// Records are missing before this line.
    Removed,
    /// A record is out of order, or repeated.
    Reordered,
    /// The log ends before a known head.
    Truncated,
    /// The chain holds together, but is not the one that a known head vouches for.
    Rewritten,
}

impl DamageKind {
    /// The name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Edited => "edited",
            Self::Removed => "removed",
            Self::Reordered => "reordered",
            Self::Truncated => "truncated",
            Self::Rewritten => "rewritten",
        }
    }
}

/// What is known of a log before it is read.
pub(super) struct Expected {
    /// Heads that the chain must lead to, unless it starts after them.
    pub(super) known: Vec<Head>,
    /// The records up to this number were left unread on purpose.
    pub(super) after: Option<u64>,
}

/// A log may start after record 1 only as far as a trim in it, or an archive's header, says.
pub(super) fn verify(mut lines: Lines, expected: Expected) -> Result<Verification, StoreError> {
    let Expected { mut known, after } = expected;
    let first = lines.next().transpose()?;
    let (header, first_line) = (lines.header, lines.number);
    let stated = first.as_deref().and_then(|line| Link::read(line).ok()).map(|it| it.follows());
    let start = match header.filter(|_| after.is_none()) {
        Some(header) => header.after,
        None => stated.filter(|start| start.seq > 0).unwrap_or_default(),
    };
    known.retain(|known| known.seq >= start.seq);
    known.extend(header.map(|header| header.through));

    let mut walk = Walk { lines, first, head: start, known, trimmed: 0, lowest_stray: u64::MAX };
    let mut damage = walk.find_damage(start)?;
    let is_explained =
        |walk: &Walk| header.is_some() || start.seq <= walk.trimmed.max(after.unwrap_or(0));
    if !is_explained(&walk) {
        walk.read_rest()?;
    }
    if !is_explained(&walk) {
        let (kind, message) = walk.describe_gap(walk.trimmed, start.seq + 1);
        damage = Some(Damage::new(kind, first_line, message));
        walk.head = Head::default();
    }
    let Walk { lines, head, trimmed, .. } = walk;
    let start = if head.seq < start.seq { head } else { start };
    Ok(Verification {
        start,
        head,
        torn: lines.torn,
        damage,
        trimmed,
        is_archive: header.is_some(),
        unchained: Some(0),
    })
}

/// One pass over a log's lines.
struct Walk {
    lines: Lines,
    /// The first line, which was read ahead.
    first: Option<Vec<u8>>,
    head: Head,
    known: Vec<Head>,
    /// The highest number that a trim reaches.
    trimmed: u64,
    /// The lowest number of a record at or after the damage.
    lowest_stray: u64,
}

impl Walk {
    fn find_damage(&mut self, start: Head) -> Result<Option<Damage>, StoreError> {
        use DamageKind::{Edited, Reordered, Rewritten};

        loop {
            let head = self.head;
            let (last, next) = (head.seq, head.seq.saturating_add(1));
            if self.known.iter().any(|known| known.seq == last && *known != head) {
                let message = format!("the log was rewritten: record {last} is not the known head");
                let line = if last == 0 { 0 } else { self.lines.number };
                return Ok(Some(Damage::new(Rewritten, line, message)));
            }
            let Some(text) = self.next_line()? else {
                return Ok(self.find_truncation());
            };
            let line = self.lines.number;
            let link = match Link::read(&text) {
                Ok(link) => link,
                Err(error @ LineError::Newer(_)) => {
                    return Err(unreadable(format!("line {line} of the log {}", error.describe())));
                }
                Err(error) => {
                    let message = format!("record {next} was edited: it {}", error.describe());
                    return Ok(Some(Damage::new(Edited, line, message)));
                }
            };
            self.note_trim(&link);
            let seq = link.head.seq;
            let (kind, message) = if seq <= last {
                self.lowest_stray = seq;
                (Reordered, format!("record {seq} was reordered or repeated: it follows {last}"))
            } else if seq > next {
                self.read_rest()?;
                self.describe_gap(last, seq)
            } else if link.prev != head.hash {
                (Edited, format!("record {next} or the one before was edited and hashed again"))
            } else if link.trims.is_some_and(|it| it.seq == start.seq && it != start) {
                (Rewritten, format!("the log does not start at the head that record {seq} trimmed"))
            } else if self.lines.header.is_some_and(|header| seq > header.through.seq) {
                (Edited, format!("record {seq} was added after the archive's end"))
            } else {
                self.head = link.head;
                continue;
            };
            return Ok(Some(Damage::new(kind, line, message)));
        }
    }

    fn next_line(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        self.first.take().map(Ok).or_else(|| self.lines.next()).transpose()
    }

    fn find_truncation(&self) -> Option<Damage> {
        let last = self.head.seq;
        let end = self.known.iter().find(|it| it.seq > last)?;
        let message =
            format!("the log was truncated: records {} to {} were removed", last + 1, end.seq);
        let line = self.lines.number + u64::from(!self.lines.torn);
        Some(Damage::new(DamageKind::Truncated, line, message))
    }

    fn note_trim(&mut self, link: &Link) {
        self.trimmed = self.trimmed.max(link.trims.map_or(0, |through| through.seq));
    }

    /// The lines after the damage tell what kind it is.
    fn read_rest(&mut self) -> Result<(), StoreError> {
        while let Some(line) = self.next_line()? {
            if let Ok(link) = Link::read(&line) {
                self.note_trim(&link);
                self.lowest_stray = self.lowest_stray.min(link.head.seq);
            }
        }
        Ok(())
    }

    /// Record `found` stands where the one after `last` should.
    fn describe_gap(&self, last: u64, found: u64) -> (DamageKind, String) {
        let next = last + 1;
        if self.lowest_stray == next {
            return (
                DamageKind::Reordered,
                format!("records were reordered: {found} comes before {next}"),
            );
        }
        let verb = if found == next + 1 { "was" } else { "were" };
        (DamageKind::Removed, format!("{} {verb} removed", records_between(last, found - 1)))
    }
}

/// Such as `records 4 to 9`, for those after 3 and through 9.
pub(super) fn records_between(after: u64, through: u64) -> String {
    match after.saturating_add(1) {
        first if first == through => format!("record {first}"),
        first => format!("records {first} to {through}"),
    }
}
