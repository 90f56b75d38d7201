//! Counts the work that a shutdown waits for.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use event_listener::Event;

use crate::base::host_code::with_timeout;
use crate::base::unavailable::Unavailable;
use crate::store::StoreError;

#[derive(Default)]
pub(crate) struct Activity {
    /// The calls that are being admitted, or have started and not ended.
    calls: AtomicUsize,
    /// The writes to the store that no caller waits for.
    background_writes: AtomicUsize,
    is_shutting_down: AtomicBool,
    became_idle: Event,
}

/// Counts as one call until it is dropped.
pub(crate) struct ActiveCall(Arc<Activity>);

/// Counts as one background write until it is dropped.
pub(crate) struct BackgroundWrite(Arc<Activity>);

impl Activity {
    pub(crate) fn start_call(self: &Arc<Self>) -> Result<ActiveCall, StoreError> {
        // Counted first, so that a shutdown either sees the call or is seen by it.
        self.calls.fetch_add(1, SeqCst);
        let call = ActiveCall(Arc::clone(self));
        self.check_open().map(|()| call)
    }

    pub(super) fn start_background_write(self: &Arc<Self>) -> BackgroundWrite {
        self.background_writes.fetch_add(1, SeqCst);
        BackgroundWrite(Arc::clone(self))
    }

    pub(crate) fn check_open(&self) -> Result<(), StoreError> {
        if self.is_shutting_down() {
            let why = "the dispatcher is shutting down";
            return Err(StoreError::outside_store(Unavailable::ShuttingDown, why));
        }
        Ok(())
    }

    pub(crate) fn is_shutting_down(&self) -> bool {
        self.is_shutting_down.load(SeqCst)
    }

    pub(crate) fn refuse_new_calls(&self) {
        self.is_shutting_down.store(true, SeqCst);
    }

    pub(crate) fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }

    /// Whether it became idle within `patience`. Calls are waited for only once new ones are refused.
    pub(crate) async fn wait_until_idle(&self, patience: Duration) -> bool {
        let waiting = async {
            loop {
                let listener = self.became_idle.listen();
                // A call starts its last write before it stops counting, so calls are read first.
                let has_calls = self.is_shutting_down() && self.calls() > 0;
                if !has_calls && self.background_writes.load(SeqCst) == 0 {
                    return;
                }
                listener.await;
            }
        };
        with_timeout(patience, waiting).await.is_ok()
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        if self.0.calls.fetch_sub(1, SeqCst) == 1 && self.0.is_shutting_down() {
            self.0.became_idle.notify(usize::MAX);
        }
    }
}

impl Drop for BackgroundWrite {
    fn drop(&mut self) {
        if self.0.background_writes.fetch_sub(1, SeqCst) == 1 {
            self.0.became_idle.notify(usize::MAX);
        }
    }
}
