//! Rules and budgets.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use compact_str::CompactString;
use rust_decimal::Decimal;

use crate::base::verdict::{Cause, Check, Decision};
use crate::checks::expr::Expression;
use crate::syntax::{Span, Text};

/// A rule, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) test: Test,
    pub(crate) refusal: Refusal,
}

#[derive(Debug)]
pub(crate) enum Test {
    Require(Expression),
    /// The argument that it claims.
    Claim(Text),
}

/// What a rule, a budget or a tool's `tainted` gives a call that trips it.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    /// The place that a verdict names.
    pub(crate) span: Span,
    /// Never `Allow`.
    pub(crate) decision: Decision,
    pub(crate) reason: CompactString,
    pub(crate) message: Option<String>,
    /// The [`ask_identity`] of a rule or a `tainted` that asks.
    pub(crate) ask: CompactString,
}

impl Refusal {
    pub(crate) fn cause(&self, check: Check, default_message: &'static str) -> Cause {
        let message = match (&self.message, self.decision) {
            (Some(message), _) => message.clone().into(),
            (None, Decision::Deny) => default_message.into(),
            (None, _) if check == Check::Source => {
                "Untrusted text may be behind this call, so it needs a person's approval.".into()
            }
            (None, _) => std::borrow::Cow::Borrowed("This call needs a person's approval."),
        };
        let cause = Cause::deny(check, &self.reason, self.span, message);
        Cause { decision: self.decision, identity: self.ask.clone(), ..cause }
    }
}

/// Names an ask by its content, so that an approval does not outlive an edit to what was asked.
pub(crate) fn ask_identity(content: fmt::Arguments<'_>) -> CompactString {
    let digest = blake3::hash(content.to_string().as_bytes()).to_hex();
    digest.chars().take(24).collect()
}

#[derive(Debug)]
pub(crate) struct Budget {
    pub(crate) name: CompactString,
    pub(crate) max: Decimal,
    pub(crate) window: Option<Duration>,
    pub(crate) refusal: Refusal,
    /// How the stored names of its counters start, from the first time that one is needed.
    pub(crate) counters: OnceLock<String>,
}

/// A budget's expressions, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Meter {
    /// The budget's position on the card.
    pub(crate) budget: usize,
    pub(crate) of: Option<Expression>,
    pub(crate) per: Option<Expression>,
    pub(crate) ask: CompactString,
}
