//! A session's row.

use std::ops::Deref;
use std::sync::LazyLock;

use super::{Storage, keys};
use crate::base::mark_id::MarkId;
use crate::base::time::Moment;
use crate::store::{Changes, Entry, HEAD, Rows, SessionRow, StoreError, Stored, TracePage};
use crate::{Principal, Trust};

/// Names a session, and tells it from an earlier or a later one with the same id.
#[derive(Debug)]
pub(crate) struct SessionKey {
    pub(crate) id: String,
    pub(crate) group: String,
    pub(crate) life: u64,
}

/// A session's row as it was at some time. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct SessionSnapshot(Entry);

impl Deref for SessionSnapshot {
    type Target = SessionRow;

    #[inline]
    fn deref(&self) -> &SessionRow {
        // Never used, as the kind is checked when a snapshot is made.
        static OVER: LazyLock<SessionRow> =
            LazyLock::new(|| SessionRow { out_of_calls: true, ..SessionRow::default() });
        SessionRow::of(&self.0).unwrap_or_else(|_| &OVER)
    }
}

impl Storage {
    /// The session of this name, unless it has ended or been idle too long.
    #[inline]
    pub(crate) fn any_session(
        &self,
        rows: &mut dyn Rows,
        group: &str,
        now: Moment,
    ) -> Result<Option<SessionSnapshot>, StoreError> {
        match rows.get(group, HEAD)? {
            Some(entry) if self.transcript.is_some() || !entry.has_expired(now) => {
                SessionRow::of(&entry)?;
                Ok(Some(SessionSnapshot(entry)))
            }
            _ => Ok(None),
        }
    }

    /// As [`Self::any_session`], but not a later one with the same id.
    #[inline]
    pub(crate) fn session(
        &self,
        rows: &mut dyn Rows,
        key: &SessionKey,
        now: Moment,
    ) -> Result<Option<SessionSnapshot>, StoreError> {
        Ok(self.any_session(rows, &key.group, now)?.filter(|row| row.life == key.life))
    }

    pub(crate) fn save_session(
        &self,
        group: &str,
        mut row: SessionRow,
        now: Moment,
        changes: &mut Changes,
    ) -> SessionSnapshot {
        // It only grows, or a clock that is behind would have the session pruned.
        row.expires =
            row.expires.max(Some(now.plus(self.limits.session_idle))).max(row.tickets_until);
        let entry = row.into_entry();
        changes.push(group, HEAD, Some(entry.clone()));
        SessionSnapshot(entry)
    }

    /// Adds a page to the session's trace if it fits, and otherwise marks the loss.
    pub(crate) fn add_page(
        &self,
        group: &str,
        row: &mut SessionRow,
        page: TracePage,
        changes: &mut Changes,
    ) -> bool {
        let bytes = row.trace_bytes.saturating_add(page.bytes());
        if bytes > self.limits.session_bytes {
            match page {
                TracePage::Said(_) => row.said_lost = true,
                TracePage::Seen(_) => row.seen_lost = true,
            }
            row.version += 1;
            return false;
        }
        changes.push(group, &keys::trace_page(row.trace_pages), Some(page.into_entry()));
        (row.trace_pages, row.trace_bytes) = (row.trace_pages + 1, bytes);
        true
    }
}

impl SessionRow {
    pub(crate) fn trust(&self) -> Trust {
        if self.tracked { Trust::Tracked } else { Trust::Stated }
    }

    /// Only a tracked session is ever tainted, and it keeps the first cause.
    pub(crate) fn taint(&mut self, by: &str) {
        if self.tracked && self.tainted_by.is_none() {
            self.tainted_by = Some(by.into());
            self.version += 1;
        }
    }

    /// Returns whether it is new.
    pub(crate) fn mark(&mut self, mark: &MarkId) -> bool {
        let is_new = self.marks.insert(mark.clone());
        self.version += u64::from(is_new);
        is_new
    }

    /// Fixes the facts of `principal` that the session does not have yet.
    #[inline]
    pub(crate) fn add_principal(&mut self, principal: &Principal) {
        let joined = self.principal.joined(principal);
        if joined != self.principal {
            (self.principal, self.version) = (joined, self.version + 1);
        }
    }

    pub(crate) fn halt(&mut self, reason: &str) {
        self.halted_by.get_or_insert_with(|| reason.into());
        self.version += 1;
    }
}

impl TracePage {
    /// About what it costs to keep.
    fn bytes(&self) -> usize {
        use crate::store::Remembered::{Number, Text};
        const PAGE: usize = 256;
        const VALUE: usize = 64;
        PAGE + match self {
            Self::Said(text) => text.len(),
            Self::Seen(lists) => (lists.iter().flat_map(|(_, values)| values))
                .map(|value| match value {
                    Text(text) => VALUE + text.len(),
                    Number(_) => VALUE,
                })
                .sum(),
        }
    }
}
