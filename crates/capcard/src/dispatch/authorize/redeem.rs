//! Turns a ticket back into its call, and asks an approver on the spot.

use std::sync::Arc;

use super::admit::Request;
use crate::Session;
use crate::base::host_code::with_timeout;
use crate::base::reason;
use crate::base::verdict::{Cause, Check};
use crate::dispatch::ErasedApprover;
use crate::state::{StoredTicket, keys, ticket_refusal};
use crate::store::FateRow;
use crate::{ApprovalError, Approvals, Call, Fate, FateState, Ticket, Unavailable};

impl Session {
    /// Asks with no lock held, since a person takes their time.
    pub(super) async fn ask(&self, approver: &ErasedApprover, ticket: Ticket) -> Request<'static> {
        let storage = &self.gate().storage;
        let approvals = Approvals::of_card(Arc::clone(storage), ticket.card());
        let asking = async { approver(ticket.clone()).await };
        let why = match with_timeout(storage.limits.approver_time, asking).await {
            Ok(Ok(answer)) => match approvals.answer(ticket.id(), answer).await {
                Err(ApprovalError::Store(error)) => error.to_string(),
                _ => return self.redemption(ticket.id(), true).await,
            },
            Ok(Err(error)) => format!("the approver failed: {error}"),
            Err(stopped) => format!("the approver {stopped}"),
        };
        // If this fails too, the ticket is left pending, and grants nothing.
        let _ = approvals.void(ticket.id()).await;
        let message = "Nobody could be asked to approve this call, so it did not run.";
        let cause = Cause::unavailable(
            Unavailable::Approver,
            Check::Approval,
            ticket.verdict().span(),
            message,
        );
        let call = Err((
            Some(ticket.tool().to_owned()),
            Box::new(cause.in_file(ticket.verdict().file()).detail("why", why)),
        ));
        Request { call, redeeming: Some(ticket.id().to_owned()), is_counted: true }
    }

    pub(super) async fn redemption(&self, id: &str, is_counted: bool) -> Request<'static> {
        let (key, wanted) = (Arc::clone(self.key()), id.to_owned());
        let span = self.loaded().policy.approval_ttl_span;
        let reading = self.gate().storage.read(move |storage, rows| {
            let unknown = || ticket_refusal(reason::UNKNOWN_APPROVAL, span);
            let is_ours = |it: &StoredTicket| {
                it.row.session_life == key.life && it.session_group() == key.group
            };
            let Some(ticket) = StoredTicket::load(rows, &wanted)?.filter(is_ours) else {
                let is_ours = |it: &FateRow| keys::session(&it.card, &it.session) == key.group;
                let fate = Fate::load(rows, &wanted, storage.now(), is_ours)?;
                return Ok(Err((None, with_what_happened(unknown(), fate))));
            };
            let now = storage.now();
            let refusal = ticket.refusal(now);
            let StoredTicket { row, body, .. } = ticket.with_body(rows, now)?;
            let Some(body) = body.filter(|_| refusal.is_none()) else {
                return Ok(Err((Some(row.tool), refusal.unwrap_or_else(unknown))));
            };
            let mut call = Call::new(row.tool, body.arguments.into());
            (call.source, call.idempotency_key, call.id) =
                (row.source.map(Into::into), body.idempotency_key, body.call_id);
            Ok(Ok(call))
        });
        let call = match reading.await {
            Ok(call) => call,
            Err(error) => {
                let message = "The approval could not be read just now. Try again later.";
                let cause = Cause::unavailable(error.unavailable(), Check::Approval, span, message);
                Err((None, cause.detail("why", error.to_string())))
            }
        };
        let call = call.map_err(|(tool, cause)| (tool, Box::new(cause)));
        Request { call, redeeming: Some(id.to_owned()), is_counted }
    }
}

/// A bare refusal would tell the model that a call which ran did not.
fn with_what_happened(refusal: Cause, fate: Option<Fate>) -> Cause {
    let Some(state) = fate.map(|it| it.state()) else { return refusal };
    let message = match state {
        FateState::Ran => "This call has already run on that approval, and was not run again.",
        FateState::Running => "This call is running on that approval. Do not repeat it.",
        FateState::Failed => "This call has already run on that approval, and failed.",
        FateState::Unknown => {
            "This call started on that approval, but whether it took effect is not known. Do not \
             repeat it; tell the user."
        }
        _ => return refusal,
    };
    Cause { message: message.into(), ..refusal }.detail("fate", state.to_string())
}
