//! Setting, lifting and listing suspensions.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{Operations, OperationsError, operator, record};
use crate::audit::{Record, RecordKind};
use crate::state::read;
use crate::state::suspensions::SUSPENSIONS;
use crate::store::{HEAD, Stored, SuspendedTool, SuspensionsRow};

/// A tool that no session can call until an operator lifts this.
///
/// It serialises as `{card, tool, by, since}`.
#[derive(Debug, Clone)]
pub struct Suspension {
    card: String,
    tool: String,
    stored: SuspendedTool,
}

impl Suspension {
    /// The card's name.
    pub fn card(&self) -> &str {
        &self.card
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Who suspended it.
    pub fn by(&self) -> &str {
        &self.stored.by
    }

    /// When they did.
    pub fn since(&self) -> SystemTime {
        self.stored.since.into()
    }
}

impl Serialize for Suspension {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("Suspension", 4)?;
        out.serialize_field("card", self.card())?;
        out.serialize_field("tool", self.tool())?;
        out.serialize_field("by", self.by())?;
        out.serialize_field("since", &self.stored.since.to_string())?;
        out.end()
    }
}

impl Operations {
    /// Has every process on the store leave `tools` unlisted, and deny them with `unavailable`.
    /// Tickets and approvals are kept, and a call that has started goes on.
    ///
    /// `card` is the card's `name`. Names are matched exactly, and are not checked against a card.
    /// A tool that is suspended already keeps its first [`Suspension`].
    pub async fn suspend(
        &self,
        card: &str,
        tools: &[String],
        by: &str,
    ) -> Result<(), OperationsError> {
        self.change_suspensions(RecordKind::Suspension, card, tools, by).await
    }

    /// Ends the suspension of `tools`.
    ///
    /// # Errors
    /// If one of them is not suspended. Then none is lifted.
    pub async fn lift(
        &self,
        card: &str,
        tools: &[String],
        by: &str,
    ) -> Result<(), OperationsError> {
        self.change_suspensions(RecordKind::Lift, card, tools, by).await
    }

    /// Every suspension, by card and then by tool.
    pub async fn suspensions(&self) -> Result<Vec<Suspension>, OperationsError> {
        let row = self.storage.read(|_, rows| read::<SuspensionsRow>(rows, SUSPENSIONS, HEAD));
        let mut all = Vec::new();
        for (card, tools) in row.await?.unwrap_or_default().0 {
            for (tool, stored) in tools {
                all.push(Suspension { card: card.clone(), tool, stored });
            }
        }
        Ok(all)
    }

    async fn change_suspensions(
        &self,
        kind: RecordKind,
        card: &str,
        tools: &[String],
        by: &str,
    ) -> Result<(), OperationsError> {
        if card.is_empty() {
            return Err(OperationsError::MissingName("card"));
        }
        if tools.is_empty() || tools.iter().any(String::is_empty) {
            return Err(OperationsError::MissingName("tool"));
        }
        let (card, by) = (card.to_owned(), operator(by)?);
        let tools: BTreeSet<String> = tools.iter().cloned().collect();
        let changing = self.storage.write(move |storage| {
            storage.transact(&mut [SUSPENSIONS], |rows, changes| {
                let mut row: SuspensionsRow = read(rows, SUSPENSIONS, HEAD)?.unwrap_or_default();
                let (suspended, now) = (row.0.entry(card.clone()).or_default(), storage.now());
                for tool in &tools {
                    if kind == RecordKind::Suspension {
                        let new = SuspendedTool { by: by.clone(), since: now };
                        suspended.entry(tool.clone()).or_insert(new);
                    } else if suspended.remove(tool).is_none() {
                        return Ok(Err(OperationsError::NotSuspended(tool.clone())));
                    }
                }
                row.0.retain(|_, tools| !tools.is_empty());
                changes.push(SUSPENSIONS, HEAD, (!row.0.is_empty()).then(|| row.into_entry()));
                for tool in tools {
                    let record = record(storage, kind, &card, &by, now);
                    changes.push_record(Record { tool: Some(tool), ..record });
                }
                Ok(Ok(()))
            })
        });
        changing.await?
    }
}
