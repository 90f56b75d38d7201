//! The stored form of what an operator sets and sees.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::base::time::Moment;

/// The suspended tools of every card, by card and then by tool.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SuspensionsRow(pub(crate) BTreeMap<String, BTreeMap<String, SuspendedTool>>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SuspendedTool {
    pub(crate) by: String,
    pub(crate) since: Moment,
}

/// What a counter's budget was at its latest spend. It has no key, which may be a model's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CounterLabel<Amount> {
    pub(crate) card: CompactString,
    pub(crate) budget: CompactString,
    pub(crate) max: Amount,
}
