//! Rules and budgets.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use compact_str::CompactString;
use rust_decimal::Decimal;

use crate::base::ask_id::AskId;
use crate::base::verdict::{Cause, Check, Decision};
use crate::checks::expr::Expression;
use crate::syntax::{Span, Text};

/// A rule, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) test: Test,
    pub(crate) refusal: Refusal,
    pub(crate) ask: AskId,
}

#[derive(Debug)]
pub(crate) enum Test {
    Require(Expression),
    /// The argument that it claims.
    Claim(Text),
}

/// What a rule, a budget or a tool's `tainted` gives a call that fails it.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    /// The place that a verdict names.
    pub(crate) span: Span,
    pub(crate) otherwise: Otherwise,
    pub(crate) reason: CompactString,
    pub(crate) message: Option<String>,
}

/// The `else` of a check. No check can allow a call that fails it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Otherwise {
    Ask,
    Deny,
}

impl Refusal {
    pub(crate) fn decision(&self) -> Decision {
        match self.otherwise {
            Otherwise::Ask => Decision::NeedsApproval,
            Otherwise::Deny => Decision::Deny,
        }
    }

    /// `denial` is what the model is told of a deny that has no `message`.
    pub(crate) fn cause(&self, check: Check, denial: &'static str, ask: &AskId) -> Cause {
        let message = |default| self.message.clone().map_or(Cow::Borrowed(default), Cow::Owned);
        let question = match check {
            Check::Source => {
                "Untrusted text may be behind this call, so it needs a person's approval."
            }
            _ => "This call needs a person's approval.",
        };
        match self.otherwise {
            Otherwise::Ask => {
                Cause::ask(check, &self.reason, self.span, message(question), ask.clone())
            }
            Otherwise::Deny => Cause::deny(check, &self.reason, self.span, message(denial)),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Budget {
    pub(crate) name: CompactString,
    pub(crate) max: Decimal,
    pub(crate) window: Option<Duration>,
    pub(crate) refusal: Refusal,
    /// The prefix of its counters' stored names, which is worked out on first use.
    pub(crate) counters: OnceLock<String>,
}

/// A budget's expressions, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Meter {
    /// The budget's position on the card.
    pub(crate) budget: usize,
    pub(crate) of: Option<Expression>,
    pub(crate) per: Option<Expression>,
    pub(crate) ask: AskId,
}
