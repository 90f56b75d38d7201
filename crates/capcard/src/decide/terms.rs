//! What a ticket needs besides its asks: who must answer each, and the summary that they are shown.

use super::Need;
use super::judge::{Judge, Stop};
use crate::base::digest;
use crate::base::reason;
use crate::base::verdict::{ApproversAt, Cause, Check};
use crate::card::policy::{Approvers, Permission, Tool};
use crate::store::Quorum;

type Evaluated<T> = Result<T, Box<Cause>>;

/// Each is evaluated only for an ask that is raised. A failure denies only once the store's checks
/// have found no other deny.
#[derive(Debug, Default)]
pub(crate) struct ApprovalTerms {
    /// By their position among the tool's approvers.
    quorums: Vec<(u32, Evaluated<Quorum>)>,
    summary: Option<Evaluated<Vec<(String, String)>>>,
    /// The asks that the store's checks raised, and whose terms were not evaluated. The call must
    /// be judged again with these.
    pub(crate) late_asks: Vec<ApproversAt>,
}

impl ApprovalTerms {
    fn evaluated(&self, position: u32) -> Option<&Evaluated<Quorum>> {
        self.quorums.iter().find(|(at, _)| *at == position).map(|(_, quorum)| quorum)
    }

    /// The deny of a call that would raise `asks`, if their terms failed or are not there yet.
    pub(crate) fn denial(&mut self, tool: &Tool, asks: &[Cause]) -> Option<Box<Cause>> {
        let quorums = || asks.iter().filter_map(|ask| ask.approvers).map(|at| self.evaluated(at));
        if self.summary.is_none() || quorums().any(|quorum| quorum.is_none()) {
            self.late_asks = asks.iter().map(|ask| ask.approvers).collect();
            let message = "The call could not be checked just now, so it did not run.";
            return Some(Box::new(Cause::deny(
                Check::Running,
                reason::UNAVAILABLE,
                tool.name.span,
                message,
            )));
        }
        let of_quorums = quorums().flatten().find_map(|quorum| quorum.as_ref().err());
        of_quorums.or(self.summary.as_ref()?.as_ref().err()).cloned()
    }

    /// Call it only once [`Self::denial`] has found nothing.
    pub(crate) fn quorum(&self, ask: &Cause) -> Option<&Quorum> {
        self.evaluated(ask.approvers?)?.as_ref().ok()
    }

    pub(crate) fn summary(&self) -> &[(String, String)] {
        self.summary.iter().flatten().next().map_or(&[], Vec::as_slice)
    }
}

/// Keeps a deny for later, but passes on what the decision lacks.
fn kept<T>(result: Result<T, Stop>) -> Result<Evaluated<T>, Need> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Deny(cause)) => Ok(Err(cause)),
        Err(Stop::Need(need)) => Err(need),
    }
}

impl<'a> Judge<'a, '_> {
    #[inline(never)]
    pub(super) fn approval_terms(&mut self) -> Result<(), Need> {
        let tool = self.tool;
        let mut raised: Vec<_> = self.found.asks.iter().map(|ask| ask.approvers).collect();
        raised.extend((tool.permission == Permission::Ask).then_some(tool.own_approvers));
        raised.extend(self.input.late_asks);
        if raised.is_empty() {
            return Ok(());
        }
        raised.sort_unstable();
        raised.dedup();
        let mut terms = ApprovalTerms::default();
        for position in raised.into_iter().flatten() {
            if let Some(approvers) = tool.approvers_at(Some(position)) {
                terms.quorums.push((position, kept(self.quorum(approvers))?));
            }
        }
        terms.summary = Some(kept(self.summary())?);
        self.found.terms = Some(Box::new(terms));
        Ok(())
    }

    fn quorum(&mut self, approvers: &'a Approvers) -> Result<Quorum, Stop> {
        let Approvers { roles, count, not_by, name: _ } = approvers;
        let mut quorum =
            Quorum { roles: roles.clone(), count: *count, not_by: Vec::new(), expression: None };
        if let Some(not_by) = not_by {
            let people = self.evaluator.people(not_by);
            quorum.not_by = people.map_err(|fault| self.stop(Check::Permission, not_by, *fault))?;
            quorum.expression = Some(digest::of_text(&not_by.expr.to_string()));
        }
        Ok(quorum)
    }

    fn summary(&mut self) -> Result<Vec<(String, String)>, Stop> {
        let lines = self.tool.show.iter().map(|(label, expression)| {
            let value = self.evaluator.summary(expression);
            let value = value.map_err(|fault| self.stop(Check::Permission, expression, *fault))?;
            Ok((label.value.clone(), value))
        });
        lines.collect()
    }
}
