//! What a person says to a ticket, and what that does to it.

use super::quorum::{AnswerRefusal, Person};
use super::registry::{self, RegisteredApprover};
use super::{ApprovalError, TicketState};
use crate::audit::Record;
use crate::base::reason;
use crate::base::time::Moment;
use crate::state::{Storage, StoredTicket, read};
use crate::store::{AnswerRow, ApproverRow, Changes, HEAD, Rows, StoreError, VoteRow};
use crate::{Decision, Principal};

/// What a person says to a [`Ticket`](crate::Ticket).
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Answer {
    approves: bool,
    by: String,
    comment: Option<String>,
    standing: Standing,
}

/// Where an answer's roles come from.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Standing {
    Stated(Vec<String>),
    /// From the registry, if the name is there.
    Registered,
    /// From the registration with this life, which must still be there.
    SignedIn(u64),
    Unnamed,
}

impl Answer {
    /// `by` says yes. The host vouches for who that is.
    pub fn approve(by: impl Into<String>) -> Self {
        Self {
            approves: true,
            by: by.into(),
            comment: None,
            standing: Standing::Stated(Vec::new()),
        }
    }

    /// `by` says no.
    pub fn reject(by: impl Into<String>) -> Self {
        Self { approves: false, ..Self::approve(by) }
    }

    /// Adds a remark for the audit log.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }

    /// States the person's roles. The host vouches for them.
    pub fn roles(self, roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { standing: Standing::Stated(roles.into_iter().map(Into::into).collect()), ..self }
    }

    /// Takes the roles that the store's [registry](crate::ApproverRegistry) has for the name as the
    /// answer is stored, or none. It is refused if the name is registered for another principal.
    pub fn as_registered(self) -> Self {
        Self { standing: Standing::Registered, ..self }
    }

    /// Answers as `approver`, and is refused if they have been removed by the time it is stored, or
    /// are registered for another principal.
    pub fn signed_in_as(self, approver: &RegisteredApprover) -> Self {
        Self {
            by: approver.name().to_owned(),
            standing: Standing::SignedIn(approver.0.life),
            ..self
        }
    }

    /// Says that `by` is only where the answer came from, such as a terminal, and names nobody. Such
    /// an approval meets no `approvers`.
    pub fn without_name(self) -> Self {
        Self { standing: Standing::Unnamed, ..self }
    }

    /// The group of the registration that it rests on, which its transaction must hold.
    pub(super) fn registration(&self) -> Option<String> {
        match self.standing {
            Standing::Registered | Standing::SignedIn(_) => registry::group_of(&self.by),
            Standing::Stated(_) | Standing::Unnamed => None,
        }
    }

    fn roles_now(
        &self,
        principal: &Principal,
        rows: &mut dyn Rows,
    ) -> Result<Result<Vec<String>, AnswerRefusal>, StoreError> {
        let registered = self.registration().map(|group| read::<ApproverRow>(rows, &group, HEAD));
        Ok(match (&self.standing, registered.transpose()?.flatten()) {
            (Standing::Stated(roles), _) => Ok(roles.clone()),
            (_, Some(approver)) if !principal.includes(&approver.principal) => {
                Err(AnswerRefusal::OtherPrincipal)
            }
            (Standing::SignedIn(life), Some(approver)) if approver.life == *life => {
                Ok(approver.roles)
            }
            (Standing::SignedIn(_), _) => Err(AnswerRefusal::NotRegistered),
            (Standing::Registered, Some(approver)) => Ok(approver.roles),
            (Standing::Registered | Standing::Unnamed, _) => Ok(Vec::new()),
        })
    }

    /// Applies it to `ticket` if it counts, and records it whether or not it does.
    pub(super) fn give(
        self,
        ticket: &mut StoredTicket,
        storage: &Storage,
        now: Moment,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<(), ApprovalError> {
        let roles = self.roles_now(&ticket.row.principal, rows)?;
        let applied = match &roles {
            Ok(roles) => self.apply(ticket, roles, storage, now),
            Err(refusal) => Err(ApprovalError::Refused(*refusal)),
        };
        let (outcome, reason) = match &applied {
            Ok(()) => (ticket.is_approved().is_none().then_some("pending"), None),
            Err(ApprovalError::Refused(refusal)) => (Some("refused"), Some(refusal.as_str())),
            Err(ApprovalError::Expired) => (Some("refused"), Some(reason::APPROVAL_EXPIRED)),
            Err(_) => (Some("refused"), Some("already_answered")),
        };
        if applied.is_ok() {
            ticket.save(changes);
            ticket.note_answered(storage, rows, changes)?;
        }
        changes.push_record(Record {
            decision: Some(if self.approves { Decision::Allow } else { Decision::Deny }),
            outcome: outcome.map(str::to_owned),
            reason: reason.map(str::to_owned),
            approver: Some(self.by),
            roles: roles.unwrap_or_default(),
            note: self.comment,
            ..ticket.answer_record(storage, now)
        });
        applied
    }

    fn apply(
        &self,
        ticket: &mut StoredTicket,
        roles: &[String],
        storage: &Storage,
        now: Moment,
    ) -> Result<(), ApprovalError> {
        match (ticket.is_approved(), self.approves) {
            _ if ticket.has_expired(now) => return Err(ApprovalError::Expired),
            (Some(false), _) => return Err(ApprovalError::Answered(TicketState::Rejected)),
            (Some(true), true) => return Err(ApprovalError::Answered(TicketState::Approved)),
            _ => {}
        }
        let person =
            Person::new(if self.standing == Standing::Unnamed { "" } else { &self.by }, roles);
        let (row, by, comment) = (&mut ticket.row, self.by.clone(), self.comment.clone());
        if !self.approves {
            row.check_rejection(&person).map_err(ApprovalError::Refused)?;
            ticket.body = None;
        } else if !row.quorums.is_empty() {
            let asks = row.check_approval(&person).map_err(ApprovalError::Refused)?;
            let (by, comment, roles) = (by.clone(), comment.clone(), roles.to_vec());
            row.votes.push(VoteRow { by, person: person.key, roles, comment, at: now, asks });
            if row.open_asks().next().is_some() {
                return Ok(());
            }
        }
        let in_dry_run = storage.is_dry_run;
        row.answer = Some(AnswerRow { approved: self.approves, by, comment, at: now, in_dry_run });
        Ok(())
    }
}
