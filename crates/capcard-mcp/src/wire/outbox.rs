//! Writes whole lines in order, without ever making the sender wait.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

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
        let (queue, mut lines) = mpsc::unbounded_channel::<Option<Vec<u8>>>();
        let backlog = Arc::new(AtomicUsize::new(0));
        let unwritten = Arc::clone(&backlog);
        let writer = tokio::spawn(async move {
            while let Some(Some(line)) = lines.recv().await {
                output.write_all(&line).await?;
                output.flush().await?;
                unwritten.fetch_sub(line.len(), Ordering::Relaxed);
            }
            Ok(())
        });
        (Self { queue, backlog }, writer)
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
