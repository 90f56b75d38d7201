//! Rules, budgets and marks.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Duration;

use compact_str::CompactString;
use rust_decimal::Decimal;

use crate::base::ask_id::AskId;
use crate::base::mark_id::MarkId;
use crate::base::verdict::{ApproversAt, Cause, Check, Decision};
use crate::checks::expr::Expression;
use crate::syntax::{Span, Text};

/// A rule, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Rule {
    /// The rule is skipped where this is false.
    pub(crate) when: Option<Expression>,
    pub(crate) test: Test,
    pub(crate) refusal: Refusal,
    pub(crate) ask: AskId,
    pub(crate) approvers: ApproversAt,
}

/// A rule with `else: warn`. It is kept apart, so that nothing takes it for a guard.
#[derive(Debug)]
pub(crate) struct WarnRule {
    /// How many of the tool's enforced rules come before it.
    pub(crate) after: usize,
    pub(crate) rule: Rule,
}

/// One of a file's `approvers`, compiled for one tool.
#[derive(Debug)]
pub(crate) struct Approvers {
    pub(crate) name: Text,
    /// Sorted. With none, any named person may answer.
    pub(crate) roles: Vec<String>,
    pub(crate) count: u32,
    pub(crate) not_by: Option<Expression>,
}

/// A mark, compiled for one of the tools that set it.
#[derive(Debug)]
pub(crate) struct Mark {
    pub(crate) id: MarkId,
    pub(crate) span: Span,
    pub(crate) when: Option<Expression>,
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

/// The `else` of a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Otherwise {
    /// Only for a rule or a budget, which is then never among a tool's enforced ones.
    Warn,
    Ask,
    Deny,
}

impl Refusal {
    pub(crate) fn decision(&self) -> Decision {
        match self.otherwise {
            Otherwise::Warn => Decision::Allow,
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
            Otherwise::Warn => Cause::warning(check, &self.reason, self.span),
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
    /// The `name` of the file that declares it, to which its counters belong.
    pub(crate) card: CompactString,
    /// What a session calls its counter, if it has no `per`.
    pub(crate) session_key: CompactString,
    /// `None` if it is an expression, which each [`Meter`] then has.
    pub(crate) max: Option<Decimal>,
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
    pub(crate) max: Option<Expression>,
    pub(crate) ask: AskId,
    pub(crate) approvers: ApproversAt,
}

impl Rule {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let Self { when, test, refusal: _, ask: _, approvers: _ } = self;
        when.iter().chain(match test {
            Test::Require(expression) => Some(expression),
            Test::Claim(_) => None,
        })
    }
}

impl Meter {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let Self { of, per, max, budget: _, ask: _, approvers: _ } = self;
        [of, per, max].into_iter().flatten()
    }
}
