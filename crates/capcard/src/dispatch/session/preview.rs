//! Verdicts that run nothing, spend nothing and record nothing.

use std::sync::Arc;

use super::Session;
use super::fetch::{Basis, Fetches};
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Policy;
use crate::decide::{DecisionInput, Findings, Locking, NotDenied, PreparedCall, ended, judge};
use crate::state::{ConclusionInput, RowsRead, conclude};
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
        let (loaded, storage, key) = (self.loaded(), &self.gate().storage, self.key());
        let (policy, source) = (&loaded.policy, call.source.as_deref());
        let call = &PreparedCall::new(policy, call, &storage.limits);
        let failed = |error| one_step(unavailable(policy, call, &error));
        let in_place = !storage.store.blocks();
        let now = match storage.try_now() {
            Ok(now) => now,
            Err(error) => return failed(error),
        };
        let row = match in_place {
            true => storage.read_in_place(|rows| storage.session(rows, key, now)),
            false => Box::pin(self.read_row(now)).await,
        };
        let row = match row {
            Ok(Some(row)) => row,
            Ok(None) => return one_step(call.refusal(ended(), Vec::new())),
            Err(error) => return failed(error),
        };
        let (session, uses_trace) = (&*row, call.uses_trace(policy));
        let mut basis =
            Basis { loaded: &loaded, row: session, now, uses_trace, idempotency_key: None };
        let mut found = Findings::default();
        let attempt = |input: DecisionInput<'_>| {
            let input = DecisionInput { source, explains, locking: Locking::Preview, ..input };
            judge(&input, call, &mut found)
        };
        let result = match self.evaluate(&mut basis, &mut Fetches::default(), attempt).await {
            Ok(result) => result,
            Err(error) => return failed(error),
        };
        let now = basis.now;
        if in_place {
            let input = ConclusionInput {
                storage,
                policy,
                call,
                source,
                group: &key.group,
                session,
                now,
                lock: None,
            };
            let finishing = |rows: &mut dyn Rows| finish(&input, result, &mut found, rows);
            return storage.read_in_place(finishing).unwrap_or_else(failed);
        }
        // The thread pool needs its own copies.
        let (policy, key, call) = (Arc::clone(policy), Arc::clone(key), call.clone().into_owned());
        let source = source.map(str::to_owned);
        let finishing = storage.read(move |storage, rows| {
            let (policy, call, source) = (&*policy, &call, source.as_deref());
            let input = ConclusionInput {
                storage,
                policy,
                call,
                source,
                group: &key.group,
                session: &row,
                now,
                lock: None,
            };
            finish(&input, result, &mut found, rows)
        });
        Box::pin(finishing).await.unwrap_or_else(failed)
    }
}

#[inline]
fn finish(
    input: &ConclusionInput<'_>,
    result: Result<NotDenied, Box<Cause>>,
    found: &mut Findings,
    rows: &mut dyn Rows,
) -> Result<Explanation, StoreError> {
    let verdict = input.storage.as_seen_by(input.policy, input.call, rows, |rows| {
        conclude(input, result, found, rows, &mut RowsRead::default())
    })?;
    Ok(Explanation { verdict, steps: found.steps.take().unwrap_or_default() })
}

fn one_step(verdict: Verdict) -> Explanation {
    Explanation { steps: verdict.causes().to_vec(), verdict }
}
