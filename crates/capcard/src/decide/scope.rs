//! Which part of the card a session has, and whether it is over.

use crate::base::narrowing::Narrowing;
use crate::base::reason;
use crate::base::span::Span;
use crate::base::text::escape;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::{Loop, Policy, Tool};
use crate::store::SessionRow;

impl Narrowing {
    /// Whether the card grants `tool`, and this session neither hides it nor forbids it as a write.
    pub(crate) fn can_call(&self, policy: &Policy, session: &SessionRow, tool: &Tool) -> bool {
        tool.is_granted()
            && self.hides(policy, session, tool).is_none()
            && self.forbids_write(policy, session, tool).is_none()
    }

    /// The place on the card that keeps `tool` from this session, if any does.
    #[inline]
    pub(crate) fn hides(&self, policy: &Policy, session: &SessionRow, tool: &Tool) -> Option<Span> {
        // A loop that an edit removed grants nothing.
        let hiding = self.find_loop(policy, session, |part| match part {
            Some(part) => (!part.tools.contains(tool.name())).then_some(part.span),
            None => Some(policy.tools_span),
        });
        if hiding.is_some() {
            return hiding;
        }
        if let Some(first) = tool.skills.first()
            && !tool.skills.iter().any(|skill| session.skills.contains(skill))
        {
            return Some(policy.skills.get(first.as_str()).map_or(tool.name.span, |it| it.span));
        }
        (!self.tools.contains(tool.name())).then_some(tool.name.span)
    }

    /// The place on the card that forbids `tool` as a write, if any does.
    #[inline]
    pub(crate) fn forbids_write(
        &self,
        policy: &Policy,
        session: &SessionRow,
        tool: &Tool,
    ) -> Option<Span> {
        if !tool.writes {
            return None;
        }
        let read_only = self
            .find_loop(policy, session, |part| part.filter(|it| it.read_only).map(|it| it.span));
        read_only.or(self.read_only.then_some(tool.writes_span))
    }

    /// The first place that `test` gives for one of the loops that the session is kept to.
    #[inline]
    fn find_loop(
        &self,
        policy: &Policy,
        session: &SessionRow,
        test: impl Fn(Option<&Loop>) -> Option<Span>,
    ) -> Option<Span> {
        if session.loops.is_empty() && self.loops.is_empty() {
            return None;
        }
        session
            .loops
            .iter()
            .chain(&self.loops)
            .find_map(|name| test(policy.loops.get(name.as_str())))
    }
}

const OVER: &str = "This session is over. Make no more calls, and tell the user.";

/// Step 1, for a session that the store no longer has.
pub(crate) fn ended() -> Cause {
    Cause::deny(Check::Session, reason::HALTED, Span::TOP, OVER)
        .detail("why", "the session was ended, or was idle for too long")
}

/// Step 1. A call that was already counted is not stopped by `afterCalls`.
pub(crate) fn halted(policy: &Policy, session: &SessionRow, is_counted: bool) -> Option<Cause> {
    let over = || Cause::deny(Check::Session, reason::HALTED, policy.halt.span, OVER);
    if let Some(reason) = &session.halted_by {
        let span = policy.halt.span_for(reason);
        return Some(Cause { span, ..over() }.detail("halted by", escape(reason)));
    }
    let is_out = session.out_of_calls || policy.halt.is_reached_by(session.calls);
    (is_out && !is_counted).then(|| over().detail("calls", session.calls.to_string()))
}
