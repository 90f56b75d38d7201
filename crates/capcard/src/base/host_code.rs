//! Runs the host's code so that neither a panic nor a hang reaches the caller.

use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use super::timer::sleep;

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

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Stopped> {
    let (mut work, mut deadline) = (pin!(work), sleep(limit));
    let poll = |context: &mut Context<'_>| match catch_panic(|| work.as_mut().poll(context))? {
        Poll::Pending => Pin::new(&mut deadline).poll(context).map(|()| Err(Stopped::TimedOut)),
        done => done.map(Ok),
    };
    poll_fn(poll).await
}
