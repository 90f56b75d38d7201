//! Writes a recording's lines in the order in which their calls were decided.
//!
//! A call's line holds its result, so it is written only when the call ends. Later lines wait.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::host_code::catch_panic;
use crate::base::log_target;

/// With more than this waiting behind a call, its place is given up and it is written when it ends.
const MOST_WAITING_BYTES: usize = 16 << 20;

pub(crate) struct Recorder(Mutex<Queue>);

struct Queue {
    out: Box<dyn Write + Send>,
    /// The number of the first of `places`.
    first: u64,
    places: VecDeque<Option<String>>,
    waiting_bytes: usize,
}

/// A place in the recording. Dropping it gives the place up.
pub(crate) struct Place {
    recorder: Arc<Recorder>,
    number: u64,
    pub(crate) lines: String,
}

impl Recorder {
    pub(crate) fn new(out: Box<dyn Write + Send>) -> Self {
        Self(Mutex::new(Queue { out, first: 0, places: VecDeque::new(), waiting_bytes: 0 }))
    }

    pub(crate) fn reserve(self: &Arc<Self>) -> Place {
        let mut queue = self.0.lock();
        let number = queue.first + queue.places.len() as u64;
        queue.places.push_back(None);
        Place { recorder: Arc::clone(self), number, lines: String::new() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.recorder.0.lock().fill(self.number, std::mem::take(&mut self.lines));
    }
}

/// What an entry costs to keep, even an empty one.
fn cost(lines: &str) -> usize {
    lines.len() + size_of::<String>()
}

impl Queue {
    fn fill(&mut self, number: u64, lines: String) {
        let position = number.checked_sub(self.first).and_then(|it| usize::try_from(it).ok());
        let Some(place) = position.and_then(|position| self.places.get_mut(position)) else {
            return self.write(&lines);
        };
        self.waiting_bytes += cost(place.insert(lines));
        while let Some(next) =
            self.places.pop_front_if(|it| it.is_some() || self.waiting_bytes > MOST_WAITING_BYTES)
        {
            self.first += 1;
            if let Some(lines) = next {
                self.waiting_bytes -= cost(&lines);
                self.write(&lines);
            }
        }
    }

    fn write(&mut self, lines: &str) {
        if lines.is_empty() {
            return;
        }
        match catch_panic(|| self.out.write_all(lines.as_bytes()).and_then(|()| self.out.flush())) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::warn!(target: log_target::RECORDING, %error, "the recording could not be written")
            }
            Err(stopped) => {
                tracing::warn!(target: log_target::RECORDING, "the recording's writer {stopped}")
            }
        }
    }
}
