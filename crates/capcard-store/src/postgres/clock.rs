//! The server's time, carried forward on a monotonic clock so that this machine's own is never used.

use std::ops::Range;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;

/// The latest reading. There is one as soon as there has been a connection.
#[derive(Default)]
pub(super) struct ServerClock(Mutex<Option<Reading>>);

#[derive(Clone, Copy)]
struct Reading {
    time: SystemTime,
    taken: Instant,
}

impl Reading {
    fn carried_to(self, later: Instant) -> SystemTime {
        self.time.checked_add(later.saturating_duration_since(self.taken)).unwrap_or(self.time)
    }
}

impl ServerClock {
    pub(super) fn now(&self) -> SystemTime {
        self.at(Instant::now()).unwrap_or_else(SystemTime::now)
    }

    fn at(&self, instant: Instant) -> Option<SystemTime> {
        self.0.lock().map(|reading| reading.carried_to(instant))
    }

    /// Takes in that the server read `time` at some point of `round_trip`. The clock moves no
    /// further than that proves it wrong, so a slow answer does not set it back.
    pub(super) fn correct(&self, time: SystemTime, round_trip: Range<Instant>) {
        let taken = round_trip.end;
        let latest = Reading { time, taken: round_trip.start }.carried_to(taken);
        let mut last = self.0.lock();
        let time = match *last {
            // Another connection has had a later answer.
            Some(last) if last.taken > taken => return,
            Some(last) => last.carried_to(taken).clamp(time, latest),
            None => time,
        };
        *last = Some(Reading { time, taken });
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn it_moves_only_as_far_as_an_answer_proves_it_wrong() {
        let (clock, start) = (ServerClock::default(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        let time = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        for (why, read, (asked, answered), expected) in [
            ("the first answer", 1_000, (0, 0), 1_100),
            ("a slow answer", 1_010, (10, 15), 1_100),
            ("the server stepped forward", 2_020, (20, 21), 2_099),
            ("an answer that was overtaken", 1_016, (16, 17), 2_099),
            ("the server stepped back", 530, (30, 31), 600),
        ] {
            clock.correct(time(read), after(asked)..after(answered));
            assert_eq!(clock.at(after(100)), Some(time(expected)), "{why}");
        }
    }
}
