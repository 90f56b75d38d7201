//! One timer for many deadlines, since setting a timer wakes a thread and most never come due.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_timer::Delay;
use parking_lot::Mutex;

/// The clock's arithmetic overflows on the longest durations.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365 * 10);

/// Hands each value to a function when it is due, whether or not any task is polling.
pub(crate) struct Timer<T> {
    on_due: Box<dyn Fn(T) + Send + Sync>,
    watched: Mutex<Watched<T>>,
}

struct Watched<T> {
    next_number: u64,
    /// By when each is due, and then by its number.
    values: BTreeMap<(Instant, u64), T>,
    /// When the delay that is set, or being set, ends. That is no later than the first is due.
    set_for: Option<Instant>,
    /// Counts the times that it has been set.
    generation: u64,
    delay: Option<Delay>,
}

/// Dropping it takes its value back from the timer.
pub(crate) struct Watch<T> {
    timer: Arc<Timer<T>>,
    key: (Instant, u64),
}

impl<T: Send + 'static> Timer<T> {
    pub(crate) fn new(on_due: impl Fn(T) + Send + Sync + 'static) -> Arc<Self> {
        let values = BTreeMap::new();
        let watched = Watched { next_number: 0, values, set_for: None, generation: 0, delay: None };
        Arc::new(Self { on_due: Box::new(on_due), watched: Mutex::new(watched) })
    }

    pub(crate) fn watch(self: &Arc<Self>, value: T, due: Instant) -> Watch<T> {
        let mut watched = self.watched.lock();
        let key = (due, watched.next_number);
        watched.next_number += 1;
        watched.values.insert(key, value);
        if watched.set_for.is_none_or(|ends| due < ends) {
            watched.set_for = Some(due);
            drop(watched);
            self.fire_and_set();
        }
        Watch { timer: Arc::clone(self), key }
    }

    /// Hands over the values that are due, and sets the delay for the next.
    #[cold]
    fn fire_and_set(self: &Arc<Self>) {
        loop {
            let (mut watched, mut due, now) = (self.watched.lock(), Vec::new(), Instant::now());
            while let Some(first) = watched.values.first_entry().filter(|it| it.key().0 <= now) {
                due.push(first.remove());
            }
            watched.set_for = watched.values.keys().next().map(|&(due, _)| due);
            watched.generation += 1;
            let (next, generation) = (watched.set_for, watched.generation);
            // Polling may call the waker at once, and that takes this lock.
            drop(watched);
            let delay = next.map(|due| Delay::new(due - now));
            for value in due {
                // A host's waker that panics must not cost the others their deadlines.
                let _ = catch_unwind(AssertUnwindSafe(|| (self.on_due)(value)));
            }
            let Some(mut delay) = delay else { return };
            let waker = Waker::from(Arc::new(Fired(Arc::downgrade(self))));
            let poll = || Pin::new(&mut delay).poll(&mut Context::from_waker(&waker));
            // It panics if its thread could not be started, and the next watch must try again.
            let polled = catch_unwind(AssertUnwindSafe(poll)).unwrap_or_else(|panic| {
                self.watched.lock().set_for = None;
                resume_unwind(panic)
            });
            if polled.is_pending() {
                let mut watched = self.watched.lock();
                if watched.generation == generation {
                    watched.delay = Some(delay);
                }
                return;
            }
        }
    }
}

impl<T> Drop for Watch<T> {
    fn drop(&mut self) {
        // Dropping the value may drop another watch, so the lock is freed first.
        let _value = self.timer.watched.lock().values.remove(&self.key);
    }
}

struct Fired<T>(Weak<Timer<T>>);

impl<T: Send + 'static> Wake for Fired<T> {
    fn wake(self: Arc<Self>) {
        if let Some(timer) = self.0.upgrade() {
            timer.fire_and_set();
        }
    }
}

/// Ends `time` after it is first polled, on any runtime or none.
pub(crate) fn sleep(time: Duration) -> Sleep {
    Sleep { time: time.min(LONGEST_WAIT), watch: None }
}

pub(crate) struct Sleep {
    time: Duration,
    watch: Option<Watch<Waker>>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        static TIMER: LazyLock<Arc<Timer<Waker>>> = LazyLock::new(|| Timer::new(Waker::wake));
        let now = Instant::now();
        let due = self.watch.as_ref().map_or(now + self.time, |watch| watch.key.0);
        if due <= now {
            return Poll::Ready(());
        }
        self.watch = Some(TIMER.watch(context.waker().clone(), due));
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use futures_lite::future::{block_on, poll_once};

    use super::*;

    #[test]
    fn an_earlier_deadline_does_not_wait_for_a_later_one_or_a_dropped_one() {
        let (sender, fired) = channel();
        let timer = Timer::new(move |name| sender.send(name).unwrap());
        let after = |millis| Instant::now() + Duration::from_millis(millis);
        let _never = timer.watch("never", Instant::now() + LONGEST_WAIT);
        let (soon, later) = (after(5), after(10));
        let _watches = [timer.watch("soon", soon), timer.watch("later", later)];
        let mut names = [fired.recv(), fired.recv()].map(Result::unwrap);
        names.sort_unstable();
        assert_eq!(names, ["later", "soon"]);
        assert!(Instant::now() >= later);

        drop(timer.watch("dropped", after(60_000)));
        assert_eq!(Vec::from_iter(timer.watched.lock().values.values()), [&"never"]);
    }

    #[test]
    fn a_panic_over_one_value_stops_no_other() {
        let (sender, fired) = channel();
        let timer = Timer::new(move |value: Option<u8>| sender.send(value.unwrap()).unwrap());
        let due = Instant::now() + Duration::from_millis(5);
        let _watches = [None, Some(1)].map(|value| timer.watch(value, due));
        assert_eq!(fired.recv(), Ok(1));
    }

    #[test]
    fn a_sleep_wakes_whoever_polled_it_last() {
        let (began, time) = (Instant::now(), Duration::from_millis(20));
        let mut sleeping = sleep(time);
        block_on(poll_once(&mut sleeping));
        std::thread::spawn(|| block_on(sleeping)).join().unwrap();
        assert!(began.elapsed() >= time);
    }
}
