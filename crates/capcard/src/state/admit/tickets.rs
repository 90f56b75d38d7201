//! What an admission does with tickets: spends, voids and issues them.

use super::{AdmitTransaction, CallInFlight, CitedTicket};

use crate::base::random::random_id;
use crate::base::reason;
use crate::base::verdict::{Check, Decision, Verdict};
use crate::decide::{Findings, Judgement};
use crate::events::NamedAnswer;
use crate::state::tickets::REMEMBERED_FOR;
use crate::state::{StoredTicket, ticket_refusal};
use crate::store::{SessionRow, Stage, StoreError, StoredAsk, TicketBody, TicketRow};

impl AdmitTransaction<'_> {
    /// The ticket being redeemed, which a rival may have spent since it was read.
    pub(super) fn redeemed(
        &mut self,
        judgement: &mut Judgement,
    ) -> Result<Option<StoredTicket>, StoreError> {
        let CallInFlight { redeeming: Some(id), call, policy, .. } = self.in_flight else {
            return Ok(None);
        };
        let flaw = call.flaw.as_ref().filter(|flaw| flaw.check == Check::Approval);
        if flaw
            .is_some_and(|it| matches!(it.reason(), reason::UNKNOWN_APPROVAL | reason::UNAVAILABLE))
        {
            return Ok(None);
        }
        let ticket = StoredTicket::load(self.rows, id)?;
        let refusal = match &ticket {
            Some(ticket) => ticket.refusal(self.now),
            None => Some(ticket_refusal(reason::UNKNOWN_APPROVAL, policy.approval_ttl_span)),
        };
        let Some(refusal) = refusal else {
            // An edit to the card, such as a new default, can make it a call that nobody was shown.
            let is_changed = |ticket: &&StoredTicket| ticket.row.call_digest != call.digest();
            if let Some(ticket) =
                ticket.as_ref().filter(|_| judgement.is_not_denied()).filter(is_changed)
            {
                let refusal = ticket.refusal_for(reason::UNKNOWN_APPROVAL);
                let why = "under today's card its arguments are not those that were shown";
                *judgement = Judgement::refusing(refusal.detail("why", why));
            }
            return Ok(ticket.filter(|_| flaw.is_none()));
        };
        if let Some(ticket) = &ticket {
            self.cite(ticket);
        }
        if judgement.denial().is_none_or(|denial| denial.check != Check::Session) {
            *judgement = Judgement::refusing(refusal);
        }
        Ok(None)
    }

    /// A call that runs voids all its tickets. One that is refused spends its approvals,
    /// unless that was for something that may soon be put right.
    pub(super) fn close_tickets(
        &mut self,
        verdict: &Verdict,
        tickets: &mut Vec<StoredTicket>,
        redeemed: Option<StoredTicket>,
    ) {
        if verdict.reason() == reason::APPROVAL_REJECTED
            && self.cited.is_none()
            && let Some(rejected) = tickets.iter().find(|it| it.is_approved() == Some(false))
        {
            self.cite(rejected);
        }
        if matches!(verdict.reason(), reason::FACT_UNAVAILABLE | reason::UNAVAILABLE) {
            return;
        }
        let in_flight = self.in_flight;
        let runs = verdict.decision() == Decision::Allow;
        let source = in_flight.source.as_deref();
        // A session that lacks the tool, such as a narrowed child, uses up nobody's approval.
        let was_tried = verdict.causes().first().is_none_or(|cause| {
            !matches!(cause.check, Check::Session | Check::Tool | Check::Loop | Check::Running)
        });
        let is_spent = |ticket: &mut StoredTicket| {
            let is_redeemed = in_flight.redeeming.as_ref() == Some(&ticket.id);
            runs || (ticket.approves(source) && (was_tried || is_redeemed))
        };
        let unlisted = redeemed.filter(|redeemed| tickets.iter().all(|it| it.id != redeemed.id));
        let mut unlisted: Vec<_> = unlisted.into_iter().collect();
        for ticket in tickets.extract_if(.., is_spent).chain(unlisted.extract_if(.., is_spent)) {
            ticket.erase(self.changes);
            let stage = match (ticket.approves(source), runs) {
                (true, true) => {
                    self.spent.push(ticket.id.clone());
                    Stage::Running { until: self.deadline() }
                }
                (true, false) => Stage::Refused,
                (false, _) => Stage::Void,
            };
            ticket.note_ended(stage, self.now, self.changes);
            // A rejection outweighs another ticket's approval, and is what the record names.
            if ticket.approves(source) && self.cited.as_ref().is_none_or(|it| !it.is_rejected) {
                self.cite(&ticket);
            }
        }
    }

    fn cite(&mut self, ticket: &StoredTicket) {
        if let Some(record) = &mut self.record {
            record.approver = ticket.row.answer.as_ref().map(|answer| answer.by.clone());
            record.ticket = Some(ticket.id.clone());
        }
        let is_rejected = ticket.is_approved() == Some(false);
        let named = ticket.row.votes.iter().filter(|vote| vote.person.is_some() && !is_rejected);
        let votes = named
            .map(|vote| NamedAnswer { by: vote.by.clone(), roles: vote.roles.clone() })
            .collect();
        self.cited = Some(Box::new(CitedTicket { ticket: ticket.id.clone(), is_rejected, votes }));
    }

    /// The pending ticket that shows every ask, or else a new one.
    pub(super) fn ticket(
        &mut self,
        verdict: &Verdict,
        found: &Findings,
        tickets: &mut Vec<StoredTicket>,
        session: &mut SessionRow,
    ) -> Result<StoredTicket, StoreError> {
        let CallInFlight { policy, call, source, principal, .. } = self.in_flight;
        let asks = verdict.causes();
        let open = tickets.iter().find(|it| {
            it.is_approved().is_none()
                && it.row.source.as_deref() == source.as_deref()
                && it.row.principal == *principal
                && asks.iter().all(|a| it.shows(a, found))
        });
        let ticket = match open {
            Some(open) => open.clone(),
            None => {
                let expires = self.now.plus(policy.approval_ttl);
                let mut quorums: Vec<_> =
                    asks.iter().map(|ask| found.quorum(ask).cloned()).collect();
                if quorums.iter().all(Option::is_none) {
                    quorums.clear();
                }
                let asks: Vec<_> = asks
                    .iter()
                    .map(|ask| StoredAsk::new(ask, &found.bindings))
                    .collect::<Result<_, _>>()?;
                let row = TicketRow {
                    card: policy.name.clone(),
                    card_digest: policy.digest.to_string(),
                    session: self.in_flight.session.id.clone(),
                    session_life: session.life,
                    tool: verdict.tool().unwrap_or_default().to_owned(),
                    source: source.as_deref().map(str::to_owned),
                    call_digest: call.digest(),
                    shown: asks.iter().map(|ask| ask.id().clone()).collect(),
                    line: verdict.span().line,
                    created: self.now,
                    expires,
                    forgotten: expires.plus(REMEMBERED_FOR),
                    answer: None,
                    quorums,
                    votes: Vec::new(),
                    file: verdict.file().map(str::to_owned),
                    principal: principal.clone(),
                };
                let arguments = call.arguments.canonical();
                let idempotency_key = self.in_flight.idempotency_key.clone();
                let summary = found.summary().to_vec();
                let is_tainted = session.tainted_by.is_some()
                    && verdict.causes().iter().all(|ask| ask.check != Check::Source);
                let body = Some(TicketBody {
                    arguments,
                    asks,
                    summary,
                    is_tainted,
                    idempotency_key,
                    call_id: self.in_flight.provider_id.clone(),
                    expires,
                });
                let ticket = StoredTicket { id: random_id()?, row, body };
                ticket.save(self.changes);
                ticket.note_opened(self.storage, self.changes);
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
}
