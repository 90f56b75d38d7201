//! Whether a dispatcher can take calls, and how it stops taking them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::hosted::wait_until_idle;
use super::{Dispatcher, block_on};
use crate::base::host_code::with_timeout;
use crate::state::Storage;
use crate::store::{HEAD, StoreError};

/// A group that never has a row. Deleting it takes the right to write, and changes nothing.
const PROBED_GROUP: &str = "health";

/// What [`Dispatcher::health`] found.
///
/// It serialises as `{ready, shutting_down, in_flight, store}`, where `store` is `ok` or the
/// [kind](StoreError::kind) of its error. So it names no host and no file.
#[derive(Debug, Clone)]
pub struct Health {
    store_error: Option<StoreError>,
    is_shutting_down: bool,
    in_flight: usize,
}

impl Health {
    /// Whether it should be sent calls.
    pub fn is_ready(&self) -> bool {
        self.store_error.is_none() && !self.is_shutting_down
    }

    /// Why the store did not take a transaction.
    pub fn store_error(&self) -> Option<&StoreError> {
        self.store_error.as_ref()
    }

    /// Whether [`Dispatcher::shutdown`] has been called.
    pub fn is_shutting_down(&self) -> bool {
        self.is_shutting_down
    }
}

impl Serialize for Health {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        out.serialize_entry("ready", &self.is_ready())?;
        out.serialize_entry("shutting_down", &self.is_shutting_down)?;
        out.serialize_entry("in_flight", &self.in_flight)?;
        match &self.store_error {
            Some(error) => out.serialize_entry("store", &error.kind())?,
            None => out.serialize_entry("store", "ok")?,
        }
        out.end()
    }
}

/// The grace of a [shutdown](Dispatcher::shutdown) ended first.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the grace has ended with {in_flight} calls in flight, or with records not yet stored")]
pub struct ShutdownError {
    in_flight: usize,
}

impl ShutdownError {
    /// How many calls had not ended. If the process exits, their outcomes may stay unknown.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }
}

impl Dispatcher {
    /// Tries a transaction on the store, under [`Limits::store_time`](crate::Limits::store_time).
    /// It changes nothing, and writes no audit record.
    pub async fn health(&self) -> Health {
        let probe = |storage: &Arc<Storage>| {
            storage.store.check_health()?;
            storage.transact(&mut [], |_, changes| {
                changes.push(PROBED_GROUP, HEAD, None);
                Ok(())
            })
        };
        let store_error = self.0.storage.write(probe).await.err();
        let is_shutting_down = self.0.storage.activity.is_shutting_down();
        Health { store_error, is_shutting_down, in_flight: self.in_flight() }
    }

    /// How many calls are being admitted, or have started and not ended. A [`Permit`](crate::Permit)
    /// counts, and so does a sync handler that runs on past its time limit.
    pub fn in_flight(&self) -> usize {
        self.0.storage.activity.calls()
    }

    /// Refuses new calls from now on, even if the future is never polled, and waits until those
    /// [in flight](Self::in_flight) have ended and their outcomes are stored.
    ///
    /// A call that has not been admitted, such as one that waits for its lock, is denied with
    /// [`Unavailable::ShuttingDown`](crate::Unavailable::ShuttingDown), and keeps its approval.
    ///
    /// # Errors
    /// If that takes longer than `grace`. No handler is stopped, and this may be called again.
    pub fn shutdown(
        &self,
        grace: Duration,
    ) -> impl Future<Output = Result<(), ShutdownError>> + Send + use<> {
        let storage = Arc::clone(&self.0.storage);
        storage.activity.refuse_new_calls();
        async move {
            let began = Instant::now();
            if !storage.activity.wait_until_idle(grace).await {
                return Err(ShutdownError { in_flight: storage.activity.calls() });
            }
            // If this fails nothing is lost: the store's next user does the work.
            let flushing = storage.read(|storage, _| storage.store.flush());
            let _ = with_timeout(grace.saturating_sub(began.elapsed()), flushing).await;
            Ok(())
        }
    }
}

/// Blocks until the outcomes of dropped calls are stored, for a process that is about to end.
pub fn store_dropped_calls(dispatcher: &Dispatcher) {
    block_on(wait_until_idle(dispatcher, dispatcher.0.storage.limits.store_time));
}
