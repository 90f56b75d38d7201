//! What the operator is told: through `tracing` in a host's service, and otherwise on standard
//! error. A thread of its own writes that, so a client that never reads it stalls nothing.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use capcard::internal::clip;
use capcard::text::escape;

const WARNING: &str = "capcard: warning";
const QUEUED_LINES: usize = 4096;
const LINE_BYTES: usize = 4096;
const FLUSH_TIME: Duration = Duration::from_secs(1);

enum LogEntry {
    Line(String),
    /// The sender is dropped once everything before it is written.
    Marker(SyncSender<()>),
}

static USES_TRACING: AtomicBool = AtomicBool::new(false);

static QUEUE: LazyLock<SyncSender<LogEntry>> = LazyLock::new(|| {
    let (queue, entries) = sync_channel(QUEUED_LINES);
    // Without the thread, lines are dropped.
    let _ = std::thread::Builder::new().name("capcard-log".into()).spawn(move || {
        for entry in entries {
            match entry {
                LogEntry::Line(line) => drop(std::io::stderr().write_all(line.as_bytes())),
                LogEntry::Marker(marker) => drop(marker),
            }
        }
    });
    queue
});

/// A process that has a shared server is a service, which has set up its own logging.
pub(crate) fn use_tracing() {
    USES_TRACING.store(true, Ordering::Relaxed);
}

/// Tells the operator something.
pub(crate) fn note(message: impl Display) {
    line("capcard", &message.to_string());
}

/// Tells the operator about something that they should look at.
pub(crate) fn warn(message: impl Display) {
    line(WARNING, &message.to_string());
}

/// Queues one line, or drops it if the queue is full.
pub(crate) fn line(origin: &str, text: &str) {
    let clipped = clip(text, LINE_BYTES);
    let text = escape(&clipped);
    if !USES_TRACING.load(Ordering::Relaxed) {
        let _ = QUEUE.try_send(LogEntry::Line(format!(
            "{origin}: {text}
"
        )));
    } else if origin == WARNING {
        tracing::warn!(target: "capcard_mcp", "{text}");
    } else {
        tracing::info!(target: "capcard_mcp", "{origin}: {text}");
    }
}

/// Waits a moment for the queued lines to be written.
pub(crate) fn flush() {
    let (marker, written) = sync_channel(1);
    if QUEUE.try_send(LogEntry::Marker(marker)).is_ok() {
        let _ = written.recv_timeout(FLUSH_TIME);
    }
}
