//! What is known of a call from the card alone: its tool, and its normalised arguments.

use compact_str::CompactString;

use crate::base::call::{CallError, Request};
use crate::base::digest;
use crate::base::json::{Json, Kinds};
use crate::base::reason;
use crate::base::span::Span;
use crate::base::text::{clip, quoted};
use crate::base::verdict::{Cause, Check, Verdict};
use crate::card::policy::{Policy, Tool};
use crate::checks::resources::FilledLists;
use crate::checks::schema::Violation;
use crate::{Call, CheckedUrl, Limits};

/// How much of a name that is not on the card goes into verdicts and records.
const LONGEST_NAME: usize = 128;

#[derive(Clone)]
pub(crate) struct PreparedCall<'a> {
    pub(crate) name: Option<CompactString>,
    /// The tool's position on the card.
    pub(crate) tool: Option<usize>,
    pub(crate) arguments: Json<'a>,
    /// Why it is refused at one of steps 2 to 4.
    pub(crate) flaw: Option<Box<Cause>>,
    /// What is wrong with claimed arguments, which is left for their rules to report.
    pub(super) claimed: Vec<Violation>,
    /// Checked early, so that every expression sees each URL as the handler will.
    pub(crate) urls: Result<Vec<CheckedUrl>, Box<Cause>>,
}

impl<'a> PreparedCall<'a> {
    pub(crate) fn new(
        policy: &Policy,
        lists: &FilledLists,
        call: &'a Call<'_>,
        limits: &Limits,
    ) -> Self {
        let mut prepared = Self::named(None);
        prepared.flaw = match call.read(limits) {
            Ok(request) => prepared.fill(policy, lists, request, limits).err(),
            Err(flaw) => Some(unreadable(flaw, Span::TOP, limits)),
        };
        prepared
    }

    /// Stands for a call that is refused before it is even read.
    pub(crate) fn refused(name: Option<&str>, cause: Cause) -> Self {
        Self { flaw: Some(Box::new(cause)), ..Self::named(name) }
    }

    fn named(name: Option<&str>) -> Self {
        let (name, arguments) = (name.map(Into::into), Json::Null);
        Self { name, tool: None, arguments, flaw: None, claimed: Vec::new(), urls: Ok(Vec::new()) }
    }

    pub(crate) fn into_owned(self) -> PreparedCall<'static> {
        let Self { name, tool, arguments, flaw, claimed, urls } = self;
        PreparedCall { name, tool, arguments: arguments.into_owned(), flaw, claimed, urls }
    }

    pub(crate) fn tool<'p>(&self, policy: &'p Policy) -> Option<&'p Tool> {
        policy.tools.get(self.tool?)
    }

    pub(crate) fn uses_trace(&self, policy: &Policy) -> bool {
        self.tool(policy).is_some_and(|tool| tool.uses.trace())
    }

    /// Whether it names a granted tool, with arguments that fit.
    pub(crate) fn is_valid(&self) -> bool {
        self.flaw.is_none() && self.claimed.is_empty()
    }

    /// The verdict that `deciding` gives it.
    pub(crate) fn refusal(&self, deciding: Cause, asks: Vec<Cause>) -> Verdict {
        Verdict::refusing(self.name.clone(), deciding, asks)
    }

    /// The tool's place on the card, or else that of the list which lacks it.
    pub(crate) fn span(&self, policy: &Policy) -> Span {
        self.tool(policy).map_or(policy.tools_span, |tool| tool.name.span)
    }

    /// Equal for the same tool and arguments, and only for those.
    pub(crate) fn digest(&self) -> String {
        digest::of_json(&(&self.name, &self.arguments))
    }

    fn fill(
        &mut self,
        policy: &Policy,
        lists: &FilledLists,
        Request { name, arguments, has_stray_key }: Request<'a>,
        limits: &Limits,
    ) -> Result<(), Box<Cause>> {
        let tool = policy.tool(&name);
        self.name =
            Some(if tool.is_some() { (*name).into() } else { clip(&name, LONGEST_NAME).into() });
        self.tool = tool.map(|tool| tool.position);
        let span = tool.map_or(Span::TOP, |tool| tool.args.span());
        let out_of_range = match arguments {
            Ok(arguments) => {
                self.arguments = arguments;
                None
            }
            Err(flaw @ CallError::NumberOutOfRange) => Some(unreadable(flaw, span, limits)),
            Err(flaw) => return Err(unreadable(flaw, span, limits)),
        };
        let tool = granted(policy, tool, &name)?;
        out_of_range.map_or(Ok(()), Err)?;
        if has_stray_key && takes_arguments(tool) {
            return Err(bad_arguments(span, "they go under `arguments`".into()));
        }
        if !tool.args.vouches_for(&self.arguments) {
            self.check_arguments(tool, limits)?;
        }
        if tool.resources.has_urls() {
            self.urls = tool.resources.check_urls(lists, &mut self.arguments);
            // Parsing may have made a URL longer, or changed how it starts.
            if self.urls.is_ok() {
                self.check_fit(tool, limits)?;
            }
        }
        Ok(())
    }

    fn check_arguments(&mut self, tool: &Tool, limits: &Limits) -> Result<(), Box<Cause>> {
        let (schema, span) = (&tool.args, tool.args.span());
        if self.arguments.kind() != Kinds::MAP {
            let found = self.arguments.kind().describe();
            return Err(bad_arguments(span, format!("they must be a JSON object, not {found}")));
        }
        if self.arguments.any(&mut |it| matches!(it, Json::Number(n) if n.is_past_64_bits())) {
            return Err(unreadable(CallError::NumberOutOfRange, span, limits));
        }
        if schema.normalise(&mut self.arguments, limits.steps).is_err() {
            return Err(unreadable(CallError::TooLarge, span, limits));
        }
        self.check_fit(tool, limits)
    }

    fn check_fit(&mut self, tool: &Tool, limits: &Limits) -> Result<(), Box<Cause>> {
        let violations = (tool.args.violations(&self.arguments, limits.steps))
            .map_err(|error| unreadable(error.into(), tool.args.span(), limits))?;
        let is_claimed =
            |violation: &Violation| violation.member().is_some_and(|name| tool.claims(name));
        if let Some(first) = violations.iter().find(|violation| !is_claimed(violation)) {
            return Err(bad_arguments(first.span, describe(violations.iter())));
        }
        self.claimed = violations;
        Ok(())
    }
}

fn takes_arguments(tool: &Tool) -> bool {
    let any = tool.args.top().as_kind(Kinds::MAP).any_member();
    !any.is_free() && any.kinds() != Kinds::NONE
}

fn granted<'p>(
    policy: &Policy,
    tool: Option<&'p Tool>,
    name: &str,
) -> Result<&'p Tool, Box<Cause>> {
    if let Some(tool) = tool.filter(|tool| tool.is_granted()) {
        return Ok(tool);
    }
    let Some(denied_at) = policy.denied_at(name) else {
        return Err(Box::new(unknown_tool(name, policy.tools_span)));
    };
    let message = format!("{} is never allowed. Do not try it again.", quoted(name));
    Err(Box::new(Cause::deny(Check::Tool, reason::DENIED, denied_at, message)))
}

/// The same words for a hidden tool as for one that does not exist.
pub(super) fn unknown_tool(name: &str, span: Span) -> Cause {
    let message = format!("There is no tool {}. Call only the tools you were given.", quoted(name));
    Cause::deny(Check::Tool, reason::UNKNOWN_TOOL, span, message)
}

pub(super) fn describe<'m>(violations: impl Iterator<Item = &'m Violation>) -> String {
    violations.take(8).map(Violation::to_string).collect::<Vec<_>>().join("; ")
}

pub(super) fn invalid_arguments(why: &str) -> String {
    format!("The arguments are not valid: {why}. Correct them and call again.")
}

fn bad_arguments(span: Span, why: String) -> Box<Cause> {
    Box::new(Cause::deny(Check::Arguments, reason::BAD_ARGUMENTS, span, invalid_arguments(&why)))
}

fn unreadable(flaw: CallError, span: Span, limits: &Limits) -> Box<Cause> {
    let (reason, message) = match flaw {
        CallError::NumberOutOfRange => {
            return bad_arguments(span, "a number is past 64 bits".into());
        }
        CallError::Malformed(why) => (
            reason::MALFORMED_CALL,
            format!(
                "The call cannot be read: {why}. Send one whole JSON call, with a `name` and an \
                 object of `arguments`."
            ),
        ),
        CallError::TooLarge => (
            reason::TOO_LARGE,
            format!(
                "The call is too large or too deeply nested. Keep it within {} bytes and {} levels.",
                limits.call_bytes, limits.call_depth
            ),
        ),
    };
    Box::new(Cause::deny(Check::Call, reason, span, message))
}
