//! A sync handler cannot be stopped, so it keeps its call's lock until it returns.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::state::{ActiveCall, HeldLock, Storage};
use crate::store::{HandlerState, RunRow};

/// The handler's thread holds this for as long as the handler runs.
#[derive(Default)]
pub(super) struct SyncHandler(Mutex<Option<LeftRunning>>);

/// What a handler keeps once its caller has stopped waiting.
struct LeftRunning {
    storage: Arc<Storage>,
    run: Option<Arc<RunRow>>,
    lock: Option<Arc<HeldLock>>,
    active: Option<ActiveCall>,
}

impl SyncHandler {
    pub(super) fn keep_until_it_returns(
        &self,
        storage: &Arc<Storage>,
        run: Option<Arc<RunRow>>,
        lock: Option<Arc<HeldLock>>,
        active: Option<ActiveCall>,
    ) {
        *self.0.lock() = Some(LeftRunning { storage: Arc::clone(storage), run, lock, active });
    }
}

impl Drop for SyncHandler {
    fn drop(&mut self) {
        if let Some(LeftRunning { storage, run: Some(run), lock, active }) = self.0.get_mut().take()
        {
            storage.write_later(move |storage| {
                // If this fails, settling the call needs `assume_stopped`, which is safe.
                let _ = run.update_handler(storage, |_| Some(HandlerState::Returned));
                drop((lock, active));
            });
        }
    }
}
