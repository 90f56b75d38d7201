//! Writes whole lines in order, without ever making the sender wait.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use serde::Serialize;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

/// How much a peer may leave unread.
const BACKLOG_BYTES: usize = 128 << 20;
/// Past this, messages that can be done without are dropped.
const BUSY_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Outbox {
    /// `None` closes the stream.
    queue: mpsc::UnboundedSender<Option<Vec<u8>>>,
    backlog: Arc<AtomicUsize>,
}

impl Outbox {
    /// Also returns the writing task, which ends when the stream is closed or breaks.
    pub(crate) fn new(
        mut output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> (Self, JoinHandle<io::Result<()>>) {
        let (outbox, mut queued) = Self::channel();
        let writer = tokio::spawn(async move {
            while let Some(line) = queued.next().await {
                output.write_all(&line).await?;
                output.flush().await?;
            }
            Ok(())
        });
        (outbox, writer)
    }

    /// An outbox whose lines the caller takes itself.
    pub(crate) fn channel() -> (Self, Queued) {
        let (queue, lines) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        (Self { queue, backlog: Arc::clone(&backlog) }, Queued { lines, backlog, taken: 0 })
    }

    /// Queues a message. After an error, none of it is ever written.
    pub(crate) fn send(&self, message: &impl Serialize) -> io::Result<()> {
        if self.is_full() {
            return Err(io::Error::other("it has stopped reading"));
        }
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.backlog.fetch_add(line.len(), Ordering::Relaxed);
        self.queue.send(Some(line)).map_err(|_| io::Error::other("it has closed its input"))
    }

    /// Queues a message unless the peer is falling behind.
    pub(crate) fn offer(&self, message: &impl Serialize) {
        if self.backlog.load(Ordering::Relaxed) < BUSY_BYTES {
            let _ = self.send(message);
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) >= BACKLOG_BYTES
    }

    /// Closes the stream once what is queued has been written.
    pub(crate) fn close(&self) {
        let _ = self.queue.send(None);
    }

    pub(crate) async fn closed(&self) {
        self.queue.closed().await;
    }
}

/// The other end of an outbox. Dropping it closes the outbox.
#[derive(Debug)]
pub(crate) struct Queued {
    lines: mpsc::UnboundedReceiver<Option<Vec<u8>>>,
    backlog: Arc<AtomicUsize>,
    /// The length of the last line, which counts as unread until the next one is asked for.
    taken: usize,
}

impl Queued {
    /// The next line, with its newline, or `None` once the outbox is closed.
    pub(crate) async fn next(&mut self) -> Option<Vec<u8>> {
        std::future::poll_fn(|cx| self.poll_next(cx)).await
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        self.backlog.fetch_sub(std::mem::take(&mut self.taken), Ordering::Relaxed);
        let line = ready!(self.lines.poll_recv(cx)).flatten();
        if line.is_none() {
            self.lines.close();
        }
        self.taken = line.as_ref().map_or(0, Vec::len);
        Poll::Ready(line)
    }
}
