//! What a session is at present.

use std::sync::Arc;

use super::Session;
use crate::base::time::Moment;
use crate::card::policy::Tool;
use crate::decide::halted;
use crate::dispatch::SessionError;
use crate::state::{SessionSnapshot, Suspensions};
use crate::store::StoreError;
use crate::{Card, Principal, Trust};

/// A session's stored state, and the card in force, at one moment.
#[derive(Debug, Clone)]
pub struct SessionStatus {
    pub(crate) row: SessionSnapshot,
    card: Card,
    /// Positions on the card.
    callable: Vec<usize>,
}

impl SessionStatus {
    /// Stated or tracked.
    pub fn trust(&self) -> Trust {
        self.row.trust()
    }

    /// The document or the tool that tainted it.
    pub fn tainted_by(&self) -> Option<&str> {
        self.row.tainted_by.as_deref()
    }

    /// For whom it acts.
    pub fn principal(&self) -> &Principal {
        &self.row.principal
    }

    /// Whether it has the mark `name` of the file whose `name` is `card`.
    pub fn is_marked(&self, card: &str, name: &str) -> bool {
        self.row.marks.iter().any(|mark| mark.card == card && mark.name == name)
    }

    /// How many calls it has made, refused ones too.
    pub fn calls(&self) -> u64 {
        self.row.calls
    }

    /// Whether the card's `halt` has ended it.
    pub fn is_halted(&self) -> bool {
        halted(&self.card.0, &self.row, false).is_some()
    }

    /// The skills that it has loaded.
    pub fn skills(&self) -> impl Iterator<Item = &str> {
        self.row.skills.iter().map(|skill| skill.as_str())
    }

    /// The card in force.
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// The tools that it can call, in the card's order. None once it is halted, and none that
    /// is suspended.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.callable.iter().filter_map(|&position| self.card.0.tools.get(position))
    }
}

impl Session {
    /// Reads the session from the store.
    pub async fn status(&self) -> Result<SessionStatus, SessionError> {
        let key = Arc::clone(&self.shared.key);
        let reading = self.gate().storage.read(move |storage, rows| {
            Ok((storage.session(rows, &key, storage.now())?, Suspensions::load(rows)?))
        });
        let (row, suspensions) = reading.await?;
        let row = row.ok_or_else(|| self.gone())?;
        let (policy, narrowing) = (Arc::clone(&self.loaded().policy), self.narrowing());
        let is_open = halted(&policy, &row, false).is_none();
        let callable = policy.tools.iter().filter(|tool| {
            is_open
                && narrowing.can_call(&policy, &row, tool)
                && suspensions.of(&policy, tool).is_none()
        });
        let callable = callable.map(|tool| tool.position).collect();
        Ok(SessionStatus { row, card: Card(policy), callable })
    }

    pub(super) async fn read_row(
        &self,
        now: Moment,
    ) -> Result<Option<SessionSnapshot>, StoreError> {
        let key = Arc::clone(&self.shared.key);
        self.gate().storage.read(move |storage, rows| storage.session(rows, &key, now)).await
    }
}
