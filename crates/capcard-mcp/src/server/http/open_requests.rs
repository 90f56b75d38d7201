//! Counts the open requests, and passes a client's answers and cancellations to its own.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use capcard::Session;
use http::StatusCode;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Refusal;
use super::session_id::SessionId;

/// A client that sends more replies than this before they are read loses the rest.
const UNREAD_REPLIES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct RequestLimits {
    pub(super) in_all: usize,
    pub(super) per_session: usize,
}

#[derive(Default)]
pub(super) struct OpenRequests(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By the id of the capcard session, and then by the slot's number.
    sessions: HashMap<String, HashMap<u64, Option<Inbox>>>,
    count: usize,
    last_number: u64,
}

struct Inbox {
    connection: blake3::Hash,
    replies: mpsc::Sender<Bytes>,
}

/// One open request's share of the limits, given back when it is dropped.
pub(super) struct Slot {
    open: Arc<OpenRequests>,
    session: String,
    number: u64,
}

impl OpenRequests {
    pub(super) fn enter(
        self: &Arc<Self>,
        session: &Session,
        limits: RequestLimits,
    ) -> Result<Slot, Refusal> {
        let (mut table, session) = (self.0.lock(), session.id().to_owned());
        if table.sessions.get(&session).map_or(0, HashMap::len) >= limits.per_session {
            let why = "too many requests are open; nothing was run, so try again later";
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, why).header(RETRY_AFTER, "1"));
        }
        if table.count >= limits.in_all {
            return Err(Refusal::unavailable());
        }
        table.count += 1;
        table.last_number += 1;
        let number = table.last_number;
        table.sessions.entry(session.clone()).or_default().insert(number, None);
        Ok(Slot { open: Arc::clone(self), session, number })
    }

    /// Each open request of the connection gets the reply, and ignores it unless it is its own.
    pub(super) fn pass_on(&self, session: &Session, id: &SessionId, reply: &Bytes) {
        let table = self.0.lock();
        let slots = table.sessions.get(session.id()).into_iter().flat_map(HashMap::values);
        for inbox in slots.flatten().filter(|inbox| inbox.connection == id.digest) {
            let _ = inbox.replies.try_send(reply.clone());
        }
    }
}

impl Slot {
    /// The replies that the client sends under `id` from now on.
    pub(super) fn listen(&self, id: &SessionId) -> mpsc::Receiver<Bytes> {
        let (replies, unread) = mpsc::channel(UNREAD_REPLIES);
        if let Some(slots) = self.open.0.lock().sessions.get_mut(&self.session) {
            slots.insert(self.number, Some(Inbox { connection: id.digest, replies }));
        }
        unread
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut table = self.open.0.lock();
        table.count -= 1;
        if let Some(slots) = table.sessions.get_mut(&self.session) {
            slots.remove(&self.number);
            if slots.is_empty() {
                table.sessions.remove(&self.session);
            }
        }
    }
}
