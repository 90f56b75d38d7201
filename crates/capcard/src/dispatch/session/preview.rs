//! Verdicts that run nothing, spend nothing and record nothing.

use std::sync::Arc;

use super::Session;
use super::fetch::{Basis, Fetches};
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Policy;
use crate::decide::{DecisionInput, Judgement, Locking, PreparedCall, ended, judge};
use crate::dispatch::facts::PolicyWithFacts;
use crate::state::{ConclusionInput, RowsRead, Storage, conclude};
use crate::store::{Rows, StoreError};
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

pub(in crate::dispatch) fn unavailable(
    policy: &Policy,
    call: &PreparedCall<'_>,
    error: &StoreError,
) -> Verdict {
    let message = "The call could not be checked just now, so it did not run. Try again later.";
    let cause = Cause::deny(Check::Running, reason::UNAVAILABLE, call.span(policy), message);
    call.refusal(cause.detail("why", error.to_string()), Vec::new())
}

impl Session {
    /// The verdict that [`Self::dispatch`] would reach now. It counts, spends, taints and records
    /// nothing, so it grants nothing: to act on a call yourself, use [`Self::authorize`].
    pub async fn check<'a>(&self, call: impl Into<Call<'a>>) -> Verdict {
        self.preview(&call.into(), false).await.verdict
    }

    /// As [`Self::check`], for sync code.
    pub fn check_blocking<'a>(&self, call: impl Into<Call<'a>>) -> Verdict {
        block_on(self.preview(&call.into(), false)).verdict
    }

    /// As [`Self::check`], with every step.
    pub async fn explain<'a>(&self, call: impl Into<Call<'a>>) -> Explanation {
        self.preview(&call.into(), true).await
    }

    async fn preview(&self, call: &Call<'_>, explains: bool) -> Explanation {
        let loaded = self.loaded();
        let prepared = PreparedCall::new(&loaded.policy, call, &self.gate().storage.limits);
        let previewed =
            self.try_preview(&loaded, &prepared, call.source.as_deref(), explains).await;
        previewed.unwrap_or_else(|error| one_step(unavailable(&loaded.policy, &prepared, &error)))
    }

    async fn try_preview(
        &self,
        loaded: &PolicyWithFacts,
        call: &PreparedCall<'_>,
        source: Option<&str>,
        explains: bool,
    ) -> Result<Explanation, StoreError> {
        let (storage, policy) = (&self.gate().storage, &loaded.policy);
        let now = storage.try_now()?;
        let Some(row) = self.read_row(now).await? else {
            return Ok(one_step(call.refusal(ended(), Vec::new())));
        };
        let mut basis = Basis { loaded, row: &row, now, uses_trace: call.uses_trace(policy) };
        let attempt = |input: DecisionInput<'_>| {
            judge(&DecisionInput { source, explains, locking: Locking::Preview, ..input }, call)
        };
        let judgement = self.evaluate(&mut basis, &mut Fetches::default(), attempt).await?;
        let (key, now) = (self.key(), basis.now);
        if !storage.store.blocks() {
            let input =
                ConclusionInput { policy, call, source, group: &key.group, session: &row, now };
            return storage.read_in_place(|rows| finish(storage, &input, judgement, rows));
        }
        // The thread pool needs its own copies.
        let (policy, key, call) = (Arc::clone(policy), Arc::clone(key), call.clone().into_owned());
        let source = source.map(str::to_owned);
        let finishing = storage.read(move |storage, rows| {
            let (policy, call, source) = (&*policy, &call, source.as_deref());
            let input =
                ConclusionInput { policy, call, source, group: &key.group, session: &row, now };
            finish(storage, &input, judgement, rows)
        });
        Box::pin(finishing).await
    }
}

fn finish(
    storage: &Storage,
    input: &ConclusionInput<'_>,
    Judgement { result, mut found }: Judgement,
    rows: &mut dyn Rows,
) -> Result<Explanation, StoreError> {
    let verdict = storage.as_seen_by(input.policy, input.call, rows, |rows| {
        conclude(input, result, &mut found, rows, &mut RowsRead::default())
    })?;
    Ok(Explanation { verdict, steps: found.steps.unwrap_or_default() })
}

fn one_step(verdict: Verdict) -> Explanation {
    Explanation { steps: verdict.causes().to_vec(), verdict }
}
