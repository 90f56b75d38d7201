//! Longer and longer pauses between attempts that keep failing.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The first attempt needs no pause.
#[derive(Debug, Default)]
pub(super) struct Backoff {
    pause: Duration,
    since: Option<Instant>,
}

impl Backoff {
    /// Counts an attempt, and starts the pause before the next.
    pub(super) fn count_attempt(&mut self) {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.restart_pause();
    }

    pub(super) fn restart_pause(&mut self) {
        self.since = Some(Instant::now());
    }

    pub(super) fn remaining(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| self.pause.saturating_sub(since.elapsed()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest() {
        let mut backoff = Backoff::default();
        assert_eq!(backoff.remaining(), Duration::ZERO);
        let pauses = [(); 9].map(|()| {
            backoff.count_attempt();
            backoff.pause.as_millis()
        });
        assert_eq!(pauses, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
    }
}
