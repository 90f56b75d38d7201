//! Verdicts that run nothing, spend nothing and record nothing.

use std::sync::Arc;

use super::Session;
use super::fetch::{Basis, Fetches, MOST_ATTEMPTS, kept_changing};
use crate::base::host_code::catch_panic;
use crate::base::verdict::{Cause, Check};
use crate::card::policy::Policy;
use crate::decide::{DecisionInput, Findings, Locking, LookupResults, PreparedCall, ended, judge};
use crate::dispatch::facts::PolicyWithFacts;
use crate::state::{ConclusionInput, RowsRead, conclude};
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

    /// The checks in the order they ran, passed ones too, each with the values that it read. Rules
    /// that only warn run after those that are enforced.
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
    let cause = Cause::unavailable(error.unavailable(), Check::Running, call.span(policy), message);
    let mut verdict = call.refusal(cause.detail("why", error.to_string()), Vec::new());
    policy.name_files(&mut verdict);
    verdict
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
        self.check_at_once(&call)
            .unwrap_or_else(|| block_on(Box::pin(self.preview(&call, false))).verdict)
    }

    /// As [`Self::check`], with every step.
    pub async fn explain<'a>(&self, call: impl Into<Call<'a>>) -> Explanation {
        self.preview(&call.into(), true).await
    }

    /// The first attempt of [`Self::preview`] with no future around it, which would be a good part
    /// of a decision's time. `None` if anything must be waited for, or fails.
    fn check_at_once(&self, call: &Call<'_>) -> Option<Verdict> {
        let (storage, key) = (&*self.gate().storage, self.key());
        if storage.store.blocks() || storage.is_dry_run {
            return None;
        }
        let attempt = || {
            let (loaded, now, rows) =
                (self.loaded(), storage.now(), &mut Committed(&*storage.store));
            let row = storage.session(rows, key, now).ok()??;
            // Another handle may have stored it.
            if loaded.lacks_principal() {
                return None;
            }
            let (policy, source, session) = (&*loaded.policy, call.source.as_deref(), &*row);
            let (call, mut found) = (
                &PreparedCall::new(policy, &loaded.lists, call, &storage.limits),
                Findings::default(),
            );
            let uses_trace = call.uses_trace(policy);
            let basis =
                Basis { loaded: &loaded, row: session, now, uses_trace, idempotency_key: None };
            let judging = |input: DecisionInput<'_>| {
                judge(&DecisionInput { source, ..input }, call, &mut found)
            };
            let result =
                self.with_input(&basis, &LookupResults::default(), Locking::Preview, judging);
            let principal = &session.principal.joined(&loaded.lists.principal);
            let input = ConclusionInput {
                storage,
                policy,
                call,
                source,
                group: &key.group,
                session,
                principal,
                now,
                lock: None,
            };
            let concluded =
                conclude(&input, result.ok()?, &mut found, rows, &mut RowsRead::default());
            if found.late_asks().is_empty() { concluded.ok() } else { None }
        };
        catch_panic(attempt).ok()?
    }

    async fn preview(&self, call: &Call<'_>, explains: bool) -> Explanation {
        if self.loaded().lacks_principal()
            && let Ok(now) = self.gate().storage.try_now()
            && let Ok(Some(row)) = self.read_row(now).await
        {
            self.adopt_principal(&row.principal);
        }
        let loaded = Arc::clone(&self.loaded());
        let prepared =
            PreparedCall::new(&loaded.policy, &loaded.lists, call, &self.gate().storage.limits);
        let (prepared, source) = (Arc::new(prepared.into_owned()), call.source.as_deref());
        let previewed = self.try_preview(&loaded, Arc::clone(&prepared), source, explains).await;
        previewed.unwrap_or_else(|error| one_step(unavailable(&loaded.policy, &prepared, &error)))
    }

    async fn try_preview(
        &self,
        loaded: &PolicyWithFacts,
        call: Arc<PreparedCall<'static>>,
        source: Option<&str>,
        explains: bool,
    ) -> Result<Explanation, StoreError> {
        let now = self.gate().storage.try_now()?;
        let Some(row) = self.read_row(now).await? else {
            return Ok(one_step(call.refusal(ended(), Vec::new())));
        };
        let uses_trace = call.uses_trace(&loaded.policy);
        let mut basis = Basis { loaded, row: &row, now, uses_trace, idempotency_key: None };
        let (mut fetches, mut late_asks) = (Fetches::default(), Vec::new());
        for _ in 0..MOST_ATTEMPTS {
            let mut found = Findings::default();
            let attempt = |input: DecisionInput<'_>| {
                let (locking, late_asks) = (Locking::Preview, &*late_asks);
                judge(
                    &DecisionInput { source, explains, locking, late_asks, ..input },
                    &call,
                    &mut found,
                )
            };
            let result = self.evaluate(&mut basis, &mut fetches, attempt).await?;
            let (policy, key) = (Arc::clone(&loaded.policy), Arc::clone(self.key()));
            let (now, source, call, row) =
                (basis.now, source.map(str::to_owned), Arc::clone(&call), row.clone());
            let principal = row.principal.joined(&loaded.lists.principal);
            let concluding = self.gate().storage.read(move |storage, rows| {
                let (policy, call, source, session) = (&*policy, &*call, source.as_deref(), &*row);
                let (group, principal) = (&key.group, &principal);
                let input = ConclusionInput {
                    storage,
                    policy,
                    call,
                    source,
                    group,
                    session,
                    principal,
                    now,
                    lock: None,
                };
                let verdict = storage.as_seen_by(policy, call, rows, |rows| {
                    conclude(&input, result, &mut found, rows, &mut RowsRead::default())
                })?;
                Ok((verdict, found))
            });
            let (verdict, found) = concluding.await?;
            if found.late_asks().is_empty() {
                let mut steps = found.steps.unwrap_or_default();
                for step in &mut steps {
                    step.name_file(|span| loaded.policy.sources.name_of(span));
                }
                return Ok(Explanation { verdict, steps });
            }
            late_asks.extend(found.late_asks());
        }
        Err(kept_changing())
    }
}

fn one_step(verdict: Verdict) -> Explanation {
    Explanation { steps: verdict.causes().to_vec(), verdict }
}
