//! Drains a pipe, so that its writer never blocks, and keeps only its start and its end.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

pub(super) struct Capture {
    kept: Arc<Mutex<HeadAndTail>>,
    /// Closes when the pipe does.
    reading: Receiver<()>,
}

pub(super) struct Captured {
    pub(super) text: String,
    pub(super) is_cut: bool,
}

#[derive(Default)]
struct HeadAndTail {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Capture {
    pub(super) fn start(pipe: impl Read + Send + 'static, limit: usize) -> io::Result<Self> {
        let kept = Arc::new(Mutex::new(HeadAndTail { limit, ..HeadAndTail::default() }));
        let shared = Arc::downgrade(&kept);
        let (open, reading) = mpsc::channel();
        thread::Builder::new().name("capcard-output".into()).spawn(move || {
            drain(pipe, &shared);
            drop(open);
        })?;
        Ok(Self { kept, reading })
    }

    /// What has come by the time that the pipe closes, or else by `deadline`.
    pub(super) fn finish(self, deadline: Instant) -> Captured {
        let _ = self.reading.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let HeadAndTail { head: mut bytes, tail, left_out, .. } =
            std::mem::take(&mut *self.kept.lock());
        if left_out > 0 {
            bytes.extend(format!("\n[{left_out} bytes left out]\n").bytes());
        }
        bytes.extend(tail);
        Captured { text: String::from_utf8_lossy(&bytes).into_owned(), is_cut: left_out > 0 }
    }
}

fn drain(mut pipe: impl Read, kept: &Weak<Mutex<HeadAndTail>>) {
    let mut buffer = [0; 16 * 1024];
    loop {
        match (pipe.read(&mut buffer), kept.upgrade()) {
            (Ok(count @ 1..), Some(kept)) => {
                let bytes = buffer.split_at(count).0;
                kept.lock().push(bytes);
            }
            (Err(error), _) if error.kind() == ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

impl HeadAndTail {
    fn push(&mut self, bytes: &[u8]) {
        let room = self.limit / 2 - self.head.len();
        let (head, tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit.div_ceil(2));
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }
}
