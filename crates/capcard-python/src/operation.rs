//! A future of the library's, which Python polls from a thread or from an event loop.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use async_channel::{Receiver, Sender};
use parking_lot::{Condvar, Mutex};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::Error;
use crate::process::{self, Slot};

/// How soon a waiting thread notices Ctrl-C.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// A value that becomes a Python object once the GIL is held again.
type Deferred = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;
type Work = Pin<Box<dyn Future<Output = Result<Deferred, Error>> + Send>>;

/// The tokens of the operations that have woken while an event loop waits for them.
static WOKEN: LazyLock<(Sender<u64>, Receiver<u64>)> = LazyLock::new(async_channel::unbounded);

thread_local! {
    /// The operation that this thread is polling.
    static POLLING: RefCell<Option<Arc<Mailbox>>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Mailbox {
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    is_woken: bool,
    token: Option<u64>,
    requests: VecDeque<Deferred>,
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.is_woken = true;
        if let Some(token) = state.token.take() {
            let _ = WOKEN.0.try_send(token);
        }
        self.woken.notify_all();
    }
}

fn defer(value: impl for<'py> IntoPyObject<'py> + Send + 'static) -> Deferred {
    Box::new(move |py| value.into_py_any(py))
}

/// Hands a request to whoever polls the current operation. With nobody, it is dropped unanswered.
pub(crate) fn send(request: impl for<'py> IntoPyObject<'py> + Send + 'static) {
    if let Some(mailbox) = POLLING.with_borrow(Clone::clone) {
        mailbox.state.lock().requests.push_back(defer(request));
    }
}

#[pyclass(frozen, module = "capcard._native")]
pub(crate) struct Operation {
    work: Slot<Work>,
    mailbox: Arc<Mailbox>,
}

enum Step {
    Finished(Result<Deferred, Error>),
    Needs(Deferred),
    Waiting,
    Closed,
}

impl Operation {
    #[inline]
    pub(crate) fn new<T>(work: impl Future<Output = Result<T, Error>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        // The library's futures are large, so each is boxed before anything wraps and copies it.
        let mut work = Box::pin(work);
        let work = poll_fn(move |cx| work.as_mut().poll(cx).map_ok(defer));
        Self { work: Slot::new(Box::pin(work)), mailbox: Arc::default() }
    }

    fn step(&self) -> Step {
        let mut state = self.mailbox.state.lock();
        if let Some(request) = state.requests.pop_front() {
            return Step::Needs(request);
        }
        state.is_woken = false;
        drop(state);
        let Some(mut work) = self.work.take() else { return Step::Closed };
        let waker = Waker::from(Arc::clone(&self.mailbox));
        POLLING.set(Some(Arc::clone(&self.mailbox)));
        let poll = AssertUnwindSafe(|| work.as_mut().poll(&mut Context::from_waker(&waker)));
        let polled = catch_unwind(poll);
        POLLING.set(None);
        match polled {
            Ok(Poll::Ready(result)) => Step::Finished(result),
            Ok(Poll::Pending) => {
                self.work.put(work);
                self.mailbox.state.lock().requests.pop_front().map_or(Step::Waiting, Step::Needs)
            }
            // PyO3 would raise a `BaseException`, which `except Exception` misses.
            Err(_) => Step::Finished(Err(Error::new("Error", "capcard panicked", "panic".into()))),
        }
    }
}

#[pymethods]
impl Operation {
    /// Gives the result, or a `Request` to serve, or `...` if it must be waited for.
    fn poll(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        process::claim()?;
        match py.detach(|| self.step()) {
            Step::Finished(result) => result?(py),
            Step::Needs(request) => request(py),
            Step::Waiting => Ok(py.Ellipsis()),
            Step::Closed => Err(PyRuntimeError::new_err("the operation is over")),
        }
    }

    /// Blocks, without the GIL, until it is worth polling again.
    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let wait = || {
            let mut state = self.mailbox.state.lock();
            if !state.is_woken {
                self.mailbox.woken.wait_for(&mut state, SIGNAL_CHECK);
            }
            state.is_woken
        };
        while !py.detach(wait) {
            py.check_signals()?;
        }
        Ok(())
    }

    /// Has `next_woken` give `token` once it is worth polling again. False if it already is.
    fn notify(&self, token: u64) -> bool {
        let mut state = self.mailbox.state.lock();
        state.token = if state.is_woken { None } else { Some(token) };
        !state.is_woken
    }

    /// Drops the future now, which frees what it holds. A traceback could keep it for long.
    fn close(&self, py: Python<'_>) {
        if process::is_forked() {
            return;
        }
        py.detach(|| {
            self.work.clear();
            let unserved = std::mem::take(&mut self.mailbox.state.lock().requests);
            drop(unserved);
        });
    }
}

/// Blocks, without the GIL, until an operation that was given a token wakes.
#[pyfunction]
pub(crate) fn next_woken(py: Python<'_>) -> Option<u64> {
    py.detach(|| WOKEN.1.recv_blocking().ok())
}
