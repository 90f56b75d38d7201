//! What became of a ticket.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Principal;
use crate::base::time::Moment;
use crate::state::{keys, read};
use crate::store::{FateRow, HEAD, PastAnswerRow, ProgressRow, Rows, Stage, StoreError};

/// How far a ticket and its call have come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FateState {
    /// It waits for answers.
    Pending,
    /// It is approved, and not yet redeemed.
    Approved,
    /// Somebody rejected it.
    Rejected,
    /// It was neither rejected nor redeemed in time.
    Expired,
    /// It was withdrawn, its session ended, or its call ran without it.
    Void,
    /// Its approval was spent on a call that the card then denied, or asked about again.
    RefusedWhenRedeemed,
    /// Its call has started.
    Running,
    /// Its call took effect.
    Ran,
    /// Its call failed, perhaps part-way.
    Failed,
    /// Its call changed nothing.
    NothingHappened,
    /// Its call started, and has no known outcome.
    Unknown,
}

impl fmt::Display for FateState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Void => "void",
            Self::RefusedWhenRedeemed => "refused when redeemed",
            Self::Running => "running",
            Self::Ran => "ran",
            Self::Failed => "failed",
            Self::NothingHappened => "nothing happened",
            Self::Unknown => "unknown",
        })
    }
}

/// Who answered a ticket, and whether its call then ran. It holds no arguments.
///
/// It serialises as `{ticket, state, card, session, principal, tool, call_id, idempotency_key,
/// reasons, created, answers}`, with each answer as `{approves, by, comment, at}`.
#[derive(Debug, Clone)]
pub struct Fate {
    ticket: String,
    row: FateRow,
    answers: Vec<PastAnswer>,
    state: FateState,
}

impl Fate {
    pub(crate) fn load(
        rows: &mut dyn Rows,
        id: &str,
        now: Moment,
        is_wanted: impl Fn(&FateRow) -> bool,
    ) -> Result<Option<Self>, StoreError> {
        let group = keys::fate(id);
        let is_kept = |row: &FateRow| now < row.expires && is_wanted(row);
        let Some(row) = read(rows, &group, HEAD)?.filter(is_kept) else { return Ok(None) };
        // Ending a session deletes its tickets' bodies, and writes nothing. The body is read first,
        // so that a ticket which is spent in between is not taken for void.
        let is_expired = row.ticket_expires <= now;
        let session = keys::session(&row.card, &row.session);
        let has_body = !is_expired && rows.get(&session, &keys::ticket_body(id))?.is_some();
        let progress: Option<ProgressRow> = read(rows, &group, keys::PROGRESS)?;
        let (answers, stage) =
            progress.map_or((Vec::new(), Stage::Pending), |it| (it.answers, it.stage));
        let state = match stage {
            Stage::Pending | Stage::Approved if is_expired => FateState::Expired,
            Stage::Pending if has_body => FateState::Pending,
            Stage::Approved if has_body => FateState::Approved,
            Stage::Pending | Stage::Approved | Stage::Void => FateState::Void,
            Stage::Rejected => FateState::Rejected,
            Stage::Expired => FateState::Expired,
            Stage::Refused => FateState::RefusedWhenRedeemed,
            Stage::Running { until } if now < until => FateState::Running,
            Stage::Running { .. } | Stage::Unknown => FateState::Unknown,
            Stage::Ran => FateState::Ran,
            Stage::Failed => FateState::Failed,
            Stage::NothingHappened => FateState::NothingHappened,
        };
        let answers = answers.into_iter().map(PastAnswer).collect();
        Ok(Some(Self { ticket: id.to_owned(), row, answers, state }))
    }

    /// The ticket's id.
    pub fn ticket(&self) -> &str {
        &self.ticket
    }

    /// The card's name.
    pub fn card(&self) -> &str {
        &self.row.card
    }

    /// The id of its session.
    pub fn session(&self) -> &str {
        &self.row.session
    }

    /// The provider's [id](crate::Call::id) of the call that opened it.
    pub fn call_id(&self) -> Option<&str> {
        self.row.call_id.as_deref()
    }

    /// The idempotency key of the call that opened it.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.row.idempotency_key.as_deref()
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.row.tool
    }

    /// For whom its session acted.
    pub fn principal(&self) -> &Principal {
        &self.row.principal
    }

    /// The reason of each ask.
    pub fn reasons(&self) -> &[String] {
        &self.row.reasons
    }

    /// When the ticket was issued.
    pub fn created(&self) -> SystemTime {
        self.row.created.into()
    }

    /// The answers that counted, oldest first.
    pub fn answers(&self) -> &[PastAnswer] {
        &self.answers
    }

    /// How far it has come.
    pub fn state(&self) -> FateState {
        self.state
    }
}

impl Serialize for Fate {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let answer = |PastAnswer(it): &PastAnswer| json!({"approves": it.approves, "by": it.by, "comment": it.comment, "at": it.at.to_string()});
        let fate = json!({
            "ticket": self.ticket,
            "state": self.state,
            "card": self.row.card,
            "session": self.row.session,
            "principal": self.row.principal,
            "tool": self.row.tool,
            "call_id": self.row.call_id,
            "idempotency_key": self.row.idempotency_key,
            "reasons": self.row.reasons,
            "created": self.row.created.to_string(),
            "answers": self.answers.iter().map(answer).collect::<Vec<_>>(),
        });
        fate.serialize(out)
    }
}

/// One answer in a [`Fate`].
#[derive(Debug, Clone)]
pub struct PastAnswer(PastAnswerRow);

impl PastAnswer {
    /// Who gave it.
    pub fn by(&self) -> &str {
        &self.0.by
    }

    /// Whether it was yes.
    pub fn approves(&self) -> bool {
        self.0.approves
    }

    /// What they wrote.
    pub fn comment(&self) -> Option<&str> {
        self.0.comment.as_deref()
    }

    /// When it was given.
    pub fn at(&self) -> SystemTime {
        self.0.at.into()
    }
}
