//! Tickets in the store. Every change to one holds its session's group.

use std::time::Duration;

use super::{keys, read};

use crate::base::reason;
use crate::base::span::Span;
use crate::base::time::Moment;
use crate::base::verdict::{Cause, Check};
use crate::decide::Findings;
use crate::store::{CallTickets, Changes, HEAD, Rows, StoreError, Stored, TicketBody, TicketRow};

/// How long after its expiry a ticket is still told from one that never was.
pub(super) const REMEMBERED_FOR: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Clone)]
pub(crate) struct StoredTicket {
    pub(crate) id: String,
    pub(crate) row: TicketRow,
    /// `None` until it is loaded, and once it is erased.
    pub(crate) body: Option<TicketBody>,
}

impl StoredTicket {
    pub(crate) fn load(rows: &mut dyn Rows, id: &str) -> Result<Option<Self>, StoreError> {
        let row = read(rows, &keys::ticket(id), HEAD)?;
        Ok(row.map(|row| Self { id: id.to_owned(), row, body: None }))
    }

    pub(crate) fn with_body(self, rows: &mut dyn Rows, now: Moment) -> Result<Self, StoreError> {
        let body = read(rows, &self.session_group(), &keys::ticket_body(&self.id))?;
        Ok(Self { body: body.filter(|_| !self.has_expired(now)), ..self })
    }

    /// The unexpired tickets of one call in one session, with their bodies.
    pub(crate) fn of_call(
        rows: &mut dyn Rows,
        group: &str,
        digest: &str,
        now: Moment,
    ) -> Result<Vec<Self>, StoreError> {
        let listed: Option<CallTickets> = read(rows, group, &keys::call_tickets(digest))?;
        let mut tickets = Vec::new();
        for id in listed.unwrap_or_default().ids {
            if let Some(ticket) = Self::load(rows, &id)?.filter(|ticket| !ticket.has_expired(now)) {
                tickets.push(ticket.with_body(rows, now)?);
            }
        }
        Ok(tickets)
    }

    pub(crate) fn session_group(&self) -> String {
        keys::session(&self.row.card, &self.row.session)
    }

    pub(crate) fn has_expired(&self, now: Moment) -> bool {
        self.row.expires <= now
    }

    /// `None` while nobody has answered.
    pub(crate) fn is_approved(&self) -> Option<bool> {
        self.row.answer.as_ref().map(|answer| answer.approved)
    }

    /// Whether it showed this ask to the same approvers, and every value that it showed is still the same.
    pub(super) fn shows(&self, ask: &Cause, found: &Findings) -> bool {
        let is_current = |body: &TicketBody| {
            body.summary == found.summary()
                && !body.asks.iter().any(|ask| ask.is_outdated(&found.bindings))
        };
        let is_it = |(at, id)| Some(id) == ask.ask_id() && self.row.quorum(at) == found.quorum(ask);
        self.row.shown.iter().enumerate().any(is_it) && self.body.as_ref().is_some_and(is_current)
    }

    /// A refusal that names the line of its first ask.
    pub(crate) fn refusal_for(&self, reason: &str) -> Cause {
        ticket_refusal(reason, Span { line: self.row.line, ..Span::TOP })
            .in_file(self.row.file.as_deref())
    }

    /// Why it cannot be redeemed, though it exists.
    pub(crate) fn refusal(&self, now: Moment) -> Option<Cause> {
        let reason = match self.is_approved() {
            _ if self.has_expired(now) => reason::APPROVAL_EXPIRED,
            Some(false) => reason::APPROVAL_REJECTED,
            _ => return None,
        };
        Some(self.refusal_for(reason))
    }

    /// Writes the head, and writes or erases the body.
    pub(crate) fn save(&self, changes: &mut Changes) {
        changes.push(&keys::ticket(&self.id), HEAD, Some(self.row.clone().into_entry()));
        let body = self.body.clone().map(Stored::into_entry);
        changes.push(&self.session_group(), &keys::ticket_body(&self.id), body);
    }

    /// Spends or voids it.
    pub(crate) fn erase(&self, changes: &mut Changes) {
        changes.push(&keys::ticket(&self.id), HEAD, None);
        changes.push(&self.session_group(), &keys::ticket_body(&self.id), None);
    }
}

/// Notes which tickets a call now has.
pub(super) fn list_for_call(
    group: &str,
    digest: &str,
    all: &[StoredTicket],
    changes: &mut Changes,
) {
    let ids = all.iter().map(|ticket| ticket.id.clone()).collect();
    let expires = all.iter().map(|ticket| ticket.row.expires).max();
    let listed = expires.map(|expires| CallTickets { ids, expires }.into_entry());
    changes.push(group, &keys::call_tickets(digest), listed);
}

pub(crate) fn ticket_refusal(reason: &str, span: Span) -> Cause {
    let message = match reason {
        reason::APPROVAL_REJECTED => {
            "A person rejected this call. Do not repeat it; tell the user."
        }
        reason::APPROVAL_EXPIRED => "The approval for this call has expired, so it did not run.",
        _ => "There is no open approval for this call: it may have been used already.",
    };
    Cause::deny(Check::Approval, reason, span, message)
}
