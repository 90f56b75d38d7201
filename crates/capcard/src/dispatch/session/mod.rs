//! One conversation with a model.

mod fetch;
mod open;
mod preview;
mod principal;
mod record;
mod status;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arc_swap::{ArcSwap, Guard};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

pub(super) use fetch::{Basis, Fetches, MOST_ATTEMPTS, kept_changing};
pub use open::{ChildBuilder, SessionBuilder};
pub use preview::Explanation;
pub(super) use preview::unavailable;
pub use status::SessionStatus;

use super::extensions::Extensions;
use super::facts::{self, PolicyWithFacts, RawFacts};
use super::{Gate, SessionError};
use crate::base::narrowing::Narrowing;
use crate::base::random::UniqueIds;
use crate::base::tool_selection::ToolSelection;
use crate::checks::expr::Trace;
use crate::events::TextEvent;
use crate::state::{SessionKey, SessionSnapshot, Storage};
use crate::store::{Changes, HEAD, SessionRow, TracePage};

/// A handle on one conversation. Clones share it, and may be used from many threads.
///
/// Its principal, taint, marks, counts, skills and halt live in the store, until [`Self::end`] or
/// until it has been idle for [`Limits::session_idle`](crate::Limits::session_idle). Its other facts
/// live in the handle.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    /// `Some` for a child.
    narrowing: Option<Arc<Narrowing>>,
    pub(super) extensions: Extensions,
}

struct Shared {
    gate: Arc<Gate>,
    key: Arc<SessionKey>,
    /// Held while `loaded` is replaced.
    given: Mutex<RawFacts>,
    loaded: ArcSwap<PolicyWithFacts>,
    /// The row as last seen. Calls are judged on it, and admitted only if it still holds.
    latest: Mutex<SessionSnapshot>,
    trace: RwLock<Trace>,
    call_ids: UniqueIds,
}

impl Session {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.shared.key.id
    }

    /// A handle on the same conversation that also carries `value`, as
    /// [`SessionBuilder::extension`] does. Other handles do not get it, so it suits one request's state.
    #[must_use]
    pub fn with_extension<T: Send + Sync + 'static>(&self, value: T) -> Self {
        Self { extensions: self.extensions.with(value), ..self.clone() }
    }

    /// This handle's extension of this type.
    pub fn extension<T: 'static>(&self) -> Option<&T> {
        self.extensions.get()
    }

    /// Reports what the user wrote, for `said`. It is stored only if the card uses `said`.
    pub async fn user_message(&self, text: &str) -> Result<(), SessionError> {
        self.as_parent()?;
        let page = self.loaded().policy.uses_said.then(|| TracePage::Said(text.to_owned()));
        if page.is_some() || !self.latest().said_lost {
            let key = Arc::clone(&self.shared.key);
            self.update(move |storage, row, changes| match page {
                Some(page) => _ = storage.add_page(&key.group, row, page, changes),
                None => row.said_lost = true,
            })
            .await?;
        }
        self.record_text(TextEvent::User, text);
        Ok(())
    }

    /// Reports that the model is about to be shown text that the user did not write, which taints
    /// the session for good. `name` tells an approver what it was, and is stored.
    ///
    /// # Errors
    /// If the session is `stated`, or the store fails. Then do not show the text.
    pub async fn document(&self, name: &str) -> Result<(), SessionError> {
        if !self.latest().tracked {
            return Err(SessionError::NotTracked);
        }
        let clipped = crate::base::text::clip(name, 120).into_owned();
        self.update(move |_, row, _| row.taint(&clipped)).await?;
        self.record_text(TextEvent::Document, name);
        Ok(())
    }

    /// Makes a skill's tools callable.
    pub async fn load_skill(&self, skill: &str) -> Result<(), SessionError> {
        self.as_parent()?;
        let policy = Arc::clone(&self.loaded().policy);
        if !policy.skills.contains_key(skill) {
            return Err(SessionError::UnknownSkill(skill.to_owned()));
        }
        let (key, name) = (Arc::clone(&self.shared.key), skill.to_owned());
        let load = move |storage: &Storage, row: &mut SessionRow, changes: &mut Changes| {
            if row.skills.insert(name.as_str().into()) {
                row.version += 1;
                changes.push_record(key.skill_record(storage, &policy, &row.principal, name));
            }
        };
        self.update(load).await?;
        self.record_text(TextEvent::Skill, skill);
        Ok(())
    }

    /// Replaces the facts that `facts` names. Those that the card does not declare are not read,
    /// and one that is off its schema denies the calls that need it.
    ///
    /// The first value of a `principal` fact is stored at once, which blocks until the store
    /// answers. In async code, give those to [`SessionBuilder::facts`].
    ///
    /// # Errors
    /// If a principal fact would change. Then no fact is replaced.
    pub fn set_facts(&self, facts: Value) -> Result<(), SessionError> {
        self.as_parent()?;
        let fresh = self.gate().given(&facts)?;
        self.fix_principal(&fresh)?;
        self.add_facts(&mut self.shared.given.lock(), fresh);
        Ok(())
    }

    /// `given` is this handle's, whose lock the caller holds.
    fn add_facts(&self, given: &mut RawFacts, fresh: RawFacts) {
        let loaded = self.shared.loaded.load().with(&fresh, &self.gate().storage.limits);
        self.shared.loaded.store(Arc::new(loaded));
        given.extend(fresh);
    }

    /// Forgets the session and voids its tickets. Later calls on any handle are `halted`.
    pub async fn end(&self) -> Result<(), SessionError> {
        self.as_parent()?;
        let key = Arc::clone(&self.shared.key);
        let end = move |storage: &Arc<Storage>| {
            let had_tickets = storage.transact(&mut [&key.group], |rows, changes| {
                let current =
                    storage.any_session(rows, &key.group, storage.deletion_time(storage.now()))?;
                if current.as_ref().is_none_or(|row| row.life == key.life) {
                    changes.push(&key.group, HEAD, None);
                }
                Ok(current.is_some_and(|row| row.has_tickets(storage.now())))
            })?;
            if had_tickets { storage.clear_inbox_of(&key) } else { Ok(()) }
        };
        Ok(self.gate().storage.write(end).await?)
    }

    /// Starts a session for a sub-agent. It can only narrow this one, and shares its budgets,
    /// taint, marks, facts and halt.
    pub fn child(&self) -> ChildBuilder {
        ChildBuilder::new(self.clone())
    }

    pub(crate) fn as_parent(&self) -> Result<(), SessionError> {
        if self.is_child() { Err(SessionError::OnlyParent) } else { Ok(()) }
    }

    pub(super) fn is_child(&self) -> bool {
        self.narrowing.is_some()
    }

    /// The child that a transcript describes, or with `None` the parent.
    pub(crate) fn narrowed(&self, narrowing: Option<&Narrowing>) -> Self {
        Self { narrowing: narrowing.cloned().map(Arc::new), ..self.clone() }
    }

    pub(super) fn narrowing(&self) -> &Narrowing {
        static WHOLE: Narrowing =
            Narrowing { tools: ToolSelection::All, read_only: false, loops: Vec::new() };
        self.narrowing.as_deref().unwrap_or(&WHOLE)
    }

    pub(crate) fn card(&self) -> crate::Card {
        crate::Card(Arc::clone(&self.loaded().policy))
    }

    pub(crate) fn limits(&self) -> &crate::Limits {
        &self.gate().storage.limits
    }

    pub(super) fn next_call_id(&self) -> Arc<str> {
        self.shared.call_ids.next()
    }

    pub(super) fn key(&self) -> &Arc<SessionKey> {
        &self.shared.key
    }

    pub(super) fn gate(&self) -> &Arc<Gate> {
        &self.shared.gate
    }

    /// Today's card with this session's facts.
    pub(super) fn loaded(&self) -> Guard<Arc<PolicyWithFacts>> {
        let Shared { gate, given, loaded, .. } = &*self.shared;
        let known = loaded.load();
        if known.generation >= gate.generation.load(Ordering::Acquire) {
            return known;
        }
        let given = given.lock();
        loaded.store(gate.bind(&given));
        loaded.load()
    }

    pub(super) fn latest(&self) -> SessionSnapshot {
        self.shared.latest.lock().clone()
    }

    pub(super) fn cache_row(&self, row: Option<SessionSnapshot>) {
        if let Some(row) = row {
            self.adopt_principal(&row.principal);
            *self.shared.latest.lock() = row;
        }
    }

    fn gone(&self) -> SessionError {
        SessionError::Unknown(self.id().to_owned())
    }

    async fn update(
        &self,
        change: impl FnOnce(&Storage, &mut SessionRow, &mut Changes) + Send + 'static,
    ) -> Result<SessionSnapshot, SessionError> {
        let key = Arc::clone(&self.shared.key);
        let update = move |storage: &Arc<Storage>| {
            storage.transact(&mut [&key.group], |rows, changes| {
                let now = storage.now();
                Ok(storage.session(rows, &key, now)?.map(|current| {
                    let mut row = SessionRow::clone(&current);
                    change(storage, &mut row, changes);
                    storage.save_session(&key.group, row, now, changes)
                }))
            })
        };
        let saved = self.gate().storage.write(update).await?.ok_or_else(|| self.gone())?;
        self.cache_row(Some(saved.clone()));
        Ok(saved)
    }
}

impl Gate {
    fn given(&self, facts: &Value) -> Result<RawFacts, SessionError> {
        let is_lookup = |name: &str| self.registry.lookups.contains_key(name);
        facts::given(facts, is_lookup).map_err(SessionError::BadFacts)
    }

    fn bind(&self, given: &RawFacts) -> Arc<PolicyWithFacts> {
        let shared = self.loaded.load_full();
        if given.is_empty() { shared } else { Arc::new(shared.with(given, &self.storage.limits)) }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id()).finish_non_exhaustive()
    }
}
