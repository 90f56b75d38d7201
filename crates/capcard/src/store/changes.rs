//! What one transaction writes.

use compact_str::CompactString;

use super::Entry;
use crate::audit::Record;

/// The rows and audit records of one transaction.
#[derive(Debug, Default)]
pub struct Changes {
    pub(crate) rows: Vec<Change>,
    pub(crate) records: Vec<Record>,
}

impl Changes {
    /// The rows to write or delete, in order.
    pub fn rows(&self) -> &[Change] {
        &self.rows
    }

    /// The audit records to append with them.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds a row to write, or with `None` to delete.
    pub fn push(&mut self, group: &str, item: &str, entry: Option<Entry>) {
        self.rows.push(Change { group: group.into(), item: item.into(), entry });
    }

    /// As [`Self::push`] for a head, with no copy of its name.
    pub(crate) fn push_head(&mut self, group: CompactString, entry: Option<Entry>) {
        self.rows.push(Change { group, item: CompactString::const_new(super::HEAD), entry });
    }

    /// Adds an audit record.
    pub fn push_record(&mut self, record: Record) {
        // Records are large, and a transaction seldom has two.
        self.records.reserve_exact(1);
        self.records.push(record);
    }
}

/// One row to write or delete.
#[derive(Debug)]
pub struct Change {
    pub(super) group: CompactString,
    pub(super) item: CompactString,
    pub(super) entry: Option<Entry>,
}

impl Change {
    /// The row's group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The row's name in its group.
    pub fn item(&self) -> &str {
        &self.item
    }

    /// The new value. `None` deletes the row, and for a head the whole group.
    pub fn entry(&self) -> Option<&Entry> {
        self.entry.as_ref()
    }
}
