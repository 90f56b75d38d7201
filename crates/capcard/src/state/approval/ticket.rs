//! A call that waits for a person.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::quorum::{AnswerRefusal, Person, Requirement, Vote};
use crate::base::json;
use crate::base::reason;
use crate::base::time::Moment;
use crate::state::StoredTicket;
use crate::store::{StoredAsk, TicketRow, VoteRow};
use crate::{Cause, Check, Limits, Principal, Verdict};

/// Where a ticket stands. A spent or void one is simply gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TicketState {
    /// It needs an answer, or more of them.
    Pending,
    /// It can be redeemed, once.
    Approved,
    /// Its call is refused until the ticket expires.
    Rejected,
    /// It is past the card's `approvalTtl`.
    Expired,
}

impl fmt::Display for TicketState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
        })
    }
}

/// One call that needs approval, as it stood when it was read. Never show it to the model.
///
/// It serialises as `{id, state, card, session, principal?, tool, source?, call_id?,
/// idempotency_key?, arguments, asks, created, expires, show?, votes?, answered_by?, comment?}`, with
/// each ask as `{reason, message, file?, line, details, approvers?}`.
#[derive(Clone)]
pub struct Ticket(Arc<Contents>);

struct Contents {
    id: String,
    row: TicketRow,
    state: TicketState,
    arguments: Value,
    verdict: Verdict,
    has_asks: bool,
    call_id: Option<String>,
    idempotency_key: Option<String>,
    is_tainted: bool,
    summary: Vec<(String, String)>,
    /// For each ask of the verdict, its position in the row.
    order: Vec<usize>,
}

impl Ticket {
    pub(crate) fn read(stored: StoredTicket, now: Moment) -> Self {
        let state = match stored.is_approved() {
            _ if stored.has_expired(now) => TicketState::Expired,
            None => TicketState::Pending,
            Some(true) => TicketState::Approved,
            Some(false) => TicketState::Rejected,
        };
        let mut asks = stored.body.iter().flat_map(|body| &body.asks).map(StoredAsk::to_cause);
        let unknown = || stored.refusal_for(reason::UNKNOWN_APPROVAL);
        let deciding = asks.next().or_else(|| stored.refusal(now)).unwrap_or_else(unknown);
        let verdict =
            Verdict::refusing(Some(stored.row.tool.as_str().into()), deciding, asks.collect());
        let order = (0..stored.row.shown.len()).collect();
        Self::new(stored, state, verdict, order)
    }

    /// The pending ticket of a call that has just been decided.
    pub(crate) fn asked(stored: StoredTicket, verdict: Verdict) -> Self {
        // A ticket that was already there may have its asks in another order, or more of them.
        let mut unmatched: Vec<_> = stored.row.shown.iter().enumerate().collect();
        let order = verdict.causes().iter().filter_map(|ask| {
            let found = unmatched.iter().position(|(_, id)| Some(*id) == ask.ask_id())?;
            Some(unmatched.remove(found).0)
        });
        let order = order.collect();
        Self::new(stored, TicketState::Pending, verdict, order)
    }

    fn new(
        StoredTicket { id, row, body }: StoredTicket,
        state: TicketState,
        verdict: Verdict,
        order: Vec<usize>,
    ) -> Self {
        let arguments =
            body.as_ref().and_then(|it| json::parse(&it.arguments, Limits::HOST_DEPTH).ok());
        let arguments = arguments.map_or(Value::Null, |arguments| arguments.to_value());
        let is_tainted = body.as_ref().is_some_and(|it| it.is_tainted)
            || verdict.causes().iter().any(|ask| ask.check() == Check::Source);
        let call_id = body.as_ref().and_then(|it| it.call_id.clone());
        let idempotency_key = body.as_ref().and_then(|it| it.idempotency_key.clone());
        let (has_asks, summary) = (body.is_some(), body.map(|it| it.summary).unwrap_or_default());
        Self(Arc::new(Contents {
            id,
            row,
            state,
            arguments,
            verdict,
            has_asks,
            call_id,
            idempotency_key,
            is_tainted,
            summary,
            order,
        }))
    }

    /// Its random id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Where it stands.
    pub fn state(&self) -> TicketState {
        self.0.state
    }

    /// The card's name.
    pub fn card(&self) -> &str {
        &self.0.row.card
    }

    /// The id of the one session that can redeem it.
    pub fn session(&self) -> &str {
        &self.0.row.session
    }

    /// For whom that session acts.
    pub fn principal(&self) -> &Principal {
        &self.0.row.principal
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.0.row.tool
    }

    /// The source that the host stated.
    pub fn source(&self) -> Option<&str> {
        self.0.row.source.as_deref()
    }

    /// The provider's [id](crate::Call::id) of the call that opened it. Once it is rejected or
    /// expired, only its [`Fate`](crate::Fate) has this.
    pub fn call_id(&self) -> Option<&str> {
        self.0.call_id.as_deref()
    }

    /// The idempotency key of the call that opened it, under which a redemption runs. It is kept
    /// as [`Self::call_id`] is.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.0.idempotency_key.as_deref()
    }

    /// Exactly what the handler would get; `null` once it is rejected or expired.
    /// Pass them through [`text::escape`](crate::text::escape) on the way to a terminal.
    pub fn arguments(&self) -> &Value {
        &self.0.arguments
    }

    /// Everything that it asks about. Show them all: an approval covers them all.
    pub fn asks(&self) -> &[Cause] {
        if self.0.has_asks { self.0.verdict.causes() } else { &[] }
    }

    /// Whether the model had read a document or a tool's untrusted output, which may have caused the call.
    pub fn is_tainted(&self) -> bool {
        self.0.is_tainted
    }

    /// The labels and values of the tool's `show`, in their order; none once it is rejected or
    /// expired. A value may be the model's text.
    pub fn summary(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.summary.iter().map(|(label, value)| (label.as_str(), value.as_str()))
    }

    /// What each of [`Self::asks`] needs, in their order. They outlast the asks, which are erased.
    pub fn requirements(&self) -> Vec<Requirement> {
        self.0.order.iter().map(|&ask| self.0.row.requirement(ask)).collect()
    }

    /// The approvals that have counted, oldest first.
    pub fn votes(&self) -> Vec<Vote> {
        let row = &self.0.row;
        let only = row.answer.iter().filter(|it| it.approved && row.quorums.is_empty()).map(|it| {
            let (by, comment) = (it.by.clone(), it.comment.clone());
            VoteRow { by, person: None, roles: Vec::new(), comment, at: it.at, asks: Vec::new() }
        });
        row.votes.iter().cloned().chain(only).map(Vote).collect()
    }

    /// Whether an approval by this person would have counted when the ticket was read.
    pub fn check_approval(&self, name: &str, roles: &[String]) -> Result<(), AnswerRefusal> {
        self.0.row.check_approval(&Person::new(name, roles)).map(drop)
    }

    /// Whether this person may reject it.
    pub fn check_rejection(&self, name: &str, roles: &[String]) -> Result<(), AnswerRefusal> {
        self.0.row.check_rejection(&Person::new(name, roles))
    }

    /// Why it asks, or once it is rejected or expired, why its call is refused.
    pub fn verdict(&self) -> &Verdict {
        &self.0.verdict
    }

    /// When it was issued.
    pub fn created(&self) -> SystemTime {
        self.0.row.created.into()
    }

    /// The first moment at which it is no longer good.
    pub fn expires(&self) -> SystemTime {
        self.0.row.expires.into()
    }

    /// Whose answer decided it.
    pub fn answered_by(&self) -> Option<&str> {
        self.0.row.answer.as_ref().map(|answer| answer.by.as_str())
    }

    /// What they wrote.
    pub fn comment(&self) -> Option<&str> {
        self.0.row.answer.as_ref()?.comment.as_deref()
    }
}

impl Serialize for Ticket {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let ask = |(ask, requirement): (&Cause, Requirement)| {
            let details: Vec<_> =
                ask.details().map(|(name, value)| format!("{name} = {value}")).collect();
            let (reason, message, file, line) =
                (ask.reason(), ask.message(), ask.file(), ask.line());
            let mut ask = serde_json::json!({"reason": reason, "message": message, "line": line, "details": details});
            if let Value::Object(members) = &mut ask {
                members.extend(file.map(|file| ("file".into(), file.into())));
                let approvers =
                    serde_json::to_value(&requirement).ok().filter(|_| requirement.needs_name());
                members.extend(approvers.map(|it| ("approvers".into(), it)));
            }
            ask
        };
        let mut out = out.serialize_map(None)?;
        out.serialize_entry("id", self.id())?;
        out.serialize_entry("state", &self.state())?;
        out.serialize_entry("card", self.card())?;
        out.serialize_entry("session", self.session())?;
        if !self.principal().is_empty() {
            out.serialize_entry("principal", self.principal())?;
        }
        out.serialize_entry("tool", self.tool())?;
        if let Some(source) = self.source() {
            out.serialize_entry("source", source)?;
        }
        if let Some(id) = self.call_id() {
            out.serialize_entry("call_id", id)?;
        }
        if let Some(key) = self.idempotency_key() {
            out.serialize_entry("idempotency_key", key)?;
        }
        out.serialize_entry("arguments", self.arguments())?;
        out.serialize_entry(
            "asks",
            &self.asks().iter().zip(self.requirements()).map(ask).collect::<Vec<_>>(),
        )?;
        out.serialize_entry("created", &self.0.row.created.to_string())?;
        out.serialize_entry("expires", &self.0.row.expires.to_string())?;
        if !self.0.summary.is_empty() {
            out.serialize_entry("show", &Summary(&self.0.summary))?;
        }
        if !self.0.row.quorums.is_empty() {
            out.serialize_entry("votes", &self.votes())?;
        }
        if let Some(by) = self.answered_by() {
            out.serialize_entry("answered_by", by)?;
        }
        if let Some(comment) = self.comment() {
            out.serialize_entry("comment", comment)?;
        }
        out.end()
    }
}

/// Serialises as an object, in the card's order.
struct Summary<'a>(&'a [(String, String)]);

impl Serialize for Summary<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(label, value)| (label, value)))
    }
}

/// Shows neither its id nor its arguments.
impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Ticket");
        out.field("tool", &self.tool()).field("state", &self.state());
        out.field("reason", &self.verdict().reason()).finish_non_exhaustive()
    }
}
