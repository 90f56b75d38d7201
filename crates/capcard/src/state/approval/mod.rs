//! What people do: answer tickets, and settle calls whose outcome is unknown.

mod answer;
mod fate;
mod lists;
pub(crate) mod quorum;
mod recovery;
mod registry;
mod ticket;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use answer::Answer;
pub use fate::{Fate, FateState, PastAnswer};
pub use lists::TicketQuery;
pub use quorum::{AnswerRefusal, Requirement, Vote};
pub use recovery::{OpenCall, Recovery, RecoveryError, Settlement};
pub use registry::{ApproverRegistry, RegisteredApprover, RegistryError};
pub use ticket::{Ticket, TicketState};

use crate::audit::AuditSink;
use crate::base::time::Moment;
use crate::base::timer::sleep;
use crate::state::{Storage, StoredTicket, keys};
use crate::store::{Changes, Committed, Rows, Stage, Store, StoreError, Stored, TicketRow};

/// Why a ticket could not be answered or read.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// It was never issued, or is spent or void.
    #[error("no ticket has this whole id: it was never issued, or is spent or void")]
    Unknown,
    /// It is past the card's `approvalTtl`.
    #[error("the ticket has expired")]
    Expired,
    /// It has this answer already.
    #[error("the ticket is already {0}")]
    Answered(TicketState),
    /// The answer counts toward nothing. It is recorded, and changes nothing.
    #[error("the answer is refused. {0}")]
    Refused(AnswerRefusal),
    /// The query's cursor is not one that a page gave.
    #[error("the cursor is not one that a page of tickets gave")]
    BadCursor,
    /// The store or the audit log did not answer.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The tickets in a store. Answering one runs nothing: its session redeems it.
#[derive(Clone)]
pub struct Approvals {
    storage: Arc<Storage>,
    /// `None` is every card.
    card: Option<Arc<str>>,
}

impl Approvals {
    /// The tickets of every card in `store`, for a process that has no dispatcher.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { storage: Arc::new(Storage::new(store)), card: None }
    }

    pub(crate) fn of_card(storage: Arc<Storage>, card: &str) -> Self {
        Self { storage, card: Some(card.into()) }
    }

    /// Sends the record of each answer to `sink`, and still to the store if that keeps them.
    #[must_use]
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        Arc::make_mut(&mut self.storage).sink = Some(Arc::new(sink));
        self
    }

    /// Every ticket that is pending, approved and unspent, or rejected, oldest first.
    pub async fn list(&self) -> Result<Vec<Ticket>, ApprovalError> {
        let this = self.clone();
        let listing = self.storage.read(move |storage, rows| {
            let (now, mut tickets) = (storage.now(), Vec::new());
            for (group, head) in storage.store.list(keys::TICKETS)? {
                let id = group.strip_prefix(keys::TICKETS).unwrap_or(&group).to_owned();
                let ticket = StoredTicket { id, row: TicketRow::of(&head)?.clone(), body: None };
                if !ticket.has_expired(now) {
                    tickets.extend(this.whole(ticket, rows, now)?.map(|it| Ticket::read(it, now)));
                }
            }
            tickets.sort_by(|a, b| (a.created(), a.id()).cmp(&(b.created(), b.id())));
            Ok(tickets)
        });
        Ok(listing.await?)
    }

    /// One ticket, an expired one too.
    pub async fn get(&self, id: &str) -> Result<Ticket, ApprovalError> {
        let (this, id) = (self.clone(), id.to_owned());
        let reading = self.storage.read(move |storage, rows| {
            let now = storage.now();
            Ok(this.load(rows, &id, now)?.map(|ticket| Ticket::read(ticket, now)))
        });
        reading.await?.ok_or(ApprovalError::Unknown)
    }

    /// Records a person's answer. The ticket stays pending until every ask has its approvals. An
    /// approval can still be rejected until it is spent; a rejection stands until the ticket expires.
    ///
    /// # Errors
    /// If the answer does not count. It is still recorded, unless the ticket is unknown.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<Ticket, ApprovalError> {
        self.change(id, answer.registration(), move |storage, mut ticket, now, rows, changes| {
            answer.give(&mut ticket, storage, now, rows, changes)?;
            Ok(Ticket::read(ticket, now))
        })
        .await
    }

    /// Waits until the ticket is answered or expires, but no longer than `patience`, and returns
    /// it as it then is. It outlasts a store that is down for a while.
    pub async fn wait(&self, id: &str, patience: Duration) -> Result<Ticket, ApprovalError> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(5));
        loop {
            let (found, left) = (self.get(id).await, patience.saturating_sub(began.elapsed()));
            let may_change = match &found {
                Ok(ticket) => ticket.state() == TicketState::Pending,
                Err(error) => matches!(error, ApprovalError::Store(_)),
            };
            if !may_change || left.is_zero() {
                return found;
            }
            sleep(pause.min(left)).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    /// Withdraws a ticket, and erases its arguments. One that has been answered is left as it is.
    pub async fn void(&self, id: &str) -> Result<(), ApprovalError> {
        self.change(id, None, |_, ticket, now, _, changes| {
            if ticket.is_approved().is_none() {
                ticket.erase(changes);
                ticket.note_ended(Stage::Void, now, changes);
            }
            Ok(())
        })
        .await
    }

    async fn change<T: Send + 'static>(
        &self,
        id: &str,
        also_holding: Option<String>,
        change: impl FnOnce(
            &Storage,
            StoredTicket,
            Moment,
            &mut dyn Rows,
            &mut Changes,
        ) -> Result<T, ApprovalError>
        + Send
        + 'static,
    ) -> Result<T, ApprovalError> {
        let (this, id) = (self.clone(), id.to_owned());
        let changing = self.storage.write(move |storage| {
            let Some(ticket) = StoredTicket::load(&mut Committed(&*storage.store), &id)? else {
                return Ok(Err(ApprovalError::Unknown));
            };
            let session = ticket.session_group();
            let mut groups: Vec<_> =
                also_holding.iter().chain([&session]).map(String::as_str).collect();
            storage.transact(&mut groups, |rows, changes| {
                let now = storage.now();
                let ticket = this.load(rows, &id, now)?.ok_or(ApprovalError::Unknown);
                match ticket.and_then(|ticket| change(storage, ticket, now, rows, changes)) {
                    Err(ApprovalError::Store(error)) => Err(error),
                    changed => Ok(changed),
                }
            })
        });
        changing.await?
    }

    fn load(
        &self,
        rows: &mut dyn Rows,
        id: &str,
        now: Moment,
    ) -> Result<Option<StoredTicket>, StoreError> {
        StoredTicket::load(rows, id)?.map_or(Ok(None), |ticket| self.whole(ticket, rows, now))
    }

    /// With its body; `None` if it is another card's, or its session has ended and voided it.
    fn whole(
        &self,
        ticket: StoredTicket,
        rows: &mut dyn Rows,
        now: Moment,
    ) -> Result<Option<StoredTicket>, StoreError> {
        if self.card.as_deref().is_some_and(|card| card != ticket.row.card) {
            return Ok(None);
        }
        let ticket = ticket.with_body(rows, now)?;
        Ok((ticket.body.is_some() || ticket.refusal(now).is_some()).then_some(ticket))
    }
}

impl fmt::Debug for Approvals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approvals").field("card", &self.card).finish_non_exhaustive()
    }
}
