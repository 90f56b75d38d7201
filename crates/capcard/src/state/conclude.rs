//! Finishes a verdict from the stored counters and tickets, changing nothing.

use std::mem::take;

use compact_str::ToCompactString;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::counter::{Clocks, Counter};
use super::open_runs::OpenRuns;
use super::suspensions::check_suspension;
use super::{HeldLock, Storage, StoredTicket, keys};
use crate::base::ask_id::{AskId, Bindings};
use crate::base::digest;
use crate::base::reason;
use crate::base::text::escape;
use crate::base::time::Moment;
use crate::base::verdict::{Cause, Check, Finding, Verdict};
use crate::card::policy::{AfterUnknown, Budget, Meter, Otherwise, Permission, Policy, Tool};
use crate::checks::expr::{add_exactly, compare_exactly};
use crate::decide::{Charge, Findings, NotDenied, PreparedCall};
use crate::store::{Rows, SessionRow, StoreError};
use crate::{CheckedPath, Principal};

/// What concluding needs besides the judgement and the store.
pub(crate) struct ConclusionInput<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) policy: &'a Policy,
    pub(crate) call: &'a PreparedCall<'a>,
    pub(crate) source: Option<&'a str>,
    /// The session's group in the store.
    pub(crate) group: &'a str,
    pub(crate) session: &'a SessionRow,
    /// The session's, with any fact that this call is the first to bring.
    pub(crate) principal: &'a Principal,
    pub(crate) now: Moment,
    /// `None` in a preview, which holds no lock.
    pub(crate) lock: Option<&'a HeldLock>,
}

/// What was read on the way to a verdict, for a transaction to change.
#[derive(Default)]
pub(crate) struct RowsRead {
    /// One for each charge; `None` is the session's own.
    pub(super) counters: SmallVec<[Option<Counter>; 1]>,
    /// `None` for most calls, which then have less to set up and to drop.
    pub(super) rare: Option<Box<RareRows>>,
}

#[derive(Default)]
pub(super) struct RareRows {
    /// The call's unexpired tickets, whatever their source.
    pub(super) tickets: Vec<StoredTicket>,
    /// Those that have expired only by this dispatcher's clock, and so must stay listed.
    pub(super) tickets_of_others: Vec<StoredTicket>,
    /// What `afterUnknown` found.
    pub(super) unknown_calls: Vec<String>,
}

impl Charge {
    pub(super) fn budget<'p>(
        &self,
        policy: &'p Policy,
        tool: &'p Tool,
    ) -> Result<(&'p Meter, &'p Budget), StoreError> {
        let meter = tool.meter(self.meter);
        let found = meter.and_then(|meter| Some((meter, policy.budgets.get(meter.budget)?)));
        found.ok_or_else(|| StoreError::new("a charge names no budget"))
    }
}

/// The last checks: budgets, `afterUnknown`, `permission: ask` and tickets. It takes the asks out of `found`.
#[inline]
pub(crate) fn conclude(
    input: &ConclusionInput<'_>,
    result: Result<NotDenied, Box<Cause>>,
    found: &mut Findings,
    rows: &mut dyn Rows,
    read: &mut RowsRead,
) -> Result<Verdict, StoreError> {
    let mut concluded = last_checks(input, result, found, rows, read);
    if let Ok(verdict) = &mut concluded {
        if !found.warnings.is_empty() {
            verdict.set_warnings(take(&mut found.warnings));
        }
        input.policy.name_files(verdict);
    }
    concluded
}

#[inline]
fn last_checks(
    input: &ConclusionInput<'_>,
    mut result: Result<NotDenied, Box<Cause>>,
    found: &mut Findings,
    rows: &mut dyn Rows,
    read: &mut RowsRead,
) -> Result<Verdict, StoreError> {
    let ConclusionInput { storage, policy, call, source, group, session, now, .. } = *input;
    if let Some(tool) = call.tool(policy) {
        if let Some(denial) =
            check_suspension(policy, tool, result.as_ref().err().map(Box::as_ref), rows)?
        {
            found.note(|| Cause::clone(&denial));
            return Ok(call.refusal(*denial, Vec::new()));
        }
        if !found.charges.is_empty()
            && let Some(denial) = check_budgets(input, tool, found, rows, read)?
        {
            result = Err(denial);
        }
        if result.is_ok()
            && let Some(after_unknown) = &tool.after_unknown
            && let Some(denial) =
                check_unknown_calls(input, tool, after_unknown, found, rows, read)?
        {
            result = Err(denial);
        }
        if result.is_ok() && tool.permission == Permission::Ask {
            found.ask(permission_ask(tool).asked_of(tool.own_approvers));
        }
        if !found.asks.is_empty()
            && result.is_ok()
            && tool.has_approval_terms()
            && let Some(denial) = found.terms.get_or_insert_default().denial(tool, &found.asks)
        {
            result = Err(denial);
        }
    }
    if call.is_valid() && session.tickets_until.is_some() {
        let deletion_time = storage.deletion_time(now);
        if session.has_tickets(deletion_time) {
            let tickets = StoredTicket::of_call(rows, group, &call.digest(), deletion_time)?;
            let rare = read.rare.get_or_insert_default();
            (rare.tickets_of_others, rare.tickets) =
                tickets.into_iter().partition(|it| it.has_expired(now));
        }
    }
    let tickets = read.rare.as_ref().map_or(&[][..], |rare| &rare.tickets);
    if result.is_ok()
        && let Some(rejection) = tickets.iter().find_map(|ticket| ticket.refusal(now))
    {
        result = Err(Box::new(rejection));
    }
    if !found.paths.is_empty() {
        bind_to_files(&mut found.asks, &mut found.bindings, &found.paths);
    }
    let not_denied = match result {
        Ok(passed) => passed,
        Err(denial) => {
            found.note(|| Cause::clone(&denial));
            return Ok(call.refusal(*denial, take(&mut found.asks)));
        }
    };
    let approvals = || {
        tickets
            .iter()
            .filter(|ticket| ticket.approves(source) && ticket.row.principal == *input.principal)
    };
    let is_approved =
        |ask: &Cause, found: &Findings| approvals().any(|ticket| ticket.shows(ask, found));
    if !found.asks.iter().all(|ask| is_approved(ask, found)) {
        let mut asks = take(&mut found.asks);
        // An ask that is still open decides.
        asks.sort_by_key(|ask| is_approved(ask, found));
        return Ok(call.refusal(asks.remove(0), asks));
    }
    if let Some(span) = found.asks.first().map(|ask| ask.span) {
        found.note(|| Cause::passed(Check::Approval, span));
    }
    Ok(allow(not_denied, input))
}

/// The one place where a call is allowed, which takes the proof that the earlier checks ran.
fn allow(_: NotDenied, input: &ConclusionInput<'_>) -> Verdict {
    Verdict::allowing(input.call.name.clone(), input.call.span(input.policy))
}

/// An approval is for the files that the paths led to, so a link that is moved asks again.
#[cold]
fn bind_to_files(asks: &mut [Cause], bindings: &mut Bindings, paths: &[CheckedPath]) {
    let resolved = paths.iter().map(|path| (path.written(), path.resolved().to_string_lossy()));
    let files: Vec<_> = resolved.collect();
    for (id, _) in &mut bindings.0 {
        *id = id.with_files(&files);
    }
    for ask in asks {
        if let Finding::Ask(id) = &mut ask.finding {
            *id = id.with_files(&files);
        }
        for (written, file) in files.iter().filter(|(written, file)| written != file) {
            ask.details.push("resolved", &escape(&format!("{written:?} is {file:?}")));
        }
    }
}

impl StoredTicket {
    pub(super) fn approves(&self, source: Option<&str>) -> bool {
        self.is_approved() == Some(true) && self.row.source.as_deref() == source
    }
}

fn permission_ask(tool: &Tool) -> Cause {
    let (span, message) = (tool.permission_span, "This call needs a person's approval.");
    Cause::ask(Check::Permission, reason::APPROVAL_REQUIRED, span, message, AskId::PERMISSION)
}

/// Notes the budgets that ask or warn, and returns the first that denies.
#[inline(never)]
fn check_budgets(
    input: &ConclusionInput<'_>,
    tool: &Tool,
    found: &mut Findings,
    rows: &mut dyn Rows,
    read: &mut RowsRead,
) -> Result<Option<Box<Cause>>, StoreError> {
    const OVERFLOW: &str = "the sum has more than 28 digits";
    const SPENT: &str = "This call would pass a limit on its use. Do not repeat it; tell the user.";
    const SPENT_FOR_NOW: &str = "This call would pass a limit on its use within a window of time. The \
                                 limit lifts as earlier calls leave that window, so do not repeat \
                                 it now; tell the user to try later.";
    let ConclusionInput { storage, policy, session, now, .. } = *input;
    for position in 0..found.charges.len() {
        let Some(charge) = found.charges.get_mut(position) else { break };
        if let Some(warning) = charge.warning.take() {
            read.counters.push(None);
            found.warn(*warning);
            continue;
        }
        let (amount, max, (meter, budget)) =
            (charge.amount, charge.max, charge.budget(policy, tool)?);
        let group = charge.key.as_ref().map(|per| keys::counter(budget, per));
        // An explanation shows the exact total.
        let is_enough = |spent| {
            let fits = |total| compare_exactly(total, max).is_le();
            found.steps.is_none() && add_exactly(spent, amount).is_some_and(fits)
        };
        let counter = group.map(|group| {
            Counter::load(rows, group, budget.window, Clocks::read(storage, now), is_enough)
        });
        let counter = counter.transpose()?;
        let spent = match &counter {
            Some(counter) => counter.total,
            None => session.spent.get(&budget.session_key).map_or(Decimal::ZERO, |spent| spent.0),
        };
        read.counters.push(counter);
        let with_figures = |cause: Cause| {
            let text = |figure: Decimal| figure.normalize().to_compact_string();
            (cause.detail("spent", text(spent)))
                .detail("this call", text(amount))
                .detail("max", text(max))
        };
        let span = budget.refusal.span;
        let total = add_exactly(spent, amount);
        let fits = total.is_some_and(|total| compare_exactly(total, max).is_le());
        if budget.refusal.otherwise == Otherwise::Ask && (!fits || session.has_tickets(now)) {
            let mut values = digest::of_json(&(amount.normalize().to_string(), &charge.key));
            if meter.max.is_some() {
                values = digest::of_json(&(values, max.normalize().to_string()));
            }
            found.bindings.0.push((meter.ask.clone(), values));
        }
        let cause = match total {
            Some(_) if fits => {
                found.note(|| with_figures(Cause::passed(Check::Budget, span)));
                continue;
            }
            Some(_) => {
                let lifts = budget.window.is_some() && amount <= max;
                budget.refusal.cause(
                    Check::Budget,
                    if lifts { SPENT_FOR_NOW } else { SPENT },
                    &meter.ask,
                )
            }
            None if budget.refusal.otherwise == Otherwise::Warn => {
                // The counter cannot take it, and that must not stop the call.
                charge.amount = Decimal::ZERO;
                Cause::warning(Check::Budget, &budget.refusal.reason, span).detail("why", OVERFLOW)
            }
            None => {
                Cause::deny(Check::Budget, reason::RULE_ERROR, span, SPENT).detail("why", OVERFLOW)
            }
        };
        match cause.finding {
            Finding::Warning => found.warn(with_figures(cause)),
            Finding::Ask(_) => found.ask(with_figures(cause).asked_of(meter.approvers)),
            Finding::Deny | Finding::Passed => return Ok(Some(Box::new(with_figures(cause)))),
        }
    }
    Ok(None)
}

/// Notes the ask of the tool's `afterUnknown`, or returns its denial.
#[inline(never)]
fn check_unknown_calls(
    input: &ConclusionInput<'_>,
    tool: &Tool,
    after_unknown: &AfterUnknown,
    found: &mut Findings,
    rows: &mut dyn Rows,
    read: &mut RowsRead,
) -> Result<Option<Box<Cause>>, StoreError> {
    const QUESTION: &str =
        "An earlier call may or may not have taken effect, so this one needs a person's approval.";
    const DENIAL: &str = "An earlier call may or may not have taken effect, so this one is refused \
                          until an operator has found out. Tell the user.";
    let Some(value) = &found.lock else { return Ok(None) };
    let ConclusionInput { storage, policy, now, lock, .. } = *input;
    let span = after_unknown.span;
    let mut calls = match lock {
        Some(lock) => lock.unknown_calls.clone(),
        None => {
            OpenRuns::load(rows, &keys::lock_runs(&policy.name, value))?.unknown_calls(storage, now)
        }
    };
    if let Some(stated) = &storage.transcript {
        calls.extend_from_slice(&stated.lock().unknown_calls);
    }
    if calls.is_empty() {
        found.note(|| Cause::passed(Check::Budget, span).detail("unknown calls", "none"));
        return Ok(None);
    }
    read.rare.get_or_insert_default().unknown_calls.clone_from(&calls);
    let with_calls =
        |cause| calls.iter().fold(cause, |it: Cause, id| it.detail("unknown call", escape(id)));
    match after_unknown.otherwise {
        Otherwise::Deny | Otherwise::Warn => Ok(Some(Box::new(with_calls(Cause::unavailable(
            crate::Unavailable::UnknownCall,
            Check::Budget,
            span,
            DENIAL,
        ))))),
        Otherwise::Ask => {
            let id = AskId::of_unknown_calls(&calls);
            found.ask(
                with_calls(Cause::ask(
                    Check::Budget,
                    reason::APPROVAL_REQUIRED,
                    span,
                    QUESTION,
                    id,
                ))
                .asked_of(tool.own_approvers),
            );
            Ok(None)
        }
    }
}
