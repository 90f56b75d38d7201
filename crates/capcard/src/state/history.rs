//! What each step in a ticket's life writes beside it, in the same transaction: its indexes, its
//! fate and its notices.

use std::time::Duration;

use super::{Storage, StoredTicket, keys, read};
use crate::base::time::Moment;
use crate::store::{
    Changes, Entry, FateRow, HEAD, NoticeKind, PastAnswerRow, ProgressRow, Rows, Stage, StoreError,
    Stored, TicketRow,
};

/// How long after a ticket is opened its fate is known, unless the ticket is remembered longer.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

impl StoredTicket {
    /// Follows the first [`Self::save`].
    pub(super) fn note_opened(&self, storage: &Storage, changes: &mut Changes) {
        self.start_history(changes);
        self.note_pending(changes);
        self.queue_notice(NoticeKind::Opened, self.row.created, storage, changes);
    }

    /// Follows the [`Self::save`] of an answer that counted.
    pub(super) fn note_answered(
        &self,
        storage: &Storage,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<(), StoreError> {
        // A ticket with no `approvers` forgets an approval that a rejection overrules.
        let earlier: Option<ProgressRow> = read(rows, &keys::fate(&self.id), keys::PROGRESS)?;
        let mut answers =
            earlier.filter(|_| self.row.votes.is_empty()).map_or(Vec::new(), |it| it.answers);
        answers.extend(self.answers());
        self.note_progress(self.stage(), answers, changes);
        if let Some(answer) = &self.row.answer {
            self.note_not_pending(changes);
            let kind = if answer.approved { NoticeKind::Approved } else { NoticeKind::Rejected };
            self.queue_notice(kind, answer.at, storage, changes);
        }
        Ok(())
    }

    /// Goes with [`Self::erase`]. A rejection or an expiry stays its fate.
    pub(super) fn note_ended(&self, stage: Stage, now: Moment, changes: &mut Changes) {
        let stage = match self.stage() {
            Stage::Rejected => return,
            _ if self.has_expired(now) => Stage::Expired,
            Stage::Pending => {
                self.note_not_pending(changes);
                stage
            }
            _ => stage,
        };
        self.note_stage(stage, changes);
    }

    /// Writes what it would have if this release had opened it, except for notices of the past.
    pub(super) fn note_older(&self, now: Moment, changes: &mut Changes) {
        self.start_history(changes);
        self.note_stage(self.stage(), changes);
        if self.stage() == Stage::Pending && self.body.is_some() && !self.has_expired(now) {
            self.note_pending(changes);
        }
    }

    fn note_pending(&self, changes: &mut Changes) {
        self.set_in_inbox(true, changes);
        self.set_expiry_notice(true, changes);
    }

    fn note_not_pending(&self, changes: &mut Changes) {
        self.set_in_inbox(false, changes);
        self.set_expiry_notice(false, changes);
    }

    fn stage(&self) -> Stage {
        match self.is_approved() {
            None => Stage::Pending,
            Some(true) => Stage::Approved,
            Some(false) => Stage::Rejected,
        }
    }

    fn history_until(&self) -> Moment {
        self.row.created.plus(KEPT_FOR).max(self.row.forgotten)
    }

    fn start_history(&self, changes: &mut Changes) {
        let asks = self.body.iter().flat_map(|body| &body.asks);
        let fate = FateRow {
            card: self.row.card.clone(),
            session: self.row.session.clone(),
            tool: self.row.tool.clone(),
            principal: self.row.principal.clone(),
            reasons: asks.map(|ask| ask.to_cause().reason().to_owned()).collect(),
            call_id: self.body.as_ref().and_then(|body| body.call_id.clone()),
            idempotency_key: self.body.as_ref().and_then(|body| body.idempotency_key.clone()),
            created: self.row.created,
            ticket_expires: self.row.expires,
            expires: self.history_until(),
        };
        changes.push(&keys::fate(&self.id), HEAD, Some(fate.into_entry()));
        self.add_to_history(self.history_until(), changes);
    }

    fn note_stage(&self, stage: Stage, changes: &mut Changes) {
        self.note_progress(stage, self.answers(), changes);
    }

    fn note_progress(&self, stage: Stage, answers: Vec<PastAnswerRow>, changes: &mut Changes) {
        let progress = ProgressRow { answers, stage, expires: self.history_until() };
        changes.push(&keys::fate(&self.id), keys::PROGRESS, Some(progress.into_entry()));
    }

    fn answers(&self) -> Vec<PastAnswerRow> {
        let mut answers: Vec<_> = (self.row.votes.iter().cloned())
            .map(|it| PastAnswerRow { approves: true, by: it.by, comment: it.comment, at: it.at })
            .collect();
        // An approval that decides a ticket with votes is the last of them.
        let deciding = self.row.answer.clone().filter(|it| !it.approved || answers.is_empty());
        answers.extend(deciding.map(|it| PastAnswerRow {
            approves: it.approved,
            by: it.by,
            comment: it.comment,
            at: it.at,
        }));
        answers
    }
}

/// What makes an approved ticket pending again, given its group and head; `None` for any other row.
pub fn without_approval(group: &str, head: &Entry) -> Option<Changes> {
    let id = group.strip_prefix(keys::TICKETS)?.to_owned();
    let row =
        TicketRow::of(head).ok().filter(|row| row.answer.as_ref().is_some_and(|it| it.approved))?;
    let row = TicketRow { answer: None, votes: Vec::new(), ..row.clone() };
    let mut changes = Changes::default();
    changes.push(group, HEAD, Some(row.clone().into_entry()));
    let ticket = StoredTicket { id, row, body: None };
    ticket.note_stage(Stage::Pending, &mut changes);
    ticket.note_pending(&mut changes);
    Some(changes)
}
