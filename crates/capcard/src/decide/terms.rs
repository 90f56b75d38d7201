//! What a ticket needs besides its asks: who must answer each, and the summary that they are shown.

use crate::base::verdict::{ApproversAt, Cause, Check};
use crate::card::policy::Tool;
use crate::store::Quorum;

pub(super) type Evaluated<T> = Result<T, Box<Cause>>;

/// Each is evaluated only for an ask that is raised. A failure denies only once the store's checks
/// have found no other deny.
#[derive(Debug, Default)]
pub(crate) struct ApprovalTerms {
    /// By their position among the tool's approvers.
    pub(super) quorums: Vec<(u32, Evaluated<Quorum>)>,
    pub(super) summary: Option<Evaluated<Vec<(String, String)>>>,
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
            return Some(Box::new(Cause::unavailable(
                crate::Unavailable::Other,
                Check::Running,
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
