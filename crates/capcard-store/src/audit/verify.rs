//! Checking the chain.

use std::fmt;

use capcard::store::StoreError;

use super::chain::{Head, LineError, Link};
use super::lines::Lines;

/// What [`AuditLog::verify`](crate::AuditLog::verify) found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verification {
    head: Head,
    torn: bool,
    damage: Option<Damage>,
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

    /// Whether the file ends with part of a line, as a crash during a write leaves it. That record
    /// was never acknowledged, and the next writer replaces it.
    pub fn has_torn_line(&self) -> bool {
        self.torn
    }

    /// The first break in the chain.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }
}

/// A break in the chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Damage {
    kind: DamageKind,
    line: u64,
    message: String,
}

impl Damage {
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
        write!(f, "line {}: {}", self.line, self.message)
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

pub(super) fn verify(mut lines: Lines, known: &[Head]) -> Result<Verification, StoreError> {
    use DamageKind::{Edited, Removed, Reordered, Rewritten, Truncated};

    let mut head = Head::default();
    let damage = loop {
        let (last, next) = (head.seq, head.seq + 1);
        if known.iter().any(|known| known.seq == last && *known != head) {
            let message = format!("the log was rewritten: record {last} is not the known head");
            break Some(Damage { kind: Rewritten, line: lines.number, message });
        }
        let Some(text) = lines.next().transpose()? else {
            break known.iter().find(|known| known.seq > last).map(|Head { seq, .. }| Damage {
                kind: Truncated,
                line: lines.number + u64::from(!lines.torn),
                message: format!("the log was truncated: records {next} to {seq} were removed"),
            });
        };
        let line = lines.number;
        let (kind, message) = match Link::read(&text) {
            Err(error @ LineError::Newer(_)) => {
                return Err(StoreError::new(format!(
                    "line {line} of the log {}",
                    error.describe()
                )));
            }
            Err(error) => (Edited, format!("record {next} was edited: it {}", error.describe())),
            Ok(Link { head: Head { seq, .. }, .. }) if seq < next => {
                (Reordered, format!("record {seq} was reordered or repeated: it follows {last}"))
            }
            Ok(Link { head: Head { seq, .. }, .. }) if seq > next => {
                if comes_later(&mut lines, next)? {
                    (Reordered, format!("records were reordered: {seq} comes before {next}"))
                } else if seq == next + 1 {
                    (Removed, format!("record {next} was removed"))
                } else {
                    (Removed, format!("records {next} to {} were removed", seq - 1))
                }
            }
            Ok(link) if link.prev != head.hash => {
                (Edited, format!("record {next} or the one before was edited and hashed again"))
            }
            Ok(link) => {
                head = link.head;
                continue;
            }
        };
        break Some(Damage { kind, line, message });
    };
    Ok(Verification { head, torn: lines.torn, damage })
}

fn comes_later(lines: &mut Lines, seq: u64) -> Result<bool, StoreError> {
    for line in lines {
        if Link::read(&line?).is_ok_and(|link| link.head.seq == seq) {
            return Ok(true);
        }
    }
    Ok(false)
}
