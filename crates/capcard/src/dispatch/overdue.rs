//! Tells the store, before a call's deadline, that the call may run on past it.
//!
//! Past its deadline, a call whose process has died can be settled. One that is still at work must
//! not look the same, or settling it would free its idempotency key and pay twice.

use std::sync::Arc;

use crate::base::timer::Timer;
use crate::state::Storage;
use crate::store::{HandlerState, RunRow};

/// Marks each call that has taken half of the handler's time.
pub(super) type OverdueTimer = Timer<Arc<RunRow>>;

pub(super) fn timer(storage: Arc<Storage>) -> Arc<OverdueTimer> {
    Timer::new(move |run: Arc<RunRow>| {
        storage.write_later(move |storage| {
            let mark =
                |state| (state == HandlerState::Awaited).then_some(HandlerState::StillRunning);
            // If the store is down, the time-out's own transaction tries again.
            let _ = run.update_handler(storage, mark);
        });
    })
}
