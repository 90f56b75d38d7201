//! Dispatches the calls of one turn.

use std::pin::{Pin, pin};
use std::task::Poll;

use futures_lite::future::poll_fn;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::skills::LOAD_SKILL;
use super::{Replies, Reply, ToolCall, Turn};
use crate::base::reason;
use crate::{Card, Limits, Outcome, Permit, Session};

/// What an id may not hold in a key, so that it cannot pass for a longer prefix or a position.
const RESERVED: &AsciiSet = &CONTROLS.add(b'/').add(b'#').add(b'%');

/// Options for [`Session::dispatch_all_with`].
#[derive(Debug, Clone)]
#[must_use]
pub struct TurnOptions {
    key_prefix: Option<String>,
    reads_at_once: usize,
}

impl Default for TurnOptions {
    fn default() -> Self {
        Self { key_prefix: None, reads_at_once: 8 }
    }
}

impl TurnOptions {
    /// No keys, and up to eight reads side by side.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each write the idempotency key `PREFIX/ID`, so that sending the turn again runs none
    /// of them twice. Reads run again, since a repeat has no output.
    ///
    /// The prefix must name this turn of this session, and be the same when it is sent again: some
    /// providers give the same ids in every turn. A call with no id of its own gets `PREFIX/#POSITION`.
    pub fn keys(self, prefix: impl Into<String>) -> Self {
        Self { key_prefix: Some(prefix.into()), ..self }
    }

    /// Sets how many reads may run side by side. With 1, each call waits for the one before.
    pub fn reads_at_once(self, count: usize) -> Self {
        Self { reads_at_once: count.max(1), ..self }
    }

    fn key(&self, turn: &Turn, position: usize, call: &ToolCall) -> Option<String> {
        let prefix = self.key_prefix.as_ref()?;
        // A call that is there twice, id and all, is one call.
        let is_own = |id: &&str| {
            let first = turn.calls.iter().find(|it| it.id() == Some(id));
            !id.is_empty() && first.is_some_and(|first| first.raw == call.raw)
        };
        Some(match call.id().filter(is_own) {
            Some(id) => format!("{prefix}/{}", utf8_percent_encode(id, RESERVED)),
            None => format!("{prefix}/#{position}"),
        })
    }
}

/// How a call may overlap with its neighbours and still get the verdict that it would get in turn.
#[derive(Clone, Copy, PartialEq)]
enum Overlap {
    /// A write, or what the card does not know.
    Never,
    /// A read whose verdict may depend on how earlier reads end.
    WithLater,
    Freely,
}

impl Overlap {
    fn of(card: &Card, call: &ToolCall, limits: &Limits) -> Self {
        // The name is read as the decision will read it, with any namespace.
        let call = call.call();
        let tool = call.read(limits).ok().and_then(|request| card.0.tool(&request.name));
        let Some(tool) = tool.filter(|tool| !tool.writes) else { return Self::Never };
        let depends = tool.uses.seen || card.0.halt.follows(reason::BAD_RESULT);
        if depends { Self::WithLater } else { Self::Freely }
    }
}

type Handler<'a> = Pin<Box<dyn Future<Output = Reply> + Send + 'a>>;

/// The handlers that are running, and the replies so far, each with its call's position.
#[derive(Default)]
struct Running<'a> {
    handlers: Vec<(usize, Handler<'a>)>,
    replies: Vec<(usize, Reply)>,
}

impl Running<'_> {
    fn poll_handlers(&mut self, cx: &mut std::task::Context<'_>) {
        self.handlers.retain_mut(|(position, handler)| match handler.as_mut().poll(cx) {
            Poll::Ready(reply) => {
                self.replies.push((*position, reply));
                false
            }
            Poll::Pending => true,
        });
    }

    async fn until_fewer_than(&mut self, count: usize) {
        poll_fn(|cx| {
            self.poll_handlers(cx);
            if self.handlers.len() < count { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Keeps the handlers going meanwhile, since `work` may wait for a lock that one holds.
    async fn beside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.poll_handlers(cx);
            work.as_mut().poll(cx)
        })
        .await
    }
}

impl Session {
    /// Dispatches every call of a turn, one after another, and answers each: a provider rejects
    /// a conversation in which a refused or pending call has no result.
    pub async fn dispatch_all(&self, turn: &Turn) -> Replies {
        self.dispatch_all_with(turn, &TurnOptions::new().reads_at_once(1)).await
    }

    /// As [`Self::dispatch_all`], with idempotency keys, and with reads side by side.
    ///
    /// Calls are still decided in order, and answered in order. A write runs alone, and a read that
    /// uses `seen` waits for the reads before it.
    pub async fn dispatch_all_with(&self, turn: &Turn, options: &TurnOptions) -> Replies {
        self.dispatch_all_by(turn, options, Permit::run).await
    }

    /// For a binding that runs each permit itself. It is not public API.
    #[doc(hidden)]
    pub async fn dispatch_all_by<F: Future<Output = Outcome> + Send>(
        &self,
        turn: &Turn,
        options: &TurnOptions,
        run: impl Fn(Permit) -> F,
    ) -> Replies {
        let mut running = Running::default();
        for (position, call) in turn.calls.iter().enumerate() {
            let overlap = Overlap::of(&self.card(), call, self.limits());
            let room = if overlap == Overlap::Freely { options.reads_at_once } else { 1 };
            running.until_fewer_than(room).await;
            if turn.format.offers_skills && call.name() == Some(LOAD_SKILL) {
                let reply = running.beside(self.answer_load_skill(call)).await;
                running.replies.push((position, reply));
                continue;
            }
            let mut keyed = call.call();
            if overlap == Overlap::Never {
                keyed.idempotency_key = options.key(turn, position, call);
            }
            match running.beside(self.authorize(keyed)).await {
                Ok(permit) => {
                    let outcome = run(permit);
                    let handler = async move { call.reply(outcome.await) };
                    running.handlers.push((position, Box::pin(handler)));
                }
                Err(outcome) => running.replies.push((position, call.reply(outcome))),
            }
            if overlap == Overlap::Never {
                running.until_fewer_than(1).await;
            }
        }
        running.until_fewer_than(1).await;
        running.replies.sort_by_key(|&(position, _)| position);
        running.replies.into_iter().map(|(_, reply)| reply).collect()
    }
}
