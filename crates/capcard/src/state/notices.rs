//! The queue of notices about tickets, in the order in which they fall due.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{SessionKey, Storage, StoredTicket, keys};
use crate::Principal;
use crate::base::digest;
use crate::base::time::Moment;
use crate::store::{Changes, HEAD, Lock, NoticeKind, NoticeRow, Store, StoreError, Stored};

/// How long a notice waits for a receiver. Then it is pruned, which bounds the queue.
const KEPT_FOR: Duration = Duration::from_hours(3 * 24);

/// The pause after a first attempt. It doubles with each one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// The lock of the one process that is sending.
const SENDING: &str = "notices";

impl NoticeRow {
    fn group(&self, due: Moment) -> String {
        format!("{}{}/{}/{}", keys::NOTICES, keys::sortable(due), self.ticket, self.kind as u8)
    }

    fn session_key(&self) -> SessionKey {
        let group = keys::session(&self.card, &self.session);
        SessionKey { id: self.session.clone(), group, life: self.session_life }
    }
}

impl StoredTicket {
    fn notice(&self, kind: NoticeKind, at: Moment, due: Moment) -> NoticeRow {
        NoticeRow {
            kind,
            ticket: self.id.clone(),
            card: self.row.card.clone(),
            session: self.row.session.clone(),
            session_life: self.row.session_life,
            tool: self.row.tool.clone(),
            principal: self.row.principal.clone(),
            at,
            attempts: 0,
            expires: due.plus(KEPT_FOR),
        }
    }

    /// It is due at once, also if this dispatcher's clock is ahead of the store's.
    pub(super) fn queue_notice(
        &self,
        kind: NoticeKind,
        at: Moment,
        storage: &Storage,
        changes: &mut Changes,
    ) {
        let due = storage.deletion_time(at);
        let notice = self.notice(kind, at, due);
        changes.push(&notice.group(due), HEAD, Some(notice.into_entry()));
    }

    /// Nothing runs when a ticket expires, so that notice is queued ahead and taken back.
    pub(super) fn set_expiry_notice(&self, is_queued: bool, changes: &mut Changes) {
        let notice = self.notice(NoticeKind::Expired, self.row.expires, self.row.expires);
        changes.push(&notice.group(self.row.expires), HEAD, is_queued.then(|| notice.into_entry()));
    }
}

/// Something that happened to a ticket.
#[derive(Debug)]
pub struct Notice {
    group: String,
    row: NoticeRow,
}

impl Notice {
    /// It is the same on every attempt, and in every process.
    pub fn id(&self) -> String {
        format!("msg_{:.32}", digest::of_json(&(&self.row.ticket, self.row.kind, self.row.at)))
    }

    /// `opened`, `approved`, `rejected` or `expired`.
    pub fn event(&self) -> &'static str {
        match self.row.kind {
            NoticeKind::Opened => "opened",
            NoticeKind::Approved => "approved",
            NoticeKind::Rejected => "rejected",
            NoticeKind::Expired => "expired",
        }
    }

    /// When it happened, in RFC 3339.
    pub fn time(&self) -> String {
        self.row.at.to_string()
    }

    /// The ticket's id.
    pub fn ticket(&self) -> &str {
        &self.row.ticket
    }

    /// The card's name.
    pub fn card(&self) -> &str {
        &self.row.card
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.row.tool
    }

    /// For whom the ticket's session acts.
    pub fn principal(&self) -> &Principal {
        &self.row.principal
    }

    /// How often it has been taken, this time included.
    pub fn attempts(&self) -> u32 {
        self.row.attempts
    }
}

/// The right to send a store's notices. One holder has it at a time, until it is dropped or dies.
pub struct NoticeSender {
    storage: Arc<Storage>,
    _lock: Lock,
}

enum Taken {
    Notice(Box<Notice>),
    /// The first in the queue was not one to send.
    Skipped,
    NoneDue,
}

impl NoticeSender {
    /// `None` if no notice is due, which costs one read, or if another is sending.
    pub async fn start(store: Arc<dyn Store>) -> Result<Option<Self>, StoreError> {
        let storage = Arc::new(Storage::new(store));
        let lock = storage.write(|storage| match first_due(storage)? {
            Some(_) => storage.store.try_lock(SENDING),
            None => Ok(None),
        });
        Ok(lock.await?.map(|lock| Self { storage, _lock: lock }))
    }

    /// The next notice that is due. Its retry is stored first, so that a crash counts as a failure.
    pub async fn take(&self) -> Result<Option<Notice>, StoreError> {
        loop {
            match self.storage.write(|storage| take_first(storage)).await? {
                Taken::Notice(notice) => return Ok(Some(*notice)),
                Taken::Skipped => {}
                Taken::NoneDue => return Ok(None),
            }
        }
    }

    /// Deletes a notice that the receiver has taken.
    pub async fn delivered(&self, Notice { group, .. }: Notice) -> Result<(), StoreError> {
        let delete = move |storage: &Arc<Storage>| {
            storage.transact(&mut [&group], |_, changes| {
                changes.push(&group, HEAD, None);
                Ok(())
            })
        };
        self.storage.write(delete).await
    }
}

impl fmt::Debug for NoticeSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NoticeSender").finish_non_exhaustive()
    }
}

fn first_due(storage: &Storage) -> Result<Option<Notice>, StoreError> {
    let first = storage.store.list_page(keys::NOTICES, None, 1)?.pop();
    let not_due = format!("{}{}", keys::NOTICES, keys::sortable(storage.now().shifted(1)));
    let Some((group, head)) = first.filter(|(group, _)| *group < not_due) else { return Ok(None) };
    Ok(Some(Notice { group, row: NoticeRow::of(&head)?.clone() }))
}

fn take_first(storage: &Storage) -> Result<Taken, StoreError> {
    let Some(Notice { group, mut row }) = first_due(storage)? else { return Ok(Taken::NoneDue) };
    let session = row.session_key();
    // With the session held, a last-moment answer has either taken the notice back or is too late.
    storage.transact(&mut [&group, &session.group], |rows, changes| {
        if rows.get(&group, HEAD)?.is_none() {
            return Ok(Taken::Skipped);
        }
        changes.push(&group, HEAD, None);
        let now = storage.now();
        // Ending a session voids its tickets without a write to any of them.
        let is_void = row.kind == NoticeKind::Expired
            && row.attempts == 0
            && storage.session(rows, &session, row.at.shifted(-1))?.is_none();
        if is_void || row.expires <= now {
            return Ok(Taken::Skipped);
        }
        let pause =
            FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(row.attempts)).min(LONGEST_PAUSE);
        row.attempts = row.attempts.saturating_add(1);
        let group = row.group(now.plus(pause));
        changes.push(&group, HEAD, Some(row.clone().into_entry()));
        Ok(Taken::Notice(Box::new(Notice { group, row })))
    })
}
