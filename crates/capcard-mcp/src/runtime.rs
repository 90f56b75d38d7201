//! The runtime behind the blocking entry points, and small helpers for the tasks on it.

use std::time::Duration;

use rmcp::Peer;
use rmcp::model::{CancelledNotification, CancelledNotificationParam, RequestId};
use rmcp::service::ServiceRole;

use crate::{Error, log};

/// Runs `work` on a runtime of its own. One thread serves a client and a server best: no message
/// waits for another thread to wake. The thread is new, since the caller's may belong to a runtime.
pub(crate) fn block_on<T: Send>(
    work: impl AsyncFnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let failed = |why| Error::new(format!("cannot start: {why}"));
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let result = runtime.block_on(work());
        // A read of standard input cannot be interrupted, so it is left behind.
        runtime.shutdown_timeout(Duration::from_millis(50));
        log::flush();
        result
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("capcard-mcp".into()).stack_size(8 << 20);
        let thread = thread.spawn_scoped(scope, run).map_err(failed)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Stops glibc from giving a long result's memory back to the system after every call, only to
/// fault it in again. It keeps twice the largest block that it has unmapped: see mallopt(3).
pub(crate) fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(2 << 20)));
}

/// Cancels a request whose answer nobody waits for any more.
pub(crate) struct Unanswered<R: ServiceRole> {
    peer: Peer<R>,
    id: Option<RequestId>,
}

impl<R: ServiceRole> Unanswered<R> {
    pub(crate) fn new(peer: Peer<R>, id: RequestId) -> Self {
        Self { peer, id: Some(id) }
    }

    pub(crate) fn forget(&mut self) {
        self.id = None;
    }
}

impl<R: ServiceRole> Drop for Unanswered<R> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let peer = self.peer.clone();
            let cancelled =
                CancelledNotification::new(CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { peer.send_notification(cancelled.into()).await });
        }
    }
}
