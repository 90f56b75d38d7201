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
use crate::base::unavailable::Unavailable;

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

/// The checks that a call goes through.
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
    /// The session has every fact in the card's `principal`. It is checked after the tool.
    Principal,
    /// One of the card's `marks`, which decides nothing. It is worked out after the rules.
    Mark,
}

impl Check {
    /// Where it comes in the order of checks.
    pub(crate) fn position(self) -> usize {
        match self {
            Self::Principal => Self::Tool as usize,
            Self::Mark => Self::Rule as usize,
            _ => self as usize,
        }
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
    /// The name of the span's file, unless that is the one that was loaded.
    pub(crate) file: Option<Box<str>>,
    pub(crate) details: Details,
    /// For an ask, who must answer it.
    pub(crate) approvers: ApproversAt,
    pub(crate) unavailable: Option<Unavailable>,
}

/// A position among a tool's approvers. With `None`, any answer will do.
pub(crate) type ApproversAt = Option<u32>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Finding {
    Passed,
    Warning,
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
        let (finding, details) = (Finding::Deny, Details::default());
        let (file, approvers, unavailable) = (None, None, None);
        Self { check, finding, reason, message, span, file, details, approvers, unavailable }
    }

    pub(crate) fn unavailable(
        kind: Unavailable,
        check: Check,
        span: Span,
        message: &'static str,
    ) -> Self {
        Self { unavailable: Some(kind), ..Self::deny(check, reason::UNAVAILABLE, span, message) }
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

    /// A check with `else: warn` that the call did not pass. The model is told nothing.
    pub(crate) fn warning(check: Check, reason: &str, span: Span) -> Self {
        Self { finding: Finding::Warning, ..Self::deny(check, reason, span, "") }
    }

    pub(crate) fn asked_of(self, approvers: ApproversAt) -> Self {
        Self { approvers, ..self }
    }

    pub(crate) fn in_file(self, file: Option<&str>) -> Self {
        Self { file: file.map(Into::into), ..self }
    }

    /// Names the file of its span, unless it came from a ticket and has that name already.
    pub(crate) fn name_file<'n>(&mut self, name_of: impl Fn(Span) -> Option<&'n str>) {
        if self.file.is_none() {
            self.file = name_of(self.span).map(Into::into);
        }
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
            Finding::Passed | Finding::Warning => Decision::Allow,
            Finding::Ask(_) => Decision::NeedsApproval,
            Finding::Deny => Decision::Deny,
        }
    }

    /// Whether it is a check with `else: warn` that the call did not pass.
    pub fn is_warning(&self) -> bool {
        self.finding == Finding::Warning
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

    /// The file that the line is in; `None` for the one that was loaded.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// For the operator: what the check read, as pairs such as `args.amount` and `150`.
    /// Values are clipped, and have control characters escaped.
    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        self.details.iter()
    }
}

/// The decision on one call.
///
/// It serialises as `{decision, reason, unavailable?, tool?, file?, line, message?, details?,
/// warnings?}`, where `details` is for the operator and may hold facts.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    tool: Option<CompactString>,
    decision: Decision,
    span: Span,
    /// The deciding one first.
    causes: Vec<Cause>,
    /// Boxed, as most verdicts have none of it.
    rare: Option<Box<RareParts>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct RareParts {
    /// That of an allowed call's tool.
    file: Option<Box<str>>,
    warnings: Vec<Cause>,
}

impl Verdict {
    /// Only for a call that has passed the last check.
    pub(crate) fn allowing(tool: Option<CompactString>, granted_at: Span) -> Self {
        Self { tool, decision: Decision::Allow, span: granted_at, causes: Vec::new(), rare: None }
    }

    /// It asks if `deciding` is an ask, and otherwise denies.
    pub(crate) fn refusing(
        tool: Option<CompactString>,
        deciding: Cause,
        others: Vec<Cause>,
    ) -> Self {
        let decision = match deciding.finding {
            Finding::Ask(_) => Decision::NeedsApproval,
            Finding::Deny | Finding::Passed | Finding::Warning => Decision::Deny,
        };
        let span = deciding.span;
        let mut causes = vec![deciding];
        if !others.is_empty() {
            causes.extend(others);
        }
        Self { tool, decision, span, causes, rare: None }
    }

    pub(crate) fn set_warnings(&mut self, warnings: Vec<Cause>) {
        self.rare.get_or_insert_default().warnings = warnings;
    }

    /// Names the file of each of its spans.
    pub(crate) fn name_files<'n>(&mut self, name_of: impl Fn(Span) -> Option<&'n str> + Copy) {
        if self.causes.is_empty()
            && let Some(file) = name_of(self.span)
        {
            self.rare.get_or_insert_default().file = Some(file.into());
        }
        let warnings = self.rare.iter_mut().flat_map(|rare| &mut rare.warnings);
        for cause in self.causes.iter_mut().chain(warnings) {
            cause.name_file(name_of);
        }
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

    /// Where the reason is `unavailable`, what was.
    pub fn unavailable(&self) -> Option<Unavailable> {
        self.causes.first()?.unavailable
    }

    /// What to tell the model; empty if the call is allowed. It gives away no fact.
    pub fn message(&self) -> &str {
        self.causes.first().map_or("", Cause::message)
    }

    /// The card line behind the verdict, from 1. For an allowed call, the tool's.
    pub fn line(&self) -> usize {
        self.span().line as usize
    }

    /// The file that the line is in; `None` for the one that was loaded.
    pub fn file(&self) -> Option<&str> {
        match self.causes.first() {
            Some(deciding) => deciding.file(),
            None => self.rare.as_ref()?.file.as_deref(),
        }
    }

    /// The checks with `else: warn` that the call reached and did not pass, in their order. They
    /// are for the operator, and change nothing.
    pub fn warnings(&self) -> &[Cause] {
        self.rare.as_ref().map_or(&[], |rare| &rare.warnings)
    }

    pub(crate) fn warning_reasons(&self) -> Vec<String> {
        self.warnings().iter().map(|warning| warning.reason().to_owned()).collect()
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
        if let Some(kind) = self.unavailable() {
            out.serialize_entry("unavailable", &kind)?;
        }
        if let Some(tool) = self.tool() {
            out.serialize_entry("tool", tool)?;
        }
        if let Some(file) = self.file() {
            out.serialize_entry("file", file)?;
        }
        out.serialize_entry("line", &self.line())?;
        if let Some(cause) = self.causes.first() {
            out.serialize_entry("message", cause.message())?;
            if !cause.details.is_empty() {
                let details = cause.details().map(|(name, value)| format!("{name} = {value}"));
                out.serialize_entry("details", &details.collect::<Vec<_>>())?;
            }
        }
        if !self.warnings().is_empty() {
            out.serialize_entry("warnings", &self.warning_reasons())?;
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
        let file = self.file().map(|file| format!("{}, ", escape(file))).unwrap_or_default();
        write!(f, "{} {tool}: {} ({file}line {})", self.decision(), self.reason(), self.line())
    }
}
