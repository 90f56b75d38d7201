//! The rows that are written beside a ticket: its places in lists, its fate and its notices. Their
//! names are stored, and none holds a value from the call.

use serde::{Deserialize, Serialize};

use crate::Principal;
use crate::base::time::Moment;

/// A place in an index. Its name says all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IndexRow {
    pub(crate) expires: Option<Moment>,
}

/// What history knows of a ticket from the start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FateRow {
    pub(crate) card: String,
    pub(crate) session: String,
    pub(crate) tool: String,
    pub(crate) principal: Principal,
    pub(crate) reasons: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) idempotency_key: Option<String>,
    pub(crate) created: Moment,
    pub(crate) ticket_expires: Moment,
    pub(crate) expires: Moment,
}

/// What has become of a ticket since.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ProgressRow {
    pub(crate) answers: Vec<PastAnswerRow>,
    pub(crate) stage: Stage,
    pub(crate) expires: Moment,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PastAnswerRow {
    pub(crate) approves: bool,
    pub(crate) by: String,
    pub(crate) comment: Option<String>,
    pub(crate) at: Moment,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Pending,
    Approved,
    Rejected,
    Expired,
    Void,
    Refused,
    /// By `until` its dispatcher has stopped waiting for the handler.
    Running {
        until: Moment,
    },
    Ran,
    Failed,
    NothingHappened,
    Unknown,
}

/// A notice that no receiver has taken yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct NoticeRow {
    pub(crate) kind: NoticeKind,
    pub(crate) ticket: String,
    pub(crate) card: String,
    pub(crate) session: String,
    pub(crate) session_life: u64,
    pub(crate) tool: String,
    pub(crate) principal: Principal,
    /// When it happened.
    pub(crate) at: Moment,
    pub(crate) attempts: u32,
    pub(crate) expires: Moment,
}

/// In the order in which they can happen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoticeKind {
    Opened,
    Approved,
    Rejected,
    Expired,
}
