//! The inbox and the history, a page at a time.

use super::quorum::Person;
use super::{ApprovalError, Approvals, Fate, Ticket};
use crate::Principal;
use crate::state::index::{self, Scope};
use crate::state::{Storage, StoredTicket, keys};
use crate::store::page::Page;
use crate::store::{Committed, HEAD, IndexRow, StoreError, Stored, TicketRow};

const DEFAULT_LIMIT: usize = 50;
const HIGHEST_LIMIT: usize = 200;

/// How many tickets [`Approvals::index_older_tickets`] takes within one time limit.
const BATCH: usize = 50;

/// Which tickets to list. One must meet every condition.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct TicketQuery {
    card: Option<String>,
    tool: Option<String>,
    principal: Vec<(String, String)>,
    person: Option<Viewer>,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Debug, Clone)]
struct Viewer {
    name: String,
    roles: Vec<String>,
    may_approve: bool,
}

impl TicketQuery {
    /// The first page of all tickets.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this card's.
    pub fn card(self, name: impl Into<String>) -> Self {
        Self { card: Some(name.into()), ..self }
    }

    /// Only this tool's.
    pub fn tool(self, name: impl Into<String>) -> Self {
        Self { tool: Some(name.into()), ..self }
    }

    /// Only those whose principal has this value. Each call adds a fact.
    pub fn principal(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.principal.push((name.into(), value.into()));
        self
    }

    /// Only those toward which this person's approval would count. History does not use it.
    pub fn answerable_by(self, name: impl Into<String>, roles: &[String]) -> Self {
        Self {
            person: Some(Viewer { name: name.into(), roles: roles.to_vec(), may_approve: true }),
            ..self
        }
    }

    /// Only those that [`Self::answerable_by`] leaves out, in its place.
    pub fn not_answerable_by(self, name: impl Into<String>, roles: &[String]) -> Self {
        Self {
            person: Some(Viewer { name: name.into(), roles: roles.to_vec(), may_approve: false }),
            ..self
        }
    }

    /// Goes on from a page's [`next`](Page::next).
    pub fn after(self, cursor: impl Into<String>) -> Self {
        Self { after: Some(cursor.into()), ..self }
    }

    /// How many a page holds at most, from 1 to 200. The default is 50.
    pub fn limit(self, count: usize) -> Self {
        Self { limit: Some(count.clamp(1, HIGHEST_LIMIT)), ..self }
    }

    fn checked(&self) -> Result<Self, ApprovalError> {
        match &self.after {
            Some(cursor) if !index::is_position(cursor) => Err(ApprovalError::BadCursor),
            _ => Ok(self.clone()),
        }
    }

    /// The scope of its filters that is likely to be the smallest. The principal comes first, so
    /// that no cursor names another's ticket.
    fn scope(&self) -> Option<Scope<'_>> {
        Scope::of_principal(self.principal.iter().map(|(name, value)| (&**name, &**value)))
            .or(self.tool.as_deref().map(Scope::Tool))
            .or(self.card.as_deref().map(Scope::Card))
    }

    fn matches(&self, card: &str, tool: &str, principal: &Principal) -> bool {
        self.card.as_deref().is_none_or(|it| it == card)
            && self.tool.as_deref().is_none_or(|it| it == tool)
            && self.principal.iter().all(|(name, value)| principal.get(name) == Some(value))
    }

    fn is_in_inbox(&self, row: &TicketRow) -> bool {
        let suits = |it: &Viewer| {
            row.check_approval(&Person::new(&it.name, &it.roles)).is_ok() == it.may_approve
        };
        row.answer.is_none()
            && self.matches(&row.card, &row.tool, &row.principal)
            && self.person.as_ref().is_none_or(suits)
    }
}

impl Approvals {
    /// The pending tickets, the soonest to expire first. The work for a page does not grow with
    /// their number.
    pub async fn inbox(&self, query: &TicketQuery) -> Result<Page<Ticket>, ApprovalError> {
        let (this, query) = (self.clone(), query.checked()?);
        let reading = self.storage.read(move |storage, rows| {
            let now = storage.now();
            let scopes = match (query.scope(), &query.person) {
                (Some(scope), _) => vec![scope],
                (None, Some(Viewer { roles, may_approve: true, .. })) => {
                    roles.iter().map(|role| Scope::Role(role)).chain([Scope::AnyRole]).collect()
                }
                (None, _) => vec![this.scope()],
            };
            let after = index::after_expired(now).max(query.after.clone().unwrap_or_default());
            let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
            index::read_page(&*storage.store, keys::INBOX, &scopes, &after, limit, |id| {
                let Some(ticket) =
                    StoredTicket::load(rows, id)?.filter(|it| query.is_in_inbox(&it.row))
                else {
                    return Ok(None);
                };
                Ok(this.whole(ticket, rows, now)?.map(|ticket| Ticket::read(ticket, now)))
            })
        });
        Ok(reading.await?)
    }

    /// What became of each ticket, the last to be opened first. A fate is kept for 30 days from
    /// then, and for at least a week after its ticket's expiry.
    pub async fn history(&self, query: &TicketQuery) -> Result<Page<Fate>, ApprovalError> {
        let (this, query) = (self.clone(), query.checked()?);
        let reading = self.storage.read(move |storage, rows| {
            let (now, scopes) = (storage.now(), [query.scope().unwrap_or(this.scope())]);
            let after = query.after.as_deref().unwrap_or_default();
            let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
            index::read_page(&*storage.store, keys::HISTORY, &scopes, after, limit, |id| {
                Fate::load(rows, id, now, |fate| {
                    this.has_card(&fate.card)
                        && query.matches(&fate.card, &fate.tool, &fate.principal)
                })
            })
        });
        Ok(reading.await?)
    }

    /// What became of one ticket, a spent or void one too.
    pub async fn fate(&self, id: &str) -> Result<Option<Fate>, ApprovalError> {
        let (this, id) = (self.clone(), id.to_owned());
        let reading = self.storage.read(move |storage, rows| {
            Fate::load(rows, &id, storage.now(), |fate| this.has_card(&fate.card))
        });
        Ok(reading.await?)
    }

    /// Adds the tickets that release 0.1 wrote, of every card, to the inbox and the history. Once
    /// that is done for a store, it costs one read.
    pub async fn index_older_tickets(&self) -> Result<(), ApprovalError> {
        let done = self.storage.read(|_, rows| rows.get(keys::OLDER_TICKETS_INDEXED, HEAD));
        if done.await?.is_some() {
            return Ok(());
        }
        let mut after = None;
        loop {
            after = self.storage.write(move |storage| index_batch(storage, after)).await?;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    fn scope(&self) -> Scope<'_> {
        self.card.as_deref().map_or(Scope::All, Scope::Card)
    }

    fn has_card(&self, name: &str) -> bool {
        self.card.as_deref().is_none_or(|card| card == name)
    }
}

/// Returns the group to go on after, unless all are done.
fn index_batch(storage: &Storage, after: Option<String>) -> Result<Option<String>, StoreError> {
    let mut heads = storage.store.list_page(keys::TICKETS, after.as_deref(), BATCH)?;
    for id in heads.iter().filter_map(|(group, _)| group.strip_prefix(keys::TICKETS)) {
        if storage.store.get(&keys::fate(id), HEAD)?.is_some() {
            continue;
        }
        let Some(ticket) = StoredTicket::load(&mut Committed(&*storage.store), id)? else {
            continue;
        };
        storage.transact(&mut [&ticket.session_group()], |rows, changes| {
            // Another process may have spent or indexed it meanwhile.
            if let Some(ticket) = StoredTicket::load(rows, id)?
                && rows.get(&keys::fate(id), HEAD)?.is_none()
            {
                let now = storage.now();
                ticket.with_body(rows, now)?.note_older(now, changes);
            }
            Ok(())
        })?;
    }
    if heads.len() == BATCH {
        return Ok(heads.pop().map(|(group, _)| group));
    }
    storage.transact(&mut [keys::OLDER_TICKETS_INDEXED], |_, changes| {
        changes.push(
            keys::OLDER_TICKETS_INDEXED,
            HEAD,
            Some(IndexRow { expires: None }.into_entry()),
        );
        Ok(None)
    })
}
