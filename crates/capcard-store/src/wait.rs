//! Waiting, always up to a deadline.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{SendError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use capcard::internal::random_bytes;
use parking_lot::Mutex;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub(crate) fn after(time: Duration) -> Self {
        Self(Instant::now() + time)
    }

    pub(crate) fn left(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    /// Repeats `attempt` while its result `is_busy`, and returns the last result.
    pub(crate) fn retry<T>(self, mut attempt: impl FnMut() -> T, is_busy: fn(&T) -> bool) -> T {
        loop {
            let result = attempt();
            if !is_busy(&result) || self.left().is_zero() {
                return result;
            }
            // A growing pause would let newcomers starve whoever has waited longest.
            let jitter = random_bytes().map_or(0, u32::from_le_bytes) % 2_000;
            std::thread::sleep(Duration::from_micros((200 + jitter).into()));
        }
    }
}

/// A fixed number of slots, lent in the order of asking. A slot starts empty.
pub(crate) struct Pool<T>(Mutex<Slots<T>>);

struct Slots<T> {
    free: Vec<Option<T>>,
    waiting: VecDeque<SyncSender<Option<T>>>,
}

impl<T> Pool<T> {
    pub(crate) fn new(size: usize) -> Self {
        let free = std::iter::repeat_with(|| None).take(size).collect();
        Self(Mutex::new(Slots { free, waiting: VecDeque::new() }))
    }

    pub(crate) fn take_when_free(&self) -> Slot<'_, T> {
        loop {
            if let Some(slot) = self.take(Deadline::after(Duration::from_hours(1))) {
                return slot;
            }
        }
    }

    pub(crate) fn take(&self, deadline: Deadline) -> Option<Slot<'_, T>> {
        let mut slots = self.0.lock();
        if let Some(value) = slots.free.pop() {
            return Some(Slot { pool: self, value });
        }
        let (sender, receiver) = sync_channel(1);
        slots.waiting.push_back(sender);
        drop(slots);
        let value = receiver.recv_timeout(deadline.left()).ok().or_else(|| {
            // The receiver is dropped under the lock, so that a slot sent just now is not lost.
            let _slots = self.0.lock();
            let late = receiver.try_recv().ok();
            drop(receiver);
            late
        })?;
        Some(Slot { pool: self, value })
    }
}

pub(crate) struct Slot<'a, T> {
    pool: &'a Pool<T>,
    value: Option<T>,
}

impl<T> Deref for Slot<'_, T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.value
    }
}

impl<T> DerefMut for Slot<'_, T> {
    fn deref_mut(&mut self) -> &mut Option<T> {
        &mut self.value
    }
}

impl<T> Drop for Slot<'_, T> {
    fn drop(&mut self) {
        let mut value = self.value.take();
        let mut slots = self.pool.0.lock();
        while let Some(waiter) = slots.waiting.pop_front() {
            match waiter.send(value) {
                Ok(()) => return,
                Err(SendError(unsent)) => value = unsent,
            }
        }
        slots.free.push(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_that_gave_up_costs_no_slot() {
        let pool = Pool::new(1);
        let soon = || Deadline::after(Duration::from_millis(5));
        let mut slot = pool.take(soon()).unwrap();
        *slot = Some(7);
        assert!(pool.take(soon()).is_none());
        drop(slot);
        assert_eq!(*pool.take(soon()).unwrap(), Some(7));
    }
}
