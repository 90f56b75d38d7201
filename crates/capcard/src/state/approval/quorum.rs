//! Whose answer counts toward a ticket, and what the ticket still needs.

use std::fmt;
use std::time::SystemTime;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::base::text::escape;
use crate::base::text::person::person_key;
use crate::store::{Quorum, TicketRow, VoteRow};

/// Why an answer counts toward nothing. It displays as a sentence for whoever gave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnswerRefusal {
    /// The asks that are open need a named person.
    #[error("This request needs the answer of a named person.")]
    NoName,
    /// The person has none of the roles that the asks need.
    #[error("You have none of the roles that this request needs.")]
    NoRole,
    /// The card's `notBy` names the person.
    #[error("You are involved in this request, so somebody else must approve it.")]
    Excluded,
    /// The person has approved it already.
    #[error("You have already approved this request.")]
    Repeated,
    /// Every ask that the person may approve is met.
    #[error("The part of this request that you may approve has enough approvals.")]
    NotNeeded,
    /// The person has been removed since they signed in.
    #[error("You are no longer a registered approver.")]
    NotRegistered,
    /// The person is registered for another principal, such as another tenant.
    #[error("This request is not among those that you are registered for.")]
    OtherPrincipal,
}

impl AnswerRefusal {
    /// The `reason` of its audit record.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoName => "no_name",
            Self::NoRole => "no_role",
            Self::Excluded => "excluded",
            Self::Repeated => "repeated",
            Self::NotNeeded => "not_needed",
            Self::NotRegistered => "not_registered",
            Self::OtherPrincipal => "other_principal",
        }
    }
}

/// Whoever gives an answer.
pub(crate) struct Person<'a> {
    /// `None` for an answer with no name.
    pub(crate) key: Option<String>,
    pub(crate) roles: &'a [String],
}

impl<'a> Person<'a> {
    pub(crate) fn new(name: &str, roles: &'a [String]) -> Self {
        Self { key: person_key(name), roles }
    }

    fn is_excluded(&self, quorum: &Quorum) -> bool {
        self.key.as_ref().is_some_and(|key| quorum.not_by.contains(key))
    }

    fn has_role(&self, quorum: &Quorum) -> bool {
        quorum.roles.is_empty() || self.roles.iter().any(|role| quorum.roles.contains(role))
    }

    fn check(&self, quorum: Option<&Quorum>) -> Result<(), AnswerRefusal> {
        match quorum {
            Some(_) if self.key.is_none() => Err(AnswerRefusal::NoName),
            Some(quorum) if self.is_excluded(quorum) => Err(AnswerRefusal::Excluded),
            Some(quorum) if !self.has_role(quorum) => Err(AnswerRefusal::NoRole),
            _ => Ok(()),
        }
    }
}

impl TicketRow {
    /// That of the ask at this position; `None` if any answer will do.
    pub(crate) fn quorum(&self, ask: usize) -> Option<&Quorum> {
        self.quorums.get(ask)?.as_ref()
    }

    fn votes_for(&self, ask: usize) -> impl Iterator<Item = &VoteRow> {
        self.votes.iter().filter(move |vote| vote.asks.contains(&ask))
    }

    pub(crate) fn requirement(&self, ask: usize) -> Requirement {
        let is_approved = self.answer.as_ref().is_some_and(|answer| answer.approved);
        let approvals = self.votes_for(ask).count().max(usize::from(is_approved));
        let quorum = self.quorum(ask);
        Requirement {
            roles: quorum.map(|it| it.roles.clone()).unwrap_or_default(),
            count: quorum.map_or(1, |it| it.count as usize),
            approvals,
            needs_name: quorum.is_some(),
        }
    }

    /// The positions of the asks that need another approval.
    pub(crate) fn open_asks(&self) -> impl Iterator<Item = usize> {
        (0..self.shown.len()).filter(|&ask| !self.requirement(ask).is_met())
    }

    /// The roles that its open asks need, each once; `None` stands for an ask that needs none.
    pub(crate) fn wanted_roles(&self) -> Vec<Option<&str>> {
        let mut roles = Vec::new();
        for ask in self.open_asks() {
            match self.quorum(ask).map(|it| &it.roles).filter(|it| !it.is_empty()) {
                Some(needed) => roles.extend(needed.iter().map(|role| Some(role.as_str()))),
                None => roles.push(None),
            }
        }
        roles.sort_unstable();
        roles.dedup();
        roles
    }

    /// The open asks that an approval by `person` would count toward; never none.
    pub(crate) fn check_approval(&self, person: &Person<'_>) -> Result<Vec<usize>, AnswerRefusal> {
        let is_theirs = |vote: &VoteRow| vote.person.is_some() && vote.person == person.key;
        let counts = |&ask: &usize| {
            person.check(self.quorum(ask)).is_ok() && !self.votes_for(ask).any(is_theirs)
        };
        let counted: Vec<_> = self.open_asks().filter(counts).collect();
        if !counted.is_empty() {
            return Ok(counted);
        }
        if self.votes.iter().any(is_theirs) {
            return Err(AnswerRefusal::Repeated);
        }
        let refusals: Vec<_> =
            self.open_asks().filter_map(|ask| person.check(self.quorum(ask)).err()).collect();
        let had_a_part = self.quorums.iter().flatten().any(|it| person.check(Some(it)).is_ok());
        Err(match refusals.first() {
            _ if refusals.contains(&AnswerRefusal::Excluded) => AnswerRefusal::Excluded,
            Some(&refusal) if !had_a_part => refusal,
            _ => AnswerRefusal::NotNeeded,
        })
    }

    /// Whoever may not approve may still withdraw, and so may an answer with no name.
    pub(crate) fn check_rejection(&self, person: &Person<'_>) -> Result<(), AnswerRefusal> {
        let has_a_say =
            |ask| self.quorum(ask).is_none_or(|it| person.has_role(it) || person.is_excluded(it));
        if person.key.is_none() || (0..self.shown.len()).any(has_a_say) {
            Ok(())
        } else {
            Err(AnswerRefusal::NoRole)
        }
    }
}

/// What one ask of a [`Ticket`](crate::Ticket) needs, and how much of that it has.
///
/// It displays as `1 of 2 from finance or owner`, and serialises as `{roles, count, approvals}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Requirement {
    roles: Vec<String>,
    count: usize,
    approvals: usize,
    #[serde(skip)]
    needs_name: bool,
}

impl Requirement {
    /// An approver needs one of these. With none, no role is needed.
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.roles.iter().map(String::as_str)
    }

    /// How many different people must approve.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many have.
    pub fn approvals(&self) -> usize {
        self.approvals
    }

    /// Whether that is enough.
    pub fn is_met(&self) -> bool {
        self.approvals >= self.count
    }

    /// Whether the ask has `approvers`, so that an answer with no name does not count.
    pub fn needs_name(&self) -> bool {
        self.needs_name
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.approvals, self.count)?;
        if self.roles.is_empty() {
            Ok(())
        } else {
            write!(f, " from {}", escape(&self.roles.join(" or ")))
        }
    }
}

/// An approval that counted toward a [`Ticket`](crate::Ticket).
///
/// It serialises as `{by, roles, at, comment?}`.
#[derive(Debug, Clone)]
pub struct Vote(pub(super) VoteRow);

impl Vote {
    /// Who gave it.
    pub fn by(&self) -> &str {
        &self.0.by
    }

    /// Their roles at the time. They are kept only on a ticket that has `approvers`.
    pub fn roles(&self) -> &[String] {
        &self.0.roles
    }

    /// What they wrote.
    pub fn comment(&self) -> Option<&str> {
        self.0.comment.as_deref()
    }

    /// When they gave it.
    pub fn at(&self) -> SystemTime {
        self.0.at.into()
    }
}

impl Serialize for Vote {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        out.serialize_entry("by", self.by())?;
        out.serialize_entry("roles", self.roles())?;
        out.serialize_entry("at", &self.0.at.to_string())?;
        if let Some(comment) = self.comment() {
            out.serialize_entry("comment", comment)?;
        }
        out.end()
    }
}
