//! What the gate decided about a call, and why.

use std::borrow::Cow;
use std::fmt;

use compact_str::CompactString;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::base::ask_id::AskId;
use crate::base::reason;
use crate::base::span::Span;
use crate::base::text::{Details, escape};

/// The three answers, from the most to the least permissive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::exhaustive_enums, reason = "a host must handle every decision")]
pub enum Decision {
    /// The call may run.
    Allow,
    /// The call may run once a person approves it.
    NeedsApproval,
    /// The call may not run.
    Deny,
}

impl Decision {
    /// `allow`, `needs_approval` or `deny`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::NeedsApproval => "needs_approval",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The checks that a call goes through, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Check {
    /// The session is not over.
    Session,
    /// It is one well-formed call, within the size limits.
    Call,
    /// The tool is granted to this session.
    Tool,
    /// The arguments fit their schema.
    Arguments,
    /// It is not a write on a read-only loop.
    Loop,
    /// Where the instruction came from.
    Source,
    /// Its paths.
    Paths,
    /// Its URLs.
    Hosts,
    /// A rule.
    Rule,
    /// A budget, or the tool's `afterUnknown`.
    Budget,
    /// `permission: ask`.
    Permission,
    /// Its ticket.
    Approval,
    /// The store, the audit log and the tool's `lock`.
    Running,
}

impl Check {
    /// Where it comes in the order of checks, which is the order of the variants.
    pub(crate) fn position(self) -> usize {
        self as usize
    }
}

/// What one check found. Only [`Self::message`] is fit for the model: the rest may hold facts.
#[derive(Debug, Clone, PartialEq)]
pub struct Cause {
    pub(crate) check: Check,
    pub(crate) finding: Finding,
    pub(crate) reason: CompactString,
    pub(crate) message: Cow<'static, str>,
    pub(crate) span: Span,
    pub(crate) details: Details,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Finding {
    Passed,
    Ask(AskId),
    Deny,
}

impl Cause {
    pub(crate) fn deny(
        check: Check,
        reason: &str,
        span: Span,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        let (reason, message) = (reason.into(), message.into());
        Self { check, finding: Finding::Deny, reason, message, span, details: Details::default() }
    }

    pub(crate) fn ask(
        check: Check,
        reason: &str,
        span: Span,
        message: impl Into<Cow<'static, str>>,
        id: AskId,
    ) -> Self {
        Self { finding: Finding::Ask(id), ..Self::deny(check, reason, span, message) }
    }

    /// A step of an explanation.
    pub(crate) fn passed(check: Check, span: Span) -> Self {
        Self { finding: Finding::Passed, ..Self::deny(check, reason::OK, span, "") }
    }

    /// `None` unless it is an ask.
    pub(crate) fn ask_id(&self) -> Option<&AskId> {
        if let Finding::Ask(id) = &self.finding { Some(id) } else { None }
    }

    pub(crate) fn detail(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.details.push(name, value.as_ref());
        self
    }

    /// Which check it was.
    pub fn check(&self) -> Check {
        self.check
    }

    /// What this check alone would decide.
    pub fn decision(&self) -> Decision {
        match self.finding {
            Finding::Passed => Decision::Allow,
            Finding::Ask(_) => Decision::NeedsApproval,
            Finding::Deny => Decision::Deny,
        }
    }

    /// One of [`reason`], or a rule's or a budget's own.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What to tell the model. It gives away no fact.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The card line behind it, from 1.
    pub fn line(&self) -> usize {
        self.span.line as usize
    }

    /// For the operator: what the check read, as pairs such as `args.amount` and `150`.
    /// Values are clipped, and have control characters escaped.
    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        self.details.iter()
    }
}

/// The decision on one call.
///
/// It serialises as `{decision, reason, tool?, line, message?, details?}`, where `details` is for
/// the operator and may hold facts.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    tool: Option<CompactString>,
    decision: Decision,
    span: Span,
    /// The deciding one first.
    causes: Vec<Cause>,
}

impl Verdict {
    /// Only for a call that has passed the last check.
    pub(crate) fn allowing(tool: Option<CompactString>, granted_at: Span) -> Self {
        Self { tool, decision: Decision::Allow, span: granted_at, causes: Vec::new() }
    }

    /// It asks if `deciding` is an ask, and otherwise denies.
    pub(crate) fn refusing(
        tool: Option<CompactString>,
        deciding: Cause,
        others: Vec<Cause>,
    ) -> Self {
        let decision = match deciding.finding {
            Finding::Ask(_) => Decision::NeedsApproval,
            Finding::Deny | Finding::Passed => Decision::Deny,
        };
        let span = deciding.span;
        let mut causes = vec![deciding];
        if !others.is_empty() {
            causes.extend(others);
        }
        Self { tool, decision, span, causes }
    }

    pub(crate) fn span(&self) -> Span {
        self.span
    }

    /// Allow, deny or needs approval.
    pub fn decision(&self) -> Decision {
        self.decision
    }

    /// The first deny's reason, else the first ask's, else `ok`.
    pub fn reason(&self) -> &str {
        self.causes.first().map_or(reason::OK, Cause::reason)
    }

    /// What to tell the model; empty if the call is allowed. It gives away no fact.
    pub fn message(&self) -> &str {
        self.causes.first().map_or("", Cause::message)
    }

    /// The card line behind the verdict, from 1. For an allowed call, the tool's.
    pub fn line(&self) -> usize {
        self.span().line as usize
    }

    /// The tool's name as the model wrote it, clipped; `None` if the call has none.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// The deciding check, then every other ask that the call tripped. Empty if it is allowed.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// The deciding check's [`Cause::details`].
    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        self.causes.first().into_iter().flat_map(Cause::details)
    }

    /// Writes the members of the serialised form, for types that add their own.
    pub(crate) fn write_members<M: SerializeMap>(&self, out: &mut M) -> Result<(), M::Error> {
        out.serialize_entry("decision", &self.decision())?;
        out.serialize_entry("reason", self.reason())?;
        if let Some(tool) = self.tool() {
            out.serialize_entry("tool", tool)?;
        }
        out.serialize_entry("line", &self.line())?;
        if let Some(cause) = self.causes.first() {
            out.serialize_entry("message", cause.message())?;
            if !cause.details.is_empty() {
                let details = cause.details().map(|(name, value)| format!("{name} = {value}"));
                out.serialize_entry("details", &details.collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        self.write_members(&mut out)?;
        out.end()
    }
}

/// One line for an operator, such as `deny issue_refund: not_your_order (line 20)`.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = escape(self.tool().unwrap_or("the call"));
        write!(f, "{} {tool}: {} (line {})", self.decision(), self.reason(), self.line())
    }
}
