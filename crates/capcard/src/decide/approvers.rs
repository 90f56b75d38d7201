//! Evaluates a call's [`ApprovalTerms`]: the `notBy` of each ask that it raises, and its tool's `show`.

use super::Need;
use super::judge::{Judge, Stop};
use super::terms::{ApprovalTerms, Evaluated};
use crate::base::digest;
use crate::base::verdict::Check;
use crate::card::policy::{Approvers, Permission};
use crate::store::Quorum;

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
