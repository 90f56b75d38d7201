//! Keeps a forked child from using what only works in its parent.
//!
//! The library's timer and thread pool start once, and a child has neither, so there a time-out
//! would never fire and a store would never answer.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use pyo3::prelude::*;

use crate::error::Error;

/// The process in which those threads may have started, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

const FORKED: &str = "capcard was used before this process was forked, and its threads and \
    connections did not survive. Open stores and sessions only after forking, or start processes \
    with `spawn`";

/// Call this before anything that may start a thread or wait for one.
pub(crate) fn claim() -> Result<(), Error> {
    let this = std::process::id();
    match OWNER.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed) {
        Err(owner) if owner != this => Err(Error::new("ForkError", FORKED, "forked".into())),
        _ => Ok(()),
    }
}

/// Whether this is a child of a process that had used capcard.
#[pyfunction]
pub(crate) fn is_forked() -> bool {
    let owner = OWNER.load(Ordering::Relaxed);
    owner != 0 && owner != std::process::id()
}

/// A value that a forked child leaks. Dropping it there could close the parent's connection, end
/// the parent's call, or wait for a lock whose holder is gone.
pub(crate) struct Owned<T: Clone>(T);

impl<T: Clone> From<T> for Owned<T> {
    fn from(shared: T) -> Self {
        Self(shared)
    }
}

impl<T: Clone> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> Drop for Owned<T> {
    fn drop(&mut self) {
        if is_forked() {
            // Every `T` here is a counted reference, so one more count keeps it alive.
            std::mem::forget(self.0.clone());
        }
    }
}

/// As [`Owned`], for a value that is used once.
pub(crate) struct Slot<T>(parking_lot::Mutex<Option<T>>);

impl<T> Slot<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value).into())
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.0.lock().take()
    }

    pub(crate) fn put(&self, value: T) {
        *self.0.lock() = Some(value);
    }

    /// Drops the value now, unless it is the parent's.
    pub(crate) fn clear(&self) {
        if !is_forked() {
            drop(self.take());
        }
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        if let Some(value) = self.0.get_mut().take()
            && is_forked()
        {
            std::mem::forget(value);
        }
    }
}
