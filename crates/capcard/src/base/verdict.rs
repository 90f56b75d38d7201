//! What the gate decided about a call, and why.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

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
    /// A budget.
    Budget,
    /// `permission: ask`.
    Permission,
    /// Its ticket.
    Approval,
    /// The store, the audit log and the tool's `lock`.
    Running,
}

/// What one check found. Only [`Self::message`] is fit for the model: the rest may hold facts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub(crate) check: Check,
    pub(crate) decision: Decision,
    pub(crate) reason: CompactString,
    pub(crate) message: Cow<'static, str>,
    pub(crate) span: Span,
    pub(crate) details: Details,
    /// Names an ask by its content; empty for anything else.
    pub(crate) identity: CompactString,
}

impl Cause {
    pub(crate) fn deny(
        check: Check,
        reason: &str,
        span: Span,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            check,
            decision: Decision::Deny,
            reason: reason.into(),
            message: message.into(),
            span,
            details: Details::default(),
            identity: CompactString::default(),
        }
    }

    pub(crate) fn passed(check: Check, span: Span) -> Self {
        Self { decision: Decision::Allow, ..Self::deny(check, reason::OK, span, "") }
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
        self.decision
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
    /// What grants the call, if nothing stands against it.
    granted_at: Span,
    /// The deciding one first.
    causes: Causes,
}

/// A list that takes over a lone denial's allocation.
#[derive(Debug, Clone)]
pub(crate) enum Causes {
    None,
    One(Box<Cause>),
    Many(Vec<Cause>),
}

impl From<Vec<Cause>> for Causes {
    #[inline]
    fn from(causes: Vec<Cause>) -> Self {
        if causes.is_empty() { Self::None } else { Self::Many(causes) }
    }
}

impl Deref for Causes {
    type Target = [Cause];

    #[inline]
    fn deref(&self) -> &[Cause] {
        match self {
            Self::None => &[],
            Self::One(cause) => std::slice::from_ref(cause),
            Self::Many(causes) => causes,
        }
    }
}

impl PartialEq for Causes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Verdict {
    #[inline]
    pub(crate) fn new(tool: Option<CompactString>, granted_at: Span, causes: Causes) -> Self {
        Self { tool, granted_at, causes }
    }

    pub(crate) fn span(&self) -> Span {
        self.causes.first().map_or(self.granted_at, |cause| cause.span)
    }

    /// Allow, deny or needs approval.
    #[inline]
    pub fn decision(&self) -> Decision {
        self.causes.first().map_or(Decision::Allow, Cause::decision)
    }

    /// The first deny's reason, else the first ask's, else `ok`.
    #[inline]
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
