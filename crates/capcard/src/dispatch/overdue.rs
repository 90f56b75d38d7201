//! Tells the store, before a call's deadline, that the call may run on past it.
//!
//! Past its deadline, a call whose process has died can be settled. One that is still at work must
//! not look the same, or settling it would free its idempotency key and pay twice.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};

use futures_timer::Delay;

use crate::base::host_code::sleep;
use crate::state::Storage;
use crate::store::{HandlerState, RunRow};

/// Fires at half the handler's time, whether or not any task is polling. Dropping it cancels it.
pub(super) struct OverdueTimer {
    _delay: Delay,
}

struct MarkStillRunning {
    storage: Weak<Storage>,
    run: RunRow,
}

impl OverdueTimer {
    pub(super) fn start(storage: &Arc<Storage>, run: RunRow) -> Self {
        let waker =
            Waker::from(Arc::new(MarkStillRunning { storage: Arc::downgrade(storage), run }));
        let mut delay = sleep(storage.limits.handler_time / 2);
        if Pin::new(&mut delay).poll(&mut Context::from_waker(&waker)).is_ready() {
            waker.wake();
        }
        Self { _delay: delay }
    }
}

impl Wake for MarkStillRunning {
    fn wake(self: Arc<Self>) {
        let Some(storage) = self.storage.upgrade() else { return };
        storage.write_later(move |storage| {
            let mark =
                |state| (state == HandlerState::Awaited).then_some(HandlerState::StillRunning);
            // If the store is down, the time-out's own transaction tries again.
            let _ = self.run.update_handler(storage, mark);
        });
    }
}
