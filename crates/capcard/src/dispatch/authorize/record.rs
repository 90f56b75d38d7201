//! Says what was decided as events, for a recording.

use std::sync::Arc;

use crate::base::reason;
use crate::dispatch::facts::PolicyWithFacts;
use crate::dispatch::recording::LookedUp;
use crate::state::RecordingOrder;
use crate::{Call, Check, Outcome, Permit, Session, Verdict};

/// A decision, as far as a recording needs it.
pub(super) struct DecisionToRecord {
    pub(super) order: RecordingOrder,
    pub(super) loaded: Arc<PolicyWithFacts>,
    pub(super) looked_up: LookedUp,
}

/// What the host asked for.
pub(super) enum Origin<'a> {
    Call { call: &'a Call<'a>, was_asked: bool },
    Redemption { ticket: &'a str, call: Option<&'a Call<'a>> },
}

impl Session {
    /// Records a decision: at once, or if the call is to run, when its permit is used up.
    pub(super) fn record_decision(
        &self,
        to_record: DecisionToRecord,
        origin: Origin<'_>,
        admitted: &mut Result<Permit, Outcome>,
    ) {
        let DecisionToRecord {
            order: RecordingOrder { place, at, cited, unknown_calls },
            loaded,
            looked_up,
        } = to_record;
        let (verdict, issued) = match &*admitted {
            Ok(permit) => (&permit.verdict, None),
            Err(Outcome::Pending(ticket)) => (ticket.verdict(), Some(ticket.id())),
            Err(outcome) => (outcome.verdict(), None),
        };
        let is_poll = matches!(origin, Origin::Redemption { ticket, .. } if issued == Some(ticket));
        if is_poll || is_beyond_events(verdict) {
            return;
        }
        let mut entry = self.recording_entry(place, at);
        entry.facts = self.facts_as_given();
        entry.also_looked_up(looked_up);
        // An answer event is not counted as a call.
        let counts_calls = loaded.policy.halt.is_reached_by(u64::MAX);
        let votes = cited.as_ref().map(|it| it.votes.clone()).unwrap_or_default();
        match (origin, cited) {
            (Origin::Call { call, was_asked }, Some(cited))
                if was_asked || (counts_calls && issued.is_none()) =>
            {
                entry.call(call);
                entry.answer_on_the_spot(cited.is_rejected);
                // A later call may be refused for this answer.
                if was_asked && issued.is_none() {
                    entry.label(&cited.ticket);
                }
            }
            // It spent one approval and asks for another, and counts as a call.
            (Origin::Call { call, .. }, Some(cited)) if counts_calls => {
                entry.call(call);
                entry.approved(&cited.ticket);
            }
            (_, Some(cited)) => entry.answer_ticket(&cited.ticket, cited.is_rejected),
            (Origin::Redemption { ticket, call: Some(_) }, None) if counts_calls => {
                entry.redeem(ticket);
            }
            (Origin::Call { call, .. } | Origin::Redemption { call: Some(call), .. }, None) => {
                entry.call(call);
            }
            (Origin::Redemption { call: None, .. }, None) => entry.answer_ticket("", false),
        }
        if !votes.is_empty() {
            entry.votes(&votes);
        }
        if !unknown_calls.is_empty() {
            entry.unknown_calls(unknown_calls);
        }
        if self.is_child() {
            entry.child(self.narrowing());
        }
        if let Some(ticket) = issued {
            entry.label(ticket);
        }
        entry.expect(verdict);
        if let Ok(permit) = admitted {
            permit.entry = Some(Box::new(entry));
        }
    }
}

/// Whether it was refused for what no event can say: an idempotency key that is taken, or an
/// approver that failed. A replay would let such a call through.
fn is_beyond_events(verdict: &Verdict) -> bool {
    verdict.causes().first().is_some_and(|cause| match cause.check {
        Check::Running => true,
        Check::Budget => false,
        _ => cause.reason() == reason::UNAVAILABLE,
    })
}
