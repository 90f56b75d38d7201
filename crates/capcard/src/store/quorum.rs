//! Who must answer an ask, who has, and who is registered to, as they are stored.

use serde::{Deserialize, Serialize};

use crate::Principal;
use crate::base::time::Moment;

/// What one ask needs. An approval is for an ask only while this stays the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quorum {
    /// Sorted. With none, any named person may answer.
    pub(crate) roles: Vec<String>,
    pub(crate) count: u32,
    /// The keys of the names that `notBy` gave, sorted. They are digests, as a name may be an argument.
    pub(crate) not_by: Vec<String>,
    /// The digest of the `notBy` expression.
    pub(crate) expression: Option<String>,
}

/// An approval that counted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct VoteRow {
    pub(crate) by: String,
    /// The key of that name; `None` for an answer with no name.
    pub(crate) person: Option<String>,
    pub(crate) roles: Vec<String>,
    pub(crate) comment: Option<String>,
    pub(crate) at: Moment,
    /// The positions of the asks that it counted toward.
    pub(crate) asks: Vec<usize>,
}

/// Somebody who is registered to answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ApproverRow {
    pub(crate) name: String,
    pub(crate) roles: Vec<String>,
    /// They answer only for sessions whose principal has all of these values.
    #[serde(default, skip_serializing_if = "Principal::is_empty")]
    pub(crate) principal: Principal,
    /// Random: tells this registration from an earlier one of the same name.
    pub(crate) life: u64,
    /// The group of their token's [`CredentialRow`].
    pub(crate) token: String,
    pub(crate) added: Moment,
}

/// A token or a sign-in, under the digest of its secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CredentialRow {
    /// The group of its [`ApproverRow`].
    pub(crate) approver: String,
    pub(crate) life: u64,
    pub(crate) expires: Option<Moment>,
}
