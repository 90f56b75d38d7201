//! One line of the audit trail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Decision, Principal};

/// What a [`Record`] is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordKind {
    /// A verdict. On `allow` it is the intent to run, written before the handler starts.
    #[default]
    Decision,
    /// How an allowed call ended.
    Outcome,
    /// A person approved or rejected a ticket.
    Answer,
    /// An operator said how a call with an unknown outcome ended.
    Settlement,
    /// A skill was loaded, which gave the session more tools. The note names it.
    Skill,
    /// An approver was registered or removed, which `outcome` says.
    Approver,
    /// An operator suspended a tool.
    Suspension,
    /// An operator ended a tool's suspension.
    Lift,
    /// An operator emptied a budget's counter. The note names it.
    Reset,
    /// An operator had the oldest records removed, up to the head in `through`.
    Trim,
}

impl RecordKind {
    /// The name in lower case, as it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Decision => "decision",
            Self::Outcome => "outcome",
            Self::Answer => "answer",
            Self::Settlement => "settlement",
            Self::Skill => "skill",
            Self::Approver => "approver",
            Self::Suspension => "suspension",
            Self::Lift => "lift",
            Self::Reset => "reset",
            Self::Trim => "trim",
        }
    }
}

/// One entry of the audit trail. It holds no fact but the principal, no output and no handler's
/// error text, and an argument's value only if the tool's `log` lists it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Record {
    /// RFC 3339, in UTC.
    pub time: String,
    /// What it is about.
    pub kind: RecordKind,
    /// A unique id, which is no secret, that a call's decision, outcome and settlement share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The host's idempotency key, clipped. Without one, the handler's key is `call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The session's id.
    pub session: String,
    /// The card's name.
    pub card: String,
    /// The digest of the card's content.
    pub card_digest: String,
    /// The tool's name, clipped; absent if the call was malformed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The source that the host stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The verdict, in a decision; `allow` or `deny` in an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The verdict's reason; in an outcome, why it is not a plain success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The card line behind the verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The arguments that the tool's `log` lists.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Value>,
    /// Keyed digests of the other declared arguments, and under `*` of whatever else was sent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<String, String>,
    /// Names the secret behind `digests`. Only those under one secret compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest_key_id: Option<String>,
    /// The paths that were checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The hosts that were checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// The ticket that was issued, answered or spent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    /// Who answered the ticket, or settled the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    /// `ran`, `failed`, `nothing_happened` or `unknown`. In an answer that did not decide its
    /// ticket: `pending` if it counted, and `refused` if it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    /// How long deciding, or in an outcome the handler, took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_micros: Option<u64>,
    /// Whether it is part of a dry run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// An approver's comment, or a remark such as a `remember` that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// For whom the session acts, in the clear.
    #[serde(skip_serializing_if = "Principal::is_empty")]
    pub principal: Principal,
    /// The file that `line` is in, unless it is the one that was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The reasons of the checks with `else: warn` that the call did not pass, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The marks that the call gave its session, each as `CARD/MARK`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<String>,
    /// The roles of whoever answered, or was registered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    /// The reasons of a decision's asks, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<String>,
    /// In a trim, the head of the last record that goes, as `SEQ:HASH`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}
