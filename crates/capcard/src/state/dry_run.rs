//! The store of a dry run: it reads the real one, and keeps its changes to itself.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::read;
use crate::store::{
    Changes, Committed, Entry, HEAD, Lock, MemoryStore, Rows, SessionRow, Store, StoreError,
    Stored, TicketRow, Work,
};

pub(crate) struct DryRunStore {
    real: Arc<dyn Store>,
    own: MemoryStore,
    /// Real rows that the dry run has deleted.
    hidden: Mutex<HashSet<(String, String)>>,
}

impl DryRunStore {
    pub(crate) fn over(real: Arc<dyn Store>) -> Self {
        Self { real, own: MemoryStore::new(), hidden: Mutex::default() }
    }

    fn is_hidden(&self, group: &str, item: &str) -> bool {
        let hidden = self.hidden.lock();
        [HEAD, item].iter().any(|&item| hidden.contains(&(group.to_owned(), item.to_owned())))
    }

    /// Audit records are real, and so are taint and marks: the model did see that output.
    fn pass_on(&self, changes: &mut Changes) -> Result<(), StoreError> {
        let exposed = changes.rows().iter().find_map(|change| {
            let row = SessionRow::of(change.entry()?).ok()?;
            let is_exposed = row.tainted_by.is_some() || !row.marks.is_empty();
            is_exposed.then(|| (change.group().to_owned(), row.clone()))
        });
        let mut records = std::mem::take(&mut changes.records);
        if exposed.is_none() && records.is_empty() {
            return Ok(());
        }
        let groups: Vec<&str> = exposed.iter().map(|(group, _)| group.as_str()).collect();
        self.real.transact(&groups, &mut |rows| {
            let mut real = Changes { rows: Vec::new(), records: std::mem::take(&mut records) };
            if let Some((group, dry)) = &exposed
                && let Some(mut row) =
                    read::<SessionRow>(rows, group, HEAD)?.filter(|it| it.life == dry.life)
            {
                let version = row.version;
                if let Some(by) = &dry.tainted_by {
                    row.taint(by);
                }
                for mark in &dry.marks {
                    row.mark(mark);
                }
                if row.version != version {
                    real.push(group, HEAD, Some(row.into_entry()));
                }
            }
            Ok(real)
        })
    }
}

impl Store for DryRunStore {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        match self.own.get(group, item)? {
            None if !self.is_hidden(group, item) => self.real.get(group, item),
            own => Ok(own),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        let mut heads = self.own.list(prefix)?;
        for (group, head) in self.real.list(prefix)? {
            if !self.is_hidden(&group, HEAD) && self.own.get(&group, HEAD)?.is_none() {
                heads.push((group, head));
            }
        }
        Ok(heads)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.own.transact(groups, &mut |_| {
            let mut changes = work(&mut Committed(self))?;
            let mut deleted = Vec::new();
            for change in changes.rows().iter().filter(|change| change.entry().is_none()) {
                if self.real.get(change.group(), change.item())?.is_some() {
                    deleted.push((change.group().to_owned(), change.item().to_owned()));
                }
            }
            self.pass_on(&mut changes)?;
            self.hidden.lock().extend(deleted);
            Ok(changes)
        })
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.own.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.own.prune(now)
    }

    fn check_health(&self) -> Result<(), StoreError> {
        self.real.check_health()
    }

    fn flush(&self) -> Result<(), StoreError> {
        self.real.flush()
    }

    fn now(&self) -> SystemTime {
        self.real.now()
    }

    fn blocks(&self) -> bool {
        self.real.blocks()
    }

    fn keeps_audit(&self) -> bool {
        self.real.keeps_audit()
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        self.real.digest_key()
    }
}

/// The rows for a call that a dry run really runs. It could not spend a real approval, and so
/// would leave it to be used again.
pub(super) struct WithoutRealApprovals<'a>(pub(super) &'a mut dyn Rows);

impl Rows for WithoutRealApprovals<'_> {
    fn get(&mut self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        let is_real_approval = |entry: &Entry| {
            let answer = TicketRow::of(entry).ok().and_then(|ticket| ticket.answer.as_ref());
            answer.is_some_and(|answer| answer.approved && !answer.in_dry_run)
        };
        Ok(self.0.get(group, item)?.filter(|entry| !is_real_approval(entry)))
    }
}
