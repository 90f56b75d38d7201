//! Runs the host's code so that neither a panic nor a hang reaches the caller.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::time::Duration;

use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use futures_timer::Delay;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stopped {
    Panicked,
    TimedOut,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked => "panicked",
            Self::TimedOut => "timed out",
        })
    }
}

pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Stopped> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Stopped::Panicked)
}

/// The clock's arithmetic overflows on the longest durations.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365 * 10);

pub(crate) fn sleep(time: Duration) -> Delay {
    Delay::new(time.min(LONGEST_WAIT))
}

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Stopped> {
    let mut work = pin!(AssertUnwindSafe(work).catch_unwind());
    // What is ready at once needs no timer.
    let done = match poll_once(&mut work).await {
        Some(done) => Some(done),
        None => {
            let deadline = async {
                sleep(limit).await;
                None
            };
            async { Some(work.await) }.or(deadline).await
        }
    };
    done.ok_or(Stopped::TimedOut)?.map_err(|_| Stopped::Panicked)
}
