//! Calls that started and have no known outcome, as after a crash.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::Principal;
use crate::audit::AuditSink;
use crate::state::{Completion, Effect, SessionKey, Storage, keys};
use crate::store::{RunRow, Store, StoreError, Stored};

/// What an operator found that a call did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Settlement {
    /// It took effect.
    Ran,
    /// It failed, perhaps part-way. Its budgets stay spent.
    Failed,
    /// It changed nothing. Its budgets are given back, and its idempotency key is free again.
    NothingHappened,
}

/// Why a call could not be settled.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RecoveryError {
    /// No call with this id has an unknown outcome.
    #[error("no call with this id has an unknown outcome")]
    Unknown,
    /// Its handler's time is not up, or its handler cannot be stopped and has not returned.
    #[error("the call may still be running: its handler has not returned")]
    MayBeRunning,
    /// The store or the audit log did not answer.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A call that started, and whose outcome is not known.
///
/// It serialises as `{id, idempotency_key, card, session, principal?, tool, started, may_be_running}`.
#[derive(Debug, Clone)]
pub struct OpenCall {
    row: RunRow,
    may_be_running: bool,
}

impl OpenCall {
    /// The `call` of its audit records.
    pub fn id(&self) -> &str {
        &self.row.call
    }

    /// The key that its handler was given: look for it in the system that the handler calls.
    pub fn idempotency_key(&self) -> &str {
        &self.row.key
    }

    /// The card's name.
    pub fn card(&self) -> &str {
        &self.row.card
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        &self.row.session
    }

    /// For whom that session acts.
    pub fn principal(&self) -> &Principal {
        &self.row.principal
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.row.tool
    }

    /// When it started.
    pub fn started(&self) -> SystemTime {
        self.row.started.into()
    }

    /// Whether its handler, or what that began, may still be at work.
    pub fn may_be_running(&self) -> bool {
        self.may_be_running
    }
}

impl Serialize for OpenCall {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out =
            out.serialize_struct("OpenCall", 7 + usize::from(!self.principal().is_empty()))?;
        out.serialize_field("id", self.id())?;
        out.serialize_field("idempotency_key", self.idempotency_key())?;
        out.serialize_field("card", self.card())?;
        out.serialize_field("session", self.session())?;
        if !self.principal().is_empty() {
            out.serialize_field("principal", self.principal())?;
        }
        out.serialize_field("tool", self.tool())?;
        out.serialize_field("started", &self.row.started.to_string())?;
        out.serialize_field("may_be_running", &self.may_be_running)?;
        out.end()
    }
}

/// The calls in a store whose outcome is unknown. None is ever run again by itself.
#[derive(Clone)]
pub struct Recovery {
    storage: Arc<Storage>,
    /// `None` is every card.
    card: Option<Arc<str>>,
    assumes_stopped: bool,
}

impl Recovery {
    /// The calls of every card in `store`, for a process that has no dispatcher.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { storage: Arc::new(Storage::new(store)), card: None, assumes_stopped: false }
    }

    pub(crate) fn of_card(storage: Arc<Storage>, card: &str) -> Self {
        Self { storage, card: Some(card.into()), assumes_stopped: false }
    }

    /// Sends the record of each settlement to `sink`, and still to the store if that keeps them.
    #[must_use]
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        Arc::make_mut(&mut self.storage).sink = Some(Arc::new(sink));
        self
    }

    /// Lets [`Self::settle`] take a call that may still be running, for an operator who knows
    /// that its process has died.
    #[must_use]
    pub fn assume_stopped(self) -> Self {
        Self { assumes_stopped: true, ..self }
    }

    /// The calls that write, hold a budget or have an idempotency key, oldest first.
    pub async fn list(&self) -> Result<Vec<OpenCall>, RecoveryError> {
        let card = self.card.clone();
        let listing = self.storage.read(move |storage, _| {
            let (now, mut open) = (storage.now(), Vec::new());
            for (_, head) in storage.store.list(keys::RUNS)? {
                let row = RunRow::of(&head)?;
                if card.as_deref().is_none_or(|it| it == row.card) {
                    let may_be_running = row.may_be_running(storage, now);
                    open.push(OpenCall { row: row.clone(), may_be_running });
                }
            }
            open.sort_by(|a, b| (a.row.started, a.id()).cmp(&(b.row.started, b.id())));
            Ok(open)
        });
        Ok(listing.await?)
    }

    /// Records what the call with this [`OpenCall::id`] did, on the word of `by`.
    pub async fn settle(&self, id: &str, found: Settlement, by: &str) -> Result<(), RecoveryError> {
        let open = self.list().await?.into_iter().find(|call| call.id() == id);
        let OpenCall { row, may_be_running } = open.ok_or(RecoveryError::Unknown)?;
        if may_be_running && !self.assumes_stopped {
            return Err(RecoveryError::MayBeRunning);
        }
        let effect = match found {
            Settlement::Ran => Effect::Ran,
            Settlement::Failed => Effect::Failed,
            Settlement::NothingHappened => Effect::NothingHappened,
        };
        let group = keys::session(&row.card, &row.session);
        let session =
            Arc::new(SessionKey { id: row.session.to_string(), group, life: row.session_life });
        let record = Some(row.settlement_record(&self.storage, by.to_owned()));
        let mut completion = Completion {
            must_be_first: true,
            ..Completion::new(session, Some(row.into()), effect, record.map(Box::new))
        };
        Ok(self.storage.write(move |storage| completion.close(storage).map(drop)).await?)
    }
}

impl fmt::Debug for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recovery").field("card", &self.card).finish_non_exhaustive()
    }
}
