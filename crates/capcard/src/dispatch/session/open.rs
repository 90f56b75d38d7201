//! Opens, resumes and narrows sessions.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use compact_str::CompactString;
use parking_lot::Mutex;
use serde_json::Value;

use super::principal::check_same;
use super::{Session, Shared};
use crate::Trust;
use crate::base::narrowing::Narrowing;
use crate::card::policy::Policy;
use crate::dispatch::extensions::Extensions;
use crate::dispatch::facts::RawFacts;
use crate::dispatch::{Gate, SessionError};
use crate::state::{SessionKey, Storage, keys};
use crate::store::{HEAD, SessionRow};

/// Options for a [`Session`].
#[must_use]
pub struct SessionBuilder {
    gate: Arc<Gate>,
    id: String,
    trust: Trust,
    facts: Vec<Value>,
    loops: Vec<CompactString>,
    extensions: Extensions,
}

fn check_loops(policy: &Policy, loops: &[CompactString]) -> Result<(), SessionError> {
    let unknown = loops.iter().find(|name| !policy.loops.contains_key(name.as_str()));
    unknown.map_or(Ok(()), |name| Err(SessionError::UnknownLoop(name.to_string())))
}

impl SessionBuilder {
    pub(in crate::dispatch) fn new(gate: Arc<Gate>, id: String, trust: Trust) -> Self {
        Self {
            gate,
            id,
            trust,
            facts: Vec::new(),
            loops: Vec::new(),
            extensions: Extensions::default(),
        }
    }

    /// Supplies an object of facts, such as who is signed in. Only those in the card's
    /// `principal` are stored: give the others again when resuming.
    pub fn facts(mut self, facts: Value) -> Self {
        self.facts.push(facts);
        self
    }

    /// Carries a value of the host's own, such as a request's credentials, to handlers and lookups,
    /// in place of any other of its type. It lives in the handle and its children: no rule reads
    /// it, and it is neither stored nor recorded.
    pub fn extension<T: Send + Sync + 'static>(self, value: T) -> Self {
        Self { extensions: self.extensions.with(value), ..self }
    }

    /// Keeps the session to one of the card's `loops`, for good.
    pub fn on_loop(mut self, name: &str) -> Self {
        self.loops.push(name.into());
        self
    }

    /// Opens a new session, or returns to the stored one with this id, which is never widened.
    pub async fn open(self) -> Result<Session, SessionError> {
        self.enter(true).await
    }

    /// Returns to a stored session.
    ///
    /// # Errors
    /// If the store has none with this id: a clean one would have lost its taint and its counts.
    pub async fn resume(self) -> Result<Session, SessionError> {
        self.enter(false).await
    }

    async fn enter(self, may_create: bool) -> Result<Session, SessionError> {
        let Self { gate, id, trust, facts, loops, extensions } = self;
        let mut given = RawFacts::new();
        for facts in facts {
            given.extend(gate.given(&facts)?);
        }
        let loaded = gate.bind(&given);
        check_loops(&loaded.policy, &loops)?;
        let group = keys::session(&loaded.policy.name, &id);
        let (name, tracked) = (group.clone(), trust == Trust::Tracked);
        let unknown = SessionError::Unknown(id.clone());
        let (principal, own_facts, host) =
            (loaded.lists.principal.clone(), given.clone(), Arc::clone(&gate));
        let enter = move |storage: &Arc<Storage>| {
            storage.prune_if_due(storage.now());
            storage.transact(&mut [&name], |rows, changes| {
                let now = storage.now();
                // A new session would delete the old one, with its taint.
                let as_of = if may_create { storage.deletion_time(now) } else { now };
                let mut row = match storage.any_session(rows, &name, as_of)? {
                    Some(row) if row.tracked == tracked => SessionRow::clone(&row),
                    Some(row) => return Ok(Err(SessionError::OtherTrust(row.trust()))),
                    None if !may_create => return Ok(Err(unknown)),
                    None => {
                        // Whatever an expired session of this name left behind.
                        changes.push(&name, HEAD, None);
                        SessionRow { life: keys::random_life()?, tracked, ..SessionRow::default() }
                    }
                };
                if let Err(error) = check_same(&row.principal, &[&own_facts, &host.registry.facts])
                {
                    return Ok(Err(error));
                }
                row.add_principal(&principal);
                for name in loops {
                    row.version += u64::from(row.loops.insert(name));
                }
                Ok(Ok(storage.save_session(&name, row, now, changes)))
            })
        };
        let row = gate.storage.write(enter).await??;
        let stored = row.principal.clone();
        let shared = Shared {
            gate,
            key: Arc::new(SessionKey { id, group, life: row.life }),
            given: Mutex::new(given),
            loaded: ArcSwap::new(loaded),
            latest: Mutex::new(row),
            trace: Default::default(),
            call_ids: crate::base::random::UniqueIds::new()?,
        };
        let session = Session { shared: Arc::new(shared), narrowing: None, extensions };
        session.adopt_principal(&stored);
        Ok(session)
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder").field("id", &self.id).finish_non_exhaustive()
    }
}

/// Options for a sub-agent's [`Session`]. Each one can only take away.
#[derive(Debug)]
#[must_use]
pub struct ChildBuilder {
    parent: Session,
    narrowing: Narrowing,
    named: Vec<String>,
}

impl ChildBuilder {
    pub(super) fn new(parent: Session) -> Self {
        Self { narrowing: parent.narrowing().clone(), parent, named: Vec::new() }
    }

    /// Keeps only these of the parent's tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools: HashSet<String> = tools.into_iter().map(Into::into).collect();
        self.named.extend(tools.iter().cloned());
        self.narrowing.tools.narrow_to(tools);
        self
    }

    /// Refuses every write.
    pub fn read_only(mut self) -> Self {
        self.narrowing.read_only = true;
        self
    }

    /// Keeps only what one of the card's `loops` has.
    pub fn on_loop(mut self, name: &str) -> Self {
        self.narrowing.loops.push(name.into());
        self
    }

    /// The child. It cannot report user messages, load skills, set facts or end the session.
    ///
    /// # Errors
    /// If a tool or a loop is not on the card.
    pub fn open(self) -> Result<Session, SessionError> {
        let policy = Arc::clone(&self.parent.loaded().policy);
        check_loops(&policy, &self.narrowing.loops)?;
        if let Some(unknown) = self.named.into_iter().find(|name| policy.tool(name).is_none()) {
            return Err(SessionError::UnknownTool(unknown));
        }
        Ok(Session { narrowing: Some(Arc::new(self.narrowing)), ..self.parent })
    }
}
