//! Tells clients that their list of tools may be out of date.

use std::sync::Arc;

use capcard::Session;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::broadcast::{Receiver, Sender};

/// A listener that falls further behind than this takes it that its list has changed.
const BACKLOG: usize = 256;

/// Each change holds the id of the one session that it concerns, or none if it concerns all.
pub(super) struct Changes(Sender<Option<Arc<str>>>);

impl Default for Changes {
    fn default() -> Self {
        Self(Sender::new(BACKLOG))
    }
}

impl Changes {
    pub(super) fn announce_to_all(&self) {
        // It fails only if nobody listens.
        let _ = self.0.send(None);
    }

    pub(super) fn announce_to(&self, session: &Session) {
        let _ = self.0.send(Some(session.id().into()));
    }

    pub(super) fn listen(&self, session: &Session) -> Listener {
        Listener { changes: self.0.subscribe(), session: session.id().into() }
    }
}

pub(super) struct Listener {
    changes: Receiver<Option<Arc<str>>>,
    session: Arc<str>,
}

impl Listener {
    /// Resolves once for all the changes since it last did.
    pub(super) async fn changed(&mut self) {
        loop {
            match self.changes.recv().await {
                Ok(Some(session)) if session != self.session => {}
                Ok(_) | Err(RecvError::Lagged(_)) => break,
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
        while matches!(self.changes.try_recv(), Ok(_) | Err(TryRecvError::Lagged(_))) {}
    }
}
