//! An ask as a ticket stores it, apart from the types that may change.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::base::ask_id::{AskId, Bindings};
use crate::base::span::Span;
use crate::base::store_error::StoreError;
use crate::base::verdict::{Cause, Check};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredAsk {
    check: StoredCheck,
    decision: StoredDecision,
    reason: CompactString,
    message: String,
    span: StoredSpan,
    details: Vec<(String, String)>,
    identity: AskId,
    /// The digest of the values that it is bound to. The first release bound none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    values: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

/// The checks that can ask.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredCheck {
    Source,
    Rule,
    Budget,
    Permission,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredDecision {
    NeedsApproval,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct StoredSpan {
    start: u32,
    end: u32,
    line: u32,
}

impl StoredAsk {
    pub(crate) fn new(ask: &Cause, bindings: &Bindings) -> Result<Self, StoreError> {
        let not_an_ask = || StoreError::new("a ticket can hold only asks");
        let check = match ask.check {
            Check::Source => StoredCheck::Source,
            Check::Rule => StoredCheck::Rule,
            Check::Budget => StoredCheck::Budget,
            Check::Permission => StoredCheck::Permission,
            _ => return Err(not_an_ask()),
        };
        let Span { start, end, line, file: _ } = ask.span;
        let identity = ask.ask_id().ok_or_else(not_an_ask)?.clone();
        Ok(Self {
            check,
            decision: StoredDecision::NeedsApproval,
            reason: ask.reason.clone(),
            message: ask.message().to_owned(),
            span: StoredSpan { start, end, line },
            details: ask.details().map(|(name, value)| (name.into(), value.into())).collect(),
            values: bindings.get(&identity).map(str::to_owned),
            identity,
            file: ask.file().map(str::to_owned),
        })
    }

    pub(crate) fn id(&self) -> &AskId {
        &self.identity
    }

    /// Whether its check has now read other values than it showed.
    pub(crate) fn is_outdated(&self, bindings: &Bindings) -> bool {
        let both = self.values.as_deref().zip(bindings.get(&self.identity));
        both.is_some_and(|(shown, current)| shown != current)
    }

    pub(crate) fn to_cause(&self) -> Cause {
        let check = match self.check {
            StoredCheck::Source => Check::Source,
            StoredCheck::Rule => Check::Rule,
            StoredCheck::Budget => Check::Budget,
            StoredCheck::Permission => Check::Permission,
        };
        let StoredSpan { start, end, line } = self.span;
        let span = Span { start, end, line, file: 0 };
        let ask = Cause::ask(check, &self.reason, span, self.message.clone(), self.id().clone());
        self.details
            .iter()
            .fold(ask.in_file(self.file.as_deref()), |ask, (name, value)| ask.detail(name, value))
    }
}
