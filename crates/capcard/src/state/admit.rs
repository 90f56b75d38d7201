//! The one transaction that counts a call, spends its ticket, reserves its budgets and records it.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::conclude::Conclusion;
use super::tickets::{REMEMBERED_FOR, list_for_call};
use super::{
    Books, Case, SessionKey, Snapshot, StoredTicket, conclude, keys, read, ticket_refusal,
};
use crate::audit::Record;
use crate::decide::{Judgement, Prepared, ended, halted};
use crate::expr::add_exactly;
use crate::policy::{Policy, Tool};
use crate::store::{
    Amount, Changes, HEAD, Reserved, Rows, RunRow, RunState, SessionRow, StoreError, Stored,
    TicketBody, TicketRow,
};
use crate::time::Moment;
use crate::verdict::{Cause, Check, Decision, Verdict};
use crate::{CheckedPath, reason};

/// One call on its way through the gate.
pub(crate) struct Passage {
    /// Random; its audit records share it.
    pub(crate) id: String,
    pub(crate) policy: Arc<Policy>,
    pub(crate) session: Arc<SessionKey>,
    pub(crate) call: Prepared<'static>,
    pub(crate) source: Option<String>,
    pub(crate) idempotency_key: Option<String>,
    /// The ticket that the host is redeeming, which makes this no new call.
    pub(crate) redeeming: Option<String>,
    /// Whether a person was asked on the spot, so that `afterCalls` has let it through already.
    pub(crate) is_counted: bool,
    pub(crate) began: Instant,
}

/// A judged call, and the session as it was judged.
pub(crate) struct Admission {
    pub(crate) passage: Arc<Passage>,
    pub(crate) basis: Snapshot,
    pub(crate) found: Judgement,
}

pub(crate) enum Admitted {
    /// The session has changed: judge the call again.
    Stale,
    Denied(Verdict),
    Pending(Verdict, Box<StoredTicket>),
    /// A call has already started under this idempotency key.
    Repeated(RunState),
    Allowed(Verdict, Box<Intent>),
}

/// The stored intent to run a call.
#[derive(Debug)]
pub(crate) struct Intent {
    /// `None` for a read that took nothing, which leaves nothing to settle.
    pub(crate) run: Option<RunRow>,
    pub(crate) paths: Vec<CheckedPath>,
}

impl Admission {
    /// Also returns the session as it now is, unless it has ended.
    pub(crate) fn admit(self, books: &Books) -> Result<(Admitted, Option<Snapshot>), StoreError> {
        let passage = Arc::clone(&self.passage);
        let Passage { policy, call, session, .. } = &*passage;
        let mut others: SmallVec<[String; 2]> = SmallVec::new();
        others.extend(passage.idempotency_key.iter().map(|key| keys::run(&policy.name, key)));
        for charge in &self.found.charges {
            if let (Some(tool), Some(per)) = (call.tool(policy), &charge.key) {
                others.push(keys::counter(&policy.name, &charge.budget(policy, tool)?.1.name, per));
            }
        }
        let mut groups: SmallVec<[&str; 3]> = others.iter().map(String::as_str).collect();
        groups.push(&session.group);
        let record = books.is_audited().then(|| passage.record(books, &self.found.paths));
        let record = record.transpose()?;
        books.transact(&mut groups, |rows, changes| {
            let now = books.now();
            Entering { passage: &passage, books, rows, changes, now, record }.enter(self)
        })
    }

    fn is_stale(&self, current: &SessionRow) -> bool {
        let Passage { policy, call, is_counted, .. } = &*self.passage;
        let uses = call.tool(policy).map(|tool| tool.uses).unwrap_or_default();
        let is_over = |session| halted(policy, session, *is_counted).is_some();
        current.version != self.basis.version
            || is_over(current) != is_over(&self.basis)
            || (uses.called && current.started != self.basis.started)
            || (uses.trace() && current.trace_pages != self.basis.trace_pages)
    }
}

struct Entering<'a> {
    passage: &'a Passage,
    books: &'a Books,
    rows: &'a mut dyn Rows,
    changes: &'a mut Changes,
    now: Moment,
    record: Option<Record>,
}

impl Entering<'_> {
    fn enter(mut self, admission: Admission) -> Result<(Admitted, Option<Snapshot>), StoreError> {
        let Passage { policy, call, session: key, .. } = self.passage;
        let current = self.books.session(self.rows, key, self.now)?;
        let mut found = match &current {
            Some(session) if admission.is_stale(session) => return Ok((Admitted::Stale, current)),
            Some(_) => admission.found,
            None => Judgement::refusing(ended()),
        };
        if let Some(earlier) = self.earlier_run(&mut found)? {
            self.audit_repeat(&earlier);
            return Ok((Admitted::Repeated(earlier.state), current));
        }
        let Some(current) = current else {
            let verdict = call.verdict(policy, vec![ended()]);
            self.audit(&verdict);
            return Ok((Admitted::Denied(verdict), None));
        };
        let redeemed = self.redeemed(&mut found)?;
        let (source, group) = (self.passage.source.as_deref(), &key.group);
        let case = Case { policy, call, source, group, session: &current, now: self.now };
        let mut conclusion = conclude(&case, &mut found, self.rows)?;
        let mut session = SessionRow::clone(&current);
        if self.passage.redeeming.is_none() {
            session.calls = session.calls.saturating_add(1);
            session.out_of_calls |= policy.halt.is_reached_by(session.calls);
        }
        let had_tickets = !conclusion.tickets.is_empty();
        self.close_tickets(&mut conclusion, redeemed);
        let verdict = conclusion.verdict.clone();
        let mut tickets = std::mem::take(&mut conclusion.tickets);
        let admitted = match (verdict.decision(), call.tool(policy)) {
            (Decision::Allow, Some(tool)) => {
                let run = self.start(tool, &found, conclusion, &mut session)?;
                Admitted::Allowed(verdict.clone(), Box::new(Intent { run, paths: found.paths }))
            }
            (Decision::NeedsApproval, Some(_)) => {
                let ticket = self.ticket(&verdict, &mut tickets, &mut session)?;
                Admitted::Pending(verdict.clone(), Box::new(ticket))
            }
            _ => {
                if policy.halt.follows(verdict.reason()) {
                    session.halt(verdict.reason());
                }
                Admitted::Denied(verdict.clone())
            }
        };
        if had_tickets || !tickets.is_empty() {
            list_for_call(group, &call.digest(), &tickets, self.changes);
        }
        self.audit(&verdict);
        Ok((admitted, Some(self.books.save_session(group, session, self.now, self.changes))))
    }

    /// A repeat is never denied, whatever the card now says: that would hide that it ran.
    fn earlier_run(&mut self, found: &mut Judgement) -> Result<Option<RunRow>, StoreError> {
        let Passage { policy, call, idempotency_key: Some(key), .. } = self.passage else {
            return Ok(None);
        };
        let earlier: Option<RunRow> = read(self.rows, &keys::run(&policy.name, key), HEAD)?;
        match (earlier, call.tool(policy).filter(|_| call.is_valid())) {
            (Some(run), Some(_)) if run.call_digest == Some(call.digest()) => return Ok(Some(run)),
            (Some(_), Some(tool)) if found.denial.is_none() => {
                let message =
                    "This call's id belongs to another call. Make it again as a new call.";
                let cause =
                    Cause::deny(Check::Running, reason::BAD_ARGUMENTS, tool.name.span, message);
                *found = Judgement::refusing(cause.detail("why", "the idempotency key is taken"));
            }
            _ => {}
        }
        Ok(None)
    }

    /// The ticket being redeemed, which a rival may have spent since it was read.
    fn redeemed(&mut self, found: &mut Judgement) -> Result<Option<StoredTicket>, StoreError> {
        let Passage { redeeming: Some(id), call, policy, .. } = self.passage else {
            return Ok(None);
        };
        if call.flaw.as_ref().is_some_and(|flaw| flaw.check == Check::Approval) {
            return Ok(None);
        }
        let ticket = StoredTicket::load(self.rows, id)?;
        let refusal = match &ticket {
            Some(ticket) => ticket.refusal(self.now),
            None => Some(ticket_refusal(reason::UNKNOWN_APPROVAL, policy.approval_ttl_span)),
        };
        let Some(refusal) = refusal else { return Ok(ticket) };
        if found.denial.as_ref().is_none_or(|denial| denial.check != Check::Session) {
            *found = Judgement::refusing(refusal);
        }
        Ok(None)
    }

    /// A call that runs voids all its tickets. One that does not still spends its approvals.
    fn close_tickets(&mut self, conclusion: &mut Conclusion, redeemed: Option<StoredTicket>) {
        let Conclusion { verdict, tickets, .. } = conclusion;
        let runs = verdict.decision() == Decision::Allow;
        let source = self.passage.source.as_deref();
        // A session that lacks the tool, such as a narrowed child, uses up nobody's approval.
        let was_tried = verdict.causes().first().is_none_or(|cause| {
            !matches!(cause.check, Check::Session | Check::Tool | Check::Loop | Check::Running)
        });
        let is_spent = |ticket: &mut StoredTicket| {
            let is_redeemed = self.passage.redeeming.as_ref() == Some(&ticket.id);
            runs || (ticket.approves(source) && (was_tried || is_redeemed))
        };
        let unlisted = redeemed.filter(|redeemed| tickets.iter().all(|it| it.id != redeemed.id));
        let mut unlisted: Vec<_> = unlisted.into_iter().collect();
        for ticket in tickets.extract_if(.., is_spent).chain(unlisted.extract_if(.., is_spent)) {
            ticket.erase(self.changes);
            if let Some(record) = self.record.as_mut().filter(|_| ticket.approves(source)) {
                record.approver = ticket.row.answer.map(|answer| answer.by);
                record.ticket = Some(ticket.id);
            }
        }
    }

    /// The pending ticket that shows every ask, or else a new one.
    fn ticket(
        &mut self,
        verdict: &Verdict,
        tickets: &mut Vec<StoredTicket>,
        session: &mut SessionRow,
    ) -> Result<StoredTicket, StoreError> {
        let Passage { policy, call, source, .. } = self.passage;
        let asks = verdict.causes();
        let open = tickets.iter().find(|it| {
            it.is_approved().is_none()
                && it.row.source == *source
                && asks.iter().all(|a| it.shows(a))
        });
        let ticket = match open {
            Some(open) => open.clone().with_body(self.rows, self.now)?,
            None => {
                let expires = self.now.plus(policy.approval_ttl);
                let row = TicketRow {
                    card: policy.name.clone(),
                    card_digest: policy.digest.clone(),
                    session: self.passage.session.id.clone(),
                    session_life: session.life,
                    tool: verdict.tool().unwrap_or_default().to_owned(),
                    source: source.clone(),
                    call_digest: call.digest(),
                    shown: asks.iter().map(|ask| ask.identity.clone()).collect(),
                    line: verdict.span().line,
                    created: self.now,
                    expires,
                    forgotten: expires.plus(REMEMBERED_FOR),
                    answer: None,
                };
                let (arguments, asks) = (call.arguments.canonical(), asks.to_vec());
                let idempotency_key = self.passage.idempotency_key.clone();
                let body = Some(TicketBody { arguments, asks, idempotency_key, expires });
                let ticket = StoredTicket { id: keys::random_id()?, row, body };
                ticket.save(self.changes);
                session.tickets_until = session.tickets_until.max(Some(expires));
                tickets.push(ticket.clone());
                ticket
            }
        };
        if let Some(record) = &mut self.record {
            (record.ticket, record.approver) = (Some(ticket.id.clone()), None);
        }
        Ok(ticket)
    }

    fn start(
        &mut self,
        tool: &Tool,
        found: &Judgement,
        conclusion: Conclusion,
        session: &mut SessionRow,
    ) -> Result<Option<RunRow>, StoreError> {
        let Passage { id, policy, call, idempotency_key, .. } = self.passage;
        let mut reserved = Vec::new();
        let charges = found.charges.iter().zip(conclusion.counters);
        for (charge, counter) in charges.filter(|(charge, _)| !charge.amount.is_zero()) {
            let (budget, amount) = (charge.budget(policy, tool)?.1, charge.amount);
            reserved.push(match counter {
                Some(counter) => counter.spend(amount, budget.window, self.now, self.changes)?,
                None => {
                    let spent = session.spent.entry(budget.name.clone()).or_default();
                    spent.0 = add_exactly(spent.0, amount)
                        .ok_or_else(|| StoreError::new("a counter overflows"))?;
                    Reserved::Session { budget: budget.name.clone(), amount: Amount(amount) }
                }
            });
        }
        *session.started.entry(tool.name().into()).or_default() += 1;
        // Before the handler starts, so that no crash can leave its output read and unmarked.
        if !tool.has_trusted_output {
            session.taint(tool.name());
        }
        if !tool.writes && reserved.is_empty() && idempotency_key.is_none() {
            return Ok(None);
        }
        let limits = &self.books.limits;
        let run = RunRow {
            call: id.clone(),
            key: idempotency_key.as_ref().unwrap_or(id).clone(),
            host_key: idempotency_key.is_some(),
            card: policy.name.clone(),
            card_digest: policy.digest.clone(),
            session: self.passage.session.id.clone(),
            session_life: session.life,
            tool: tool.name().to_owned(),
            call_digest: idempotency_key.as_ref().map(|_| call.digest()),
            started: self.now,
            deadline: self.now.plus(limits.handler_time),
            state: RunState::Unknown,
            reserved,
            expires: self.now.plus(limits.session_idle),
        };
        self.changes.push(&keys::run(&run.card, &run.key), HEAD, Some(run.clone().into_entry()));
        Ok(Some(run))
    }

    fn audit(&mut self, verdict: &Verdict) {
        let record = self.record.take();
        self.changes.records.extend(record.map(|it| self.passage.decided(it, verdict, self.now)));
    }

    fn audit_repeat(&mut self, earlier: &RunRow) {
        let Passage { policy, call, .. } = self.passage;
        if let Some(record) = &mut self.record {
            record.note = Some(format!("its idempotency key is that of the call {}", earlier.call));
        }
        let span = call.tool(policy).map_or(policy.tools_span, |tool| tool.name.span);
        self.audit(&call.verdict(policy, vec![Cause::deny(Check::Running, "repeated", span, "")]));
    }
}
