//! For a binding whose handlers are in another language, and which so runs each permit itself.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::started::Progress;
use super::sync_handler::SyncHandler;
use super::{Dispatcher, Outcome, Permit, Session};
use crate::checks::schema::handler_types;
use crate::decide::PreparedCall;
use crate::state::StoredTicket;
use crate::{ApprovalError, Call, Ticket, Tool};

/// Why nobody waits for a handler any longer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum GaveUp {
    /// Its time limit has passed.
    TimedOut,
    /// Its caller was cancelled or interrupted.
    Dropped,
}

/// Ends as unknown a call whose handler has stopped. A write keeps its lock until its time limit
/// has passed or it is settled, since what it sent may still take effect.
pub async fn give_up(mut permit: Permit, why: GaveUp) -> Outcome {
    let (reason, error) = match why {
        GaveUp::TimedOut => ("timed_out", "the handler timed out"),
        GaveUp::Dropped => ("dropped", "the handler was interrupted"),
    };
    let end = permit.unknown(reason, error.into());
    permit.finish(end).await
}

/// Makes the call keep its lock, however it ends, until the result is dropped.
pub fn mark_running(permit: &mut Permit) -> Arc<dyn Send + Sync> {
    let running = Arc::new(SyncHandler::default());
    permit.started.progress = Progress::Sync(Arc::downgrade(&running));
    running
}

/// Ends a call that ran, and whose output cannot be given to the model.
pub async fn withhold_output(mut permit: Permit, why: String) -> Outcome {
    permit.started.progress = Progress::Returned;
    let end = permit.withheld(&why);
    permit.finish(end).await
}

/// Whether the call is a write, by the card that decided it.
pub fn is_write(permit: &Permit) -> bool {
    permit.started.writes()
}

/// Each way in which a handler that takes this JSON Schema cannot take what `tool` lets through.
pub fn handler_gaps(tool: &Tool, takes: &Value) -> Vec<String> {
    handler_types::gaps(&tool.args, takes)
}

/// The pending and approved tickets that this call would meet in the session, oldest first. It
/// decides nothing, and its work does not grow with the number of other tickets.
pub async fn open_tickets(session: &Session, call: Call<'_>) -> Result<Vec<Ticket>, ApprovalError> {
    let (storage, key) = (&session.gate().storage, Arc::clone(session.key()));
    let digest = {
        let loaded = session.loaded();
        PreparedCall::new(&loaded.policy, &loaded.lists, &call, &storage.limits).digest()
    };
    let reading = storage.read(move |storage, rows| {
        let now = storage.now();
        let tickets = StoredTicket::of_call(rows, &key.group, &digest, now)?.into_iter();
        let open = tickets.filter(|it| it.body.is_some() && it.refusal(now).is_none());
        Ok(open.map(|it| Ticket::read(it, now)).collect())
    });
    Ok(reading.await?)
}

/// Waits until the outcomes of dropped calls are stored. It refuses nothing, and waits for handlers
/// only during a shutdown.
pub async fn wait_until_idle(dispatcher: &Dispatcher, patience: Duration) -> bool {
    dispatcher.0.storage.activity.wait_until_idle(patience).await
}
