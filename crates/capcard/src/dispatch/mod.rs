//! The dispatcher: the only way from a model's call to a handler.

mod authorize;
mod builder;
mod context;
mod error;
mod extensions;
mod facts;
mod handler;
pub(crate) mod hosted;
mod inspect;
mod lifecycle;
mod lookup_context;
mod observation;
mod outcome;
mod overdue;
mod permit;
mod recording;
mod registry;
mod session;
mod started;
mod sync_handler;
mod telemetry;
pub(crate) mod testing;
mod watcher;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

pub use builder::Builder;
pub use context::Context;
pub use error::{BuildError, Failure, HandlerError, SessionError};
pub use handler::{Approver, Handler, Lookup};
pub(crate) use handler::{ErasedApprover, erase_approver};
pub use inspect::{is_session_of, is_shutting_down, ticket_paths, was_halted, was_tainted};
pub use lifecycle::{Health, ShutdownError, store_dropped_calls};
pub use lookup_context::LookupContext;
pub use observation::Observation;
pub use outcome::{Outcome, Run};
pub use permit::Permit;
pub use session::{ChildBuilder, Explanation, Session, SessionBuilder, SessionStatus};
pub use watcher::{CardWatcher, Reload, ReloadError};

use self::facts::PolicyWithFacts;
use self::overdue::OverdueTimer;
use self::registry::Registry;
use crate::state::{Locks, Storage};
use crate::{Approvals, Card, Operations, Recovery, Trust};

/// A card with its handlers, facts and store. Clones share all of them.
#[derive(Clone)]
pub struct Dispatcher(Arc<Gate>);

#[repr(align(128))] // Keeps its `Arc`'s counter off the cache lines that every thread reads.
struct Gate {
    registry: Registry,
    storage: Arc<Storage>,
    locks: Locks,
    overdue: Arc<OverdueTimer>,
    /// Today's card, with the facts that all sessions share.
    loaded: ArcSwap<PolicyWithFacts>,
    /// The generation of `loaded`, kept apart so that a session can check it cheaply.
    generation: AtomicU64,
    reloading: Mutex<()>,
}

impl Dispatcher {
    /// Starts a dispatcher for `card`.
    pub fn builder(card: Card) -> Builder {
        Builder::new(card)
    }

    /// The card in force.
    pub fn card(&self) -> Card {
        Card(Arc::clone(&self.0.loaded.load().policy))
    }

    /// Puts another version of the card in force, for open sessions too. A call is decided by
    /// the old card or by the new one, never by a mix.
    ///
    /// The new card may drop or deny a tool that has a handler.
    ///
    /// # Errors
    /// If it has another name, lacks a [base](crate::CardLoader::base) that the host imposed on the
    /// old one, or the handlers and lookups cannot serve it, or it has a lint error and the host
    /// [refuses those](Builder::refuse_lint_errors). The old card stays.
    pub fn reload(&self, card: Card) -> Result<(), BuildError> {
        let gate = &self.0;
        let _one_at_a_time = gate.reloading.lock();
        let old = gate.loaded.load_full();
        gate.registry.accept(&card, gate.registry.problems_on_reload(&old.policy, &card.0))?;
        let generation = old.generation + 1;
        gate.loaded.store(Arc::new(gate.registry.bind(card.0, generation, &gate.storage.limits)));
        gate.generation.store(generation, Ordering::Release);
        Ok(())
    }

    /// Names one conversation. Finish with [`SessionBuilder::open`] or [`SessionBuilder::resume`].
    pub fn session(&self, id: impl Into<String>, trust: Trust) -> SessionBuilder {
        SessionBuilder::new(Arc::clone(&self.0), id.into(), trust)
    }

    /// This card's tickets, to list and answer.
    pub fn approvals(&self) -> Approvals {
        Approvals::of_card(Arc::clone(&self.0.storage), self.card().name())
    }

    /// The suspensions and the budget counters in its store, other cards' too.
    pub fn operations(&self) -> Operations {
        Operations::of(Arc::clone(&self.0.storage))
    }

    /// This card's calls whose outcome is unknown, to list and settle.
    pub fn recovery(&self) -> Recovery {
        Recovery::of_card(Arc::clone(&self.0.storage), self.card().name())
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("card", &self.card()).finish_non_exhaustive()
    }
}

/// Runs a future on this thread, for a host with no async runtime.
#[inline]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    // Pinned here, so that it is not copied at each step down.
    futures_lite::future::block_on(std::pin::pin!(future))
}
