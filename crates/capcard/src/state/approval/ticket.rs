//! A call that waits for a person, and their answer.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::base::json;
use crate::base::reason;
use crate::base::time::Moment;
use crate::state::StoredTicket;
use crate::store::{StoredAsk, TicketRow};
use crate::{Cause, Limits, Principal, Verdict};

/// Where a ticket stands. A spent or void one is simply gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TicketState {
    /// Nobody has answered.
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
/// It serialises as `{id, state, card, session, principal?, tool, source?, arguments, asks, created,
/// expires, answered_by?, comment?}`, with each ask as `{reason, message, file?, line, details}`.
#[derive(Clone)]
pub struct Ticket(Arc<Contents>);

struct Contents {
    id: String,
    row: TicketRow,
    state: TicketState,
    arguments: Value,
    verdict: Verdict,
    has_asks: bool,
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
        Self::new(stored, state, verdict)
    }

    /// The pending ticket of a call that has just been decided.
    pub(crate) fn asked(stored: StoredTicket, verdict: Verdict) -> Self {
        Self::new(stored, TicketState::Pending, verdict)
    }

    fn new(
        StoredTicket { id, row, body }: StoredTicket,
        state: TicketState,
        verdict: Verdict,
    ) -> Self {
        let arguments =
            body.as_ref().and_then(|it| json::parse(&it.arguments, Limits::HOST_DEPTH).ok());
        let arguments = arguments.map_or(Value::Null, |arguments| arguments.to_value());
        Self(Arc::new(Contents { id, row, state, arguments, verdict, has_asks: body.is_some() }))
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

    /// Exactly what the handler would get; `null` once it is rejected or expired.
    /// Pass them through [`text::escape`](crate::text::escape) on the way to a terminal.
    pub fn arguments(&self) -> &Value {
        &self.0.arguments
    }

    /// Everything that it asks about. Show them all: an approval covers them all.
    pub fn asks(&self) -> &[Cause] {
        if self.0.has_asks { self.0.verdict.causes() } else { &[] }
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

    /// Who answered it.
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
        let ask = |ask: &Cause| {
            let details: Vec<_> =
                ask.details().map(|(name, value)| format!("{name} = {value}")).collect();
            let (reason, message, file, line) =
                (ask.reason(), ask.message(), ask.file(), ask.line());
            let mut ask = serde_json::json!({"reason": reason, "message": message, "line": line, "details": details});
            if let (Some(file), Value::Object(members)) = (file, &mut ask) {
                members.insert("file".into(), file.into());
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
        out.serialize_entry("arguments", self.arguments())?;
        out.serialize_entry("asks", &self.asks().iter().map(ask).collect::<Vec<_>>())?;
        out.serialize_entry("created", &self.0.row.created.to_string())?;
        out.serialize_entry("expires", &self.0.row.expires.to_string())?;
        if let Some(by) = self.answered_by() {
            out.serialize_entry("answered_by", by)?;
        }
        if let Some(comment) = self.comment() {
            out.serialize_entry("comment", comment)?;
        }
        out.end()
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

/// What a person says to a [`Ticket`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Answer {
    pub(super) approves: bool,
    pub(super) by: String,
    pub(super) comment: Option<String>,
}

impl Answer {
    /// `by` says yes. The host vouches for who that is.
    pub fn approve(by: impl Into<String>) -> Self {
        Self { approves: true, by: by.into(), comment: None }
    }

    /// `by` says no.
    pub fn reject(by: impl Into<String>) -> Self {
        Self { approves: false, ..Self::approve(by) }
    }

    /// Adds a remark for the audit log.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }
}
