//! Finishes a verdict from the stored counters and tickets, changing nothing.

use std::mem::take;

use compact_str::ToCompactString;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::counter::Counter;
use super::{StoredTicket, keys};
use crate::CheckedPath;
use crate::base::reason;
use crate::base::text::escape;
use crate::base::time::Moment;
use crate::base::verdict::{Cause, Causes, Check, Decision, Verdict};
use crate::card::policy::{Budget, Meter, Permission, Policy, Tool, ask_identity};
use crate::checks::expr::{add_exactly, compare_exactly};
use crate::decide::{Charge, Judgement, Prepared};
use crate::store::{Rows, SessionRow, StoreError};

pub(crate) struct Case<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) call: &'a Prepared<'a>,
    pub(crate) source: Option<&'a str>,
    pub(crate) group: &'a str,
    pub(crate) session: &'a SessionRow,
    pub(crate) now: Moment,
}

pub(crate) struct Conclusion {
    pub(crate) verdict: Verdict,
    /// One for each charge; `None` is the session's own.
    pub(super) counters: SmallVec<[Option<Counter>; 1]>,
    /// The call's unexpired tickets, whatever their source.
    pub(super) tickets: Vec<StoredTicket>,
}

impl Prepared<'_> {
    #[inline]
    pub(crate) fn verdict(&self, policy: &Policy, causes: impl Into<Causes>) -> Verdict {
        let granted_at = self.tool(policy).map_or(policy.tools_span, |tool| tool.name.span);
        Verdict::new(self.name.clone(), granted_at, causes.into())
    }
}

impl Charge {
    pub(super) fn budget<'p>(
        &self,
        policy: &'p Policy,
        tool: &'p Tool,
    ) -> Result<(&'p Meter, &'p Budget), StoreError> {
        let meter = tool.meters.get(self.meter);
        let found = meter.and_then(|meter| Some((meter, policy.budgets.get(meter.budget)?)));
        found.ok_or_else(|| StoreError::new("a charge names no budget"))
    }
}

/// Takes the denial and the asks out of `found`.
pub(crate) fn conclude(
    case: &Case<'_>,
    found: &mut Judgement,
    rows: &mut dyn Rows,
) -> Result<Conclusion, StoreError> {
    let (mut counters, mut tickets) = (SmallVec::new(), Vec::new());
    let verdict = finish(case, found, rows, &mut tickets, |counter| counters.push(counter))?;
    Ok(Conclusion { verdict, counters, tickets })
}

impl Case<'_> {
    /// As [`conclude`], for a call that will not run.
    #[inline]
    pub(crate) fn preview(
        &self,
        found: &mut Judgement,
        rows: &mut dyn Rows,
    ) -> Result<Verdict, StoreError> {
        finish(self, found, rows, &mut Vec::new(), drop)
    }
}

#[inline]
fn finish(
    case: &Case<'_>,
    found: &mut Judgement,
    rows: &mut dyn Rows,
    tickets: &mut Vec<StoredTicket>,
    keep: impl FnMut(Option<Counter>),
) -> Result<Verdict, StoreError> {
    if let Some(tool) = case.call.tool(case.policy) {
        if !found.charges.is_empty() {
            check_budgets(case, tool, found, rows, keep)?;
        }
        if found.denial.is_none() && tool.permission == Permission::Ask {
            ask(found, permission_ask(tool));
        }
    }
    if case.call.is_valid() && case.session.tickets_until.is_some_and(|until| case.now < until) {
        *tickets = StoredTicket::of_call(rows, case.group, &case.call.digest(), case.now)?;
    }
    let rejected = || tickets.iter().find_map(|ticket| ticket.refusal(case.now)).map(Box::new);
    let denial = found.denial.take().or_else(rejected);
    denial.iter().for_each(|denial| found.note(|| Cause::clone(denial)));
    if found.asks.is_empty() {
        return Ok(case.call.verdict(case.policy, denial.map_or(Causes::None, Causes::One)));
    }
    let mut causes = take(&mut found.asks);
    if !found.paths.is_empty() {
        causes.iter_mut().for_each(|ask| bind_to_files(ask, &found.paths));
    }
    if let Some(denial) = denial {
        causes.insert(0, *denial);
    } else if !tickets.is_empty() {
        let approved = || tickets.iter().filter(|ticket| ticket.approves(case.source));
        let is_approved = |ask: &Cause| approved().any(|ticket| ticket.shows(ask));
        causes.sort_by_key(is_approved);
        if let Some(span) = causes.first().filter(|ask| is_approved(ask)).map(|ask| ask.span) {
            found.note(|| Cause::passed(Check::Approval, span));
            causes.clear();
        }
    }
    Ok(case.call.verdict(case.policy, causes))
}

/// An approval is for the files that the paths led to, so a link that is moved asks again.
fn bind_to_files(ask: &mut Cause, paths: &[CheckedPath]) {
    let resolved = paths.iter().map(|path| (path.written(), path.resolved().to_string_lossy()));
    let files: Vec<_> = resolved.collect();
    ask.identity = ask_identity(format_args!("{} {files:?}", ask.identity));
    for (written, file) in files.iter().filter(|(written, file)| written != file) {
        ask.details.push("resolved", &escape(&format!("{written:?} is {file:?}")));
    }
}

impl StoredTicket {
    pub(super) fn approves(&self, source: Option<&str>) -> bool {
        self.is_approved() == Some(true) && self.row.source.as_deref() == source
    }
}

fn ask(found: &mut Judgement, cause: Cause) {
    found.note(|| cause.clone());
    found.asks.push(cause);
}

fn permission_ask(tool: &Tool) -> Cause {
    let message = "This call needs a person's approval.";
    let cause =
        Cause::deny(Check::Permission, reason::APPROVAL_REQUIRED, tool.permission_span, message);
    Cause { decision: Decision::NeedsApproval, identity: "permission".into(), ..cause }
}

/// Step 9.
#[inline(never)]
fn check_budgets(
    case: &Case<'_>,
    tool: &Tool,
    found: &mut Judgement,
    rows: &mut dyn Rows,
    mut keep: impl FnMut(Option<Counter>),
) -> Result<(), StoreError> {
    const SPENT: &str = "This call would pass a limit on its use. Do not repeat it; tell the user.";
    let charges = take(&mut found.charges);
    for charge in &charges {
        let (meter, budget) = charge.budget(case.policy, tool)?;
        let group = charge.key.as_ref().map(|per| keys::counter(&case.policy.name, budget, per));
        let counter = group.map(|group| Counter::load(rows, group, budget.window, case.now));
        let counter = counter.transpose()?;
        let spent = match &counter {
            Some(counter) => counter.total,
            None => case.session.spent.get(&budget.name).map_or(Decimal::ZERO, |spent| spent.0),
        };
        keep(counter);
        let figures = |cause: Cause| {
            let figures = [("spent", spent), ("this call", charge.amount), ("max", budget.max)];
            figures
                .iter()
                .fold(cause, |it, (name, n)| it.detail(name, n.normalize().to_compact_string()))
        };
        let span = budget.refusal.span;
        let cause = match add_exactly(spent, charge.amount) {
            Some(total) if compare_exactly(total, budget.max).is_le() => {
                found.note(|| figures(Cause::passed(Check::Budget, span)));
                continue;
            }
            Some(_) => {
                Cause { identity: meter.ask.clone(), ..budget.refusal.cause(Check::Budget, SPENT) }
            }
            None => Cause::deny(Check::Budget, reason::RULE_ERROR, span, SPENT)
                .detail("why", "the sum has more than 28 digits"),
        };
        if cause.decision == Decision::Deny {
            found.denial = Some(Box::new(figures(cause)));
            break;
        }
        ask(found, figures(cause));
    }
    found.charges = charges;
    Ok(())
}
