//! Verdicts that run nothing, spend nothing and record nothing.

use std::sync::Arc;

use super::Session;
use super::gather::{Gathered, MOST_ATTEMPTS, unsettled};
use crate::base::host_code::catch_panic;
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Policy;
use crate::decide::{DecisionInput, Judgement, Prepared, ended, judge};
use crate::state::Case;
use crate::store::{Committed, StoreError};
use crate::{Call, Verdict, block_on};

/// A verdict, and every check on the way to it.
#[derive(Debug, Clone)]
pub struct Explanation {
    verdict: Verdict,
    steps: Vec<Cause>,
}

impl Explanation {
    /// The verdict.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The checks in the order they ran, passed ones too, each with the values that it read.
    pub fn steps(&self) -> &[Cause] {
        &self.steps
    }
}

pub(super) fn unavailable(policy: &Policy, call: &Prepared<'_>, why: &dyn ToString) -> Verdict {
    let message = "The call could not be checked just now, so it did not run. Try again later.";
    let span = call.tool(policy).map_or(policy.tools_span, |tool| tool.name.span);
    let cause = Cause::deny(Check::Running, reason::UNAVAILABLE, span, message);
    call.verdict(policy, vec![cause.detail("why", why.to_string())])
}

impl Session {
    /// The verdict that [`Self::dispatch`] would reach now. It counts, spends, taints and records
    /// nothing, so it grants nothing: to act on a call yourself, use [`Self::authorize`].
    pub async fn check<'a>(&self, call: impl Into<Call<'a>>) -> Verdict {
        let call = call.into();
        match self.check_at_once(&call) {
            Some(verdict) => verdict,
            None => Box::pin(self.preview(&call, false)).await.verdict,
        }
    }

    /// As [`Self::check`], for sync code.
    pub fn check_blocking<'a>(&self, call: impl Into<Call<'a>>) -> Verdict {
        let call = call.into();
        self.check_at_once(&call).unwrap_or_else(|| self.wait_for_verdict(&call))
    }

    /// As [`Self::check`], with every step.
    pub async fn explain<'a>(&self, call: impl Into<Call<'a>>) -> Explanation {
        self.preview(&call.into(), true).await
    }

    /// Keeps the large future off the caller's stack frame.
    fn wait_for_verdict(&self, call: &Call<'_>) -> Verdict {
        block_on(self.preview(call, false)).verdict
    }

    /// The common case, which borrows the call's text: nothing has to be waited for.
    fn check_at_once(&self, call: &Call<'_>) -> Option<Verdict> {
        let (storage, key) = (&self.gate().storage, &self.shared.key);
        if storage.store.blocks() || storage.is_dry_run {
            return None;
        }
        let attempt = || {
            let (bound, now, rows) = (self.bound(), storage.now(), &mut Committed(&*storage.store));
            let row = storage.session(rows, key, now).ok()??;
            let row = &*row;
            let (policy, source) = (&*bound.policy, call.source.as_deref());
            let call = Prepared::new(policy, call, &storage.limits);
            let trace = self.trace(call.uses_trace(policy), row);
            let input =
                DecisionInput { source, trace: trace.as_deref(), ..self.input(&bound, row, now) };
            let mut found = Judgement::default();
            found.fill(&input, &call).ok()?;
            let case = Case { policy, call: &call, source, group: &key.group, session: row, now };
            case.preview(&mut found, rows).ok()
        };
        catch_panic(attempt).ok()?
    }

    async fn preview(&self, call: &Call<'_>, explains: bool) -> Explanation {
        let bound = Arc::clone(&self.bound());
        let prepared = Prepared::new(&bound.policy, call, &self.gate().storage.limits);
        let prepared = Arc::new(prepared.into_owned());
        let source = call.source.as_deref();
        let only = |verdict: Verdict| Explanation { steps: verdict.causes().to_vec(), verdict };
        let attempt = async {
            let Some(row) = self.read_row().await? else {
                return Ok(only(prepared.verdict(&bound.policy, vec![ended()])));
            };
            let mut gathered = Gathered::default();
            for _ in 0..MOST_ATTEMPTS {
                let now = self.gate().storage.try_now()?;
                let judged = {
                    let trace = self.trace(prepared.uses_trace(&bound.policy), &row);
                    let (trace, fetched) = (trace.as_deref(), &gathered.fetched);
                    let input = self.input(&bound, &row, now);
                    judge(&DecisionInput { source, trace, fetched, explains, ..input }, &prepared)
                };
                let mut found = match judged {
                    Ok(found) => found,
                    Err(need) => {
                        self.fetch_missing(need, (&bound, &row), &mut gathered).await?;
                        continue;
                    }
                };
                let (policy, call) = (Arc::clone(&bound.policy), Arc::clone(&prepared));
                let (key, source) = (Arc::clone(&self.shared.key), source.map(str::to_owned));
                let concluding = self.gate().storage.read(move |storage, rows| {
                    let (source, group) = (source.as_deref(), &key.group);
                    let case =
                        Case { policy: &policy, call: &call, source, group, session: &row, now };
                    let verdict = storage
                        .as_seen_by(&policy, &call, rows, |rows| case.preview(&mut found, rows))?;
                    Ok(Explanation { verdict, steps: found.steps.unwrap_or_default() })
                });
                return concluding.await;
            }
            Err(unsettled())
        };
        let explained: Result<_, StoreError> = attempt.await;
        explained.unwrap_or_else(|error| only(unavailable(&bound.policy, &prepared, &error)))
    }
}
